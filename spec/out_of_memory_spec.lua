-- Makes each of the engine's allocations fail in turn. Under the sanitizers, each take from an arena counts as one.
local dgl = require "dgl"
local expect = require "spec.support.expect"
local fail_allocation = require("dgl.core").internal.fail_allocation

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

  it("in a backward pass leaves the earlier gradients as they were, or says that it has zeroed them", function()
    for n = 1, math.huge do
      local model = dgl.model()
      local W, E = model:parameter({ 2, 2 }, { init = 1 }), model:lookup(2, 2, { init = 1 })
      dgl.graph()
      dgl.sum_elems(W * 1):backward()
      local loss = dgl.sum_elems(W * E[1])
      fail_allocation(n)
      local done, problem = pcall(loss.backward, loss)
      if fail_allocation(0) then break end
      local each = done and 2 or problem:find "gradients .* zeroed" and 0 or 1
      assert.same({ each, each, each, each }, W:gradient():flat(), problem)
      assert.same(done and { 2, 2, 0, 0 } or { 0, 0, 0, 0 }, E:gradient():flat(), problem)
    end
  end)
end)
