---The table of `g:profile()`.
local dgl = require "dgl.core"

local SUMMED = { "nodes", "steps", "bytes", "forward", "backward" }

local function add(row, steps)
  for _, field in ipairs(SUMMED) do
    row[field] = (row[field] or 0) + steps[field]
  end
end

-- Signatures that differ only in shapes or attributes share a row, so that a failure to batch shows as a small mean.
local function rows_of(g)
  local rows, by_name, total = {}, {}, { name = "total" }
  add(total, { nodes = 0, steps = 0, bytes = 0, forward = 0, backward = 0 })
  for i, steps in ipairs(dgl.internal.steps(g, "profile")) do
    local name = steps.weight and steps.operation .. " " .. steps.weight or steps.operation
    if not by_name[name] then
      by_name[name] = { name = name, order = i }
      rows[#rows + 1] = by_name[name]
    end
    add(by_name[name], steps)
    add(total, steps)
  end
  return rows, total
end

---@param g dgl.Graph
---@return string
return function(g)
  local timed = dgl.configure().profiling > 0
  local rows, total = rows_of(g)
  local function cost(row) return timed and row.forward + row.backward or row.bytes end
  table.sort(rows, function(a, b) return cost(a) > cost(b) or cost(a) == cost(b) and a.order < b.order end)
  rows[#rows + 1] = total

  local header = "   nodes    steps  mean batch          KiB  share"
  local lines = { header .. (timed and "  forward ms  backward ms" or "") .. "  operation" }
  for _, row in ipairs(rows) do
    local mean, share = row.nodes / math.max(row.steps, 1), 100 * row.bytes / math.max(total.bytes, 1)
    local times = timed and ("%12.3f %12.3f"):format(1000 * row.forward, 1000 * row.backward) or ""
    lines[#lines + 1] = ("%8d %8d %11.1f %12.1f %5.1f%%"):format(row.nodes, row.steps, mean, row.bytes / 1024, share)
      .. ("%s  %s"):format(times, row.name)
  end
  for _, store in ipairs(dgl.internal.stores(g, "profile")) do
    lines[#lines + 1] = ("%s: %.1f KiB in use, %.1f KiB reserved"):format(
      store.name,
      store.used / 1024,
      store.reserved / 1024
    )
  end
  if not timed then lines[#lines + 1] = "Run with --profiling 1 to see the time of each." end
  return table.concat(lines, "\n")
end
