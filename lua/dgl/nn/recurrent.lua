---What all recurrent layers share: stacking cells, and tied dropout.
local check_self = require "dgl.check_self"
local dgl = require "dgl.core"
local first_state = require "dgl.nn.state"
local layer = require "dgl.nn.layer"
local options = require "dgl.nn.options"

---What a step sees besides x, h and c. Each may be nil.
---@class dgl.nn.Extras
---@field side? dgl.Operand a second input, which all layers get
---@field x? dgl.Expression the dropout mask of x
---@field h? dgl.Expression
---@field c? dgl.Expression

---From a layer's parameters, x, h and c to the new h and c. At a zero start the old ones are nil.
---@alias dgl.nn.Step fun(p: table, x: dgl.Operand, h: any, c: any, extras: dgl.nn.Extras): dgl.Operand, dgl.Operand?

---One kind of recurrent layer.
---@class dgl.nn.Cell
---@field has_c? boolean
---@field drops_c? boolean c enters products, so it has a dropout mask
---@field make fun(model: dgl.Model, input: integer, o: table): table makes one layer's parameters, p
---@field step dgl.nn.Step

---@class dgl.nn.Recurrent: dgl.nn.Layer
---@field hidden integer
---@field has_c? boolean
---@field lags? boolean
---@field skip? boolean
---@field device string
---@field levels table[] the parameters of each layer
---@field package steps table the sequence without dropout
---@field package rates { x: number, h: number, c: number }?
---@field package drops_c? boolean
local Recurrent = layer.class()

local function run(p, x, h, c, side, mask_x, mask_h, mask_c)
  if p.reads_side then
    x, side = dgl.concatenate { x, side }, nil
  end
  layer.check_rows(p.what, "the input", x, p.input)
  return p.step(p, x, h, c, { side = side, x = mask_x, h = mask_h, c = mask_c })
end

local function batch_of(x) return x and x:shape().batch or 1 end

-- The masks wait for the first input, which gives the batch size. All steps and branches of a sequence then share them.
local function with_dropout(rnn, l)
  local step, p, rates = rnn.steps[l], rnn.levels[l], rnn.rates
  local drawn, mask_x, mask_h, mask_c
  return function(x, h, c, side)
    if not drawn then
      if l == 1 then layer.check_rows(p.what, "the input", x, p.input) end
      local batch = math.max(batch_of(x), batch_of(h), batch_of(c), batch_of(side))
      local function draw(rate, size)
        if rate == 0 then return nil end
        return layer.on_device(dgl.random_bernoulli({ size, batch = batch }, 1 - rate, 1 / (1 - rate)), rnn.device)
      end
      mask_x, mask_h, mask_c = draw(rates.x, p.input), draw(rates.h, rnn.hidden), draw(rates.c, rnn.hidden)
      drawn = true
    end
    return step(x, h, c, side, mask_x, mask_h, mask_c)
  end
end

local function new_sequence(rnn)
  if not rnn.rates or dgl.internal.is_inference() then return rnn.steps end
  local steps = { rnn = rnn }
  for l = 1, #rnn.steps do
    steps[l] = with_dropout(rnn, l)
  end
  return steps
end

---Starts a sequence from zeros, or from a list: c of each layer if the cells have one, then h of each layer.
---@param initial? dgl.Operand[]
---@return dgl.nn.State
function Recurrent:start(initial)
  check_self("start", self, Recurrent)
  return first_state(new_sequence(self), initial)
end

local function transduce_by_states(rnn, inputs)
  local state, outputs = rnn:start(), {}
  for i = 1, #inputs do
    state = state:step(inputs[i])
    outputs[i] = state:output()
  end
  return outputs
end

local new_list, scan = dgl.internal.new_list, dgl.internal.scan

---For a layer without `skip`, and a list that has been checked.
---@param backward? boolean reads from the last input to the first
local function scan_layers(rnn, inputs, backward)
  local outputs, steps = new_list(#inputs), new_sequence(rnn)
  for l = 1, #steps do
    scan(steps[l], inputs, outputs, backward)
    inputs = outputs
  end
  return outputs
end

---The outputs for a list of inputs, from a zero start.
---@param inputs dgl.Operand[]
---@return dgl.Expression[]
function Recurrent:transduce(inputs)
  check_self("transduce", self, Recurrent)
  options.check_list("transduce", "the inputs", inputs)
  return (self.skip and transduce_by_states or scan_layers)(self, inputs)
end

---New rates for the sequences started afterwards.
---@param rate number on the input of each layer
---@param rate_h? number on h; by default the same
---@param rate_c? number on c, in a `coupled_lstm`; by default the same
function Recurrent:set_dropout(rate, rate_h, rate_c)
  check_self("set_dropout", self, Recurrent)
  if rate_c and not self.drops_c then dgl.internal.raise("set_dropout: only a coupled_lstm has a rate of c") end
  local x = options.check("set_dropout", "the rate", options.rate(0), rate)
  local h = options.check("set_dropout", "the rate of h", options.rate(x), rate_h)
  local c = self.drops_c and options.check("set_dropout", "the rate of c", options.rate(x), rate_c) or 0
  self.rates = x + h + c > 0 and { x = x, h = h, c = c } or nil
end

local recurrent = { Recurrent = Recurrent, scan = scan_layers }

---@class dgl.nn.RecurrentOptions
---@field input integer
---@field hidden integer
---@field layers? integer
---@field dropout? number
---@field dropout_h? number
---@field name? string

recurrent.options = {
  input = options.size(),
  hidden = options.size(),
  layers = options.layers(1),
  dropout = options.rate(0),
  dropout_h = options.rate(),
}

---@param x? dgl.Operand
---@param mask? dgl.Operand
---@return any # x ⊙ mask; x if either is nil
function recurrent.masked(x, mask) return x and mask and dgl.cmult(x, mask) or x end

---b + W1·x1 + W2·x2 + …, without the terms whose x is nil. Put the input's term first: it does not wait for the
---recurrence, so the engine computes it for all steps at once.
---@param b dgl.Operand
---@param ... dgl.Operand? each W, and its x
---@return dgl.Expression
function recurrent.affine(b, ...)
  local pairs_given, terms = table.pack(...), { b }
  for k = 1, pairs_given.n, 2 do
    if pairs_given[k + 1] then table.move(pairs_given, k, k + 1, #terms + 1, terms) end
  end
  return dgl.affine_transform(terms)
end

---@param model dgl.Model
---@param o table the options, as read
---@param cell dgl.nn.Cell
---@param class? table a subclass of Recurrent
---@return any
function recurrent.new(model, o, cell, class)
  local rnn = layer.new(class or Recurrent, model, o, { hidden = o.hidden, has_c = cell.has_c, levels = {} })
  rnn.lags, rnn.skip, rnn.drops_c, rnn.steps = o.lags, o.skip, cell.drops_c, { rnn = rnn }
  for l = 1, o.layers do
    local reads_side = o.skip and l > 1
    local input = l == 1 and o.input or reads_side and o.hidden + o.input or o.hidden
    local p = cell.make(rnn.model, input, o)
    p.what, p.input, p.reads_side, p.step, p.run = o.what, input, reads_side, cell.step, run
    rnn.levels[l], rnn.steps[l] = p, layer.block(p)
  end
  rnn.device = rnn:parameters()[1]:device()
  rnn:set_dropout(o.dropout, o.dropout_h, o.dropout_c)
  return rnn
end

return recurrent
