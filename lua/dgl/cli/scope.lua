---The locals that outlive one input of the REPL. Each is a real upvalue that later inputs are joined to, so closures
---and shadowing work as they do in a file.
local dgl = require "dgl"

---@alias dgl.cli.Variable { holder: function, index: integer } an upvalue

---A local of a running function. Lua cannot join to it, so it is copied to and from a variable.
---@alias dgl.cli.Copy { height: integer, slot: integer, variable: dgl.cli.Variable, value: any }

---@class dgl.cli.Scope
---@field variables table<string, dgl.cli.Variable>
---@field copies dgl.cli.Copy[]
local Scope = {}
Scope.__index = Scope

---@return dgl.cli.Variable
local function variable_with(value)
  return { holder = function() return value end, index = 1 }
end

---@param variable dgl.cli.Variable
local function value_of(variable) return (select(2, debug.getupvalue(variable.holder, variable.index))) end

---Unlike ==, this tells 1 from 1.0, and finds NaN the same as itself.
local function is_same(a, b)
  if type(a) ~= "number" or type(b) ~= "number" then return rawequal(a, b) end
  return ("%q"):format(a) == ("%q"):format(b)
end

---@return boolean
local function is_name(word) return word ~= "_ENV" and word:find "^[%a_][%w_]*$" and load("local " .. word) ~= nil end

---@param f function
---@return table<string, integer>
local function upvalues_of(f)
  local indices = {}
  for i = 1, debug.getinfo(f, "u").nups do
    indices[debug.getupvalue(f, i)] = i
  end
  return indices
end

---The level of the outermost frame, as the caller counts. It less a frame's level is that frame's height, which calls
---further in do not change.
local function outermost_level()
  local level = 1
  while debug.getinfo(level + 2, "") do
    level = level + 1
  end
  return level
end

---@param name string
---@return any
function Scope:get(name)
  if self.variables[name] then return value_of(self.variables[name]) end
  return _G[name]
end

---The value of a path such as `dgl.nn.lstm` or `x:value`, or nil.
---@param path string
---@return any value
---@return any owner what the last name is a field of
function Scope:find(path)
  local value, owner = self:get(path:match "^[^.:]*"), nil
  for name in path:gmatch "[.:]([^.:]*)" do
    local indexed, field = pcall(function() return value[name] end)
    if not indexed then return nil end
    value, owner = field, value
  end
  return value, owner
end

---@param probes table<string, function> for each name, a closure that returns what it meant at the end of an input
function Scope:keep(probes)
  for name, probe in pairs(probes) do
    local upvalue = debug.getupvalue(probe, 1)
    if upvalue == name then
      self.variables[name] = { holder = probe, index = 1 }
    elseif not upvalue then -- a <const> that the compiler folded
      self.variables[name] = variable_with(probe())
    end
  end
end

---@param code string a chunk that is known to compile
---@return function
function Scope:compile(code)
  local seen, declarations, probes = {}, {}, {}
  for word in code:gmatch "[%a_][%w_]*" do
    if not seen[word] and is_name(word) then
      declarations[#declarations + 1] = self.variables[word] and ("local %s;"):format(word)
      probes[#probes + 1] = ("%s = function() return %s end"):format(word, word)
    end
    seen[word] = true
  end
  local head = ("local _KEEP = ...; %s return function(...) %s\n"):format(table.concat(declarations), code)
  local make = load(("%s; _KEEP { %s } end"):format(head, table.concat(probes, ", ")), "=stdin")
    or assert(load(head .. "end", "=stdin")) -- nothing can follow a return
  local chunk = make(function(found) self:keep(found) end)
  for name, i in pairs(upvalues_of(chunk)) do
    local variable = self.variables[name]
    if variable then debug.upvaluejoin(chunk, i, variable.holder, variable.index) end
  end
  return chunk
end

---Gives the script what the REPL has assigned to its locals, and the REPL what the script's closures have.
function Scope:synchronize()
  local outermost = outermost_level()
  for _, copy in ipairs(self.copies) do
    local level, value = outermost - copy.height, value_of(copy.variable)
    if not is_same(value, copy.value) then debug.setlocal(level, copy.slot, value) end
    copy.value = select(2, debug.getlocal(level, copy.slot))
    debug.setupvalue(copy.variable.holder, copy.variable.index, copy.value)
  end
end

local scope = {}

---@return dgl.cli.Scope
function scope.new() return setmetatable({ variables = { dgl = variable_with(dgl) }, copies = {} }, Scope) end

---Whether one function's text holds another's.
---@param outer debuginfo
---@param inner debuginfo
local function encloses(outer, inner)
  return outer.source == inner.source
    and (
      outer.what == "main" or outer.linedefined < inner.linedefined and inner.lastlinedefined <= outer.lastlinedefined
    )
end

---What a running function sees: its locals and upvalues, and the locals of the running functions that enclose it.
---@param level integer as for `debug.getinfo`; C functions there, such as `pcall`, are passed over
---@return dgl.cli.Scope
function scope.at(level)
  local self, outermost = scope.new(), outermost_level()
  local levels, inner = {}, nil
  for each = level + 1, outermost do
    local frame = debug.getinfo(each, "S")
    local is_users = frame.what ~= "C" and not frame.source:find "dgl/cli/"
    if is_users and (not inner or inner.what ~= "main" and encloses(frame, inner)) then
      table.insert(levels, 1, each)
      inner = frame
    end
  end
  for _, each in ipairs(levels) do
    local f = debug.getinfo(each, "f").func
    for name, index in pairs(upvalues_of(f)) do
      if is_name(name) then self.variables[name] = { holder = f, index = index } end
    end
    for slot = 1, math.maxinteger do
      local name, value = debug.getlocal(each, slot)
      if not name then break end
      if is_name(name) then
        self.variables[name] = variable_with(value)
        table.insert(
          self.copies,
          { height = outermost - each, slot = slot, variable = self.variables[name], value = value }
        )
      end
    end
  end
  return self
end

return scope
