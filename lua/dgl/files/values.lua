---Plain Lua values, tensors and vocabularies as bytes. Each value is a letter and its contents, little-endian; tables,
---tensors and vocabularies are numbered as they begin, so that one met again is written as its number.
local core = require "dgl.core"
local is_vocab = require "dgl.is_vocab"
local new_vocab = require "dgl.vocab"
local values = {}

local DEEPEST, LONGEST = 10000, 0xffffffff -- tables within tables; a string's bytes
local files = core.internal.files
local SHAPE = getmetatable(core.tensor(0, 1):shape())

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
    if #trail > DEEPEST then
      core.internal.raise(("%s: %s has tables more than %d deep"):format(what, path_text { trail[1] }, DEEPEST))
    end
    parts[#parts + 1] = "{"
    for key, value in next, t do
      trail[#trail + 1] = key
      put(key)
      put(value)
      trail[#trail] = nil
    end
    parts[#parts + 1] = "}"
  end

  local function put_string(text)
    if #text > LONGEST then core.internal.raise(what .. ": the values take more than 4 GB") end
    parts[#parts + 1] = string.pack("<c1I4", "s", #text)
    parts[#parts + 1] = text
  end

  local function put_object(object)
    local class = getmetatable(object)
    count = count + 1
    numbers[object] = count
    if class == "dgl.Tensor" then
      parts[#parts + 1] = "t"
      put(object:shape())
      parts[#parts + 1] = files.pack_tensor(object)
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
    if kind == "string" then return put_string(value) end
    local text = kind == "integer" and string.pack("<c1i8", "i", value)
      or kind == "float" and string.pack("<c1d", "d", value)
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
    local key = get() -- not in a `for`, which takes one of Lua's 200 levels of C stack
    while key ~= nil do
      t[key] = get()
      key = get()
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
    local number, shape = count, get()
    objects[number] = assert(files.unpack_tensor(bytes, at, shape))
    at = at + 4 * objects[number]:size()
    return objects[number]
  end

  local root = get()
  assert(at == #bytes + 1)
  return root
end

return values
