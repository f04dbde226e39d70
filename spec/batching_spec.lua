local dgl = require "dgl"
local expect = require "spec.support.expect"
local programs = require "spec.support.programs"

local RUNS = tonumber(os.getenv "DGL_TEST_PROGRAMS") or 150

-- Not through luassert, which would take most of the time.
local function assert_agree(want, got, tolerance, what)
  want, got = want:flat(), got:flat()
  local largest = 1
  for _, value in ipairs(want) do
    largest = math.max(largest, math.abs(value))
  end
  for i = 1, math.max(#want, #got) do
    local close = math.abs(want[i] - got[i]) <= tolerance * largest
    if not close then error(("%s, element %d: expected %.7g, got %.7g"):format(what, i, want[i], got[i])) end
  end
end

describe("random programs", function()
  -- Everything that a script can see of one pass. With `late`, nodes are read only after an update.
  local function observe(seed, autobatch, late)
    local model, record = programs.new(seed, 1 + seed * 37 % 120)
    local seen = {}
    dgl.graph { autobatch = autobatch }
    local loss, nodes = record(function(e) seen[#seen + 1] = e:value() end)
    loss:backward { full = true }
    seen[#seen + 1] = loss:value()
    for _, p in ipairs(model:parameters()) do
      seen[#seen + 1] = p:gradient()
    end
    if late then dgl.trainer.sgd(model, { learning_rate = 1 }):update() end
    for i = #nodes, 1, -1 do
      seen[#seen + 1] = nodes[i]:gradient()
      seen[#seen + 1] = nodes[i]:value()
    end
    return seen
  end

  it("give the same values and gradients, at every node, batched and unbatched", function()
    for seed = 1, RUNS do
      local plain, batched = observe(seed, false, false), observe(seed, true, seed % 3 == 0)
      assert.equal(#plain, #batched)
      for i = 1, #plain do
        assert_agree(plain[i], batched[i], 1e-4, ("seed %d, result %d"):format(seed, i))
      end
    end
  end)

  -- The losses of several runs of a program, which `run` makes from its `record`, and the gradients of their sum.
  local function compare(seed, steady, plain, other)
    local model, record = programs.new(seed, 1 + seed * 37 % 60, steady)
    local seen = {}
    for k, run in ipairs { plain, other } do
      dgl.graph()
      dgl.seed(seed)
      model:zero_gradients()
      local losses = run(record)
      dgl.sum(losses):backward()
      seen[k] = { dgl.concatenate(losses):value() }
      for i, p in ipairs(model:parameters()) do
        seen[k][i + 1] = p:gradient()
      end
    end
    for i = 1, #seen[1] do
      assert_agree(seen[1][i], seen[2][i], 2e-4, ("seed %d, result %d"):format(seed, i))
    end
  end

  local function loop(list, f)
    local results = {}
    for i, item in ipairs(list) do
      results[i] = f(item, i)
    end
    return results
  end

  it("give the same losses and gradients under dgl.map as in a loop", function()
    -- What is read steers the loss, and calls differ in when they read.
    local function through(map, reads)
      return function(record)
        local function call(start)
          local read = 0
          local function pause(e) read = read + (reads and start ~= 0.5 and e:value():flat()[1] or 0) end
          local loss = record(pause, dgl.input(start))
          return loss * math.cos(read) + (reads and record(pause, dgl.input(math.sin(loss:scalar()))) or 0)
        end
        return map({ { 0.25 }, { 0.5, -1, 0.25 } }, function(starts) return dgl.sum(map(starts, call)) end)
      end
    end
    for seed = 1, RUNS // 2 do
      local reads = seed % 4 > 0 -- without reads, even dropout is the same
      compare(seed, reads, through(loop, reads), through(dgl.map, reads))
    end
  end)

  it("give the same losses and gradients as a block, dropout included", function()
    local function through(wrap)
      return function(record)
        local f = wrap(function(first) return (record(nil, first)) end)
        return { f(dgl.input(0.5)), f(f(dgl.input(-1)):tanh()) }
      end
    end
    -- dgl.block would call so large a function as it is, and it is the replay that is in question.
    local block = require("dgl.core").internal.block
    for seed = 1, RUNS do
      compare(seed, false, through(function(f) return f end), through(seed % 10 == 0 and dgl.block or block))
    end
  end)

  it("have the gradients that finite differences give", function()
    local step = 4e-3
    for seed = 1, RUNS // 2 do
      local model, record = programs.new(seed, 2 + seed % 20)
      local g = dgl.graph()
      local loss = record()
      loss:backward()
      for _, p in ipairs(model:parameters()) do
        local values, gradient = p:value():flat(), p:gradient():flat()
        local i = seed * 7 % #values + 1
        local function loss_with(value)
          values[i] = value
          p:set(values)
          return g:forward(loss):get(1)
        end
        local middle = values[i]
        local slope = (loss_with(middle + step) - loss_with(middle - step)) / (2 * step)
        loss_with(middle)
        assert.near(slope, gradient[i], 5e-3 * math.max(1, math.abs(slope)), ("seed %d, %s"):format(seed, p:name()))
      end
    end
  end)

  it("give the same bits on one thread and on several #cpu", function()
    local threads = dgl.configure().threads
    finally(function() dgl.configure { threads = threads } end)
    local function train(count)
      dgl.configure { threads = count }
      dgl.seed(5)
      local model = dgl.model()
      local embed, lstm = model:lookup(50, 96), dgl.nn.lstm(model, { input = 96, hidden = 150 })
      local W, trainer = model:parameter { 1000, 150 }, dgl.trainer.adam(model)
      for _ = 1, 2 do
        dgl.graph()
        local losses = {}
        for s = 1, 12 do
          local state = lstm:start()
          for i = 1, s do
            state = state:step(embed[s * i % 50 + 1])
            losses[#losses + 1] = dgl.pickneglogsoftmax(W * state:output(), s * i)
          end
        end
        dgl.sum(losses):backward()
        trainer:update()
      end
      return lstm:parameters()[2]:value()
    end
    assert_agree(train(1), train(3), 0, "Wh")
  end)
end)

for _, autobatch in ipairs { true, false } do
  describe("with autobatch " .. tostring(autobatch), function()
    local model
    before_each(function()
      model = dgl.model()
      dgl.graph { autobatch = autobatch }
    end)

    it("nodes that differ in an attribute stay apart", function()
      local x = dgl.zeros(2)
      local a, b, c = x + 1.1, x + 1.2, x + 1.3
      expect.close({ 7.2 }, dgl.sum({ a, b, c }):sum_elems():value())
      expect.close({ 1.1, 1.1, 1.2, 1.2, 1.3, 1.3 }, dgl.concatenate({ a, b, c }):value())
    end)

    it("nodes that differ only in an operand's shape stay apart", function()
      local p, q = model:parameter(3, { init = 0 }), model:parameter(5, { init = 0 })
      local loss = dgl.pickneglogsoftmax(p, 1) + dgl.pickneglogsoftmax(q, 1)
      loss:backward()
      assert.near(math.log(15), loss:scalar(), 1e-5)
      expect.close({ -2 / 3, 1 / 3, 1 / 3 }, p:gradient())
      expect.close({ -0.8, 0.2, 0.2, 0.2, 0.2 }, q:gradient())
    end)

    it("one result of a step can be the matrix of other products", function()
      local A, B = dgl.input { { 1, 0 }, { 0, 1 } }, dgl.input { { 1, 2 }, { 3, 4 } }
      local M1, M2 = A + A, B + B
      local products = { M2 * dgl.input { 1, 0 }, M1 * dgl.input { 3, 5 }, M2 * dgl.input { 0, 1 } }
      assert.same({ 2, 6, 6, 10, 4, 8 }, dgl.concatenate(products):value():flat())
    end)

    it("the gradients of a repeated entry add up", function()
      local E = model:lookup(3, 2, { init = 1 })
      dgl.sum({ E[2], E[2], E[{ 2, 2 }]:sum_batches() }):sum_elems():backward()
      assert.same({ 0, 0, 4, 4, 0, 0 }, E:gradient():flat())
    end)

    it("a NaN in a node that the loss does not use stays out of the gradients", function()
      local W = model:parameter({ 2, 2 }, { init = 1 })
      local unused, used = W * dgl.input { 0 / 0, 1 }, W * dgl.input { 2, 3 }
      used:sum_elems():backward()
      assert.same({ 2, 2, 3, 3 }, W:gradient():flat())
      assert.is_true(unused:value():get(1) ~= unused:value():get(1))
    end)

    it("a chain of a million nodes runs forward and backward #slow", function()
      local p = model:parameter(1, { init = 0 })
      local x = p
      for _ = 1, 500000 do
        x = -(x + 1)
      end
      x:backward()
      assert.equal(0, x:scalar())
      assert.same({ 1 }, p:gradient():flat())
      dgl.graph()
    end)
  end)
end
