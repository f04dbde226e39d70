---Attention with learned projections. Each column is a position.
local check_self = require "dgl.check_self"
local decoding = require "dgl.nn.decoding"
local dgl = require "dgl.core"
local layer = require "dgl.nn.layer"
local linear = require "dgl.nn.linear"
local options = require "dgl.nn.options"

---@class dgl.nn.AttentionInputs
---@field memory? dgl.Operand what the keys and values come from; x by default
---@field mask? dgl.Operand broadcasts to {keys, queries}; a 0 hides the key

---@class dgl.nn.Attention: dgl.nn.Layer
---@field size integer
---@field causal boolean
---@field package heads integer
---@field package query dgl.nn.Linear
---@field package key dgl.nn.Linear
---@field package value dgl.nn.Linear
---@field package output dgl.nn.Linear
---@overload fun(x: dgl.Operand, inputs?: dgl.nn.AttentionInputs): dgl.Expression
local Attention = layer.class()

---The keys and values of a memory, which many calls of `attend` can share.
---@param memory dgl.Operand
---@param earlier? dgl.nn.Kept those of the positions before it
---@return dgl.nn.Kept
function Attention:keep(memory, earlier)
  check_self("keep", self, Attention)
  local keys, values = self.key(memory), self.value(memory)
  if not earlier then return { keys, values } end
  decoding.check_kept("keep", self, earlier)
  return { dgl.concatenate_cols { earlier[1], keys }, dgl.concatenate_cols { earlier[2], values } }
end

---@param x dgl.Operand
---@param kept dgl.nn.Kept
---@param mask? dgl.Operand
---@return dgl.Expression
function Attention:attend(x, kept, mask)
  check_self("attend", self, Attention)
  decoding.check_kept("attend", self, kept)
  local how = { heads = self.heads, causal = self.causal, mask = mask }
  return self.output(dgl.attention(self.query(x), kept[1], kept[2], how))
end

local INPUTS = { "mask", "memory" }

function Attention:__call(x, inputs)
  dgl.internal.check_options(self.what, inputs, INPUTS)
  layer.check_rows(self.what, "the input", x, self.size)
  return self:attend(x, self:keep(inputs and inputs.memory or x), inputs and inputs.mask)
end

---Starts causal self-attention that goes position by position.
---@param initial? dgl.nn.Kept from `state:detach()`
---@return dgl.nn.DecodingState
function Attention:start(initial)
  check_self("start", self, Attention)
  return decoding.first_state(self, initial, function(x, earlier)
    local kept = self:keep(x, earlier)
    return self:attend(x, kept), kept
  end)
end

---@class dgl.nn.AttentionOptions
---@field input integer the size of a position, and of the result
---@field heads? integer divides `input`; 1 by default
---@field memory? integer the size of a position of the memory; `input` by default
---@field causal? boolean a position sees none after it
---@field bias? boolean true by default
---@field name? string

local OPTIONS = {
  input = options.size(),
  heads = options.size(1),
  memory = options.optional_size(),
  causal = options.boolean(false),
  bias = options.boolean(true),
}

---@param given dgl.nn.AttentionOptions
---@return dgl.nn.Attention
return function(model, given)
  local o = options.read("multi_head_attention", model, given, OPTIONS)
  layer.check_heads(o)
  local self = layer.new(Attention, model, o, { size = o.input, heads = o.heads, causal = o.causal })
  local function projection(name, input)
    return linear(self.model, { name = name, input = input or o.input, output = o.input, bias = o.bias })
  end
  self.query = projection "query"
  self.key = projection("key", o.memory)
  self.value = projection("value", o.memory)
  self.output = projection "output"
  return self --[[@as dgl.nn.Attention]]
end
