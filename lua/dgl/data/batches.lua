---Shuffling and batching a data set. Each epoch's order follows from the seed and the epoch's number, so three numbers
---are the whole position, and no other random draw is disturbed.
local check_self = require "dgl.check_self"
local core = require "dgl.core"
local options = require "dgl.nn.options"
local raise = core.internal.raise

local seed = options.whole(0, 0xFFFFFFFF)

---`#batches` is the number of batches in an epoch.
---@class dgl.Batches
---@field package items any[]
---@field package size integer
---@field package drop_last boolean
---@field package now { count: integer, shuffle: boolean, seed: integer, epoch: integer, taken: integer }
---@field package order? integer[] of this epoch, once it has been needed
---@operator len: integer
local Batches = {}
Batches.__index = Batches
Batches.__name = "dgl.batches"

---The next batch of this epoch; or nil, and then the next epoch has begun.
---@param self dgl.Batches
---@return any[]?
local function take(self)
  local now = self.now
  if #self.items ~= now.count then
    raise(("batches: the list had %d items, but now has %d"):format(now.count, #self.items))
  end
  local size = math.min(self.size, now.count - now.taken)
  if size < (self.drop_last and self.size or 1) then
    now.epoch, now.taken, self.order = now.epoch + 1, 0, nil
    return nil
  end
  if now.shuffle and not self.order then
    self.order = core.internal.files.permutation(now.count, now.seed, now.epoch)
  end
  local batch, order, taken = {}, self.order, now.taken
  for i = 1, size do
    batch[i] = self.items[order and order[taken + i] or taken + i]
  end
  now.taken = taken + size
  return batch
end

---Iterates over the batches that are left in this epoch. When the loop runs out, the next epoch has begun.
---@return fun(self: dgl.Batches): any[]?
---@return dgl.Batches
function Batches:each()
  check_self("batches:each", self, Batches)
  return take, self
end

---The next batch, from epoch to epoch without end.
---@return any[]
function Batches:next()
  check_self("batches:next", self, Batches)
  return take(self) or assert(take(self))
end

---@return integer epoch counted from 1
function Batches:epoch()
  check_self("batches:epoch", self, Batches)
  return self.now.epoch
end

function Batches:__len()
  local count = self.now.count
  return self.drop_last and count // self.size or (count - 1) // self.size + 1
end

---The position, as plain values.
---@return table
function Batches:state()
  check_self("batches:state", self, Batches)
  local now = self.now
  return { count = now.count, shuffle = now.shuffle, seed = now.seed, epoch = now.epoch, taken = now.taken }
end

---Goes on from what `state` gave. The batch size may differ.
---@param state table
function Batches:restore(state)
  check_self("batches:restore", self, Batches)
  local what = "batches:restore"
  local now = options.fill(what, state, {
    count = options.size(),
    shuffle = options.boolean(true),
    seed = options.required(seed()),
    epoch = options.size(),
    taken = options.required(options.count()),
  })
  local is_shard = core.internal.ranks.shards and core.internal.ranks.shards[self.items]
  if is_shard and core.internal.ranks.is_silent() and now.count == self.now.count + 1 then -- the position is rank 1's
    now.count, now.taken = now.count - 1, math.min(now.taken, now.count - 1)
  end
  if now.count ~= self.now.count then
    raise(("%s: the position is in a list of %d items, but this one has %d"):format(what, now.count, self.now.count))
  end
  options.check(what, "taken", options.whole(0, self.now.count)(), now.taken)
  self.now, self.order = now, nil
end

---@param items any[]
---@param given? { size?: integer, shuffle?: boolean, seed?: integer, drop_last?: boolean }
---@return dgl.Batches
return function(items, given)
  local what = "data.batches"
  options.check_list(what, nil, items)
  local o = options.fill(what, given, {
    size = options.size(1),
    shuffle = options.boolean(true),
    seed = seed(core.seed()),
    drop_last = options.boolean(false),
  })
  if #items < (o.drop_last and o.size or 1) then
    raise(("%s: %d items make no batch of %d"):format(what, #items, o.size))
  end
  local now = { count = #items, shuffle = o.shuffle, seed = o.seed, epoch = 1, taken = 0 }
  return setmetatable({ items = items, size = math.tointeger(o.size), drop_last = o.drop_last, now = now }, Batches)
end
