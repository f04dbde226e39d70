---Reads Lua 5.4's bytecode, as `string.dump` writes it.
local bytecode = {}

---@class dgl.captures.Prototype
---@field code integer[]
---@field strings table<integer, string> the constants that are strings, from 0
---@field inherited table<integer, integer> for each upvalue that is one of the enclosing function's, which; from 0
---@field lines integer[] of each instruction; empty without debug information
---@field inner dgl.captures.Prototype[]

local HEADER <const> = 32
local INTEGER <const>, FLOAT <const>, SHORT_STRING <const>, LONG_STRING <const> = 3, 19, 4, 20

bytecode.GETUPVAL, bytecode.SETUPVAL, bytecode.GETTABUP, bytecode.GETTABLE = 9, 10, 11, 12
bytecode.GETI, bytecode.GETFIELD, bytecode.SETTABUP, bytecode.SETTABLE = 13, 14, 15, 16
bytecode.SETI, bytecode.SETFIELD, bytecode.MMBIN, bytecode.LEN, bytecode.CALL = 17, 18, 46, 52, 68
bytecode.MOVE, bytecode.LOADI, bytecode.LOADK, bytecode.NEWTABLE, bytecode.SELF = 0, 1, 3, 19, 20
bytecode.ADDI, bytecode.ADD, bytecode.MMBINK, bytecode.CONCAT = 21, 34, 48, 53
bytecode.PLUS_ONE = 128 -- as the operand of ADDI

local LOADNIL <const>, TESTSET <const>, FORPREP <const>, TFORPREP <const> = 8, 67, 74, 75
local CLOSURE <const>, VARARG <const> = 79, 80
local ABSOLUTE_LINE <const> = -128

---@param instruction integer
---@return integer operation, integer a, integer b, integer c
function bytecode.decode(instruction)
  return instruction % 0x80, instruction // 0x80 % 0x100, instruction // 0x10000 % 0x100, instruction // 0x1000000
end

---The first and last register that an instruction writes, if any. A loop's variables count as written at its top.
---@param instruction integer
---@return integer? first, integer last
function bytecode.written(instruction)
  local operation, a, b, c = bytecode.decode(instruction)
  if operation == LOADNIL then return a, a + b end
  if operation == bytecode.SELF then return a, a + 1 end
  if operation == bytecode.CALL or operation == VARARG then return a, a + math.max(c - 2, 0) end
  if operation == FORPREP or operation == TFORPREP then return a, a + 7 end
  local writes = operation <= bytecode.GETFIELD and operation ~= bytecode.SETUPVAL
    or operation >= bytecode.NEWTABLE and operation < bytecode.MMBIN
    or operation > bytecode.MMBINK and operation <= bytecode.CONCAT
    or operation == TESTSET
    or operation == CLOSURE
  return writes and a or nil, a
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

  local function text() return take("c" .. math.max(count() - 1, 0)) end

  local function lines_from(line)
    local lines, absolute = {}, {}
    for i = 1, count() do
      lines[i] = take "b"
    end
    for _ = 1, count() do
      local instruction = count() + 1
      absolute[instruction] = count()
    end
    for i, step in ipairs(lines) do
      line = step == ABSOLUTE_LINE and absolute[i] or line + step
      lines[i] = line
    end
    return lines
  end

  local function prototype()
    local p = { code = {}, strings = {}, inherited = {}, inner = {} }
    local _, first_line, _ = text(), count(), count() -- its source, and its first and last line
    take "c3" -- the sizes of its frame
    for i = 1, count() do
      p.code[i] = take "I4"
    end
    for k = 0, count() - 1 do
      local tag = take "B"
      if tag == INTEGER or tag == FLOAT then take "c8" end
      if tag == SHORT_STRING or tag == LONG_STRING then p.strings[k] = text() end
    end
    for k = 0, count() - 1 do
      local is_local, index = take "B", take "Bx"
      if is_local == 0 then p.inherited[k] = index end
    end
    for i = 1, count() do
      p.inner[i] = prototype()
    end
    p.lines = lines_from(first_line)
    for _ = 1, count() do -- local variables, with their scopes
      text()
      count()
      count()
    end
    for _ = 1, count() do -- the names of upvalues
      text()
    end
    return p
  end

  return prototype()
end

return bytecode
