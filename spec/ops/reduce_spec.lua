local dgl = require "dgl"
local expect = require "spec.support.expect"
local slopes = require "spec.support.slopes"

describe("reductions", function()
  before_each(function() dgl.graph() end)

  it("give a tie to the lowest index, with the two zeros equal", function()
    assert.same({ { 0 }, { 0, 1, 0 } }, { slopes(dgl.max_dim, { -1, -0.0, 0 }) })
    assert.same(
      { { 1, 2 }, { 0, 1, 1, 0, 0, 0 } },
      { slopes(function(x) return x:min_dim(2) end, { { 3, 1, 1 }, { 2, 2, 2 } }) }
    )
    assert.same({ 0, 1, 0 }, (slopes(dgl.argmax, { 1, 5, 5 })))
  end)

  it("do not lose a NaN", function()
    local x = dgl.input { { 1, 0 / 0, 3 }, { 0 / 0, 2, 0 / 0 } }
    for d = 1, 2 do
      for _, y in ipairs { x:max_dim(d), x:min_dim(d), x:logsumexp_dim(d) } do
        for _, value in ipairs(y:value():flat()) do
          assert.is_true(value ~= value)
        end
      end
    end
  end)

  it("give −∞ and no gradient for the logsumexp of nothing but −∞", function()
    local none = -math.huge
    assert.same({ { none }, { 0, 0 } }, { slopes(dgl.logsumexp_dim, { none, none }) })
    local got = { slopes(function(...) return dgl.logsumexp { ... } end, { none, 3 }, { none, none }) }
    assert.same({ { none, 3 }, { 0, 1 }, { 0, 0 } }, got)
  end)

  it("take the logsumexp of a list of the highest rank", function()
    local x = dgl.ones { 2, 1, 1, 1, 1, 1, 2, batch = 2 }
    local y = dgl.logsumexp { x, x }
    assert.same(x:shape(), y:shape())
    assert.near(1 + math.log(2), y:value():flat()[8], 1e-6)
  end)

  it("give equal values a deviation of 0 and no gradient", function()
    local flat = dgl.tensor(0.1, { 7, 3, batch = 5 })
    for _, f in ipairs { dgl.std_elems, dgl.std_batches, function(x) return x:std_dim(2) end } do
      local y, dx = slopes(f, flat)
      assert.same({ 0, 0 }, { y[1], dx[1] })
    end
    assert.same({ { 0 }, { 0, 0 } }, { slopes(dgl.l2_norm, { 0, 0 }) })
  end)

  it("find an l2_norm whose squares would overflow or underflow", function()
    for _, scale in ipairs { 1e30, 1e-30 } do
      local y, dx = slopes(dgl.l2_norm, { 3 * scale, 4 * scale })
      expect.close({ 5, 0.6, 0.8 }, { y[1] / scale, dx[1], dx[2] })
    end
  end)

  it("add the gradient of cumsum to that of other uses", function()
    local _, dx = slopes(function(x) return x:cumsum(1) + x:cumsum(2) end, { { 1, 2 }, { 3, 4 } })
    assert.same({ 4, 3, 3, 2 }, dx)
  end)

  it("keep apart nodes of equal sizes and different shapes", function()
    local function count(shape) return dgl.input({ 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12 }, shape) end
    local a, b = count { 2, 2, 3 }:sum_dim { 1, 3 }, count { 3, 2, 2 }:sum_dim { 1, 3 }
    local c, d = count { 2, 6 }:sum_dim(1), count { 2, 2, batch = 3 }:sum_dim(1):reshape { 6, batch = 1 }
    assert.same({ 33, 45, 30, 48, 0, 0, 0, 0, 0, 0 }, dgl.concatenate { a, b, c - d }:value():flat())
  end)

  it("name the argument at fault", function()
    local x = dgl.zeros { 3, 2 }
    expect.error("mean_dim: dimension 2 is listed twice", function() x:mean_dim { 2, 2 } end)
    expect.error("std_dim: dimension 40 is past the limit of 7", function() x:std_dim(40) end)
    expect.error("mean_dim: n must be at least 0, got -1", function() x:mean_dim(1, false, -1) end)
    expect.error("moment_elems: r must be at least 1, got 0", function() x:moment_elems(0) end)
  end)
end)
