---The methods of a model that save and load it.
local dynet = require "dgl.files.dynet"
local factors = require "dgl.files.factors"
local inputs = require "dgl.files.input"
local internal = require("dgl.core").internal
local records = require "dgl.files.records"
local replace = require "dgl.files.output"
local safetensors = require "dgl.files.safetensors"
local raise = internal.raise
local methods = {}

---@param what string
---@param graph dgl.Expression
---@return string
local function graph_text(what, graph)
  local nodes = {}
  for i, node in ipairs(require("dgl.inspect").ancestors(graph)) do
    nodes[i] = { batch = node.shape.batch } -- a JSON array has no place for it
    for field, value in pairs(node) do
      nodes[i][field] = value
    end
  end
  return internal.files.to_json(nodes) or raise(what .. ": the graph holds a name that is not UTF-8")
end

---@param model dgl.Model
---@param path string
---@param options? dgl.SaveOptions
function methods.save(model, path, options)
  local what = "model:save"
  internal.check_options(what, options, { "format", "key", "append", "graph" })
  options = options or {}
  local entries = records.entries(what, model, records.prefix(what, options.key))
  local format, append, graph = options.format, options.append, options.graph
  if append ~= nil and type(append) ~= "boolean" then
    raise(("%s: append must be true or false, got %s"):format(what, type(append)))
  end
  if format == "dynet" then
    if graph ~= nil then raise(what .. ": DyNet's format cannot hold a graph") end
    if #entries == 0 and not append then raise(what .. ": DyNet's format cannot hold a model without parameters") end
    replace(what, path, function(output)
      if append then dynet.copy_old(output) end
      dynet.write(output, entries)
    end)
  elseif format == nil or format == "safetensors" then
    if append then raise(what .. ': append needs format = "dynet"') end
    local metadata = { ["dgl.graph"] = graph ~= nil and graph_text(what, graph) or nil }
    replace(what, path, function(output) safetensors.write(output, factors.split(entries), metadata) end)
  else
    raise(('%s: format must be "safetensors" or "dynet", got %s'):format(what, tostring(format)))
  end
end

---Without a key, a sub-collection finds itself under its own name, or else takes the whole file. DyNet's format always
---gives the whole file.
---@param input dgl.files.Input
---@param own string
local function default_prefix(input, own)
  local count = #records.under(input, own)
  return count > 0 and (input.format ~= "dynet" or count == #input.records) and own or "/"
end

---@param what string
---@param open fun(what: string, source: string): dgl.files.Input
---@return fun(model: dgl.Model, source: string, options?: { key?: string })
local function loader(what, open)
  return function(model, source, options)
    local own = internal.files.collection_name(what, model)
    internal.check_options(what, options, { "key" })
    local key = records.prefix(what, options and options.key)
    local input <close> = open(what, source)
    local prefix = key or default_prefix(input, own)
    local found, entries = records.under(input, prefix), records.entries(what, model, prefix)
    if key and #found == 0 then input:fail("nothing is under the key %s", key) end
    for i, record in ipairs(records.match(input, found, entries)) do
      input:plan(record, entries[i])
    end
    input:commit()
  end
end

methods.load = loader("model:load", inputs.open)
methods.load_string = loader("model:load_string", inputs.open_string)

return methods
