---What a function's code, with that of the functions written inside it, does with the variables and tables it captures.
local analysis = require "dgl.captures.analysis"
local op = require "dgl.captures.bytecode"

---@class dgl.captures.Usage
---@field names string[] all its strings, among which are the fields and globals that it names
---@field fields (string[]|false)[] for each upvalue, the fields that it uses; false if it has any other use
---@field carried (string|integer)[] the fields that it reads before a call and assigns after it
---@field carries_entry? boolean it does the same to a computed key: `t[k] = t[k] + f()`
---@field carries_second? boolean the same where the key is its own second parameter, unchanged
---@field carries_length? boolean it takes a length before a call and assigns after it: `t[#t + 1] = f()`

local function add(list, value)
  for _, known in ipairs(list) do
    if known == value then return end
  end
  list[#list + 1] = value
end

-- `upvalues` gives the outermost function's number, from 1, for each of p's upvalues that is one of its own.
local function note_upvalues(usage, p, upvalues)
  for _, instruction in ipairs(p.code) do
    local operation, a, b, c = op.decode(instruction)
    local upvalue = upvalues[operation == op.SETTABUP and a or b]
    if upvalue and (operation == op.GETUPVAL or operation == op.SETUPVAL) then
      usage.fields[upvalue] = false
    elseif usage.fields[upvalue] and (operation == op.GETTABUP or operation == op.SETTABUP) then
      add(usage.fields[upvalue], p.strings[operation == op.GETTABUP and c or b])
    end
  end
end

-- Takes the code in the order that it is written, and ignores jumps: the cases that matter are single statements.
local function note_carried(usage, p, second)
  local last_call, length_at, read_at, entry_at, previous = 0, nil, {}, {}, nil
  for at, instruction in ipairs(p.code) do
    local operation, a, b, c = op.decode(instruction)
    if operation == op.CALL then
      last_call, entry_at[a] = at, nil
    elseif operation == op.LEN then
      length_at = at
    elseif operation == op.GETTABLE then
      entry_at[a] = at
    elseif operation == op.GETFIELD or operation == op.GETTABUP or operation == op.GETI then
      read_at[operation == op.GETI and c or p.strings[c]] = at
    elseif operation == op.SETFIELD or operation == op.SETTABUP or operation == op.SETI then
      local key = operation == op.SETI and b or p.strings[b]
      if (read_at[key] or at) < last_call then add(usage.carried, key) end
    elseif operation == op.SETTABLE then
      if previous == op.MMBIN and (entry_at[c] or at) < last_call then
        usage[b == second and "carries_second" or "carries_entry"] = true
      end
      if (length_at or at) < last_call then usage.carries_length = true end
      length_at = nil
    end
    previous = operation
  end
end

-- The register of the second parameter, unless some instruction may write to it.
local function second_parameter(p)
  for _, instruction in ipairs(p.code) do
    if select(2, op.decode(instruction)) == 1 then return nil end
  end
  return 1
end

local function note(usage, p, upvalues, second)
  for _, name in pairs(p.strings) do
    usage.names[#usage.names + 1] = name
  end
  note_upvalues(usage, p, upvalues)
  note_carried(usage, p, second)
  for _, inner in ipairs(p.inner) do
    local inherited = {}
    for own, outer in pairs(inner.inherited) do
      inherited[own] = upvalues[outer]
    end
    note(usage, inner, inherited)
  end
  return usage
end

local usages = analysis(function(p, info)
  local usage, upvalues = { names = {}, fields = {}, carried = {} }, {}
  for k = 1, info.nups do
    usage.fields[k], upvalues[k - 1] = {}, k
  end
  return note(usage, p, upvalues, info.nparams > 1 and second_parameter(p) or nil)
end)

---@param f function
---@return dgl.captures.Usage|false # false for a C function or one of dgl's own
return function(f) return usages[f] end
