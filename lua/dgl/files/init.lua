---Listing a file, and making a model from it.
local core = require "dgl.core"
local inputs = require "dgl.files.input"
local records = require "dgl.files.records"
local files = {}

---The collection of this full name, made now if need be.
---@param collections table<string, dgl.Model>
---@param name string
---@return dgl.Model
local function collection(collections, name)
  if not collections[name] then
    local parent, last = name:match "^(.*/)([^/]+)/$"
    collections[name] = collection(collections, parent):sub(last)
  end
  return collections[name]
end

---@param collections table<string, dgl.Model>
---@param name string
---@param record dgl.files.Record
---@return dgl.Parameter
local function add_parameter(collections, name, record)
  local parent, last = name:match "^(.*/)([^/]+)$"
  return records.new_parameter(collection(collections, parent), record, last)
end

---@param what string
---@param open fun(what: string, source: string): dgl.files.Input
---@return fun(source: string, options?: dgl.LoadOptions): dgl.Model
local function loader(what, open)
  return function(source, options)
    core.internal.check_options(what, options, { "key", "device", "weight_decay" })
    options = options or {}
    local prefix = records.prefix(what, options.key) or "/"
    local collections = { ["/"] = core.model { device = options.device, weight_decay = options.weight_decay } }
    local input <close> = open(what, source)
    local found = records.under(input, prefix)
    if options.key and #found == 0 then input:fail("nothing is under the key %s", prefix) end
    records.check_unique(input, found)
    for _, record in ipairs(found) do
      local name = record.name:sub(#prefix)
      if name:find "[#%s\0]" or name:find "//" or name:find "/$" then
        input:fail_at(record.line, 'no parameter can have the name "%s"', record.name)
      end
      records.check_usable(input, record)
      input:plan(record, { owner = add_parameter(collections, name, record) })
    end
    input:commit()
    return collections["/"]
  end
end

files.load = loader("load", inputs.open)
files.load_string = loader("load_string", inputs.open_string)

---@param path string
---@return table<string, integer[]>
function files.contents(path)
  local input <close> = inputs.open("contents", path)
  local shapes = {}
  for _, record in ipairs(records.under(input, "/")) do
    shapes[record.name] = records.shape_of(record.sizes, record.kind == "lookup")
  end
  return shapes
end

return files
