local dgl = require "dgl"
local expect = require "spec.support.expect"

local function gates(noise)
  local x, W = dgl.ones(2), dgl.constant({ 8, 2 }, 0.25)
  return dgl.vanilla_lstm_gates(x, x, W, W, dgl.zeros(8), noise)
end

describe("noise", function()
  before_each(function()
    dgl.seed(1)
    dgl.graph()
  end)

  it("has the right moments", function()
    local x = dgl.ones(20000)
    local noisy, dropped = x:noise(2), x:dropout(0.2)
    expect.close({ 1, 2 }, { noisy:mean_elems():scalar(), noisy:std_elems():scalar() }, 0.05)
    expect.close({ 1, 0.5 }, { dropped:mean_elems():scalar(), dropped:std_elems():scalar() }, 0.02)
  end)

  it("shares a draw where it should, and only there", function()
    local x = dgl.ones { 20, 20, batch = 20 }
    local function varies(y)
      local function any(deviation) return deviation:sum_elems():sum_batches():scalar() > 0 end
      return { any(y:std_dim(1)), any(y:std_dim(2)), any(y:std_batches()) }
    end
    assert.same({ false, true, true }, varies(x:dropout_dim(1, 0.5)))
    assert.same({ true, false, true }, varies(x:dropout_dim(2, 0.5)))
    assert.same({ false, false, true }, varies(x:dropout_batch(0.5)))
    assert.same({ false, false, false }, varies(x:block_dropout(0.5)))
  end)

  it("takes the gradient through the draws that made the value", function()
    local x = dgl.input(dgl.tensor(1, { 4, 30 }))
    local y = x:dropout_dim(1, 0.5)
    y:sum_elems():backward { full = true }
    assert.same(y:value():flat(), x:gradient():flat())
  end)

  it("drops everything at p = 1, even an infinity", function()
    local x = dgl.input { 1, math.huge }
    for _, y in ipairs { x:dropout(1), x:dropout_dim(1, 1), x:dropout_batch(1), x:block_dropout(1) } do
      assert.same({ 0, 0 }, y:value():flat())
    end
  end)

  local function all(options)
    dgl.seed(2)
    dgl.graph(options)
    local x, ys = dgl.ones { 8, batch = 3 }, {}
    for i = 1, 4 do
      ys[i] = dgl.concatenate {
        x:noise(1),
        x:dropout(0.5),
        x:dropout_dim(1, 0.5),
        x:dropout_batch(0.5),
        x:block_dropout(0.5),
      }
    end
    return dgl.concatenate(ys)
  end

  it(
    "draws the same with batching on and off",
    function() assert.same(all { autobatch = false }:value():flat(), all {}:value():flat()) end
  )

  it("does nothing in an inference graph", function()
    assert.equal(0, (all { inference = true } - 1):squared_norm():sum_batches():scalar())
    assert.same(gates(0):value():flat(), gates(1):value():flat())
  end)

  it("on an LSTM's weights leaves both products in", function()
    local clean, noisy = gates(0):value():flat(), gates(0.01):value():flat()
    assert.are_not.same(clean, noisy)
    expect.close(clean, noisy, 0.05)
  end)

  it("names the argument at fault", function()
    local x = dgl.ones(2)
    expect.error("dropout_batch: p must be from 0 to 1, got 2", function() x:dropout_batch(2) end)
    expect.error("noise: stddev must be finite and at least 0, got -1", function() x:noise(-1) end)
    expect.error(
      "vanilla_lstm_gates: Wx must be {8, 4}, got {2}",
      function() dgl.vanilla_lstm_gates({ x, x }, x, x, x, x) end
    )
    expect.error("vanilla_lstm_c: gates must be {8}, got {2}", function() x:vanilla_lstm_c(x) end)
  end)
end)
