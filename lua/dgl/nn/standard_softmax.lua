---A softmax over all classes at once.
local check_self = require "dgl.check_self"
local choice = require "dgl.nn.choice"
local layer = require "dgl.nn.layer"
local options = require "dgl.nn.options"
local raise = require("dgl.core").internal.raise

---@class dgl.nn.StandardSoftmax: dgl.nn.Layer
---@field package choice dgl.nn.Choice
local Softmax = layer.class()

---−log p(id). A list of ids gives a batch of losses.
---@param x dgl.Operand
---@param id integer|integer[]
---@return dgl.Expression
function Softmax:neg_log_softmax(x, id)
  check_self("neg_log_softmax", self, Softmax)
  return self.choice:loss(x, id)
end

---W·x + b.
---@param x dgl.Operand
---@return dgl.Expression
function Softmax:full_logits(x)
  check_self("full_logits", self, Softmax)
  return self.choice:logits(x)
end

---log p of every id.
---@param x dgl.Operand
---@return dgl.Expression
function Softmax:full_log_distribution(x)
  check_self("full_log_distribution", self, Softmax)
  return self.choice:log_distribution(x)
end

---@param x dgl.Operand
---@return any # an id drawn from p, or for a batch a list of them
function Softmax:sample(x)
  check_self("sample", self, Softmax)
  return self.choice:sample(x)
end

---@class dgl.nn.StandardSoftmaxOptions
---@field input integer
---@field classes integer
---@field weights? dgl.Parameter to tie: a matrix {classes, input}, or a lookup with an entry for each class
---@field bias? boolean|dgl.Parameter true by default
---@field name? string

local function is_parameter(value) return getmetatable(value) == "dgl.Parameter" end

local OPTIONS = {
  input = options.size(),
  classes = options.size(),
  weights = options.kind("a parameter", is_parameter)(),
  bias = options.kind("true, false or a parameter", function(v) return type(v) == "boolean" or is_parameter(v) end)(
    true
  ),
}

local function check_tied(name, p, want)
  local shape = p:shape()
  for d = 1, math.max(#shape, #want) do
    if (shape[d] or 1) ~= (want[d] or 1) then
      local wanted, got = layer.shape_text(want), layer.shape_text(shape)
      raise(("standard_softmax: %s must have the shape %s, got %s"):format(name, wanted, got))
    end
  end
end

---@param given dgl.nn.StandardSoftmaxOptions
---@return dgl.nn.StandardSoftmax
return function(model, given)
  local o = options.read("standard_softmax", model, given, OPTIONS)
  local W, b = o.weights, is_parameter(o.bias) and o.bias or nil
  if W then check_tied("weights", W, W:is_lookup() and { o.input, o.classes } or { o.classes, o.input }) end
  if b then check_tied("bias", b, { o.classes }) end
  local self = layer.new(Softmax, model, o)
  W = W or layer.matrix(self.model, "W", o.classes, o.input)
  if o.bias == true then b = layer.vector(self.model, "b", o.classes) end
  self.choice = choice.of(W, b)
  return self
end
