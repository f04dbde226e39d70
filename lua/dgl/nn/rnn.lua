---The simple recurrent layer: h′ = tanh(Wx·x + Wh·h + b).
local layer = require "dgl.nn.layer"
local options = require "dgl.nn.options"
local recurrent = require "dgl.nn.recurrent"

local masked = recurrent.masked

local cell = {}

function cell.make(model, input, o)
  local p = {}
  p.Wx = layer.matrix(model, "Wx", o.hidden, input)
  p.Wh = layer.matrix(model, "Wh", o.hidden, o.hidden)
  p.b = layer.vector(model, "b", o.hidden)
  p.Wa = o.lags and layer.matrix(model, "Wa", o.hidden, o.hidden)
  return p
end

function cell.step(p, x, h, _, extras)
  return recurrent.affine(p.b, p.Wx, masked(x, extras.x), p.Wa, extras.side, p.Wh, masked(h, extras.h)):tanh()
end

---@class dgl.nn.RnnOptions: dgl.nn.RecurrentOptions
---@field lags? boolean `state:step(x, aux)` adds Wa·aux in every layer

---@param given dgl.nn.RnnOptions
---@return dgl.nn.Recurrent
return function(model, given)
  return recurrent.new(model, options.read("rnn", model, given, recurrent.options, { lags = options.boolean() }), cell)
end
