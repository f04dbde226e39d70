---A softmax over words in two steps: p(class) · p(word | class).
local check_self = require "dgl.check_self"
local choice = require "dgl.nn.choice"
local clusters = require "dgl.nn.clusters"
local factored = require "dgl.nn.factored"
local layer = require "dgl.nn.layer"
local options = require "dgl.nn.options"
local raise = require("dgl.core").internal.raise

---@class dgl.nn.ClassFactoredSoftmax: dgl.nn.FactoredSoftmax
local Softmax = layer.class(factored.Factored)

---@param x dgl.Operand
---@return dgl.Expression
function Softmax:class_logits(x)
  check_self("class_logits", self, Softmax)
  return self.root.choice:logits(x)
end

---@param x dgl.Operand
---@return dgl.Expression
function Softmax:class_log_distribution(x)
  check_self("class_log_distribution", self, Softmax)
  return self:class_logits(x):log_softmax()
end

local function word_logits(self, what, x, class)
  local classes = self.root.children
  if not classes[class] then
    raise(("%s: expected a class from 1 to %d, got %s"):format(what, #classes, options.show(class)))
  end
  return classes[class].choice and classes[class].choice:logits(x) or factored.certain(self, x)
end

---The scores of a class's words, in the order of the file. A word that is alone in its class scores 0.
---@param x dgl.Operand
---@param class integer
---@return dgl.Expression
function Softmax:subclass_logits(x, class)
  check_self("subclass_logits", self, Softmax)
  return word_logits(self, "subclass_logits", x, class)
end

---@param x dgl.Operand
---@param class integer
---@return dgl.Expression
function Softmax:subclass_log_distribution(x, class)
  check_self("subclass_log_distribution", self, Softmax)
  return word_logits(self, "subclass_log_distribution", x, class):log_softmax()
end

---@class dgl.nn.ClassFactoredOptions: dgl.nn.FactoredOptions
---@field bias? boolean true by default

---@param given dgl.nn.ClassFactoredOptions
---@return dgl.nn.ClassFactoredSoftmax
return function(model, given)
  local o = options.read("class_factored_softmax", model, given, factored.options, { bias = options.boolean(true) })
  return factored.new(
    Softmax,
    model,
    o,
    clusters.class_line,
    function(sub, outcomes, is_root)
      return (is_root or outcomes > 1) and choice.new(sub, outcomes, o.input, o.bias) or nil
    end
  )
end
