---The LSTM with full peephole matrices, whose forget gate is one minus its input gate.
local dgl = require "dgl.core"
local layer = require "dgl.nn.layer"
local options = require "dgl.nn.options"
local recurrent = require "dgl.nn.recurrent"

local masked = recurrent.masked

local cell = { has_c = true, drops_c = true }

function cell.make(model, input, o)
  local p = { peepholes = o.peepholes }
  for _, gate in ipairs { "i", "o", "c" } do
    p[gate] = {
      Wx = layer.matrix(model, "Wx" .. gate, o.hidden, input),
      Wh = layer.matrix(model, "Wh" .. gate, o.hidden, o.hidden),
      -- DyNet's files hold an unused column for each peephole that is turned off.
      Wc = gate ~= "c" and layer.matrix(model, "Wc" .. gate, o.hidden, o.peepholes and o.hidden or 1),
      b = layer.vector(model, "b" .. gate, o.hidden),
    }
  end
  return p
end

function cell.step(p, x, h, c, extras)
  x, h = masked(x, extras.x), masked(h, extras.h)
  local function score(gate, peeped)
    return recurrent.affine(gate.b, gate.Wx, x, gate.Wh, h, gate.Wc, p.peepholes and masked(peeped, extras.c))
  end
  local i = score(p.i, c):logistic()
  local fresh = dgl.cmult(i, score(p.c):tanh())
  c = c and dgl.cmult(1 - i, c) + fresh or fresh
  return dgl.cmult(score(p.o, c):logistic(), c:tanh()), c
end

---@class dgl.nn.CoupledLstmOptions: dgl.nn.RecurrentOptions
---@field dropout_c? number
---@field peepholes? boolean true by default
---@field skip? boolean every layer reads the input, and the output joins every layer's h

local OPTIONS = { dropout_c = options.rate(), peepholes = options.boolean(true), skip = options.boolean() }

---@param given dgl.nn.CoupledLstmOptions
---@return dgl.nn.Recurrent
return function(model, given)
  return recurrent.new(model, options.read("coupled_lstm", model, given, recurrent.options, OPTIONS), cell)
end
