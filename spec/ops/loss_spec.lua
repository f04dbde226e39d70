local dgl = require "dgl"
local expect = require "spec.support.expect"

local function filled(n, value_at)
  local list = {}
  for i = 1, n do
    list[i] = value_at(i)
  end
  return list
end

local function gradient(loss, x)
  loss:backward { full = true }
  return x:gradient()
end

local function is_nan(e)
  local first = e:value():flat()[1]
  return first ~= first
end

describe("probabilities and losses", function()
  before_each(function() dgl.graph() end)

  describe("restricted log_softmax", function()
    it("gives the other elements −∞ and no gradient, whatever they hold", function()
      local x = dgl.input { 1, 0 / 0, 1, 1e30 }
      local y = x:log_softmax { 3, 1 }
      local values = y:value():flat()
      assert.same({ -math.huge, -math.huge }, { values[2], values[4] })
      assert.near(math.log(0.5), values[1], 1e-6)
      expect.close({ 0.5, 0, -0.5, 0 }, gradient(y[1] + y[2], x))
    end)

    it("wants a vector and distinct indices", function()
      expect.error("index 2 is listed twice", function() dgl.log_softmax(dgl.zeros { 3 }, { 2, 1, 2 }) end)
      expect.error("got an empty list", function() dgl.log_softmax(dgl.zeros { 3 }, {}) end)
      expect.error("expected a vector, got {3, 2}", function() dgl.log_softmax(dgl.zeros { 3, 2 }, { 1 }) end)
    end)
  end)

  describe("sparsemax", function()
    it("shares ties, and gives −∞ nothing", function()
      local x = dgl.input { 1e4, -math.huge, 1e4, 9999.5 }
      expect.close({ 0.5, 0, 0.5, 0 }, x:sparsemax():value())
      expect.close({ 0.5, 0, -0.5, 0 }, gradient(x:sparsemax()[1], x))
      assert.near(0.25, x:sparsemax_loss({ 1 }):scalar(), 1e-6)
    end)

    it("sums to 1 over a long vector", function()
      local p = dgl.input(filled(20000, function(i) return i * 1e-6 end)):sparsemax()
      assert.near(1, p:sum_elems():scalar(), 1e-5)
    end)

    it("keeps a NaN", function() assert.is_true(is_nan(dgl.input({ 1, 0 / 0, 2 }):sparsemax())) end)

    it("wants distinct labels for its loss", function()
      expect.error("index 1 is listed twice", function() dgl.sparsemax_loss(dgl.zeros { 3 }, { { 1 }, { 1, 1 } }) end)
    end)
  end)

  describe("constrained_softmax", function()
    it("shares out the rest when a capped logit is far above the others", function()
      local p = dgl.constrained_softmax(dgl.input { 200, 0, 1 }, dgl.input { 0.5, 1, 1 })
      expect.close({ 0.5, 0.5 / (1 + math.exp(1)), 0.5 / (1 + math.exp(-1)) }, p:value())
    end)

    it(
      "is a softmax under loose bounds, however large the logits",
      function() expect.close({ 0.5, 0.5 }, dgl.constrained_softmax(dgl.constant({ 2 }, -1e30), dgl.ones { 2 }):value()) end
    )

    it("settles when the elements reach their bounds one at a time", function()
      local x, u = dgl.input(filled(100, function(i) return -200 * i end)), dgl.constant({ 100 }, 0.015)
      local want = filled(100, function(i) return i <= 66 and 0.015 or i == 67 and 0.01 or 0 end)
      expect.close(want, dgl.constrained_softmax(x, u):value(), 1e-6)
    end)

    it("gives bounds that sum to 1, and NaN for less", function()
      local x = dgl.input { 3, 0, -3, 9 }
      expect.close({ 0.1, 0.2, 0.7, 0 }, dgl.constrained_softmax(x, dgl.input { 0.1, 0.2, 0.7, 0 }):value())
      assert.is_true(is_nan(dgl.constrained_softmax(x, dgl.constant({ 4 }, 0.2))))
      expect.error("got {4} and {3}", function() dgl.constrained_softmax(x, dgl.ones { 3 }) end)
    end)
  end)

  describe("cross_entropy", function()
    it("ignores a logit of −∞ that the target gives no weight", function()
      local x = dgl.input { 0, -math.huge, 0 }
      for _, target in ipairs { 1, dgl.input { 1, 0, 0 } } do
        local loss = x:cross_entropy(target)
        assert.near(math.log(2), loss:scalar(), 1e-6)
        expect.close({ -0.5, 0, 0.5 }, gradient(loss, x))
      end
    end)

    it("checks the smoothing and the target", function()
      local x = dgl.zeros { 3 }
      expect.error("smoothing must be from 0 to 1, got 2", function() x:cross_entropy(1, { smoothing = 2 }) end)
      expect.error("got {3} and {2}", function() x:cross_entropy(dgl.ones { 2 }) end)
      expect.error("index 4 is not inside 1..3", function() x:cross_entropy(4) end)
    end)
  end)

  describe("hinge", function()
    it("passes nothing through a term that is exactly 0", function()
      local x = dgl.input { 1, 2, 1.5 }
      expect.close({ 0, -1, 1 }, gradient(x:hinge(2), x))
    end)

    it("batches matrices of different widths, and one that is used twice", function()
      local a, b = dgl.input({ 0, 0, 0, 3 }, { 2, 2 }), dgl.input({ 1, 0, 0, 1, 5, 0 }, { 2, 3 })
      local losses = { a:hinge_dim { 1, 1 }, b:hinge_dim { 2, 2, 2 }, a:hinge_dim { 1, 2 } }
      local loss = losses[1]:sum_elems() + losses[2]:sum_elems() + losses[3]:sum_elems()
      expect.close({ -2, 2, -1, 1 }, gradient(loss, a))
      expect.close({ 2, 0, 6 }, losses[2]:value())
    end)

    it("checks indices against the dimension that they select along", function()
      local x = dgl.zeros { 3, 2 }
      expect.error("index 3 is not inside 1..2, for {3, 2}", function() x:hinge_dim({ 1, 3, 1 }, 2) end)
      expect.error("an index for each column of {3, 2}, got 3", function() x:hinge_dim { 1, 1, 1 } end)
      expect.error("d must be 1 or 2, got 3", function() x:hinge_dim({ 1 }, 3) end)
    end)
  end)

  describe("poisson_loss", function()
    it("scales its gradient by the one from above", function()
      local x = dgl.input(0)
      expect.close({ -6 }, gradient(x:poisson_loss(3) * 3, x))
    end)

    it("stays accurate for a large count", function()
      local loss = dgl.input(math.log(1e6)):poisson_loss(1000000)
      assert.near(math.log(2 * math.pi * 1e6) / 2, loss:scalar(), 1e-5)
    end)

    it("wants a scalar and a count of at least 0", function()
      expect.error("poisson_loss: count must be from 0", function() dgl.poisson_loss(dgl.input(0), -1) end)
      expect.error("poisson_loss: expected a scalar, got {2}", function() dgl.poisson_loss(dgl.zeros { 2 }, 1) end)
    end)
  end)
end)
