-- Makes each allocation of Lua's heap, and of the engine's, fail in turn: once, and then for good. The call must raise,
-- and when it is repeated the run must end with the numbers of one in which nothing failed.
--   build/dgl spec/long/exhaust.lua [TRIES [SCENARIO]]
-- With TRIES above 0, only about so many allocations of each stage are tried, evenly spread.
package.path = "./?.lua;" .. package.path
local dgl = require "dgl"
local expect = require "spec.support.expect"
local files = require "spec.support.files"
local internal = require("dgl.core").internal

local TRIES, ONLY = math.tointeger(tonumber(arg[1] or 0)), arg[2]
local SENTENCES = { { 1, 2, 3 }, { 1, 2 } }

local function values_of(model)
  local flat = {}
  for _, p in ipairs(model:parameters()) do
    local values = p:value():flat()
    table.move(values, 1, #values, #flat + 1, flat)
  end
  return flat
end

local function build(s)
  dgl.seed(1)
  s.model = dgl.model { weight_decay = 0.01 }
  s.words = s.model:lookup(4, 3, { name = "words" })
  s.lstm = dgl.nn.lstm(s.model, { input = 3, hidden = 3, dropout = 0.25 })
  s.W, s.b = s.model:sub("top"):parameter { 3, 3 }, s.model:parameter(3, { init = { 1, 2, 3 } })
  s.trainer = dgl.trainer.adam(s.model, { learning_rate = 0.1 })
end

local function encode(s, sentence)
  local inputs = {}
  for i, word in ipairs(sentence) do
    inputs[i] = s.words[word]
  end
  return s.lstm:transduce(inputs)[#inputs]
end

local function plain_loss(s, sentence) return dgl.cross_entropy(s.W * encode(s, sentence) + s.b, #sentence) end

-- The stages of one update, whose losses come from `record`.
local function step(record)
  return {
    function() dgl.graph() end,
    function(s)
      dgl.seed(2)
      s.loss = dgl.sum(record(s))
    end,
    function(s) s.loss:value() end,
    function(s) s.loss:backward() end,
    function(s) s.loss:backward() end,
    function(s) s.trainer:update() end,
    function(s) s.W:value() end,
  }
end

local PLAIN_STEP = step(function(s) return { plain_loss(s, SENTENCES[1]), plain_loss(s, SENTENCES[2]) } end)

local function train_once(s)
  for _, stage in ipairs(PLAIN_STEP) do
    stage(s)
  end
end

local function with_format(format)
  return {
    train_once,
    function(s) s.model:save(s.folder .. "/model", { format = format }) end,
    train_once,
    function(s) s.model:load(s.folder .. "/model") end,
    function(s) s.b:set(dgl.load(s.folder .. "/model"):parameters()[4]:value():flat()[1]) end,
    tried = { 2, 4, 5 },
  }
end

local SCENARIOS = {
  building = { build },
  step = PLAIN_STEP,
  map = step(function(s)
    local function loss_of(sentence)
      local best = dgl.map({ s.W, s.W:tanh() }, function(W) return (W * encode(s, sentence)):value():argmax() end)
      return dgl.cross_entropy(s.words[best[1]] + s.words[best[2]], 1)
    end
    return dgl.map(SENTENCES, loss_of)
  end),
  block = step(function(s)
    s.cell = s.cell
      or dgl.block(function(x, state)
        local c = dgl.cmult(dgl.logistic(s.W * x + s.b), state.c) + x:dropout(0.5)
        return { c = c, h = c:tanh() }
      end)
    local cell = s.cell
    return { cell(s.words[2], cell(s.words[1], { c = s.b })).h:squared_norm(), cell(s.b, { c = s.b }).c[1] }
  end),
  define_op = step(function(s)
    local product = dgl.define_op {
      name = "product",
      shape = function() return 1 end,
      forward = function(x, y) return { x:get(1) * y:get(1) } end,
      backward = function(xs, _, dy) return { { dy:get(1) * xs[2]:get(1), 0, 0 }, { dy:get(1) * xs[1]:get(1), 0, 0 } } end,
    }
    return { product(s.words[1], s.b):square(), product(s.W * s.b, s.b) }
  end),
  safetensors = with_format "safetensors",
  dynet = with_format "dynet",
  checkpoint = {
    train_once,
    function(s) dgl.checkpoint.save(s.folder .. "/run", { model = s.model, trainer = s.trainer, note = { "a", 1 } }) end,
    train_once,
    function(s) dgl.checkpoint.load(s.folder .. "/run", { model = s.model, trainer = s.trainer }) end,
    tried = { 2, 4 },
  },
  train = {
    function(s)
      dgl.seed(3)
      dgl.train {
        model = s.model,
        trainer = s.trainer,
        data = SENTENCES,
        loss = function(sentence) return plain_loss(s, sentence) end,
        evaluate = function() return plain_loss(s, SENTENCES[1]):scalar() end,
        epochs = 2,
        folder = s.folder,
        quiet = true,
      }
    end,
  },
}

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
  build(s)
  for i, stage in ipairs(stages) do
    if i == faulty then
      local problem
      unspent, done, problem = call(n, function() stage(s) end)
      assert(done or is_about_memory(problem), problem)
    end
    if i ~= faulty or not done then stage(s) end
  end
  train_once(s)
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

local names, open_files = {}, count_open_files()
for name in pairs(SCENARIOS) do
  names[#names + 1] = (not ONLY or name == ONLY) and name or nil
end
table.sort(names)
for _, name in ipairs(names) do
  exhaust(name, SCENARIOS[name], "Lua")
  exhaust(name, SCENARIOS[name], "engine")
end
collectgarbage()
assert(count_open_files() == open_files, "files were left open")
os.exit(failures == 0, true)
