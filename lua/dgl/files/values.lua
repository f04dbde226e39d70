---Plain Lua values, tensors and vocabularies as bytes. Each value is a letter and its contents, little-endian; tables,
---tensors and vocabularies are numbered as they begin, so that one met again is written as its number.
local core = require "dgl.core"
local is_vocab = require "dgl.is_vocab"
local new_vocab = require "dgl.vocab"
local values = {}

local FLOATS_AT_ONCE = 200
local SHAPE = getmetatable(core.tensor(0, 1):shape())

---@param tensor dgl.Tensor
---@param parts string[]
local function put_floats(tensor, parts)
  local flat = tensor:flat()
  for first = 1, #flat, FLOATS_AT_ONCE do
    local count = math.min(FLOATS_AT_ONCE, #flat - first + 1)
    parts[#parts + 1] = string.pack("<" .. ("f"):rep(count), table.unpack(flat, first, first + count - 1))
  end
end

---@param value any
local function describe(value)
  local class = getmetatable(value)
  if type(class) == "string" then return "a " .. class end
  return type(value) == "table" and "a table with a metatable" or "a " .. type(value)
end

---@param trail any[] the keys that lead to a value
local function path_text(trail)
  local text = ""
  for _, key in ipairs(trail) do
    local is_name = type(key) == "string" and key:find "^[%a_][%w_]*$"
    text = text .. (is_name and "." .. key or ("[%s]"):format(type(key) == "string" and '"' .. key .. '"' or key))
  end
  return (text:gsub("^%.", ""))
end

---@param what string
---@param root any
---@return string
function values.encode(what, root)
  local parts, numbers, count, trail = {}, {}, 0, {}
  local put

  local function put_table(t)
    parts[#parts + 1] = "{"
    for key, value in next, t do
      trail[#trail + 1] = key
      put(key)
      put(value)
      trail[#trail] = nil
    end
    parts[#parts + 1] = "}"
  end

  local function put_object(object)
    local class = getmetatable(object)
    count = count + 1
    numbers[object] = count
    if class == "dgl.Tensor" then
      parts[#parts + 1] = "t"
      put(object:shape())
      put_floats(object, parts)
    elseif is_vocab(object) then
      parts[#parts + 1] = "v"
      put(object:state())
    elseif type(object) == "table" and (class == nil or class == SHAPE) then
      put_table(object)
    else
      local message = "%s: %s is %s; only numbers, strings, booleans, plain tables, tensors and vocabularies are values"
      core.internal.raise(message:format(what, path_text(trail), describe(object)))
    end
  end

  function put(value)
    local kind = math.type(value) or type(value)
    local text = kind == "integer" and string.pack("<c1i8", "i", value)
      or kind == "float" and string.pack("<c1d", "d", value)
      or kind == "string" and string.pack("<c1s4", "s", value)
      or kind == "boolean" and (value and "T" or "F")
      or numbers[value] and string.pack("<c1i8", "r", numbers[value])
    if not text then return put_object(value) end
    parts[#parts + 1] = text
  end

  put(root)
  return table.concat(parts)
end

---Raises some error if the bytes are not what `encode` gives.
---@param bytes string
---@return any
function values.decode(bytes)
  local at, objects, count, readers = 1, {}, 0, {}

  local function take(format)
    local value
    value, at = string.unpack(format, bytes, at)
    return value
  end

  local function get() return readers[take "c1"]() end

  local function begin(object)
    count = count + 1
    objects[count] = object
    return object
  end

  function readers.i() return take "<i8" end
  function readers.d() return take "<d" end
  function readers.s() return take "<s4" end
  function readers.T() return true end
  function readers.F() return false end
  function readers.r() return assert(objects[take "<i8"]) end
  readers["}"] = function() return nil end

  readers["{"] = function()
    local t = begin {}
    for key in get do
      t[key] = get()
    end
    return t
  end

  function readers.v()
    local vocab = begin(new_vocab())
    vocab:restore(get())
    return vocab
  end

  function readers.t()
    begin(false)
    local number, flat = count, {}
    local shape = get()
    local size = shape.batch
    for _, length in ipairs(shape) do
      size = size * length
    end
    for i = 1, size do
      flat[i] = take "<f"
    end
    objects[number] = core.tensor(flat, shape)
    return objects[number]
  end

  local root = get()
  assert(at == #bytes + 1)
  return root
end

return values
