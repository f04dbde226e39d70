---The method of a parameter that loads it alone.
local factors = require "dgl.files.factors"
local inputs = require "dgl.files.input"
local internal = require("dgl.core").internal
local records = require "dgl.files.records"
local methods = {}

---@param p dgl.Parameter
---@param path string
---@param key? string
function methods.load(p, path, key)
  local what = "parameter:load"
  internal.files.parameter_state(what, p)
  if key ~= nil and type(key) ~= "string" then
    internal.raise(("%s: the key must be a string, got %s"):format(what, type(key)))
  end
  local name = (key or p:name()):gsub("^/?", "/")
  local input <close> = inputs.open(what, path)
  local entry = records.entry(p, p:name())
  for _, whole in ipairs(records.under(input, factors.matrix_of(name) or name)) do
    for _, record in ipairs { whole, table.unpack(whole.factors or {}) } do
      if record.name == name then
        records.check_fit(input, record, entry)
        input:plan(record, entry)
        return input:commit()
      end
    end
  end
  input:fail("nothing has the key %s", name)
end

return methods
