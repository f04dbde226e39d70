---Synchronous training over the ranks of `mpirun`. Without it there is one rank, and MPI is never loaded.
local internal = require("dgl.core").internal
local options = require "dgl.nn.options"
local raise, ranks = internal.raise, internal.ranks

ranks.shards = setmetatable({}, { __mode = "k" })

---@class dgl.distributed
local distributed = {}

---This process's number, from 1.
---@return integer
function distributed.rank() return (ranks.seat "distributed.rank") end

---How many ranks were started.
---@return integer
function distributed.size() return (select(2, ranks.seat "distributed.size")) end

---This process's number among the ranks of its machine, from 1, for choosing a GPU.
---@return integer
function distributed.local_rank() return (select(3, ranks.seat "distributed.local_rank")) end

---This rank's share of a list that all ranks have in the same order: the second of 3 gets items 2, 5, 8 and so on.
---@generic T
---@param list T[]
---@return T[]
function distributed.shard(list)
  local what = "distributed.shard"
  options.check_list(what, nil, list)
  local rank, size = ranks.seat(what)
  local shard = {}
  for i = rank, #list, size do
    shard[#shard + 1] = list[i]
  end
  ranks.shards[shard] = true
  return shard
end

-- A number travels with its subtype, so that counts stay exact.
local FORMATS, NUMBER_BYTES = { i = "<c1i8", f = "<c1d" }, 9

---@param what string
---@param numbers any[]
---@param count integer
---@return string
local function encode(what, numbers, count)
  local parts = {}
  for i = 1, count do
    local subtype = math.type(numbers[i])
      or raise(("%s: expected numbers, got %s"):format(what, options.show(numbers[i])))
    parts[i] = FORMATS[subtype:sub(1, 1)]:pack(subtype:sub(1, 1), numbers[i])
  end
  return table.concat(parts)
end

---Adds in the order of the ranks, so that all get the same bits.
---@param what string
---@param numbers any[]
---@param count integer
---@return number[]
local function add_up(what, numbers, count)
  if count == 0 then raise(what .. ": expected at least one number") end
  local totals = {}
  for _, bytes in ipairs(ranks.gather(what, encode(what, numbers, count))) do
    local given = #bytes // NUMBER_BYTES
    if given ~= 0 and given ~= count then
      raise(("%s: this rank has %d to add, but another has %d"):format(what, count, given))
    end
    for i = 1, given do
      local at = (i - 1) * NUMBER_BYTES + 1
      totals[i] = (totals[i] or 0) + select(2, FORMATS[bytes:sub(at, at)]:unpack(bytes, at))
    end
  end
  return totals
end

---The sum of each number over the ranks, which all get. A list gives a list.
---@param ... number
---@return number ...
---@overload fun(numbers: number[]): number[]
function distributed.sum(...)
  local what, given = "distributed.sum", table.pack(...)
  if given.n == 1 and type(given[1]) == "table" then
    options.check_list(what, nil, given[1])
    return add_up(what, given[1], #given[1])
  end
  return table.unpack(add_up(what, given, given.n))
end

---Returns when all ranks have called it. Until then, this one takes part in the others' updates and sums.
function distributed.wait() ranks.wait "distributed.wait" end

---How many bytes of gradients the updates so far have summed.
---@return integer
function distributed.bytes_summed() return ranks.bytes_summed() end

return distributed
