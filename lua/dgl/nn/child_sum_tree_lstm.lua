---The child-sum tree LSTM of Tai, Socher and Manning (2015). On a chain it equals `lstm`.
local dgl = require "dgl.core"
local gates = require "dgl.nn.gates"
local layer = require "dgl.nn.layer"
local options = require "dgl.nn.options"
local tree = require "dgl.nn.tree"

local cell = {}

function cell.make(model, input, o)
  return {
    forget_bias = o.forget_bias,
    Wx = layer.matrix(model, "Wx", 4 * o.hidden, input),
    Wh = layer.matrix(model, "Wh", 4 * o.hidden, o.hidden),
    b = layer.vector(model, "b", 4 * o.hidden),
  }
end

-- Each forget gate needs its child's product anyway, so Wh·Σh is taken as the sum of those.
function cell.node(p, x, hs, cs)
  local own = x and layer.affine(p.Wx, x, p.b) or p.b
  local scores, memories = { own }, {}
  for k, h in ipairs(hs) do
    scores[k + 1] = p.Wh * h
    memories[k] = gates.kept(p, own + scores[k + 1], cs[k])
  end
  local a = hs[1] and dgl.sum(scores) or own
  local c = gates.written(p, a)
  if hs[1] then c = c + dgl.sum(memories) end
  return gates.shown(p, a, c), c
end

---@class dgl.nn.ChildSumOptions: dgl.nn.TreeOptions
---@field forget_bias? number

local OPTIONS = { forget_bias = options.number(1) }

---@param given dgl.nn.ChildSumOptions
---@return dgl.nn.Tree
return function(model, given)
  return tree.of_cells(model, options.read("child_sum_tree_lstm", model, given, tree.options, OPTIONS), cell)
end
