---Linear layers with an activation, and then dropout, between them.
local activation = require "dgl.nn.activation"
local check_self = require "dgl.check_self"
local dgl = require "dgl.core"
local layer = require "dgl.nn.layer"
local linear = require "dgl.nn.linear"
local options = require "dgl.nn.options"

---@class dgl.nn.Mlp: dgl.nn.Layer
---@field package linears dgl.nn.Linear[]
---@field package activate fun(x: dgl.Expression): dgl.Expression
---@field package rate number
---@overload fun(x: dgl.Operand): dgl.Expression
local Mlp = layer.class()

function Mlp:__call(x)
  local linears, rate = self.linears, self.rate
  x = linears[1](x)
  for l = 2, #linears do
    x = self.activate(x)
    x = linears[l](rate > 0 and dgl.dropout(x, rate) or x)
  end
  return x
end

---@param rate number
function Mlp:set_dropout(rate)
  check_self("set_dropout", self, Mlp)
  self.rate = options.check("set_dropout", "the rate", options.rate(0), rate)
end

---@class dgl.nn.MlpOptions: dgl.nn.LinearOptions
---@field hidden integer|integer[] the size of each hidden layer
---@field activation? dgl.nn.Activation "relu" by default
---@field dropout? number

local function as_list(sizes) return type(sizes) == "table" and sizes or { sizes } end

local function are_sizes(value)
  local sizes = as_list(value)
  if not dgl.internal.is_list(sizes) then return false end
  for i = 1, math.max(#sizes, 1) do
    if not options.size().accepts(sizes[i]) then return false end
  end
  return true
end

local OPTIONS = {
  input = options.size(),
  hidden = options.required(options.kind("a whole number from 1 or a list of them", are_sizes)()),
  output = options.size(),
  bias = options.boolean(true),
  activation = activation.option "relu",
  dropout = options.rate(0),
}

---@param given dgl.nn.MlpOptions
---@return dgl.nn.Mlp
return function(model, given)
  local o = options.read("mlp", model, given, OPTIONS)
  local self = layer.new(Mlp, model, o, { linears = {}, activate = activation.resolve(o.activation), rate = o.dropout })
  local hidden = as_list(o.hidden)
  for l = 1, #hidden + 1 do
    local sizes = { input = l == 1 and o.input or hidden[l - 1], output = hidden[l] or o.output, bias = o.bias }
    self.linears[l] = linear(self.model, sizes)
  end
  return self --[[@as dgl.nn.Mlp]]
end
