-- Makes the files that follow from the engine's tables and from the layers' files. Run by `make reference`, it writes
-- them; required, it returns their texts by path, so that a spec can tell when they are out of date.
local help = require "dgl.help"
local internal = require("dgl.core").internal

local operations = internal.operations()

local function page()
  local lines = {
    "# Operations",
    "",
    "Each is a field of `dgl`, and one that takes an expression first is also a method: `dgl.tanh(x)` or `x:tanh()`.",
    "[Graphs and expressions](graphs.md) has the operators, and the rules for batches, broadcasting and gradients.",
    "Arguments in brackets may be left out. `make reference` writes this page from the rows in `src/ops/`.",
  }
  local family
  for _, operation in ipairs(operations) do
    if operation.family ~= family then
      family = operation.family
      lines[#lines + 1] = ("\n## %s\n\n| Call | Result |\n|---|---|"):format(family)
    end
    lines[#lines + 1] = ("| `%s` | %s |"):format(help.signature(operation), (operation.help:gsub("|", "\\|")))
  end
  return table.concat(lines, "\n") .. "\n"
end

local TYPES = {
  expr = "dgl.Operand",
  operand = "dgl.Operand|number",
  exprs = "dgl.Operand[]",
  index = "integer|integer[]",
  indices = "integer[]|integer[][]",
  number = "number",
  int = "integer",
  dim = "integer",
  bool = "boolean",
  device = "string",
  shape = "integer|dgl.Shape",
  ints = "integer|integer[]",
}

-- { name, "?" or "", type } for each parameter of the Lua function, from the argument `first` on.
local function parameters(arguments, first)
  local list, options = {}, {}
  for i = first, #arguments do
    local a = arguments[i]
    local parameter = { a.name, a.optional and "?" or "", TYPES[a.type] or a.type:gsub("[^|]+", '"%0"') }
    table.insert(a.option and options or list, a.option and ("%s%s: %s"):format(table.unpack(parameter)) or parameter)
  end
  if options[1] then list[#list + 1] = { "options", "?", ("{ %s }"):format(table.concat(options, ", ")) } end
  return list
end

local function define(lines, owner, operation, list)
  local names = {}
  lines[#lines + 1] = "\n---" .. operation.help
  for i, parameter in ipairs(list) do
    names[i], lines[#lines + 1] = parameter[1], ("---@param %s%s %s"):format(table.unpack(parameter))
  end
  lines[#lines + 1] = "---@return dgl.Expression"
  lines[#lines + 1] = ("function %s%s(%s) end"):format(owner, operation.name, table.concat(names, ", "))
end

-- An optional operand that is left out moves the later arguments up, which takes a definition of its own.
local function forms_of(arguments)
  local short, moves = {}, false
  for i, a in ipairs(arguments) do
    local absent = a.optional and a.type == "expr" and not a.option
    moves = moves or absent and i < #arguments
    short[#short + 1] = not absent and a or nil
  end
  return { arguments, moves and short or nil }
end

local function definitions()
  local lines = {
    "---@meta",
    "-- `make reference` writes this file from the rows in src/ops/.",
    "\n---@class dgl\nlocal dgl = {}\n\n---@class dgl.Operand\nlocal Operand = {}",
  }
  for _, operation in ipairs(operations) do
    for _, arguments in ipairs(forms_of(operation.arguments)) do
      define(lines, "dgl.", operation, parameters(arguments, 1))
      local first = arguments[1].type
      if first == "expr" or first == "operand" then define(lines, "Operand:", operation, parameters(arguments, 2)) end
    end
  end
  return table.concat(lines, "\n") .. "\n"
end

local function trainer_definitions()
  local lines = {
    "---@meta",
    "-- `make reference` writes this file from src/device/rules.def.",
    "\n---@class dgl\nlocal dgl = {}\n\ndgl.trainer = {}",
  }
  for _, trainer in ipairs(internal.trainers()) do
    local class = ("dgl.%sOptions"):format(trainer.name:gsub("_?(%a)(%a*)", function(a, b) return a:upper() .. b end))
    lines[#lines + 1] = ("\n---@class %s: dgl.%sOptions"):format(class, trainer.cycles and "Cycle" or "Trainer")
    for _, option in ipairs(trainer) do
      lines[#lines + 1] = ("---@field %s? number %g by default"):format(option.name, option.default)
    end
    lines[#lines + 1] = ("\n---%s The learning rate is %g by default."):format(trainer.help, trainer.learning_rate)
    lines[#lines + 1] = ("---@param model dgl.Model\n---@param options? %s\n---@return dgl.Trainer"):format(class)
    lines[#lines + 1] = ("function dgl.trainer.%s(model, options) end"):format(trainer.name)
  end
  return table.concat(lines, "\n") .. "\n"
end

local LAYERS = [[
---Layers. Each is `dgl.nn.NAME(model, options)`, written in Lua over the operations, in the file of that name.
-- `make reference` writes this file from those.
local lazy = require "dgl.lazy"

---@class dgl.nn
%slocal nn = {}

return lazy(nn, "dgl.nn.", {
%s})
]]

local function layer_index()
  local fields, names = {}, {}
  local listing <close> = assert(io.popen "LC_ALL=C ls lua/dgl/nn")
  for path in listing:lines() do
    local file <close> = assert(io.open("lua/dgl/nn/" .. path))
    local options, result = file:read("a"):match "@param given (%S+)\n%-%-%-@return (%S+)\nreturn function%(model,"
    local name = options and path:match "^(.*)%.lua$"
    fields[#fields + 1] = name and ("---@field %s fun(model: dgl.Model, o: %s): %s\n"):format(name, options, result)
    names[#names + 1] = name and ("  %q,\n"):format(name)
  end
  return LAYERS:format(table.concat(fields), table.concat(names))
end

local texts = {
  ["docs/operations.md"] = page(),
  ["lua/types/operations.lua"] = definitions(),
  ["lua/types/trainers.lua"] = trainer_definitions(),
  ["lua/dgl/nn/init.lua"] = layer_index(),
}
if ... then return texts end

for path, text in pairs(texts) do
  local file <close> = assert(io.open(path, "w"))
  assert(file:write(text))
end
