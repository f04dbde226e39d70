-- Faults that users of such frameworks have met, in scenarios that can be checked by hand. Those that belong to one
-- subject are in its own spec.
local both_ways = require "spec.support.both_ways"
local dgl = require "dgl"
local expect = require "spec.support.expect"
local process = require "spec.support.process"

describe("known faults:", function()
  local model, g
  before_each(function()
    dgl.seed(1)
    model, g = dgl.model(), dgl.graph()
  end)

  local function parameter(values) return model:parameter(dgl.tensor(values):shape(), { init = values }) end
  local function joined(list) return dgl.concatenate(list):value() end

  both_ways("nodes of one operand that differ in a dimension, a range, a rate or a table stay apart", function()
    local M, x = dgl.input { { 1, 2 }, { 3, 4 } }, dgl.input { -1, 2, 3 }
    local E, F = model:lookup(2, 1, { init = 1 }), model:lookup(2, 1, { init = 2 })
    local dimensions = { M:sum_dim { 1 }, M:sum_dim { 2 }, M:max_dim(1), M:max_dim(2), M:pick(1, 1), M:pick(1, 2) }
    local ranges = { x:pick_range(1, 2), x:pick_range(2, 3), x:clamp(0, 1), x:clamp(0, 2) }
    local rates = { x:dropout(0), x:dropout(1), x:leaky_relu(0.5), x:leaky_relu(0.25) }
    local entries = { E[1], F[1] }
    expect.close({ 4, 6, 3, 7, 3, 4, 2, 4, 1, 2, 1, 3 }, joined(dimensions))
    expect.close({ -1, 2, 2, 3, 0, 1, 1, 0, 2, 2 }, joined(ranges))
    expect.close({ -1, 2, 3, 0, 0, 0, -0.5, 2, 3, -0.25, 2, 3 }, joined(rates))
    expect.close({ 1, 2 }, joined(entries))
  end)

  both_ways("each batch element keeps its own choices for the backward pass", function()
    local function backward(values, shape, f)
      local x = dgl.input(values, shape)
      local y = f(x)
      local loss = y:sum_elems():sum_batches()
      loss:backward { full = true }
      return loss:value(), x:gradient(), y:value():flat()
    end
    local loss, dx = backward({ 2, 0, 0, 0.6, 0.4, -5 }, { 3, batch = 2 }, function(x) return x:sparsemax()[1] end)
    expect.close({ 1.6 }, loss)
    expect.close({ 0, 0, 0, 0.5, -0.5, 0 }, dx)
    loss, dx = backward({ 2, 0, 0, 0.4, 0.6, -5 }, { 3, batch = 2 }, dgl.max_dim)
    expect.close({ 2.6 }, loss)
    expect.close({ 1, 0, 0, 0, 1, 0 }, dx)
    local _, slopes, masks = backward(1, { 32, batch = 2 }, function(x) return x:dropout(0.5) end)
    assert.same(masks, slopes:flat())
    assert.are_not.same({ table.unpack(masks, 1, 32) }, { table.unpack(masks, 33, 64) })
  end)

  both_ways("a step of 55 million elements is right in all of them #slow", function()
    local z, extremes = dgl.zeros(50000), {}
    for i = 1, 1100 do
      local y = dgl.log_softmax(z + i / 1024) -- equal nodes would be computed once
      extremes[2 * i - 1], extremes[2 * i] = y:min_dim(), y:max_dim()
    end
    expect.close(dgl.tensor(-10.8198, 2200):flat(), joined(extremes), 1e-4)
    dgl.graph()
  end)

  both_ways("the gradient of repeated rows adds to that of other uses", function()
    local x = parameter { 1, 2, 3 }
    local loss = x:select_rows({ 1, 1, 3 }):sum_elems() + x:sum_elems()
    loss:backward()
    assert.same({ 11, { 3, 1, 2 } }, { loss:scalar(), x:gradient():flat() })
  end)

  both_ways("gradients are finite at the edge of their domain", function()
    local x, z = parameter { 0, -200 }, parameter { 0, 0, 0 }
    local losses = { dgl.pickneglogsoftmax(x, 2), dgl.l2_norm(z) }
    dgl.sum(losses):backward()
    expect.close({ 200, 0 }, joined(losses), 1e-4)
    expect.close({ 1, -1 }, x:gradient())
    assert.same({ 0, 0, 0 }, z:gradient():flat())
  end)

  both_ways("a graph or a block of an earlier one's form has its own data", function()
    for _, loss in ipairs { dgl.pickneglogsoftmax, dgl.block(function(x, i) return dgl.pickneglogsoftmax(x, i) end) } do
      for _, case in ipairs { { 1, 2.4076 }, { 3, 0.4076 } } do
        dgl.graph()
        assert.near(case[2], loss(dgl.input { 1, 2, 3 }, case[1]):scalar(), 1e-4)
      end
    end
  end)

  both_ways("a table of a frozen vocabulary's size has an entry for new words", function()
    local vocab = dgl.vocab()
    vocab:add { "a", "b" }
    vocab:freeze { unknown = "<unk>" }
    local E = model:lookup(#vocab, 1, { init = dgl.init.entries { { 10 }, { 20 }, { 30 } } })
    expect.close({ 10, 30 }, joined { E[vocab:id "a"], E[vocab:id "c"] })
    assert.equal(3, #vocab)
  end)

  both_ways("each node of a step gets its own gradient, beside operands that were batched by hand", function()
    local W = parameter { { 1, 2 } }
    local inputs = { dgl.input { 1, 0 }, dgl.input({ 0, 1, 1, 1, 2, 0 }, { 2, batch = 3 }), dgl.input { 0, 3 } }
    local losses = {}
    for i, x in ipairs(inputs) do
      losses[i] = (W * x):square():sum_batches() * 10 ^ (i - 1)
    end
    dgl.sum(losses):backward { full = true }
    expect.close({ 1, 170, 3600 }, joined(losses), 1e-3)
    expect.close({ 2, 4 }, inputs[1]:gradient())
    expect.close({ 40, 80, 60, 120, 40, 80 }, inputs[2]:gradient())
    expect.close({ 1200, 2400 }, inputs[3]:gradient())
    expect.close({ 142, 3700 }, W:gradient(), 1e-3)
  end)

  both_ways("nothing escapes from a masked key, an unpicked element or padding", function()
    local q, k, v = dgl.input(1), parameter { { 1, 1, 1 / 0 } }, parameter { { 2, 4, 6 } }
    local x, crf = parameter { 3, 0 / 0, 1 / 0 }, dgl.nn.crf(model, { tags = 2 })
    local emissions = parameter { { 0, 0 / 0 }, { 0, 1 / 0 } }
    local losses = { x[1], crf:loss(emissions, { 1 }), dgl.attention(q, k, v, { mask = dgl.input { 1, 1, 0 } }) }
    dgl.sum(losses):backward()
    expect.close({ 3, math.log(2), 3 }, joined(losses))
    expect.close({ 1, 0, 0 }, x:gradient())
    expect.close({ -0.5, 0.5, 0, 0 }, emissions:gradient())
    expect.close({ 0.5, 0.5, 0 }, v:gradient())
    expect.close({ -0.5, 0.5, 0 }, k:gradient())
  end)

  both_ways("nothing escapes from a key or a value that attention hides", function()
    local q, k, v = parameter { 1 }, parameter { { 0, 1, 1 / 0 } }, parameter { { 2, 4, 0 / 0 } }
    local masked = dgl.attention(q, k, v, { mask = dgl.input { 1, 1, 0 } })
    local causal = dgl.attention(dgl.input { { 1, 1, 1 } }, k, v, { causal = true })
    local w = 1 / (1 + math.exp(-1))
    masked:backward()
    expect.close({ 2 + 2 * w }, masked:value())
    expect.close({ 2, 2 + 2 * w }, causal:pick_range(1, 2, 2):value())
    expect.close({ 2 * w * (1 - w) }, q:gradient())
    expect.close({ -2 * w * (1 - w), 2 * w * (1 - w), 0 }, k:gradient())
    expect.close({ 1 - w, w, 0 }, v:gradient())
  end)

  both_ways("a layer keeps neither the batch size nor the masks of its last sequence", function()
    local lstm = dgl.nn.lstm(model, { input = 32, hidden = 2, dropout = 0.5 })
    local function output(batch) return lstm:start():step(dgl.ones { 32, batch = batch }):output():value() end
    local first = output(3)
    assert.equal(1, output(1):shape().batch)
    assert.are_not.same(first:flat(), output(3):flat())
    dgl.graph()
    assert.equal(2, output(2):shape().batch)
    assert.are_not.same(first:flat(), output(3):flat())
  end)

  both_ways("a parameter that two layers share is counted, clipped, stepped and decayed once", function()
    model = dgl.model { weight_decay = 0.5 }
    local W, losses = parameter { { 0 }, { 0 } }, {}
    for i = 1, 2 do
      local softmax = dgl.nn.standard_softmax(model, { input = 1, classes = 2, weights = W, bias = false })
      losses[i] = dgl.dot_product(softmax:full_logits(dgl.input(1)), dgl.input { 3, 4 })
    end
    dgl.sum(losses):backward()
    assert.same({ 1, 2 }, { #model:parameters(), model:count() })
    assert.near(10, model:gradient_norm(), 1e-5)
    dgl.trainer.sgd(model, { learning_rate = 1, clip = 5 }):update()
    expect.close({ -1.5, -2 }, W:value())
  end)

  both_ways("a frozen or constant lookup stays the same on every path, and with every trainer", function()
    local block = dgl.block(function(E) return E[3] end)
    for name, make in pairs(dgl.trainer) do
      for _, sparse in ipairs { true, false } do
        model = dgl.model()
        local frozen, E = model:lookup(4, 2, { init = 0.125 }), model:lookup(4, 2, { init = 0.125 })
        frozen:set_updated(false)
        dgl.graph()
        local uses = { frozen[1], frozen[{ 1, 2 }], block(frozen), frozen, E:const(1), E:const { 1, 2 }, E:const() }
        for i, use in ipairs(uses) do
          uses[i] = use:square():sum_elems():sum_batches()
        end
        dgl.sum(uses):backward { full = true }
        assert.equal(0, model:gradient_norm(), name)
        make(model, { sparse = sparse }):update()
        assert.same(dgl.tensor(0.125, 8):flat(), frozen:value():flat(), name)
      end
    end
  end)

  it("a finalizer that uses the engine in the middle of any call crashes nothing #process", function()
    local run = process.run_dgl { "--threads", "1", "spec/long/intrude.lua", "1", "step", "block", "map", "define_op" }
    assert.equal(0, run.status, run.out .. run.err)
  end)

  both_ways("work that ends in an error and is reverted leaves no memory behind", function()
    local W = model:parameter { 64, 64 }
    local function fail() error "stopped" end
    local failing = dgl.define_op { name = "failing", shape = function(shape) return shape end, forward = fail }
    local function used_after(rounds)
      for _ = 1, rounds do
        g:checkpoint()
        assert.is_false(pcall(function() failing(W * W):value() end))
        assert.is_false(pcall(dgl.block(function(x) return fail(x * x) end), W * W))
        assert.is_false(pcall(dgl.map, { 1, 2 }, function() fail((W * W):value()) end))
        g:revert()
      end
      collectgarbage()
      return dgl.memory().used
    end
    assert.near(used_after(10), used_after(200), 0.25)
  end)
end)
