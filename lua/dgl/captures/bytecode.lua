---Reads Lua 5.4's bytecode, as `string.dump` writes it without debug information.
local bytecode = {}

---@class dgl.captures.Prototype
---@field code integer[]
---@field strings table<integer, string> the constants that are strings, from 0
---@field inherited table<integer, integer> for each upvalue that is one of the enclosing function's, which; from 0
---@field inner dgl.captures.Prototype[]

local HEADER <const> = 32
local INTEGER <const>, FLOAT <const>, SHORT_STRING <const>, LONG_STRING <const> = 3, 19, 4, 20

bytecode.GETUPVAL, bytecode.SETUPVAL, bytecode.GETTABUP, bytecode.GETTABLE = 9, 10, 11, 12
bytecode.GETI, bytecode.GETFIELD, bytecode.SETTABUP, bytecode.SETTABLE = 13, 14, 15, 16
bytecode.SETI, bytecode.SETFIELD, bytecode.MMBIN, bytecode.LEN, bytecode.CALL = 17, 18, 46, 52, 68

---@param instruction integer
---@return integer operation, integer a, integer b, integer c
function bytecode.decode(instruction)
  return instruction % 0x80, instruction // 0x80 % 0x100, instruction // 0x10000 % 0x100, instruction // 0x1000000
end

---@param dump string
---@return dgl.captures.Prototype
function bytecode.parse(dump)
  local at = HEADER + 1

  local function take(format)
    local value
    value, at = string.unpack(format, dump, at)
    return value
  end

  local function count() -- seven bits a byte, and the last has its top bit set
    local value = 0
    repeat
      local byte = take "B"
      value = value * 0x80 + byte % 0x80
    until byte >= 0x80
    return value
  end

  local function prototype()
    local p = { code = {}, strings = {}, inherited = {}, inner = {} }
    for _ = 1, 3 do -- no source, and two line numbers
      count()
    end
    take "c3" -- the sizes of its frame
    for i = 1, count() do
      p.code[i] = take "I4"
    end
    for k = 0, count() - 1 do
      local tag = take "B"
      if tag == INTEGER or tag == FLOAT then take "c8" end
      if tag == SHORT_STRING or tag == LONG_STRING then p.strings[k] = take("c" .. count() - 1) end
    end
    for k = 0, count() - 1 do
      local is_local, index = take "B", take "Bx"
      if is_local == 0 then p.inherited[k] = index end
    end
    for i = 1, count() do
      p.inner[i] = prototype()
    end
    take "c4" -- four empty lists of debug information
    return p
  end

  return prototype()
end

return bytecode
