---The N-ary tree LSTM as DyNet has it: its gates also see the children's memories.
local dgl = require "dgl.core"
local layer = require "dgl.nn.layer"
local options = require "dgl.nn.options"
local tree = require "dgl.nn.tree"

local FORGET_BIAS <const> = 1

local cell = {}

function cell.make(model, input, o)
  local p, square = { arity = o.arity }, { o.hidden, o.hidden }
  for _, gate in ipairs { "i", "f", "o", "u" } do
    local count = gate == "f" and o.arity * o.arity or o.arity
    p[gate] = {
      W = layer.matrix(model, "W" .. gate, o.hidden, input),
      U = model:lookup(count, square, { name = "U" .. gate }),
      V = gate ~= "u" and model:lookup(count, square, { name = "V" .. gate }),
      b = layer.vector(model, "b" .. gate, o.hidden),
    }
  end
  return p
end

function cell.node(p, x, hs, cs)
  local function place(child) return math.min(child, p.arity) end
  -- The forget gate has matrices for each pair of children; `forgotten` is the second of the pair.
  local function score(gate, forgotten)
    local a = x and layer.affine(gate.W, x, gate.b) or gate.b
    for j, h in ipairs(hs) do
      local entry = forgotten and (place(j) - 1) * p.arity + place(forgotten) or place(j)
      a = layer.affine(gate.U[entry], h, a)
      if gate.V then a = layer.affine(gate.V[entry], cs[j], a) end
    end
    return a
  end
  local c = dgl.cmult(dgl.logistic(score(p.i)), dgl.tanh(score(p.u)))
  for k, memory in ipairs(cs) do
    c = c + dgl.cmult(dgl.logistic(score(p.f, k) + FORGET_BIAS), memory)
  end
  return dgl.cmult(dgl.logistic(score(p.o)), dgl.tanh(c)), c
end

---@class dgl.nn.NaryOptions: dgl.nn.TreeOptions
---@field arity? integer 2 by default; later children share the last one's matrices

---@param given dgl.nn.NaryOptions
---@return dgl.nn.Tree
return function(model, given)
  local o = options.read("nary_tree_lstm", model, given, tree.options, { arity = options.size(2) })
  return tree.of_cells(model, o, cell)
end
