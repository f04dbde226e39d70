---The LSTM, with its gates in DyNet's order: input, forget, output, candidate.
local dgl = require "dgl.core"
local options = require "dgl.nn.options"
local recurrent = require "dgl.nn.recurrent"

local function masked(x, mask) return mask and dgl.cmult(x, mask) or x end

local function step(p, x, h, c, mask_x, mask_h)
  local a = dgl.affine_transform { p.b, p.Wx, masked(x, mask_x) }
  if h then a = dgl.affine_transform { a, p.Wh, masked(h, mask_h) } end
  local function gate(k) return a:pick_range((k - 1) * p.hidden + 1, k * p.hidden) end
  local fresh = dgl.cmult(gate(1):logistic(), gate(4):tanh())
  c = c and dgl.cmult((gate(2) + p.forget_bias):logistic(), c) + fresh or fresh
  return dgl.cmult(gate(3):logistic(), c:tanh()), c
end

---@class dgl.nn.LstmOptions: dgl.nn.RecurrentOptions
---@field forget_bias? number

---@param model dgl.Model
---@param given dgl.nn.LstmOptions
---@return dgl.nn.Recurrent
return function(model, given)
  local o = options.read("lstm", model, given, recurrent.options, { forget_bias = options.number(1) })
  return recurrent.new(model, o, true, function(sub, input)
    local p = { hidden = o.hidden, forget_bias = o.forget_bias }
    p.Wx = sub:parameter({ 4 * o.hidden, input }, { name = "Wx" })
    p.Wh = sub:parameter({ 4 * o.hidden, o.hidden }, { name = "Wh" })
    p.b = sub:parameter(4 * o.hidden, { name = "b", init = 0 })
    return function(x, h, c, mask_x, mask_h) return step(p, x, h, c, mask_x, mask_h) end
  end)
end
