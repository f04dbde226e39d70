---Prediction for a whole data set, from a function of one example.
local core = require "dgl.core"
local map = require "dgl.map"
local options = require "dgl.nn.options"
local raise = core.internal.raise

---An error of `map` numbers the item within its batch.
local function renumbered(problem, before)
  if type(problem) ~= "string" then return problem end
  local function in_list(start, item, between)
    return ("%s(item %d of dgl.infer)%sitem %d's"):format(start, before + item, between, before + item)
  end
  return (problem:gsub("^(.*)%(item (%d+) of dgl%.map%)(.*)item %2's", in_list))
end

---@generic T, R
---@param items T[]
---@param predict fun(item: T, i: integer): R returns plain values or tensors, since its graph ends with the batch
---@param given? { batch?: integer }
---@return R[]
return function(items, predict, given)
  if type(items) ~= "table" or type(predict) ~= "function" then raise "infer: expected a list and a function" end
  options.check_list("infer", nil, items)
  local size, results = options.fill("infer", given, { batch = options.size(64) }).batch, {}
  for first = 1, #items, size do
    local _ <close> = core.graph { inference = true, nested = true }
    local batch = table.move(items, first, first + math.min(size - 1, #items - first), 1, {})
    local done, outcome = pcall(map, batch, function(item, i) return predict(item, first + i - 1) end)
    if not done then error(renumbered(outcome, first - 1), 0) end
    table.move(outcome, 1, #batch, first, results)
  end
  return results
end
