---The ranks that run the loop together. All go through the same batches and take a share of each, so the result and the
---checkpoints do not depend on how many there are.
local distributed = require "dgl.distributed"
local internal = require("dgl.core").internal

---@class dgl.train.Team
---@field shard fun(batch: any[]): any[]
---@field sum fun(...: number): ...
---@field first fun(x: number): number the first rank's value
---@field wait fun()

local function same(...) return ... end

local ALONE = { shard = same, sum = same, first = same, wait = same }
local TOGETHER = { shard = distributed.shard, sum = distributed.sum, wait = distributed.wait }

function TOGETHER.first(x) return distributed.sum(distributed.rank() == 1 and x or 0) end

---@param trainer dgl.Trainer
---@param data any[]
---@return dgl.train.Team
return function(trainer, data)
  if not trainer.distributed or distributed.size() == 1 then return ALONE end
  local is_odd = internal.ranks.shards[data] or TOGETHER.first(#data) ~= #data
  if is_odd then internal.raise "train: every rank needs all of the data, since the loop shares out each batch" end
  return TOGETHER
end
