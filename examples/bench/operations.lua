-- Times every operation, trainer, conversion and layer. peers/compare_operations sets PyTorch beside it. See README.md.
local dgl = require "dgl"

---One row of the results. A round is timed in one or two parts, and returns the seconds of each.
---@class Timing
---@field name string what the peer knows it by
---@field label string
---@field kind "small"|"large"|"trainer"|"sparse"|"conversion"|"layer"
---@field peer table what the peer needs to do the same
---@field start fun(clock: fun(): number): fun(): number, number? makes its data, and returns the round
---@field total? fun(): number the sum of the magnitudes of the last round's result

local flags = dgl.flags.parse("Times every operation, trainer, conversion and layer.", {
  { "only", "", "the rows whose kind, name or label match one of these Lua patterns, separated by |" },
  { "cpu-time", false, "time by the process's CPU time, which suits a busy machine but not a GPU" },
  { "seconds", 0.02, "how long to repeat each row" },
  { "paced", false, "print each row as JSON, and wait for a line of input before the next" },
})

local now = flags.cpu_time and os.clock or dgl.clock

-- Reading a value computes all that is waiting, and waits for a GPU.
local function clock()
  dgl.input(0):scalar()
  return now()
end

local function is_wanted(timing)
  local title = ("%s %s %s"):format(timing.kind, timing.name, timing.label)
  for pattern in flags.only:gmatch "[^|]+" do
    if title:find(pattern) then return true end
  end
  return flags.only == ""
end

---The least time of each part, over at least three rounds.
local function best_of(round)
  local best, rounds, stop = {}, 0, now() + flags.seconds
  repeat
    for part, seconds in ipairs { round() } do
      best[part] = math.min(best[part] or seconds, seconds)
    end
    rounds = rounds + 1
  until rounds >= 3 and now() >= stop
  return best
end

local function json(value)
  if type(value) == "string" then return ("%q"):format(value) end
  if type(value) ~= "table" then return tostring(value) end
  local items, is_list = {}, value[1] ~= nil
  for key, item in (is_list and ipairs or pairs)(value) do
    items[#items + 1] = is_list and json(item) or ("%q: %s"):format(key, json(item))
  end
  return (is_list and "[%s]" or "{%s}"):format(table.concat(items, ", "))
end

local function report(timing, seconds)
  if flags.paced then
    local total = timing.total and timing.total()
    local row = { name = timing.name, label = timing.label, kind = timing.kind, peer = timing.peer }
    row.seconds, row.total = seconds, total
    print(json(row))
    io.stdout:flush()
    return io.read() or os.exit(1)
  end
  local second = seconds[2] and ("%10.1f"):format(1e6 * seconds[2]) or ""
  print(("%-10s %-32s %-44s %10.1f %s"):format(timing.kind, timing.name, timing.label, 1e6 * seconds[1], second))
end

local timings = {}
for _, module in ipairs { "operations.table", "operations.trainers", "operations.conversions", "operations.layers" } do
  local more = require(module)
  table.move(more, 1, #more, #timings + 1, timings)
end

local timed = 0
for _, timing in ipairs(timings) do
  if is_wanted(timing) then
    dgl.seed(1)
    collectgarbage()
    report(timing, best_of(timing.start(clock)))
    dgl.graph()
    timed = timed + 1
  end
end
if timed == 0 then error(("no row matches %s"):format(flags.only), 0) end
