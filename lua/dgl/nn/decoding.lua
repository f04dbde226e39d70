---The states of attention layers in decoding. Each keeps the keys and values so far, and never changes.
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
  local result, kept = self.advance(x, self.kept)
  return setmetatable({ advance = self.advance, kept = kept, result = result, before = self }, State)
end

---The layer's result for the positions of the last step; nil at the start.
---@return dgl.Expression
function State:output() return self.result end

---@return dgl.nn.DecodingState? # nil at the start
function State:previous() return self.before end

---The keys and values as tensors, which `start` takes in a later graph; nil if there are none yet.
---@return dgl.Tensor[]?
function State:detach() return self.kept and layer.detach(self.kept) end

---The first state.
---@param attention dgl.nn.Attention whose keys are kept
---@param initial? dgl.nn.Kept
---@param advance dgl.nn.Advance
---@return dgl.nn.DecodingState
return function(attention, initial, advance)
  if not attention.causal then raise "start: only a layer with causal = true can go position by position" end
  if initial ~= nil then
    if type(initial) ~= "table" or #initial ~= 2 then
      raise("start: expected a list of keys and values, got " .. show(initial))
    end
    layer.check_rows("start", "the keys", initial[1], attention.size)
    layer.check_rows("start", "the values", initial[2], attention.size)
  end
  return setmetatable({ advance = advance, kept = initial and { initial[1], initial[2] } }, State)
end
