-- Makes each allocation of Lua's heap, and of the engine's, fail in turn: once, and then for good. The call must raise,
-- and when it is repeated the run must end with the numbers of one in which nothing failed.
--   build/dgl spec/long/exhaust.lua [TRIES [SCENARIO...]]
-- With TRIES above 0, only about so many allocations of each stage are tried, evenly spread.
package.path = "./?.lua;" .. package.path
local dgl = require "dgl"
local expect = require "spec.support.expect"
local files = require "spec.support.files"
local internal = require("dgl.core").internal
local scenarios = require "spec.support.scenarios"

local TRIES, ONLY = math.tointeger(tonumber(arg[1] or 0)), { table.unpack(arg, 2) }

local function values_of(model)
  local flat = {}
  for _, p in ipairs(model:parameters()) do
    local values = p:value():flat()
    table.move(values, 1, #values, #flat + 1, flat)
  end
  return flat
end

-- Each calls `f` with the n-th allocation failing, and returns whether there were fewer, and what pcall would.
local HEAPS = {
  Lua = internal.call_with_failing_heap,
  engine = function(n, f)
    internal.fail_allocation(n)
    local done, problem = pcall(f)
    return internal.fail_allocation(0), done, problem
  end,
}

-- Lua has no other words for a stack that cannot grow.
local function is_about_memory(problem)
  return problem:find "not enough memory" or problem:find "out of memory" or problem:find "stack overflow"
end

local function count_open_files() return #require("pl.dir").getfiles "/proc/self/fdinfo" end

-- Returns the parameters, whether the stage made too few allocations, and whether it raised.
local function run(stages, faulty, call, n)
  local folder <close> = files.temporary_folder()
  local s, unspent, done = { folder = folder.path }, false, true
  local _ <close> = dgl.graph { nested = true } -- which has little memory left from earlier runs
  scenarios.build(s)
  for i, stage in ipairs(stages) do
    if i == faulty then
      local problem
      unspent, done, problem = call(n, function() stage(s) end)
      assert(done or is_about_memory(problem), problem)
    end
    if i ~= faulty or not done then stage(s) end
  end
  scenarios.train_once(s)
  return dgl.tensor(values_of(s.model)), unspent, not done
end

local function most_allocations(stages, faulty, call)
  local most = 1
  while not select(2, run(stages, faulty, call, most)) do
    most = 2 * most
  end
  return most
end

local failures = 0

local function exhaust(name, stages, heap)
  local want, tried, raised = run(stages), 0, 0
  local function check(faulty, n)
    local got, unspent, has_raised = run(stages, faulty, HEAPS[heap], n)
    tried, raised = tried + 1, raised + (has_raised and 1 or 0)
    expect.agree(want, got, 1e-4, "the parameters")
    return unspent
  end
  local function passes(faulty, n)
    local passed, result = pcall(check, faulty, n)
    if passed then return result end
    failures = failures + 1
    print(("%s, stage %d, %s allocation %d: %s"):format(name, faulty, heap, n, result))
  end
  for k = 1, #(stages.tried or stages) do
    local faulty = stages.tried and stages.tried[k] or k
    local stride = TRIES > 0 and most_allocations(stages, faulty, HEAPS[heap]) // TRIES or 0
    for n = 1, math.huge, stride // 2 * 2 + 1 do
      if passes(faulty, n) then break end
      passes(faulty, -n)
    end
  end
  print(("%s, %s: %d tried, %d raised"):format(name, heap, tried, raised))
  assert(raised > 0)
end

local open_files = count_open_files()
for name, stages in scenarios.each(ONLY) do
  exhaust(name, stages, "Lua")
  exhaust(name, stages, "engine")
end
collectgarbage()
assert(count_open_files() == open_files, "files were left open")
os.exit(failures == 0, true)
