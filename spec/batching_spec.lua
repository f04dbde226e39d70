local dgl = require "dgl"
local expect = require "spec.support.expect"

describe("batched training", function()
  it("gives the same bits on one thread and on several #cpu #threads", function()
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
    expect.agree(train(1), train(3), 0, "Wh")
  end)
end)

describe("planning", function()
  local function steps_of(g, name) return tonumber(g:profile():match("\n +%d+ +(%d+) [^\n]* " .. name .. "\n") or 0) end

  local function sentences(size, visit)
    local results = {}
    for length = 5, 9 do
      local xs = {}
      for i = 1, length do
        xs[i] = dgl.random_normal(size)
      end
      results[#results + 1] = visit(xs)
    end
    return dgl.sum(results):value()
  end

  it("finishes each layer of a deep two-way recurrence before the next", function()
    local birnn, g = dgl.nn.birnn(dgl.model(), { input = 4, hidden = 6, layers = 3 }), dgl.graph()
    sentences(4, function(xs) return dgl.sum(birnn:transduce(xs)) end)
    assert.equal(3, steps_of(g, "concatenate"))
    assert.equal(1, steps_of(g, "/birnn/lstm_5/Wx"))
    assert.equal(8, steps_of(g, "/birnn/lstm_5/Wh"))
  end)

  it("takes as many steps for a CRF whatever the lengths", function()
    local crf, g = dgl.nn.crf(dgl.model(), { tags = 17 }), dgl.graph()
    sentences(17, function(xs) return crf:loss(xs, { 1, 2, 3, 1, 2 }) end)
    assert.same({ 1, 1, 1 }, { steps_of(g, "stack"), steps_of(g, "add"), steps_of(g, "crf_loss") })
  end)

  it("orders a chain that goes back and forth through many weights", function()
    local model, weights, g = dgl.model(), {}, dgl.graph()
    local x, y, want = dgl.input { 1 }, dgl.input { 2 }, 1
    for i = 1, 100 do
      weights[i] = model:parameter({ 1, 1 }, { init = 1 })
    end
    for k = 0, 599 do
      local i = k % 200 < 100 and k % 100 + 1 or 100 - k % 100
      x, want = dgl.affine_transform { dgl.input { k }, weights[i], x }, want + k
      y = dgl.affine_transform { dgl.input { k }, weights[i], y }
    end
    assert.same({ want, want + 1 }, { x:scalar(), y:scalar() })
    assert.equal(6, steps_of(g, "/_7"))
  end)

  it("computes once what each example makes of the parameters alone", function()
    local W, g = dgl.model():parameter { 4, 4 }, dgl.graph()
    sentences(4, function(xs) return W:tanh() * xs[1] end)
    assert.matches("\n +1 +1 [^\n]* tanh\n", g:profile())
  end)

  it("copies nothing for a reshape, which still has its own shape and gradient", function()
    local W, g = dgl.model():parameter({ 2, 2 }, { init = { { 1, 2 }, { 3, 4 } } }), dgl.graph()
    local y = W * dgl.input { { 1, 0 }, { 0, 2 } }
    local flat = y:reshape(4)
    local loss = dgl.input { { 1, 2, 3, 4 } } * flat + y:sum_elems()
    loss:backward()
    assert.equal(0, steps_of(g, "reshape"))
    assert.same({ 1, 3, 4, 8 }, flat:value():totable())
    assert.same({ 1, 2, 3, 4 }, flat:gradient():totable())
    assert.same({ { 2, 4 }, { 3, 5 } }, y:gradient():totable())
    assert.same({ { 2, 8 }, { 3, 10 } }, W:gradient():totable())
  end)

  it("keeps an image's channels first from layer to layer, and no value or gradient shows it", function()
    local model, image = dgl.model(), dgl.random_normal({ 6, 5, 2 }):value()
    local first, second = model:parameter { 3, 3, 2, 9 }, model:parameter { 2, 3, 9, 8 }
    local function run(autobatch)
      local g, layers, results = dgl.graph { autobatch = autobatch }, {}, {}
      model:zero_gradients()
      layers[1] = dgl.conv2d(image, first, { 1, 1 }, false)
      layers[2] = layers[1]:leaky_relu(0.3)
      layers[3] = layers[2]:maxpooling2d({ 2, 2 }, { 2, 1 })
      layers[4] = layers[3]:conv2d(second, { 1, 1 })
      layers[4]:squared_norm():backward()
      local transpositions = steps_of(g, "transpose")
      for _, e in ipairs { first, second, table.unpack(layers) } do
        table.move({ e:gradient(), e:value() }, 1, 2, #results + 1, results)
      end
      return results, transpositions
    end
    local want, got, transpositions = run(false), run(true)
    assert.equal(3, transpositions) -- each filter, and the result
    for i, tensor in ipairs(want) do
      expect.agree(tensor, got[i], 1e-5, "result " .. i)
    end
  end)

  it("cancels only transpositions that are each other's inverse", function()
    dgl.graph()
    local x = dgl.input({ 1, 2, 3, 4, 5, 6, 7, 8 }, { 2, 2, 2 })
    local twice, back = x:transpose({ 2, 3, 1 }):transpose { 2, 3, 1 }, x:transpose({ 2, 3, 1 }):transpose { 3, 1, 2 }
    assert.same({ 1, 5, 2, 6, 3, 7, 4, 8 }, twice:value():flat())
    assert.same({ 1, 2, 3, 4, 5, 6, 7, 8 }, back:value():flat())
  end)

  it("extends a matrix without copying it, and keeps each branch and each earlier value", function()
    local g, grown = dgl.graph(), { dgl.input { { 1 } } }
    local function counting(n, last)
      local numbers = {}
      for i = 1, n do
        numbers[i] = i
      end
      numbers[#numbers + 1] = last
      return numbers
    end
    local function extended(x, number) return dgl.concatenate_cols { x, dgl.input { { number } } } end
    for n = 2, 1000 do
      grown[n] = extended(grown[n - 1], n)
      if n % 7 == 0 then grown[n]:value() end
    end
    local first, second = extended(grown[1000], -1), extended(grown[1000], -2)
    assert.same(counting(1000, -1), first:value():flat())
    assert.same(counting(1000, -2), second:value():flat())
    assert.is_true(tonumber(g:profile():match " ([%d.]+) +[%d.]+%%[^\n]* concatenate\n") < 40) -- KiB, and not 2,000
    g:checkpoint()
    extended(first, -3):value()
    g:revert()
    for _, n in ipairs { 3, 500, 999 } do
      assert.same(counting(n, -4), extended(grown[n], -4):value():flat())
      assert.same(counting(n + 1), grown[n + 1]:value():flat())
    end
    local last = extended(first, -5)
    dgl.squared_norm(last):backward { full = true }
    assert.same({ 1000, -1, -5 }, table.move(last:value():flat(), 1000, 1002, 1, {}))
    assert.same({ 2, 4, 6 }, grown[3]:gradient():flat())
  end)

  it("keeps the value of a reshaped parameter that then changes", function()
    local W = dgl.model():parameter({ 1, 2 }, { init = 1 })
    dgl.graph()
    local flat = W:reshape(2)
    flat:value()
    W:set { 5, 6 }
    assert.same({ 1, 1 }, flat:value():flat())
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
