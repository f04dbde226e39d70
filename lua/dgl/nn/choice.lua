---One choice among n, given x. A softmax layer is one choice, or a tree of them.
local dgl = require "dgl.core"
local layer = require "dgl.nn.layer"

---A softmax of W·x + b.
---@class dgl.nn.Choice
---@field package W dgl.Parameter
---@field package b? dgl.Parameter
---@field package by_entries? boolean W is a lookup, with an entry for each outcome
local Choice = {}
Choice.__index = Choice

---@param x dgl.Operand
---@return dgl.Expression
function Choice:logits(x) return layer.affine(self.by_entries and dgl.transpose(self.W) or self.W, x, self.b) end

---@param x dgl.Operand
---@return dgl.Expression
function Choice:log_distribution(x) return self:logits(x):log_softmax() end

---@param x dgl.Operand
---@param k integer|integer[]
---@return dgl.Expression
function Choice:loss(x, k) return dgl.pickneglogsoftmax(self:logits(x), k) end

---The largest of the logits plus Gumbel noise is a draw from their softmax, and comes from the engine's seeded stream.
---@param x dgl.Operand
---@return any # an outcome, or for a batch a list of them
function Choice:sample(x)
  local logits = self:logits(x)
  return (logits + layer.on_device(dgl.random_gumbel(logits:shape()), logits:device())):value():argmax()
end

---Two outcomes from one score: the first has probability σ(W·x + b).
---@class dgl.nn.BinaryChoice: dgl.nn.Choice
local Binary = layer.class(Choice)

local function negated(e)
  return -e --[[@as dgl.Expression]]
end

function Binary:logits(x)
  local score = Choice.logits(self, x)
  return dgl.concatenate { score:log_sigmoid(), negated(score):log_sigmoid() }
end

Binary.log_distribution = Binary.logits

function Binary:loss(x, k)
  local score = Choice.logits(self, x)
  return dgl.softplus(k == 1 and negated(score) or score)
end

local choice = {}

---@param W dgl.Parameter
---@param b? dgl.Parameter
---@return dgl.nn.Choice
function choice.of(W, b) return setmetatable({ W = W, b = b, by_entries = W:is_lookup() }, Choice) end

---@param model dgl.Model
---@param outcomes integer
---@param input integer
---@param bias boolean
---@return dgl.nn.Choice
function choice.new(model, outcomes, input, bias)
  return choice.of(layer.matrix(model, "W", outcomes, input), bias and layer.vector(model, "b", outcomes) or nil)
end

---@param model dgl.Model
---@param input integer
---@return dgl.nn.Choice
function choice.binary(model, input) return setmetatable(choice.new(model, 1, input, true), Binary) end

return choice
