local dgl = require "dgl"
local expect = require "spec.support.expect"
local slopes = require "spec.support.slopes"

local function expect_relative(want, got, tolerance)
  for i, value in ipairs(want) do
    assert.near(1, got[i] / value, tolerance, "at element " .. i)
  end
end

describe("elementwise functions", function()
  before_each(function() dgl.graph() end)

  it("have the documented slopes at 0", function()
    for name, want in pairs { rectify = 0, abs = 0, elu = 1, selu = 1.7580993, leaky_relu = 0.01 } do
      expect.close({ want }, (select(2, slopes(dgl[name], { 0 }))))
    end
  end)

  it("keep the relative accuracy of small results", function()
    expect_relative({ 4.1399375e-8 }, slopes(dgl.logistic, { -17 }), 1e-5)
    expect_relative({ -4.1399376e-8, -200 }, slopes(dgl.log_sigmoid, { 17, -200 }), 1e-5)
    expect_relative({ 4.1399376e-8, 200 }, slopes(dgl.softplus, { -17, 200 }), 1e-5)
    expect_relative({ -5.9195259e-9, -0.15865525 }, slopes(dgl.gelu, { -6, -1 }), 1e-5)
    expect_relative({ 1.1283792e-20, 0.84270079, -0.99997791 }, slopes(dgl.erf, { 1e-20, 1, -3 }), 1e-6)
    expect_relative({ 1e-20 }, select(2, slopes(dgl.asinh, { 1e20 })), 1e-5)
  end)

  it("give lgamma at its poles, its zeros and beside them", function()
    local huge = math.huge
    assert.same({ huge, huge, huge, huge, huge, 0, 0 }, (slopes(dgl.lgamma, { 0, -1, -1e20, huge, -huge, 1, 2 })))
    local x = { 1 + 2 ^ -20, 2 - 2 ^ -20, 1 + 2 ^ -9, 0.5, -0.5, -2.5, 2 ^ -100, 10, 2 ^ 100 }
    local want = {
      -5.5047501e-7,
      -4.0319850e-7,
      -1.1242399e-3,
      0.57236494,
      1.2655121,
      -0.056243716,
      69.314718,
      12.801827,
      8.6599193e31,
    }
    expect_relative(want, slopes(dgl.lgamma, x), 1e-6)
  end)

  it("raise to the powers ±0.5 as to any other", function()
    for _, r in ipairs { 0.5, -0.5 } do
      local x = { 4, 0.25, 0, -0.0, math.huge, -math.huge }
      local y, dx = slopes(function(e) return e ^ r end, x)
      for i, value in ipairs(x) do
        assert.same({ value ^ r, r * value ^ (r - 1) }, { y[i], dx[i] })
      end
    end
  end)

  it("give the tanh approximation of gelu", function()
    local function want(x) return x / (1 + math.exp(-2 * math.sqrt(2 / math.pi) * (x + 0.044715 * x ^ 3))) end
    local function slope(x) return (want(x + 1e-6) - want(x - 1e-6)) / 2e-6 end
    local y, dx = slopes(function(x) return x:gelu "tanh" end, { -2, 0.5, 30 })
    expect.close({ want(-2), want(0.5), 30 }, y)
    expect.close({ slope(-2), slope(0.5), 1 }, dx)
  end)

  it(
    "round halves away from 0, and nothing below a half",
    function() assert.same({ 1, -3, 0, 8388609 }, (slopes(dgl.round, { 0.5, -2.5, 0.49999997, 8388609 }))) end
  )

  it("raise to whole powers, also of 0 and of negative numbers", function()
    for _, n in ipairs { -15, -14, -3, 1, 2, 7, 14, 15, 16 } do
      local y, dx = slopes(function(x) return x ^ n end, { -1.5, 0.75 })
      expect_relative({ (-1.5) ^ n, 0.75 ^ n }, y, 1e-5)
      expect_relative({ n * (-1.5) ^ (n - 1), n * 0.75 ^ (n - 1) }, dx, 1e-5)
    end
    assert.same({ { 1 }, { 0 } }, { slopes(function(x) return x:pow(0) end, { 0 }) })
    assert.same({ { 0 }, { 0 }, { 0 } }, { slopes(dgl.pow, { 0 }, { 2 }) })
    expect.close({ 8 }, (slopes(function(x) return 2 ^ x end, { 3 })))
  end)

  it("give a tie of min or max to the later argument", function()
    for _, f in ipairs { dgl.min, dgl.max } do
      assert.same({ { 1 }, { 0 }, { 1 } }, { slopes(f, { 1 }, { 1 }) })
      assert.same({ { 1 }, { 0 }, { 0 }, { 1 } }, { slopes(function(...) return f { ... } end, { 1 }, { 1 }, { 1 }) })
    end
  end)

  it("do not lose a NaN in min, max or clamp", function()
    local nan = dgl.input { -1 }:sqrt()
    for _, y in ipairs { nan:max(0), dgl.max(0, nan), nan:min(0), dgl.min(0, nan), nan:clamp(0, 1) } do
      assert.is_true(y:scalar() ~= y:scalar())
    end
  end)

  it("pass the gradient at both ends of a clamp, whose ends must be in order", function()
    assert.same({ 0, 1, 1, 0 }, (select(2, slopes(function(x) return x:clamp(0, 1) end, { -1, 0, 1, 2 }))))
    expect.error("clamp: low must not be above high, got 2 and 1", function() dgl.zeros(1):clamp(2, 1) end)
  end)

  it("ignore what `where` does not choose", function()
    local got = { slopes(dgl.where, { 1, 0 }, { 5, 0 / 0 }, { math.huge, 7 }) }
    assert.same({ { 5, 7 }, { 0, 0 }, { 1, 0 }, { 0, 1 } }, got)
  end)

  it("keep the losses of probabilities and logits finite", function()
    expect.close({ 87.336548 }, slopes(dgl.binary_log_loss, { 0, 1 }, { 0.25, 0.25 }), 1e-4)
    local y, dx = slopes(dgl.binary_cross_entropy_with_logits, { 1e4, -math.huge, -1e4 }, { 1, 0, 1 })
    assert.same({ { 1e4 }, { 0, 0, -1 } }, { y, dx })
    assert.same({ { 0 }, { 0 }, { 0 } }, { slopes(dgl.pairwise_rank_loss, { 2 }, { 1 }) })
  end)

  it("refuse to broadcast where shapes must be equal", function()
    local x, y = dgl.zeros { 3, 2 }, dgl.zeros(3)
    expect.error("dot_product: expected equal shapes, got {3, 2} and {3}", function() dgl.dot_product(x, y) end)
    expect.error("colwise_add: {3, 2} is not a column of {3}", function() dgl.colwise_add(y, x) end)
  end)
end)
