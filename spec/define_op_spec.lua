local dgl = require "dgl"
local expect = require "spec.support.expect"

local function map(f, ...)
  local flats, result = {}, {}
  for k, t in ipairs { ... } do
    flats[k] = t:flat()
  end
  for i in ipairs(flats[1]) do
    result[i] = f(flats[1][i], flats[2] and flats[2][i])
  end
  return dgl.tensor(result, (...):shape())
end

local function times(a, b) return a * b end

local function define(changes)
  local definition = {
    name = "product",
    shape = function(a) return a end,
    forward = function(a, b) return map(times, a, b) end,
    backward = function(xs, _, dy) return { map(times, dy, xs[2]), map(times, dy, xs[1]) } end,
  }
  for field, value in pairs(changes or {}) do
    definition[field] = value
  end
  return dgl.define_op(definition)
end

describe("define_op", function()
  local model, p
  before_each(function()
    model = dgl.model()
    p = model:parameter(2, { name = "p", init = { 1, 2 } })
    dgl.graph()
  end)

  it("gives values and gradients, over batches and repeated operands", function()
    local product = define()
    local y = product(p, dgl.input({ 1, 2, 3, 4 }, { 2, batch = 2 })) + product(p, p)
    collectgarbage()
    assert.same({ 2, 8, 4, 12 }, y:value():flat())
    y:sum_elems():sum_batches():backward()
    assert.same({ 8, 14 }, p:gradient():flat())
  end)

  it("keeps definitions apart, and alive while the graph needs them", function()
    local a, b = define()(p, p), define { forward = function(x) return x end }(p, p)
    collectgarbage()
    assert.same({ 1, 4, 1, 2 }, dgl.concatenate({ a, b }):value():flat())
  end)

  it("runs at once in an immediate graph, and otherwise when read", function()
    local calls = 0
    local counted = define {
      forward = function(x)
        calls = calls + 1
        return x
      end,
    }
    counted(p, p)
    assert.equal(0, calls)
    dgl.graph { immediate = true }
    counted(p, p)
    assert.equal(1, calls)
  end)

  it("turns a fault of its functions into an error, and the graph goes on", function()
    expect.error("no fit", function()
      define { shape = function() error "no fit" end }(p, p)
    end)
    expect.error("product: ", function()
      define { forward = function() error "bad" end }(p, p):value()
    end)
    expect.error("the result of forward", function()
      define { forward = function() return { 1 } end }(p, p):value()
    end)
    expect.error("a list of 2 gradients", function()
      define { backward = function(xs) return xs[1] end }(p, p)[1]:backward()
    end)
    expect.error("forward must be a function", function() dgl.define_op { name = "f", shape = print } end)
    assert.same({ 0, 0 }, p:gradient():flat())
    assert.same({ 2, 4 }, (p * 2):value():flat())
  end)

  it("refuses to be called back", function()
    local e, trainer = p * 2, dgl.trainer.sgd(model)
    for _, meddle in ipairs {
      dgl.graph,
      function() return e + e end,
      function() return e:value() end,
      function() return dgl.input(1) end,
      function() p:set { 0, 0 } end,
      function() trainer:update() end,
    } do
      expect.error("only tensors can be used", function()
        define { forward = function() meddle() end }(p, p):value()
      end)
    end
  end)

  it("works after only a finalizer has held it", function()
    local product = expect.collected(define)
    collectgarbage()
    assert.same({ 1, 4 }, product(p, p):value():flat())
  end)

  it("that fails leaves the nodes beside it readable, after an update too", function()
    local failing = define { forward = function() error "no value" end }
    local beside, failed = p * 3, failing(p, p):tanh()
    p:sum_elems():backward()
    dgl.trainer.sgd(model):update()
    p:value()
    assert.same({ 3, 6 }, beside:value():flat())
    assert.has_error(function() failed:value() end)
  end)

  describe("with check_gradients", function()
    it("passes when right, with dropout and a frozen parameter, and changes no value", function()
      local frozen = model:parameter(2)
      frozen:set_updated(false)
      local function loss() return define()(p:tanh(), p + frozen):dropout(0.2):sum_elems() end
      assert.same({ true }, { dgl.check_gradients(model, loss) })
      assert.same({ { 1, 2 }, { 0, 0 } }, { p:value():flat(), p:gradient():flat() })
    end)

    it("reports a gradient that is 2% off", function()
      local off = define {
        backward = function(xs)
          return { xs[2], map(function(x) return 1.04 * x end, xs[1]) }
        end,
      }
      local agree, report = dgl.check_gradients(model, function() return off(p, p):sum_elems() end)
      assert.is_false(agree)
      assert.matches("/p[2]: backward gives 4.08, finite differences 4", report, 1, true)
    end)
  end)
end)
