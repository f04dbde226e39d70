-- Lua may run a finalizer at any allocation. This has one use the engine at each such place in turn. The call that it
-- breaks into may raise, but nothing may crash, and training must work afterwards. It is best run under the sanitizers.
--   build/dgl spec/long/intrude.lua [TRIES [SCENARIO...]]
-- With TRIES above 0, each intrusion is tried at only so many places of each stage, spread over it.
package.path = "./?.lua;" .. package.path
local dgl = require "dgl"
local files = require "spec.support.files"
local scenarios = require "spec.support.scenarios"

local TRIES, ONLY = math.tointeger(tonumber(arg[1] or 0)), { table.unpack(arg, 2) }

local function many(make)
  local list = {}
  for i = 1, 300 do
    list[i] = make(i)
  end
  return list
end

local doubled = dgl.block(function(list) return { dgl.sum(list) * 2 } end)

local INTRUSIONS = {
  function() dgl.graph() end,
  function() dgl.graph { nested = true } end,
  function(s) s.graph:close() end,
  function(s)
    dgl
      .sum(many(function()
        return s.words[many(function() return 1 end)]
      end))
      :value()
  end,
  function(s)
    doubled(many(function() return s.b:tanh() end))
  end,
  function(s)
    dgl.map({ s.b, s.W }, function(p) return p:tanh():value() end)
  end,
  function(s) s.W:set(0.5) end,
  scenarios.train_once,
}

-- Calls `f` with a finalizer at every allocation, of which the n-th intrudes. Returns how many there were.
local function with_finalizers(f, n, intrude)
  local count, armed, finalized = 0, true, {}
  function finalized.__gc()
    count = count + 1
    if count == n and armed then pcall(intrude) end
    if armed then setmetatable({}, finalized) end
  end
  collectgarbage("incremental", 1, 1000, 40) -- a whole cycle at each step, and no pause
  collectgarbage()
  setmetatable({}, finalized)
  pcall(f)
  armed = false
  collectgarbage("incremental", 200, 100, 13)
  return count
end

local function run(stages, faulty, n, intrusion)
  local folder <close> = files.temporary_folder()
  local graph <close> = dgl.graph { nested = true }
  local s = { folder = folder.path, graph = graph }
  scenarios.build(s)
  for i = 1, faulty - 1 do
    stages[i](s)
  end
  local count = with_finalizers(function() stages[faulty](s) end, n, function() intrusion(s) end)
  for i = faulty + 1, #stages do
    pcall(stages[i], s)
  end
  scenarios.build(s)
  scenarios.train_once(s)
  return count
end

for name, stages in scenarios.each(ONLY) do
  local places, tried = 0, 0
  for k = 1, #(stages.tried or stages) do
    local faulty = stages.tried and stages.tried[k] or k
    run(stages, faulty) -- loads the modules
    local count = run(stages, faulty)
    places = places + count
    for number, intrusion in ipairs(INTRUSIONS) do
      for n = 1, TRIES > 0 and math.min(TRIES, count) or count do
        run(stages, faulty, TRIES > 0 and (n * 7919 + number * 104729) % count + 1 or n, intrusion)
        tried = tried + 1
      end
    end
  end
  print(("%s: %d places, %d tried"):format(name, places, tried))
  assert(places > 0)
end
