---Assignments that a waiting call is in the middle of, as in `t.sum = t.sum + e:scalar()`. If the place changes during
---the wait, the call will overwrite that change. Unlike a watch, this sees any table, however the code has reached it.
local analysis = require "dgl.captures.analysis"
local op = require "dgl.captures.bytecode"

---A variable or an entry that is read before a call and assigned after it. Registers and upvalues count from 1.
---@class dgl.captures.Site
---@field upvalue? integer the variable, or with a key, its table
---@field register? integer the table
---@field key? string|integer
---@field key_register? integer
---@field from_nil boolean even an absent value counts, so this is not the filling of a cache

-- Follows the code as it is written, and gives equal numbers to values that it computes in the same way.
local Values = {}
Values.__index = Values

function Values:number(...)
  local text = table.concat({ ... }, " ")
  if not self.known[text] then
    self.count = self.count + 1
    self.known[text] = self.count
  end
  return self.known[text]
end

function Values:of(register) return self.held[register] or self:number("parameter", register) end

-- The number of the place that a read or an assignment names, that of its table, and that of its key.
function Values:place(form, holder, key)
  if form == "variable" then return self:number("upvalue", holder) end
  holder = form == "upvalue" and self:number("upvalue", holder) or self:of(holder)
  key = form == "computed" and self:of(key) or self:number(form == "index" and "integer" or "constant", key)
  return self:number("entry", holder, key), holder, key
end

local READS = {
  [op.GETUPVAL] = "variable",
  [op.GETTABUP] = "upvalue",
  [op.GETTABLE] = "computed",
  [op.GETI] = "index",
  [op.GETFIELD] = "field",
}
local ASSIGNMENTS = {
  [op.SETUPVAL] = "variable",
  [op.SETTABUP] = "upvalue",
  [op.SETTABLE] = "computed",
  [op.SETI] = "index",
  [op.SETFIELD] = "field",
}

function Values:result(at, instruction)
  local operation, a, b, c = op.decode(instruction)
  if operation == op.MOVE then return self:of(b) end
  if READS[operation] then return (self:place(READS[operation], b, c)) end
  if operation == op.LEN then return self:number("length", self:of(b)) end
  if operation == op.LOADI or operation == op.LOADK then return self:number(operation, instruction // 0x8000) end
  if operation >= op.SELF and operation < op.ADD then return self:number(operation, self:of(b), c) end
  if operation >= op.ADD and operation < op.MMBIN then return self:number(operation, self:of(b), self:of(c)) end
  if operation == op.CALL or operation == op.CONCAT then
    local parts = {}
    for register = a, a + b - 1 do
      parts[#parts + 1] = self:of(register)
    end
    if b > 0 then return self:number(operation, table.concat(parts, " ")) end
  end
  return self:number("instruction", at)
end

local function site_of(p, form, a, b)
  if form == "variable" then return { upvalue = b + 1 } end
  local site = { [form == "upvalue" and "upvalue" or "register"] = a + 1 }
  site[form == "computed" and "key_register" or "key"] = form == "computed" and b + 1
    or form == "index" and b
    or p.strings[b]
  return site
end

---@param p dgl.captures.Prototype
---@return table<integer, dgl.captures.Site[]>|false by_line of the calls
local function find_sites(p)
  local values = setmetatable({ known = {}, count = 0, held = {} }, Values)
  local by_line, read_at, written_at, fresh, calls, previous = {}, {}, {}, {}, {}, 0

  local function note_assignment(form, a, b)
    local place, holder, key = values:place(form, form == "variable" and b or a, b)
    local length = holder and values:number("length", holder)
    local appends = length and key == values:number(op.ADDI, length, op.PLUS_ONE)
    local since = read_at[appends and length or place]
    if not since or fresh[holder] then return end
    local site = site_of(p, form, a, b)
    site.from_nil = appends or previous >= op.MMBIN and previous <= op.MMBINK or previous == op.CONCAT
    since = math.max(since, written_at[site.register] or 0, written_at[site.key_register] or 0)
    for k = #calls, 1, -1 do
      local line = calls[k] > since and p.lines[calls[k]]
      if not line then break end
      by_line[line] = by_line[line] or {}
      if by_line[line][#by_line[line]] ~= site then table.insert(by_line[line], site) end
    end
  end

  for at, instruction in ipairs(p.code) do
    local operation, a, b = op.decode(instruction)
    local first, last = op.written(instruction)
    if ASSIGNMENTS[operation] then note_assignment(ASSIGNMENTS[operation], a, b) end
    if operation == op.CALL then calls[#calls + 1] = at end
    if first then
      local result = values:result(at, instruction)
      if READS[operation] or operation == op.LEN then read_at[result] = at end
      fresh[result] = fresh[result] or operation == op.NEWTABLE
      for register = last, first, -1 do
        local other = operation == op.SELF and values:of(b) or values:number("instruction", at, register)
        values.held[register], written_at[register + 1] = register == first and result or other, at
      end
    end
    previous = operation
  end
  return next(by_line) and by_line or false
end

local pending = { sites = analysis(find_sites, true) }

local function value_of(_, value) return value end

local function read(holder, key)
  if type(holder) == "function" then return value_of(debug.getupvalue(holder, key)) end
  return rawget(holder, key)
end

local function describe(f, line, holder, key)
  local name = type(holder) == "function" and debug.getupvalue(holder, key) or key
  local what = type(name) == "string" and ("%q"):format(name) or "an entry of a table"
  return ("assigned to %s at %s:%d"):format(what, debug.getinfo(f, "S").short_src, line)
end

---Notes the places of a waiting call's frame, and adds to `checks` a function for each that describes its change.
---@param checks (fun(): string?)[]
---@param thread thread
---@param level integer
---@param f function
---@param line integer
function pending.note(checks, thread, level, f, line)
  local function register(n) return n and value_of(debug.getlocal(thread, level, n)) end
  for _, site in ipairs(pending.sites[f][line]) do
    local key = site.key or register(site.key_register)
    local holder = register(site.register)
    if site.upvalue then holder = site.key and read(f, site.upvalue) end
    local found = type(holder) == "table" and key ~= nil
    if site.upvalue and not site.key then
      holder, key, found = f, site.upvalue, true
    end
    local before = found and read(holder, key)
    if found and (before or site.from_nil) then
      checks[#checks + 1] = function()
        local now = read(holder, key)
        if not rawequal(now, before) and (now == now or before == before) then return describe(f, line, holder, key) end
      end
    end
  end
end

return pending
