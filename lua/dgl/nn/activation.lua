---The option `activation`: a function of an expression, or the name of a common one.
local dgl = require "dgl.core"
local options = require "dgl.nn.options"

local NAMES = options.choice { "relu", "tanh", "gelu", "silu", "sigmoid", "elu", "selu", "leaky_relu", "softplus" }

local activation = {}

---@alias dgl.nn.Activation string|fun(x: dgl.Expression): dgl.Expression

activation.option = options.kind(
  "a function or " .. NAMES.expected,
  function(value) return type(value) == "function" or NAMES.accepts(value) end
)

---@param value dgl.nn.Activation
---@return fun(x: dgl.Expression): dgl.Expression
function activation.resolve(value) return type(value) == "function" and value or dgl[value] end

return activation
