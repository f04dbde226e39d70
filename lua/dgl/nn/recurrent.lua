---What all recurrent layers share: stacking cells, states that never change, and tied dropout.
local dgl = require "dgl.core"
local options = require "dgl.nn.options"

local raise = dgl.internal.raise

---One step of one layer: from x, h and c, and then the dropout masks of x and h if there are any, to the new h and c.
---At a zero start h and c are nil.
---@alias dgl.nn.Cell fun(x: dgl.Operand, h?: dgl.Operand, c?: dgl.Operand, ...): dgl.Expression, dgl.Expression?

---@class dgl.nn.Recurrent
---@field package model dgl.Model
---@field package cells dgl.nn.Cell[]
---@field package hidden integer
---@field package has_c boolean
---@field package rate number
---@field package rate_h number
local Recurrent = {}
Recurrent.__index = Recurrent

---A state is a list: its sequence, the state before it, then h and c of each layer.
---@class dgl.nn.State
local State = {}
State.__index = State

local SEQUENCE <const>, PREVIOUS <const> = 1, 2

local function draw_mask(rate, size, batch, device)
  if rate == 0 then return nil end
  local mask = dgl.random_bernoulli({ size, batch = batch }, 1 - rate, 1 / (1 - rate))
  return mask:device() == device and mask or mask:to_device(device)
end

-- The masks wait for the first input, which gives the batch size. All steps and branches of a sequence then share them.
local function masked_cell(cell, rate, rate_h, hidden)
  local drawn, mask_x, mask_h
  return function(x, h, c)
    if not drawn then
      local shape = x:shape()
      local batch = math.max(shape.batch, h and h:shape().batch or 1)
      mask_x, mask_h = draw_mask(rate, shape[1], batch, x:device()), draw_mask(rate_h, hidden, batch, x:device())
      drawn = true
    end
    return cell(x, h, c, mask_x, mask_h)
  end
end

-- The cells that one sequence runs.
local function sequence_of(rnn)
  if rnn.rate == 0 and rnn.rate_h == 0 or dgl.internal.is_inference() then return rnn.cells end
  local cells = {}
  for l, cell in ipairs(rnn.cells) do
    cells[l] = masked_cell(cell, rnn.rate, rnn.rate_h, rnn.hidden)
  end
  return cells
end

---Starts a sequence from zeros, or from a list: c of each layer if the cells have one, then h of each layer.
---@param initial? dgl.Operand[]
---@return dgl.nn.State
function Recurrent:start(initial)
  local state = setmetatable({ sequence_of(self), false }, State)
  if initial == nil then return state end
  local layers = #self.cells
  local before_h = self.has_c and layers or 0
  if type(initial) ~= "table" or #initial ~= before_h + layers then
    local got = type(initial) == "table" and #initial or "a " .. type(initial)
    raise(("start: expected a list of %d initial values, got %s"):format(before_h + layers, got))
  end
  for l = 1, layers do
    state[2 * l + 1], state[2 * l + 2] = initial[before_h + l], self.has_c and initial[l] or nil
  end
  return state
end

---The outputs for a list of inputs, from a zero start.
---@param inputs dgl.Operand[]
---@return dgl.Expression[]
function Recurrent:transduce(inputs)
  local outputs = {}
  for _, cell in ipairs(sequence_of(self)) do
    local h, c
    for i = 1, #inputs do
      h, c = cell(inputs[i], h, c)
      outputs[i] = h
    end
    inputs = outputs
  end
  return outputs
end

---New rates for the sequences started afterwards.
---@param rate number on the input of each layer
---@param rate_h? number on the state; by default the same
function Recurrent:set_dropout(rate, rate_h)
  rate = options.check("set_dropout", "the rate", options.rate(0), rate)
  self.rate, self.rate_h = rate, options.check("set_dropout", "the rate of h", options.rate(rate), rate_h)
end

---@return dgl.Parameter[]
function Recurrent:parameters() return self.model:parameters() end

---The state after one more input. This one stays as it is, so branching is free.
---@param x dgl.Operand
---@return dgl.nn.State
function State:step(x)
  local cells = self[SEQUENCE]
  local h, c = cells[1](x, self[3], self[4])
  local state = { cells, self, h, c }
  for l = 2, #cells do
    h, c = cells[l](h, self[2 * l + 1], self[2 * l + 2])
    state[2 * l + 1], state[2 * l + 2] = h, c
  end
  return setmetatable(state, State)
end

---The top layer's h; nil at a zero start.
---@return dgl.Expression
function State:output() return self[2 * #self[SEQUENCE] + 1] end

---@return dgl.nn.State? # nil at the start
function State:previous() return self[PREVIOUS] or nil end

local function append_part(list, state, offset)
  for l = 1, #state[SEQUENCE] do
    list[#list + 1] = state[2 * l + offset]
  end
  return list
end

---h of each layer.
---@return dgl.Expression[]
function State:h() return append_part({}, self, 1) end

---The whole state, as `start` takes it.
---@return dgl.Expression[]
function State:s() return append_part(append_part({}, self, 2), self, 1) end

---The whole state as tensors, which `start` takes in a later graph; nil at a zero start.
---@return dgl.Tensor[]?
function State:detach()
  local values = {}
  for i, part in ipairs(self:s()) do
    values[i] = getmetatable(part) == "dgl.Tensor" and part or part:value()
  end
  return values[1] and values
end

local recurrent = {}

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
  layers = options.size(1),
  dropout = options.rate(0),
  dropout_h = options.rate(),
}

---@param model dgl.Model
---@param o table the options, as read
---@param has_c boolean
---@param make_cell fun(model: dgl.Model, input: integer): dgl.nn.Cell makes one layer's parameters and its step
---@return dgl.nn.Recurrent
function recurrent.new(model, o, has_c, make_cell)
  local rnn = setmetatable({ model = model:sub(o.name), cells = {}, hidden = o.hidden, has_c = has_c }, Recurrent)
  for l = 1, o.layers do
    rnn.cells[l] = dgl.internal.block(make_cell(rnn.model, l == 1 and o.input or o.hidden))
  end
  rnn:set_dropout(o.dropout, o.dropout_h)
  return rnn
end

return recurrent
