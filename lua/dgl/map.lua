---dgl.map: the checks and messages round the scheduler in src/bind/map.c.
local internal = require("dgl.core").internal
local options = require "dgl.nn.options"
local pending = require "dgl.captures.pending"
local watch = require "dgl.captures.watch"

local LOST = "map: the function %s, which its calls share. They take turns at each read of a value, so an update can be "
  .. "lost; return the result instead"

-- The item goes on the first line, and the call's own traceback below. An error object is not for us to change.
local function raise_again(problem, item, traceback)
  if type(problem) ~= "string" or problem:find "interrupted!?$" then error(problem, 0) end
  local first, rest = problem:match "^([^\n]*)(.*)$"
  local message = ("%s (item %d of dgl.map)%s\nitem %d's %s"):format(first, item, rest, item, traceback)
  return first:find ":%d+: " and error(message, 0) or internal.raise(message)
end

---Returns the list of `body(item, i)` for each item. A call that reads a value waits until all do, and one batched step
---serves them all.
---@generic T, R
---@param list T[]
---@param body fun(item: T, i: integer): R
---@return R[]
return function(list, body)
  options.check_list("map", nil, list)
  if type(body) ~= "function" then internal.raise("map: expected a function, got " .. options.show(body)) end
  local find_change = #list > 1 and watch(body)
  local results, outcome, detail, traceback = internal.interleave(list, body, pending.sites, pending.note)
  if not results then return raise_again(outcome, detail, traceback) end
  local change = outcome and find_change and find_change() or detail
  if change then internal.raise(LOST:format(change)) end
  return results
end
