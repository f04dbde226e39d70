local dgl = require "dgl"
local expect = require "spec.support.expect"

local function flat(list) return dgl.concatenate(list):value():flat() end

describe("recurrent layers", function()
  local model, x, y
  before_each(function()
    dgl.seed(5)
    model = dgl.model()
    dgl.graph()
    x, y = dgl.input { 1, -1 }, dgl.input { 0.5, 2 }
  end)

  local function names()
    local list = {}
    for i, p in ipairs(model:parameters()) do
      list[i] = p:name()
    end
    return table.concat(list, " ")
  end

  it("name their parameters layer after layer", function()
    dgl.nn.rnn(model, { input = 2, hidden = 2, layers = 2 })
    local birnn = dgl.nn.birnn(model, { input = 2, hidden = 2, cell = "rnn" })
    assert.equal(
      "/rnn/Wx /rnn/Wh /rnn/b /rnn/Wx_1 /rnn/Wh_1 /rnn/b_1 "
        .. "/birnn/rnn/Wx /birnn/rnn/Wh /birnn/rnn/b /birnn/rnn_1/Wx /birnn/rnn_1/Wh /birnn/rnn_1/b",
      names()
    )
    assert.equal(6, #birnn:parameters())
  end)

  it("encode a list as the last output of each direction of a birnn", function()
    local birnn = dgl.nn.birnn(model, { input = 2, hidden = 4, layers = 2 })
    local outputs = birnn:transduce { x, y, y }
    expect.close(flat { outputs[3]:pick_range(1, 2), outputs[1]:pick_range(3, 4) }, flat { birnn:encode { x, y, y } })
    expect.error("encode: ", function() birnn:encode {} end)
  end)

  it("take the rest of a set state from the state that was asked, not from the latest", function()
    local lstm = dgl.nn.lstm(model, { input = 2, hidden = 2 })
    local first = lstm:start():step(x)
    first:step(y)
    local c, h = table.unpack(first:s())
    expect.close(flat { c, y }, flat(first:set_h({ y }):s()))
    expect.close(flat { y, h }, flat(first:set_s({ y }):s()))
    expect.close(flat { x, y }, flat(first:set_s({ x, y }):s()))
    expect.close(flat { c, h }, flat(first:s()))
    assert.equal(first, first:set_h({ y }):previous())
    expect.close({ 0, 0, 0.5, 2 }, flat(lstm:start():set_h({ y }):s()))
    expect.close(flat(lstm:start({ c, y }):step(x):s()), flat(first:set_h({ y }):step(x):s()))
  end)

  it("refuse states and inputs that do not fit", function()
    local lstm, gru = dgl.nn.lstm(model, { input = 2, hidden = 2 }), dgl.nn.gru(model, { input = 2, hidden = 2 })
    expect.error("set_s: expected a list of 1 or 2 values, got 3", function() lstm:start():set_s { x, x, x } end)
    expect.error("set_h: expected a list of 1 values, got 2", function() gru:start():set_h { x, x } end)
    expect.error("start: value 1 must have 2 rows, got {1}", function() lstm:start { dgl.ones(1), x } end)
    expect.error("gru: the input must be an expression, got nil", function() gru:start():step() end)
    expect.error("only in an rnn with lags", function() gru:start():step(x, y) end)
    expect.error("the inputs must be a list", function() gru:transduce(x) end)
    expect.error("only a coupled_lstm", function() lstm:set_dropout(0.1, 0.1, 0.1) end)
    expect.error("hidden must be an even number", function() dgl.nn.birnn(model, { input = 2, hidden = 3 }) end)
  end)

  it("add the auxiliary input in every layer of an rnn with lags", function()
    local rnn = dgl.nn.rnn(model, { input = 2, hidden = 2, layers = 2, lags = true })
    local p = rnn:parameters()
    local below = dgl.tanh(p[1] * x + p[3] + p[4] * y)
    expect.close(flat { below, dgl.tanh(p[5] * below + p[7] + p[8] * y) }, flat(rnn:start():step(x, y):h()))
    expect.close(flat { dgl.tanh(p[1] * x + p[3]) }, flat { rnn:start():step(x):h()[1] })
  end)

  it("drop neither the GRU's output nor what it carries forward, and tie its masks", function()
    local gru = dgl.nn.gru(model, { input = 2, hidden = 30, dropout = 0.5 })
    local start = gru:start { dgl.ones(30) }
    expect.close(flat(start:step(x):h()), flat(start:step(x):h()))
    model:get("/gru/bz"):set(-100)
    expect.close(flat { dgl.ones(30) }, flat(gru:start({ dgl.ones(30) }):step(x):h()))
  end)

  it("draw masks for the coupled LSTM when only its rate of c is set", function()
    local lstm = dgl.nn.coupled_lstm(model, { input = 2, hidden = 20, dropout_c = 0.5 })
    local function output() return flat(lstm:transduce { x, y }) end
    assert.not_same(output(), output())
    lstm:set_dropout(0)
    assert.same(output(), output())
  end)

  it("draw a mask for each batch element", function()
    local rnn = dgl.nn.rnn(model, { input = 30, hidden = 2, dropout = 0.5 })
    local outputs = rnn:transduce({ dgl.ones { 30, batch = 2 } })[1]:value():totable()
    assert.not_same(outputs[1], outputs[2])
  end)

  it("give the same from no initial state as from zeros, with skip connections too", function()
    local lstm = dgl.nn.coupled_lstm(model, { input = 2, hidden = 3, layers = 2, skip = true })
    local zero = dgl.zeros(3)
    local output = lstm:start({ zero, zero, zero, zero }):step(x):step(y):output()
    assert.equal(6, output:shape()[1])
    expect.close(flat { output }, lstm:transduce({ x, y })[2]:value())
    assert.is_nil(lstm:start():output())
    lstm:set_dropout(0.5)
    assert.equal(6, lstm:start():step(x):set_h({ zero, zero }):step(y):output():value():size())
  end)
end)
