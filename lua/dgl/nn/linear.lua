---W·x + b, of a vector or of each column of a matrix.
local layer = require "dgl.nn.layer"
local options = require "dgl.nn.options"

---@class dgl.nn.Linear: dgl.nn.Layer
---@field W dgl.Parameter
---@field b? dgl.Parameter
---@overload fun(x: dgl.Operand): dgl.Expression
local Linear = layer.class()

local affine = layer.affine

function Linear:__call(x) return affine(self.W, x, self.b) end

---@class dgl.nn.LinearOptions
---@field input integer
---@field output integer
---@field bias? boolean true by default
---@field name? string

local OPTIONS = { input = options.size(), output = options.size(), bias = options.boolean(true) }

---@param given dgl.nn.LinearOptions
---@return dgl.nn.Linear
return function(model, given)
  local o = options.read("linear", model, given, OPTIONS)
  local self = layer.new(Linear, model, o)
  self.W = layer.matrix(self.model, "W", o.output, o.input)
  self.b = o.bias and layer.vector(self.model, "b", o.output) or nil
  return self --[[@as dgl.nn.Linear]]
end
