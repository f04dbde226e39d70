---The gated recurrent unit as DyNet has it: the reset gate applies before the product, and z weighs the candidate.
local dgl = require "dgl.core"
local layer = require "dgl.nn.layer"
local options = require "dgl.nn.options"
local recurrent = require "dgl.nn.recurrent"

local cell = {}

function cell.make(model, input, o)
  local p = {}
  for _, gate in ipairs { "z", "r", "h" } do
    p[gate] = {
      Wx = layer.matrix(model, "Wx" .. gate, o.hidden, input),
      Wh = layer.matrix(model, "Wh" .. gate, o.hidden, o.hidden),
      b = layer.vector(model, "b" .. gate, o.hidden),
    }
  end
  return p
end

local function score(gate, x, h) return recurrent.affine(gate.b, gate.Wx, x, gate.Wh, h) end

function cell.step(p, x, h, _, extras)
  local seen_x, seen_h = recurrent.masked(x, extras.x), recurrent.masked(h, extras.h)
  local z = score(p.z, seen_x, seen_h):logistic()
  local reset = h and dgl.cmult(score(p.r, seen_x, seen_h):logistic(), seen_h)
  local fresh = dgl.cmult(z, score(p.h, seen_x, reset):tanh())
  return h and dgl.cmult(1 - z, h) + fresh or fresh
end

---@param given dgl.nn.RecurrentOptions
---@return dgl.nn.Recurrent
return function(model, given) return recurrent.new(model, options.read("gru", model, given, recurrent.options), cell) end
