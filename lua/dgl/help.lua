---Descriptions of the operations, read off the engine's table.
local internal = require("dgl.core").internal

local help = {}

---@param argument dgl.core.Argument
---@return string
local function with_default(argument)
  local default = argument.default
  if not default then return argument.optional and ("[%s]"):format(argument.name) or argument.name end
  return (argument.type:find "|" and '%s = "%s"' or "%s = %s"):format(argument.name, default)
end

---How an operation is called, such as `pick(x, i, d = 1)`.
---@param operation dgl.core.Operation
---@return string
function help.signature(operation)
  local positional, options = {}, {}
  for _, argument in ipairs(operation.arguments) do
    table.insert(argument.option and options or positional, with_default(argument))
  end
  if options[1] then positional[#positional + 1] = ("{ %s }"):format(table.concat(options, ", ")) end
  return ("%s(%s)"):format(operation.name, table.concat(positional, ", "))
end

---Each way to call the operation of that name, and what it gives; nil if there is none.
---@param name string
---@return string?
function help.of(name)
  local forms = {}
  for _, operation in ipairs(internal.operations()) do
    if operation.name == name then
      forms[#forms + 1] = ("dgl.%s\n  %s"):format(help.signature(operation), operation.help)
    end
  end
  return forms[1] and table.concat(forms, "\n")
end

return help
