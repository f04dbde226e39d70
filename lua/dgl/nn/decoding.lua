---The states of attention layers in decoding. Each keeps the keys and values so far, and never changes.
local check_self = require "dgl.check_self"
local dgl = require "dgl.core"
local layer = require "dgl.nn.layer"
local show = require("dgl.nn.options").show

local raise = dgl.internal.raise

---Keys, then values, each with a column for each position.
---@alias dgl.nn.Kept dgl.Operand[]

---@alias dgl.nn.Advance fun(x: dgl.Operand, kept?: dgl.nn.Kept): dgl.Expression, dgl.nn.Kept

---@class dgl.nn.DecodingState
---@field package advance dgl.nn.Advance
---@field package kept? dgl.nn.Kept
---@field package result? dgl.Expression
---@field package before? dgl.nn.DecodingState
local State = {}
State.__index = State

---The state after one more position, or after one for each column of x.
---@param x dgl.Operand
---@return dgl.nn.DecodingState
function State:step(x)
  check_self("step", self, State)
  local result, kept = self.advance(x, self.kept)
  return setmetatable({ advance = self.advance, kept = kept, result = result, before = self }, State)
end

---The layer's result for the positions of the last step; nil at the start.
---@return dgl.Expression
function State:output()
  check_self("output", self, State)
  return self.result
end

---@return dgl.nn.DecodingState? # nil at the start
function State:previous()
  check_self("previous", self, State)
  return self.before
end

---The keys and values as tensors, which `start` takes in a later graph; nil if there are none yet.
---@return dgl.Tensor[]?
function State:detach()
  check_self("detach", self, State)
  return self.kept and layer.detach(self.kept)
end

local decoding = {}

---@param what string
---@param attention dgl.nn.Attention
---@param kept any
function decoding.check_kept(what, attention, kept)
  if not dgl.internal.is_list(kept) or #kept ~= 2 then
    raise(("%s: expected a list of keys and values, got %s"):format(what, show(kept)))
  end
  layer.check_rows(what, "the keys", kept[1], attention.size)
  layer.check_rows(what, "the values", kept[2], attention.size)
end

---@param attention dgl.nn.Attention whose keys are kept
---@param initial? dgl.nn.Kept
---@param advance dgl.nn.Advance
---@return dgl.nn.DecodingState
function decoding.first_state(attention, initial, advance)
  if not attention.causal then raise "start: only a layer with causal = true can go position by position" end
  if initial ~= nil then decoding.check_kept("start", attention, initial) end
  return setmetatable({ advance = advance, kept = initial and { initial[1], initial[2] } }, State)
end

return decoding
