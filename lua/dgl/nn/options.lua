---Checks options against a description of them, and fills in the defaults.
local internal = require("dgl.core").internal

local options = {}

---@class dgl.nn.Option
---@field expected string for the message
---@field accepts fun(value: any): boolean
---@field default any
---@field required? boolean

---Makes a kind of option: a function from the default to the description.
---@param expected string
---@param accepts fun(value: any): boolean
---@return fun(default?: any): dgl.nn.Option
function options.kind(expected, accepts)
  return function(default) return { expected = expected, accepts = accepts, default = default } end
end

local function numbers(expected, accepts)
  return options.kind(expected, function(x) return type(x) == "number" and math.abs(x) < math.huge and accepts(x) end)
end

local function is_whole(x) return math.tointeger(x) ~= nil end

options.number = numbers("a finite number", function() return true end)
options.amount = numbers("a finite number from 0", function(x) return x >= 0 end)
options.rate = numbers("at least 0 and below 1", function(x) return x >= 0 and x < 1 end)
options.fraction = numbers("a number from 0 to 1", function(x) return x >= 0 and x <= 1 end)
options.count = numbers("a whole number from 0", function(x) return x >= 0 and is_whole(x) end)
options.optional_size = numbers("a whole number from 1", function(x) return x >= 1 and is_whole(x) end)
options.even_size = numbers("an even number from 2", function(x) return x >= 2 and is_whole(x / 2) end)
options.string = options.kind("a string", function(value) return type(value) == "string" end)
options.boolean = options.kind("true or false", function(value) return type(value) == "boolean" end)
options.output = options.kind(
  "an open file",
  function(value) return io.type(value) == "file" or type(value) == "table" and value.write ~= nil end
)

---@param least integer
---@param most integer
---@return fun(default?: any): dgl.nn.Option
function options.whole(least, most)
  local expected = ("a whole number from %d to %d"):format(least, most)
  return numbers(expected, function(x) return x >= least and x <= most and is_whole(x) end)
end

-- Each layer is small, so only this stops a wild count before it has taken all the memory.
options.layers = options.whole(1, 1000)
options.examples = options.kind(
  "a list with an example in it, and no hole",
  function(x) return internal.is_list(x) and #x > 0 end
)

---@param option dgl.nn.Option
---@return dgl.nn.Option
function options.required(option)
  option.required = true
  return option
end

---A whole number from 1; required if it has no default.
---@param default? integer
---@return dgl.nn.Option
function options.size(default)
  return default and options.optional_size(default) or options.required(options.optional_size())
end

---@param names string[] the default first
---@return dgl.nn.Option
function options.choice(names)
  local known = {}
  for _, name in ipairs(names) do
    known[name] = true
  end
  local expected = ('one of "%s"'):format(table.concat(names, '", "'))
  return options.kind(expected, function(value) return known[value] == true end)(names[1])
end

---A value, as a message shows it.
---@param value any
---@return string
function options.show(value)
  local kind = type(value)
  if kind == "string" then return ("%q"):format(value) end
  return (kind == "number" or kind == "boolean" or kind == "nil") and tostring(value) or "a " .. kind
end

---Raises unless the value is a list, all of whose items its length reaches.
---@param what string
---@param name string? of the list, for the message
---@param list any
function options.check_list(what, name, list)
  local good, defect = internal.is_list(list)
  if good then return end
  local expected = name and name .. " must be a list" or "expected a list"
  internal.raise(("%s: %s, got %s"):format(what, expected, defect or options.show(list)))
end

---@param what string the function, for the message
---@param name string
---@param option dgl.nn.Option
---@param value any
---@return any value or the default
function options.check(what, name, option, value)
  if value == nil and not option.required then return option.default end
  if not option.accepts(value) then
    internal.raise(("%s: %s must be %s, got %s"):format(what, name, option.expected, options.show(value)))
  end
  return value
end

---@param what string the function, for messages
---@param given table?
---@param ... table<string, dgl.nn.Option> a later description of a name replaces an earlier one
---@return table
function options.fill(what, given, ...)
  local described, names = {}, {}
  for _, more in ipairs { ... } do
    for name, option in pairs(more) do
      if not described[name] then names[#names + 1] = name end
      described[name] = option
    end
  end
  table.sort(names)
  internal.check_options(what, given, names)
  local filled = {}
  for _, name in ipairs(names) do
    filled[name] = options.check(what, name, described[name], given and given[name])
  end
  return filled
end

---The options of a layer, with `what` as one more field. Every layer also takes `name`, which defaults to `what`.
---@param what string the constructor
---@param model any
---@param given table?
---@param ... table<string, dgl.nn.Option>
---@return table
function options.read(what, model, given, ...)
  if getmetatable(model) ~= "dgl.Model" then internal.raise(what .. ": the first argument must be a model") end
  local read = options.fill(what, given, { name = options.string(what) }, ...)
  read.what = what
  return read
end

return options
