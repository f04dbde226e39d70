---Checks a layer's options against a description of them, and fills in the defaults.
local internal = require("dgl.core").internal

local options = {}

---@class dgl.nn.Option
---@field expected string for the message
---@field accepts fun(value: any): boolean
---@field default any
---@field required? boolean

local function is_size(value) return type(value) == "number" and value >= 1 and math.tointeger(value) ~= nil end

---A whole number from 1; required if it has no default.
---@param default? integer
---@return dgl.nn.Option
function options.size(default)
  return { expected = "a whole number from 1", accepts = is_size, default = default, required = not default }
end

---@param default? number
---@return dgl.nn.Option
function options.number(default)
  local function accepts(value) return type(value) == "number" and math.abs(value) < math.huge end
  return { expected = "a finite number", accepts = accepts, default = default }
end

---@param default? number
---@return dgl.nn.Option
function options.rate(default)
  local function accepts(value) return type(value) == "number" and value >= 0 and value < 1 end
  return { expected = "at least 0 and below 1", accepts = accepts, default = default }
end

---@param default? string
---@return dgl.nn.Option
function options.string(default)
  return { expected = "a string", accepts = function(value) return type(value) == "string" end, default = default }
end

---@param what string the function, for the message
---@param name string
---@param option dgl.nn.Option
---@param value any
---@return any value or the default
function options.check(what, name, option, value)
  if value == nil and not option.required then return option.default end
  if not option.accepts(value) then
    local shown = type(value) == "string" and ("%q"):format(value) or tostring(value)
    internal.raise(("%s: %s must be %s, got %s"):format(what, name, option.expected, shown))
  end
  return value
end

---Every layer also takes `name`, which defaults to `what`.
---@param what string the constructor
---@param model any
---@param given table?
---@param ... table<string, dgl.nn.Option>
---@return table
function options.read(what, model, given, ...)
  if getmetatable(model) ~= "dgl.Model" then internal.raise(what .. ": the first argument must be a model") end
  local described, names = { name = options.string(what) }, { "name" }
  for _, more in ipairs { ... } do
    for name, option in pairs(more) do
      described[name], names[#names + 1] = option, name
    end
  end
  table.sort(names)
  internal.check_options(what, given, names)
  local read = {}
  for _, name in ipairs(names) do
    read[name] = options.check(what, name, described[name], given and given[name])
  end
  return read
end

return options
