-- Small models and raw files for the specs of saving and loading.
local dgl = require "dgl"
local json = require "dkjson"

local models = {}

models.FORMATS = { "safetensors", "dynet" }

-- A matrix, a lookup, and a sub-collection with a vector and a cube. Without `init`, the values are random.
function models.sample(init, options)
  local model = dgl.model(options)
  model:parameter({ 2, 3 }, { name = "W", init = init })
  model:lookup(4, 2, { name = "E", init = init })
  local encoder = model:sub "enc"
  encoder:parameter(2, { init = init })
  encoder:parameter({ 2, 1, 2 }, { init = init })
  return model, encoder
end

-- Each parameter's values, by name.
function models.values(model)
  local values = {}
  for _, p in ipairs(model:parameters()) do
    values[p:name()] = p:value():flat()
  end
  return values
end

function models.read(path)
  local file <close> = assert(io.open(path, "rb"))
  return file:read "a"
end

-- A safetensors file's header and data.
function models.split(bytes)
  local header, start = string.unpack("<s8", bytes)
  return json.decode(header), bytes:sub(start)
end

function models.join(header, data)
  return string.pack("<s8", type(header) == "table" and json.encode(header) or header) .. data
end

-- As another program would write it, from { name, dtype, shape, bytes } for each tensor.
function models.foreign(...)
  local header, data = {}, ""
  for _, t in ipairs { ... } do
    header[t[1]] = { dtype = t[2], shape = t[3], data_offsets = { #data, #data + #t[4] } }
    data = data .. t[4]
  end
  return models.join(header, data)
end

function models.pack(format, ...) return string.pack("<" .. format:rep(select("#", ...)), ...) end

return models
