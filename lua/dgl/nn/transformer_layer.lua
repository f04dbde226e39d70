---Self-attention, attention to a memory if there is one, and an MLP, each with a residual connection and a norm.
local activation = require "dgl.nn.activation"
local attention = require "dgl.nn.multi_head_attention"
local check_self = require "dgl.check_self"
local decoding = require "dgl.nn.decoding"
local dgl = require "dgl.core"
local layer = require "dgl.nn.layer"
local mlp = require "dgl.nn.mlp"
local options = require "dgl.nn.options"

local internal = dgl.internal

---@class dgl.nn.TransformerInputs
---@field mask? dgl.Operand for self-attention; a 0 hides the key
---@field memory? dgl.Operand
---@field memory_mask? dgl.Operand

---@class dgl.nn.Transformer: dgl.nn.Layer
---@field package attention dgl.nn.Attention
---@field package cross? dgl.nn.Attention
---@field package mlp dgl.nn.Mlp
---@field package norms table<string, dgl.Parameter[]> gain and shift, by the part that they belong to
---@field package norm_first boolean
---@field package rate number
---@overload fun(x: dgl.Operand, inputs?: dgl.nn.TransformerInputs): dgl.Expression
local Transformer = layer.class()

local BY_COLUMNS = { dim = 1, eps = 1e-5 }

local INPUTS, MEMORY_INPUTS, NONE = { "mask", "memory", "memory_mask" }, { "memory", "memory_mask" }, {}

local function normalised(self, part, x)
  local norm = self.norms[part]
  return dgl.layer_norm(x, norm[1], norm[2], BY_COLUMNS)
end

-- What a part of the layer reads, and then what it makes of x.
local function before(self, part, x) return self.norm_first and normalised(self, part, x) or x end

local function after(self, part, x, result)
  x = x + (self.rate > 0 and dgl.dropout(result, self.rate) or result)
  return self.norm_first and x or normalised(self, part, x)
end

-- Checks the inputs, and projects the memory once for all the calls that use it.
local function keep_memory(self, inputs, known)
  if inputs ~= NONE then internal.check_options(self.what, inputs, known) end
  if self.cross and not inputs.memory then internal.raise(self.what .. ": the layer needs a memory") end
  if not self.cross and (inputs.memory or inputs.memory_mask) then
    internal.raise(self.what .. ": the layer was made without the option memory")
  end
  return self.cross and self.cross:keep(inputs.memory)
end

-- Also returns the keys and values, after the earlier ones that were `kept`.
local function apply(self, x, kept, mask, memory, memory_mask)
  layer.check_rows(self.what, "the input", x, self.attention.size)
  local seen = before(self, "attention", x)
  kept = self.attention:keep(seen, kept)
  x = after(self, "attention", x, self.attention:attend(seen, kept, mask))
  if memory then x = after(self, "cross", x, self.cross:attend(before(self, "cross", x), memory, memory_mask)) end
  return after(self, "mlp", x, self.mlp(before(self, "mlp", x))), kept
end

function Transformer:__call(x, inputs)
  if inputs == nil then inputs = NONE end
  local memory = keep_memory(self, inputs, INPUTS)
  return (apply(self, x, nil, inputs.mask, memory, inputs.memory_mask))
end

---Starts a causal layer that goes position by position.
---@param initial? dgl.nn.Kept from `state:detach()`
---@param inputs? { memory: dgl.Operand, memory_mask?: dgl.Operand }
---@return dgl.nn.DecodingState
function Transformer:start(initial, inputs)
  check_self("start", self, Transformer)
  if inputs == nil then inputs = NONE end
  local memory, memory_mask = keep_memory(self, inputs, MEMORY_INPUTS), inputs.memory_mask
  local function advance(x, kept) return apply(self, x, kept, nil, memory, memory_mask) end
  return decoding.first_state(self.attention, initial, advance)
end

---@param rate number
function Transformer:set_dropout(rate)
  check_self("set_dropout", self, Transformer)
  self.mlp:set_dropout(rate)
  self.rate = rate or 0
end

---@class dgl.nn.TransformerOptions
---@field input integer the size of a position, and of the result
---@field heads? integer divides `input`; 1 by default
---@field hidden? integer of the MLP; four times `input` by default
---@field memory? integer adds attention to a memory with positions of this size
---@field causal? boolean
---@field norm_first? boolean true, the default, normalises each part's input; false, each residual sum
---@field activation? dgl.nn.Activation "gelu" by default
---@field dropout? number
---@field name? string

local OPTIONS = {
  input = options.size(),
  heads = options.size(1),
  hidden = options.optional_size(),
  memory = options.optional_size(),
  causal = options.boolean(false),
  norm_first = options.boolean(true),
  activation = activation.option "gelu",
  dropout = options.rate(0),
}

---@param given dgl.nn.TransformerOptions
---@return dgl.nn.Transformer
return function(model, given)
  local o = options.read("transformer_layer", model, given, OPTIONS)
  layer.check_heads(o)
  local self = layer.new(Transformer, model, o, { norms = {}, norm_first = o.norm_first })
  local function add(part, make, settings)
    settings.name, settings.input = part, o.input
    self[part] = make(self.model, settings)
    local gain = layer.vector(self.model, "gamma_" .. part, o.input, 1)
    self.norms[part] = { gain, layer.vector(self.model, "beta_" .. part, o.input) }
  end
  add("attention", attention, { heads = o.heads, causal = o.causal })
  if o.memory then add("cross", attention, { heads = o.heads, memory = o.memory }) end
  add("mlp", mlp, { hidden = o.hidden or (4 * o.input), output = o.input, activation = o.activation })
  self:set_dropout(o.dropout)
  return self --[[@as dgl.nn.Transformer]]
end
