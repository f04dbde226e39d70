---The states of recurrent layers. A state never changes, so branching is free.
local check_self = require "dgl.check_self"
local dgl = require "dgl.core"
local layer = require "dgl.nn.layer"
local show = require("dgl.nn.options").show

local raise, getmetatable, setmetatable = dgl.internal.raise, getmetatable, setmetatable

---A state is a list: its sequence, the state before it, then h and c of each layer, which are nil at a zero start.
---The sequence is a list of each layer's step, with the recurrent layer as its field `rnn`.
---@class dgl.nn.State
local State = {}
State.__index = State

local SEQUENCE <const>, PREVIOUS <const> = 1, 2
local H <const>, C <const> = 1, 2 -- layer l has them at 2 * l + H and 2 * l + C

-- A step in which every layer also sees `side`.
local function step_beside(self, x, side)
  local steps = self[SEQUENCE]
  local state = { steps, self }
  for l, step in ipairs(steps) do
    x, state[2 * l + C] = step(x, self[2 * l + H], self[2 * l + C], side)
    state[2 * l + H] = x
  end
  return setmetatable(state, getmetatable(self))
end

local function check_aux(self)
  local rnn = self[SEQUENCE].rnn
  if not rnn.lags then raise(rnn.what .. ": step takes a second input only in an rnn with lags = true") end
end

---The state after one more input.
---@param x dgl.Operand
---@param aux? dgl.Operand for an `rnn` with `lags`
---@return dgl.nn.State
function State:step(x, aux)
  if getmetatable(self) ~= State then check_self("step", self, State) end
  if aux then
    check_aux(self)
    return step_beside(self, x, aux)
  end
  local steps = self[SEQUENCE]
  local h, c = steps[1](x, self[3], self[4])
  if not steps[2] then return setmetatable({ steps, self, h, c }, State) end
  local state = { steps, self, h, c, nil, nil } -- to grow a table costs more than to record a step
  for l = 2, #steps do
    h, c = steps[l](h, self[2 * l + 1], self[2 * l + 2])
    state[2 * l + 1], state[2 * l + 2] = h, c
  end
  return setmetatable(state, State)
end

---The top layer's h; nil at a zero start.
---@return dgl.Expression
function State:output()
  if getmetatable(self) ~= State then check_self("output", self, State) end
  return self[2 * #self[SEQUENCE] + 1]
end

---@return dgl.nn.State? # nil at the start
function State:previous()
  check_self("previous", self, State)
  return self[PREVIOUS] or nil
end

local function append_part(list, state, part)
  for l = 1, #state[SEQUENCE] do
    list[#list + 1] = state[2 * l + part]
  end
  return list
end

---h of each layer; empty at a zero start.
---@return dgl.Expression[]
function State:h()
  check_self("h", self, State)
  return append_part({}, self, H)
end

---The whole state, as `start` takes it; empty at a zero start.
---@return dgl.Expression[]
function State:s()
  check_self("s", self, State)
  return append_part(append_part({}, self, C), self, H)
end

---The whole state as tensors, which `start` takes in a later graph; nil at a zero start.
---@return dgl.Tensor[]?
function State:detach()
  check_self("detach", self, State)
  return layer.detach(self:s())
end

-- Fills `state` with the parts that `values` gives, and the rest from `rest`. Of `layouts`, lists of parts, the one
-- that fits the number of values says which those are.
local function assign(what, state, rest, values, layouts)
  local rnn, layers = state[SEQUENCE].rnn, #state[SEQUENCE]
  local count, counts, given = dgl.internal.is_list(values) and #values, {}, nil
  for i, parts in ipairs(layouts) do
    counts[i] = #parts * layers
    if count == counts[i] then given = parts end
  end
  if not given then
    local noun = what == "start" and "initial values" or "values"
    return raise(
      ("%s: expected a list of %s %s, got %s"):format(what, table.concat(counts, " or "), noun, count or show(values))
    )
  end
  for l = 1, layers do
    for k, part in ipairs(given) do
      local place = (k - 1) * layers + l
      layer.check_rows(what, "value " .. place, values[place], rnn.hidden)
      state[2 * l + part] = values[place]
    end
    for _, part in ipairs(rnn.has_c and { C, H } or { H }) do
      local at = 2 * l + part
      state[at] = state[at] or rest[at] or layer.on_device(dgl.zeros(rnn.hidden), rnn.device)
    end
  end
  return state
end

local function following(self) return setmetatable({ self[SEQUENCE], self }, getmetatable(self)) end

---A following state with another h for each layer.
---@param values dgl.Operand[]
---@return dgl.nn.State
function State:set_h(values)
  check_self("set_h", self, State)
  return assign("set_h", following(self), self, values, { { H } })
end

---A following state from a list as `start` takes it. For an LSTM, one value for each layer replaces c alone.
---@param values dgl.Operand[]
---@return dgl.nn.State
function State:set_s(values)
  check_self("set_s", self, State)
  return assign("set_s", following(self), self, values, self[SEQUENCE].rnn.has_c and { { C }, { C, H } } or { { H } })
end

---With skip connections every layer reads the input, and every layer's h is part of the output.
---@class dgl.nn.SkipState: dgl.nn.State
local SkipState = layer.class(State)

function SkipState:step(x, aux)
  check_self("step", self, SkipState)
  if aux then check_aux(self) end
  return step_beside(self, x, x)
end

function SkipState:output()
  check_self("output", self, SkipState)
  return self[2 + H] and dgl.concatenate(self:h())
end

---The first state of a sequence.
---@param sequence table
---@param initial? dgl.Operand[]
---@return dgl.nn.State
return function(sequence, initial)
  local rnn = sequence.rnn
  local state = setmetatable({ sequence, false }, rnn.skip and SkipState or State)
  if initial == nil then return state end
  return assign("start", state, state, initial, { rnn.has_c and { C, H } or { H } })
end
