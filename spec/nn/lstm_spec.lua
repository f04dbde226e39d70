local both_ways = require "spec.support.both_ways"
local dgl = require "dgl"
local expect = require "spec.support.expect"

describe("dgl.nn.lstm", function()
  local model
  before_each(function()
    dgl.seed(3)
    model = dgl.model()
    dgl.graph()
  end)

  both_ways("keeps sequences that are stepped in turn apart", function()
    local lstm = dgl.nn.lstm(model, { input = 2, hidden = 2 })
    model:get("/lstm/Wx"):set(dgl.tensor(0.5, { 8, 2 }))
    model:get("/lstm/Wh"):set(dgl.tensor(0.5, { 8, 2 }))
    local ones = dgl.input { 1, 1 }
    local a, b = lstm:start(), lstm:start { ones, ones }
    assert.is_nil(a:output())
    for _, want in ipairs { { 0.3696, 0.8341 }, { 0.6670, 0.8512 } } do
      a, b = a:step(ones), b:step(ones)
      expect.close(want, dgl.concatenate({ a:output()[1], b:output()[2] }):value(), 1e-4)
    end
    assert.is_nil(a:previous():previous():previous())
  end)

  it("carries a detached state into the next graph", function()
    local lstm = dgl.nn.lstm(model, { input = 2, hidden = 3, layers = 2 })
    local first, second = dgl.tensor { 1, -1 }, dgl.tensor { 0.5, 2 }
    local whole = lstm:transduce({ first, second })[2]:value():flat()
    local saved = lstm:start():step(first):detach()
    dgl.graph()
    expect.close(whole, lstm:start(saved):step(second):output():value())
  end)

  it("uses one dropout mask for all steps of a sequence, and none for inference", function()
    local lstm = dgl.nn.lstm(model, { input = 40, hidden = 3, dropout = 0.5 })
    local function dropped(start)
      local x = dgl.ones(40)
      start:step(x):output():sum_elems():backward { full = true }
      local zeros = {}
      for i, slope in ipairs(x:gradient():flat()) do
        zeros[i] = slope == 0
      end
      return zeros
    end
    local start = lstm:start()
    assert.same(dropped(start), dropped(start:step(dgl.ones(40))))
    assert.not_same(dropped(start), dropped(lstm:start()))
    dgl.graph { inference = true }
    local function output() return lstm:transduce({ dgl.ones(40) })[1]:value():flat() end
    assert.same(output(), output())
  end)

  it("has a finite gradient under layer_norm when h is all zeros", function()
    local lstm = dgl.nn.lstm(model, { input = 2, hidden = 3, layer_norm = true })
    lstm:start({ dgl.zeros(3), dgl.zeros(3) }):step(dgl.input { 1, 2 }):output():sum_elems():backward()
    assert.is_true(model:gradient_norm() > 0 and model:gradient_norm() < math.huge)
  end)

  it("draws weight noise afresh at each step, and none for inference", function()
    local lstm = dgl.nn.lstm(model, { input = 2, hidden = 3, weight_noise = 0.1 })
    local function twice()
      local start, x = lstm:start(), dgl.ones(2)
      local a, b = start:step(x), start:step(x)
      return a:output():value():flat(), b:output():value():flat()
    end
    assert.not_same(twice())
    dgl.graph { inference = true }
    assert.same(twice())
  end)

  it("prunes the smallest weights of all layers, and ties only as far as needed", function()
    local lstm = dgl.nn.lstm(model, { input = 1, hidden = 1, layers = 2, masked = true })
    local weights = { Wx = { 1, -9, 3, 9 }, Wh = { 9, 9, 9, -2 }, Wx_1 = { 3, 3, 9, 9 }, Wh_1 = { 9, 0.5, 9, 9 } }
    for name, values in pairs(weights) do
      model:get("/lstm/" .. name):set(values)
    end
    local function masks()
      local text = ""
      for _, name in ipairs { "Mx", "Mh", "Mx_1", "Mh_1" } do
        text = text .. ("%d%d%d%d "):format(table.unpack(model:get("/lstm/" .. name):value():flat()))
      end
      return text
    end
    lstm:set_sparsity(0.33)
    assert.equal("0101 1110 0111 1011 ", masks())
    lstm:set_sparsity(1)
    assert.equal("0000 0000 0000 0000 ", masks())
    lstm:set_sparsity(0)
    assert.equal("1111 1111 1111 1111 ", masks())
    expect.error("the fraction must be a number from 0 to 1, got 2", function() lstm:set_sparsity(2) end)
    local plain = dgl.nn.lstm(model, { input = 1, hidden = 1 })
    expect.error("without masked = true", function() plain:set_sparsity(0.5) end)
  end)

  it("keeps its masks under weight decay", function()
    model = dgl.model { weight_decay = 0.1 }
    local lstm = dgl.nn.lstm(model, { input = 1, hidden = 1, masked = true })
    lstm:transduce({ dgl.ones(1) })[1]:backward()
    dgl.trainer.sgd(model):update()
    expect.close({ 1, 1, 1, 1 }, model:get("/lstm/Mx"):value())
  end)

  it("blames the script for wrong options and inputs", function()
    expect.error(
      "lstm: hidden must be a whole number from 1, got nil",
      function() dgl.nn.lstm(model, { input = 2 }) end
    )
    expect.error("hidden", function() dgl.nn.lstm(model, { input = 2, hiden = 2 }) end)
    local lstm = dgl.nn.lstm(model, { input = 2, hidden = 3 })
    expect.error("lstm: the input must have 2 rows, got {3}", function() lstm:start():step(dgl.ones(3)) end)
    expect.error("a list of 2 initial values, got 1", function() lstm:start { dgl.ones(3) } end)
    assert.equal(3, lstm:start():step(dgl.ones(2)):output():value():size())
  end)
end)
