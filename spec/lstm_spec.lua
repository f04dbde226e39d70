local dgl = require "dgl"
local expect = require "spec.support.expect"

describe("dgl.nn.lstm", function()
  local model
  before_each(function()
    dgl.seed(3)
    model = dgl.model()
    dgl.graph()
  end)

  it("keeps sequences that are stepped in turn apart", function()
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

  it("blames the script for wrong options and inputs", function()
    expect.error(
      "lstm: hidden must be a whole number from 1, got nil",
      function() dgl.nn.lstm(model, { input = 2 }) end
    )
    expect.error("hidden", function() dgl.nn.lstm(model, { input = 2, hiden = 2 }) end)
    local lstm = dgl.nn.lstm(model, { input = 2, hidden = 3 })
    expect.error("cannot multiply {12, 2} by {3}", function() lstm:start():step(dgl.ones(3)) end)
    expect.error("a list of 2 initial values, got 1", function() lstm:start { dgl.ones(3) } end)
    assert.equal(3, lstm:start():step(dgl.ones(2)):output():value():size())
  end)
end)
