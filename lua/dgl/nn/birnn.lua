---Recurrent layers that read a sequence from both ends.
local check_self = require "dgl.check_self"
local dgl = require "dgl.core"
local layer = require "dgl.nn.layer"
local options = require "dgl.nn.options"
local recurrent = require "dgl.nn.recurrent"

---@class dgl.nn.Birnn: dgl.nn.Layer
---@field package levels { forward: dgl.nn.Recurrent, backward: dgl.nn.Recurrent }[]
local Birnn = layer.class()

local concatenate, scan = dgl.concatenate, recurrent.scan

---@param self dgl.nn.Birnn
local function through(self, layers, inputs)
  for l = 1, layers do
    local level, pair = self.levels[l], { false, false }
    local outputs, backward = scan(level.forward, inputs), scan(level.backward, inputs, true)
    for i = 1, #outputs do
      pair[1], pair[2] = outputs[i], backward[i]
      outputs[i] = concatenate(pair)
    end
    inputs = outputs
  end
  return inputs
end

---[forward; backward] at each position.
---@param inputs dgl.Operand[]
---@return dgl.Expression[]
function Birnn:transduce(inputs)
  check_self("transduce", self, Birnn)
  options.check_list("transduce", "the inputs", inputs)
  return through(self, #self.levels, inputs)
end

---One vector for the whole list: [forward; backward], each after it has read all of it.
---@param inputs dgl.Operand[]
---@return dgl.Expression
function Birnn:encode(inputs)
  check_self("encode", self, Birnn)
  options.check_list("encode", "the inputs", inputs)
  if #inputs == 0 then dgl.internal.raise "encode: the list is empty" end
  local top, below = self.levels[#self.levels], through(self, #self.levels - 1, inputs)
  return concatenate { scan(top.forward, below)[#inputs], scan(top.backward, below, true)[1] }
end

---New rates for all cells.
---@param ... number as the cell's own `set_dropout` takes them
function Birnn:set_dropout(...)
  check_self("set_dropout", self, Birnn)
  for _, level in ipairs(self.levels) do
    level.forward:set_dropout(...)
    level.backward:set_dropout(...)
  end
end

---@class dgl.nn.BirnnOptions: dgl.nn.RecurrentOptions
---@field cell? "lstm"|"gru"|"rnn"|"coupled_lstm"

local OPTIONS = {
  hidden = options.required(options.even_size()),
  cell = options.choice { "lstm", "gru", "rnn", "coupled_lstm" },
}

---@param given dgl.nn.BirnnOptions
---@return dgl.nn.Birnn
return function(model, given)
  local o = options.read("birnn", model, given, recurrent.options, OPTIONS)
  local birnn, make = layer.new(Birnn, model, o, { levels = {} }), require("dgl.nn." .. o.cell)
  for l = 1, o.layers do
    local half = { input = l == 1 and o.input or o.hidden, hidden = o.hidden // 2 }
    half.dropout, half.dropout_h = o.dropout, o.dropout_h
    birnn.levels[l] = { forward = make(birnn.model, half), backward = make(birnn.model, half) }
  end
  return birnn
end
