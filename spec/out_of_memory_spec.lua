-- Makes each of the engine's allocations fail in turn. Under the sanitizers, each take from an arena counts as one.
local dgl = require "dgl"
local expect = require "spec.support.expect"
local fail_allocation = require("dgl.core").internal.fail_allocation
local files = require "spec.support.files"
local process = require "spec.support.process"

local SENTENCES = { { 1, 2, 3 }, { 1, 2 } }

-- A model with a library LSTM, a block whose products stack, a tied output layer, and reads under dgl.map.
local function new_training()
  dgl.seed(3)
  local model = dgl.model { weight_decay = 0.01 }
  local words, lstm = model:lookup(4, 3), dgl.nn.lstm(model, { input = 3, hidden = 3 })
  local tags, W, U, b = model:lookup(2, 3), model:parameter { 3, 3 }, model:parameter { 3, 3 }, model:parameter(3)
  local cell = dgl.block(function(x, c)
    c = dgl.cmult(dgl.logistic(W * x + b), c) + dgl.tanh(U * x + b:tanh())
    return dgl.cmult(c:tanh(), x), c
  end)
  local function loss_of(sentence)
    local inputs = {}
    for i, word in ipairs(sentence) do
      inputs[i] = words[word]
    end
    local h, c = cell(lstm:transduce(inputs)[#inputs], tags[1])
    h = cell(h, c + tags[c[1]:scalar() > 0 and 1 or 2])
    return dgl.pickneglogsoftmax(words:transpose() * h, #sentence)
  end
  local trainer, loss = dgl.trainer.adam(model, { learning_rate = 0.1 }), nil
  -- A stage that fails is tried again, with nothing cleared up in between.
  return model,
    {
      function() dgl.graph { nested = true } end,
      function() loss = dgl.sum(dgl.map(SENTENCES, loss_of)) end,
      function() loss:backward() end,
      function() trainer:update() end,
      function() b:value() end,
    }
end

-- Two steps, in the first of which allocation `n` fails, or if it is negative, all from there until an error.
-- Returns the parameters, the stage that raised, and whether there were too few allocations.
local function train(n)
  -- The innermost graph is new, and has no memory left from an earlier one.
  local _ <close> = dgl.graph { nested = true }
  local model, stages = new_training()
  local raised
  fail_allocation(n)
  for i, stage in ipairs(stages) do
    local done, problem = pcall(stage)
    if not done then
      assert.matches("out_of_memory_spec.lua:%d+: .*out of memory", problem)
      assert.is_false(fail_allocation(0))
      raised = i
      stage()
    end
  end
  local unspent = fail_allocation(0)
  for _, stage in ipairs(stages) do
    stage()
  end
  local values = {}
  for i, p in ipairs(model:parameters()) do
    values[i] = p:value()
  end
  return values, raised, unspent
end

describe("running out of memory #cpu", function()
  after_each(function() fail_allocation(0) end)

  it("at any allocation of a step is an error, after which training goes on with the right numbers", function()
    dgl.graph()
    local want, stages_that_raised = train(0), {}
    local function check(n)
      local got, raised, unspent = train(n)
      stages_that_raised[raised or 0] = true
      for i = 1, #want do
        expect.agree(want[i], got[i], 1e-4, ("allocation %d, stage %s, parameter %d"):format(n, raised, i))
      end
      return unspent
    end
    local n = 1
    while not check(n) do
      check(-n)
      n = n + 1
    end
    assert.is_true(stages_that_raised[2] and stages_that_raised[3] and stages_that_raised[4])
  end)

  it("while a nested graph begins leaves the outer one current", function()
    for n = 1, math.huge do
      local model = dgl.model()
      local p = model:parameter(1, { init = 1 })
      dgl.graph()
      local x = dgl.input(2)
      dgl.sum_elems(p:tanh() * 2 + x):backward()
      dgl.trainer.sgd(model):update()
      fail_allocation(n)
      local done, nested = pcall(dgl.graph, { nested = true })
      local unspent = fail_allocation(0)
      if done then nested:close() end
      assert.equal(3, (x + 1):scalar())
      if unspent then break end
    end
  end)

  it("in a backward pass leaves the earlier gradients as they were", function()
    local rows = {}
    for i = 1, 200 do
      rows[i] = i % 2 + 1
    end
    for n = 1, math.huge do
      local model = dgl.model()
      local W, E = model:parameter({ 2, 2 }, { init = 1 }), model:lookup(3, 2, { init = 1 })
      local _ <close> = dgl.graph { nested = true }
      dgl.sum_elems(W * 1 + E[3]):backward()
      local loss = dgl.sum_elems(W * E[rows]):sum_batches() + E:sum_elems()
      fail_allocation(-n)
      local done, problem = pcall(loss.backward, loss)
      fail_allocation(0)
      assert.same(done and { 201, 201, 201, 201 } or { 1, 1, 1, 1 }, W:gradient():flat(), problem)
      assert.same(done and { 201, 201, 201, 201, 3, 3 } or { 0, 0, 0, 0, 2, 2 }, E:gradient():flat(), problem)
      if done then break end
    end
  end)

  -- The sanitizers cannot run in so little address space.
  it("before OpenBLAS has its buffer is an error, not an endless wait #process #unsanitized", function()
    local code = "require('dgl').zeros({ 2, 2 }):inverse():value()"
    local run = process.run { "prlimit", "--as=120000000", "--cpu=5", process.dgl, "--threads", "1", "-e", code }
    assert.matches("out of memory: .* for OpenBLAS", run.err)
  end)

  it("is kept off by collecting dropped trainers and tensors unasked", function()
    local model, most = dgl.model(), 0
    model:parameter({ 512, 512 }, { init = 0 })
    local function megabytes() return dgl.memory().used + collectgarbage "count" / 1024 end
    collectgarbage()
    local before = megabytes()
    for _ = 1, 200 do
      dgl.trainer.adam(model):update()
      dgl.graph()
      dgl.tensor(0, { 512, 512 })
      most = math.max(most, megabytes() - before)
    end
    assert.is_true(most < 40 + 2 * before, most .. " MB of 600 were held at once")
  end)

  it("while a random node is recorded takes nothing from the stream", function()
    local function draws(n)
      local _ <close> = dgl.graph { nested = true }
      dgl.seed(1)
      local x = dgl.ones(64)
      fail_allocation(n)
      local done, y = pcall(dgl.dropout, x, 0.5)
      local unspent = fail_allocation(0)
      return (done and y or x:dropout(0.5)):value():flat(), unspent
    end
    for n = 1, math.huge do
      local got, unspent = draws(n)
      assert.same(draws(0), got)
      assert.same(got, (draws(-n)))
      if unspent then break end
    end
  end)

  it(
    "in Lua's heap or the engine's, whatever the script is doing, is an error that can be got over #process",
    function()
      local run = process.run_dgl { "--threads", "1", "spec/long/exhaust.lua", "6" }
      assert.equal(0, run.status, run.out .. run.err)
    end
  )
end)

describe("memory_limit #cpu", function()
  local LARGE = { 1024, 1024 } -- 4 MB

  -- Runs a script that may use so many megabytes, and returns what it writes.
  local function run_within(megabytes, script)
    local start = ("dgl = require 'dgl' dgl.configure { threads = 1, memory_limit = %d } "):format(megabytes)
    local run = process.run_dgl { "-e", start .. script }
    assert.equal(0, run.status, run.err)
    return run.out, run.err
  end

  after_each(function() dgl.configure { memory_limit = 0 } end)

  it("is not reported while a dropped model and its trainer hold the memory that a call needs", function()
    local folder <close> = files.temporary_folder()
    local path = folder.path .. "/model"
    local calls = {
      function() return dgl.input(0, LARGE) end,
      function() return dgl.tanh(dgl.tensor(0, LARGE)) end,
      function() return dgl.zeros(LARGE):sum_elems():scalar() end,
      function(W) return W:sum_elems():backward() end,
      function(_, model) return dgl.trainer.momentum(model):update() end,
      function(_, model) return model:save(path) end,
      function(_, model) return model:load(path) end,
      function() return dgl.load(path) end,
      function(W)
        for _ = 1, 20000 do
          W = W:tanh()
        end
      end,
    }
    for i, call in ipairs(calls) do
      dgl.configure { memory_limit = 0 }
      local _ <close> = dgl.graph { nested = true }
      local model, dropped = dgl.model(), { dgl.model() }
      local W = model:parameter(LARGE, { init = 0 })
      dropped[1]:parameter(LARGE, { init = 0 })
      dropped[2] = dgl.trainer.adam(dropped[1])
      dropped[2]:update()
      dgl.graph()
      dgl.configure { memory_limit = expect.memory_needed() + 0.01 }
      dropped[1], dropped[2] = nil, nil
      local done, problem = pcall(call, W, model)
      assert(done, ("call %d: %s"):format(i, problem))
    end
  end)

  it("names a graph that has filled it, whose memory then serves anything else #process", function()
    local out = run_within(
      40,
      [[
      for _, size in ipairs { 1, 1000 } do
        print(select(2, pcall(function() while true do dgl.input(1, size):tanh():value() end end)))
        dgl.graph()
        print(dgl.model():parameter({ 3000, 3000 }, { init = 0 }):shape())
      end]]
    )
    local _, told =
      out:gsub("memory_limit of 40 MB.- nodes and [%d.]+ MB until the next dgl.graph%(%)\n{3000, 3000}", "")
    assert.equal(2, told, out)
  end)

  it("is not reached by work whose constants never repeat, even beside a graph that lives on #process", function()
    local script = [[
      local W = dgl.model():parameter({ 2, 2 }, { init = 1 })
      local g, x = dgl.graph(), dgl.input { 1, 2 }
      local y = (W * x):square():sum_elems()
      for i = 1, 10000 do
        local function work() assert((W * dgl.input { i, 0 } * i)[1]:scalar() == dgl.tensor(i * i):get(1)) end
        %s
      end
      if pcall(y.value, y) then
        local loss = y + (W * x):square():sum_elems()
        loss:backward()
        g:profile()
        io.write(loss:scalar(), " ", W:gradient():get(1, 2))
      end]]
    assert.equal("", (run_within(4, script:format "dgl.graph() work()")))
    assert.equal("36 24", (run_within(4, script:format "dgl.infer({ 1 }, work)")))
    assert.equal("36 24", (run_within(4, script:format "g:checkpoint() work() g:revert()")))
  end)

  it("refuses a larger tensor before it is filled", function()
    dgl.configure { memory_limit = 4000 }
    local text = "a tensor of the shape {2000000000} would pass the memory_limit of 4000 MB"
    expect.error(text, function() dgl.tensor(1, 2000000000) end)
    expect.error(text, function() dgl.input(1, 2000000000) end)
    expect.error(text, function() dgl.sparse_input({ 1 }, { 1 }, 2000000000) end)
  end)

  it("is not needed for a script that never starts a new graph to be told, once #process", function()
    local script = [[
      local model = dgl.model()
      local W, trainer, g = model:parameter { 256, 1 }, dgl.trainer.sgd(model), dgl.graph()
      local function loss() return (W * dgl.input(1, { 1, 256 })):tanh():mean_elems() end
      local kept = loss()
      for _ = 1, 200 do
        %s:backward()
        trainer:update()
      end]]
    local _, told = run_within(0, script:format "loss()")
    assert.matches(
      "^dgl: warning: %(command line%):7: memory has grown over %d+ updates: [^\n]* dgl.graph%(%)\n$",
      told
    )
    assert.same({ "", "" }, { run_within(0, script:format "dgl.graph() loss()") })
    assert.same({ "", "" }, { run_within(0, script:format "g:forward(kept) kept") })
  end)
end)
