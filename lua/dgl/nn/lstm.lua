---DyNet's vanilla LSTM, with layer normalisation, weight noise and pruning masks as options.
local check_self = require "dgl.check_self"
local dgl = require "dgl.core"
local gates = require "dgl.nn.gates"
local layer = require "dgl.nn.layer"
local options = require "dgl.nn.options"
local recurrent = require "dgl.nn.recurrent"

local masked = recurrent.masked

local cell = { has_c = true }

local function make_mask(model, name, weights)
  local mask = model:parameter(weights:shape(), { name = name, init = 1 })
  mask:set_updated(false)
  return mask
end

local function make_norm(model, part, size)
  return { gain = layer.vector(model, "gamma_" .. part, size, 1), shift = layer.vector(model, "beta_" .. part, size) }
end

function cell.make(model, input, o)
  local p, rows = { hidden = o.hidden, forget_bias = o.forget_bias, noise = o.weight_noise }, 4 * o.hidden
  p.Wx = layer.matrix(model, "Wx", rows, input)
  p.Wh = layer.matrix(model, "Wh", rows, o.hidden)
  if o.masked then
    p.Mx = make_mask(model, "Mx", p.Wx)
    p.Mh = make_mask(model, "Mh", p.Wh)
  end
  p.b = layer.vector(model, "b", rows)
  if o.layer_norm then
    p.norm_h = make_norm(model, "h", rows)
    p.norm_x = make_norm(model, "x", rows)
    p.norm_c = make_norm(model, "c", o.hidden)
  end
  return p
end

-- The noise comes first, so that a pruned weight stays 0.
local function in_use(p, weights, mask) return masked(p.noise > 0 and dgl.noise(weights, p.noise) or weights, mask) end

local function normalised(x, norm) return norm and dgl.layer_norm(x, norm.gain, norm.shift) or x end

local function scores(p, x, h)
  local Wx, Wh, b = in_use(p, p.Wx, p.Mx), h and in_use(p, p.Wh, p.Mh), in_use(p, p.b)
  if not p.norm_x then return recurrent.affine(b, Wx, x, Wh, h) end
  local a = normalised(Wx * x, p.norm_x) + b
  return h and a + normalised(Wh * h, p.norm_h) or a
end

function cell.step(p, x, h, c, extras)
  local a = scores(p, masked(x, extras.x), masked(h, extras.h))
  local written = gates.written(p, a)
  c = c and gates.kept(p, a, c) + written or written
  return gates.shown(p, a, normalised(c, p.norm_c)), c
end

---@class dgl.nn.Lstm: dgl.nn.Recurrent
local Lstm = layer.class(recurrent.Recurrent)

-- |W ⊙ M| of each matrix, with its mask; and all of those numbers in order.
local function magnitudes(levels)
  local matrices, sorted = {}, {}
  for _, p in ipairs(levels) do
    for _, pair in ipairs { { p.Wx, p.Mx }, { p.Wh, p.Mh } } do
      local sizes, kept = pair[1]:value():flat(), pair[2]:value():flat()
      for i, weight in ipairs(sizes) do
        sizes[i] = math.abs(weight * kept[i])
        if sizes[i] ~= sizes[i] then dgl.internal.raise(("set_sparsity: %s holds a NaN"):format(pair[1]:name())) end
      end
      table.move(sizes, 1, #sizes, #sorted + 1, sorted)
      matrices[#matrices + 1] = { mask = pair[2], sizes = sizes }
    end
  end
  table.sort(sorted)
  return matrices, sorted
end

---Masks that share of all the layers' weights, smallest |W ⊙ M| first, and unmasks the others.
---@param fraction number
function Lstm:set_sparsity(fraction)
  check_self("set_sparsity", self, Lstm)
  if not self.levels[1].Mx then dgl.internal.raise "set_sparsity: the lstm was made without masked = true" end
  options.check("set_sparsity", "the fraction", options.required(options.fraction()), fraction)
  local matrices, sorted = magnitudes(self.levels)
  local pruned = math.floor(fraction * #sorted)
  local limit, ties = sorted[pruned] or -1, 0 -- of the weights that equal the limit, only the first `ties` go
  while sorted[pruned - ties] == limit do
    ties = ties + 1
  end
  for _, matrix in ipairs(matrices) do
    local mask = {}
    for i, size in ipairs(matrix.sizes) do
      if size == limit then ties = ties - 1 end
      mask[i] = (size < limit or size == limit and ties >= 0) and 0 or 1
    end
    matrix.mask:set(mask)
  end
end

---@class dgl.nn.LstmOptions: dgl.nn.RecurrentOptions
---@field forget_bias? number a constant added to the forget gate; 1 by default
---@field layer_norm? boolean
---@field masked? boolean the weights have masks, which `set_sparsity` sets
---@field weight_noise? number the standard deviation of noise on the parameters, fresh at each training step

local OPTIONS = {
  forget_bias = options.number(1),
  layer_norm = options.boolean(),
  masked = options.boolean(),
  weight_noise = options.amount(0),
}

---@param given dgl.nn.LstmOptions
---@return dgl.nn.Lstm
return function(model, given)
  return recurrent.new(model, options.read("lstm", model, given, recurrent.options, OPTIONS), cell, Lstm)
end
