local dgl = require "dgl"
local expect = require "spec.support.expect"

for _, autobatch in ipairs { true, false } do
  describe("a graph with autobatch " .. tostring(autobatch), function()
    local g, model, p
    before_each(function()
      model = dgl.model()
      p = model:parameter(2, { init = { 1, 2 } })
      g = dgl.graph { autobatch = autobatch }
    end)

    it("refuses the expressions of an ended or cleared graph", function()
      local old = p * 2
      g:clear()
      local new = p * 3
      expect.error("value: the expression is stale", function() old:value() end)
      dgl.graph()
      expect.error("add (+): the expression is stale", function() local _ = p + new end)
      expect.error("size: the graph has ended", function() g:size() end)
      assert.equal("stale expression", tostring(new))
    end)

    it("refuses a reverted expression, whose place another has taken", function()
      local kept = p + 1
      g:checkpoint()
      local e = p * 2
      assert.same({ 2, 4 }, e:value():flat())
      g:revert()
      dgl.input { 9, 9 }
      expect.error("stale", function() e:value() end)
      assert.same({ 6, 9 }, (kept * 3):value():flat())
      expect.error("revert: the graph has no checkpoint", function() g:revert() end)
    end)

    it("keeps the values of older nodes that were computed after a checkpoint", function()
      local inner = p * 2
      local outer = inner + 1
      g:checkpoint()
      assert.same({ 5, 9 }, (outer + inner):value():flat())
      g:revert()
      assert.same({ 7, 14, 7, 14 }, dgl.concatenate({ p * 7, p * 7 }):value():flat())
      assert.same({ 2, 4, 3, 5 }, dgl.concatenate({ inner, outer }):value():flat())
    end)

    it("gives back the memory of what it reverts", function()
      local state = p * 1
      local function try(times)
        for _ = 1, times do
          state = state + 0
          g:checkpoint()
          dgl.constant(20000, 1):softmax():sum_elems():scalar()
          g:revert()
        end
        return dgl.memory().used
      end
      assert.near(try(10), try(300), 1)
    end)

    it("is suspended by a nested graph, and resumes", function()
      local outer = p * 2
      local inner
      do
        local _ <close> = dgl.graph { nested = true, inference = true }
        inner = p * 5
        expect.error("belongs to another graph", function() local _ = inner + outer end)
        assert.same({ 2, 4 }, outer:value():flat())
        dgl.graph()
        assert.same({ 3, 6 }, (p * 3):value():flat())
      end
      expect.error("stale", function() inner:value() end)
      dgl.cmult(outer, p):sum_elems():backward()
      assert.same({ 4, 8 }, p:gradient():flat())
    end)

    it("counts the nodes that the script made", function()
      local _ = dgl.affine_transform { p, dgl.input { { 1, 0 }, { 0, 1 } }, p ^ 2 }
      assert.equal(4, g:size())
    end)

    it("computes again after an input or a lookup is set", function()
      local E = model:lookup(2, 2, { init = dgl.init.entries { { 1, 1 }, { 5, 6 } } })
      local x, entry = dgl.input { 1, 1 }, E[1]
      local y = dgl.cmult(x, p) + entry
      assert.same({ 2, 3 }, y:value():flat())
      x:set { 2, 3 }
      entry:set(2)
      assert.same({ 7, 12 }, y:value():flat())
      expect.error("index 3 is not inside 1..2", function() entry:set(3) end)
      expect.error("only an input or a lookup can be set", function() y:set { 1, 1 } end)
    end)

    it("keeps a random node's draws through forward", function()
      local e = dgl.random_normal(5)
      assert.same(e:value():flat(), g:forward(e):flat())
    end)

    describe("after an update", function()
      local inner, loss, unread, held
      before_each(function()
        inner, held = p * 2, p:const()
        loss = inner:square():sum_elems()
        unread = p * 3
        loss:backward()
        dgl.trainer.sgd(model, { clip = false }):update()
      end)

      it("shows new nodes the new values", function() expect.close({ 0.2, 0.4 }, (p * 1):value()) end)

      it("keeps computed values and gradients readable", function()
        expect.close({ 0.2, 0.4 }, p:value())
        assert.equal(20, loss:scalar())
        assert.same({ 2, 4 }, inner:value():flat())
        assert.same({ 4, 8 }, inner:gradient():flat())
        assert.same({ 3, 6 }, (inner + held):value():flat())
      end)

      it("refuses to compute or differentiate with the old values", function()
        expect.error("recorded before its parameters changed", function() unread:value() end)
        expect.error("recorded before its parameters changed", function() (unread + 1):value() end)
        expect.error("recorded before its parameters changed", function() loss:backward() end)
        expect.close({ 1.2, 1.4 }, (p + 1):value())
      end)

      it("computes afresh on forward", function()
        expect.close({ 0.8 }, g:forward(loss))
        expect.close({ 0.6, 1.2 }, unread:value())
        loss:backward()
        expect.close({ 1.6, 3.2 }, p:gradient())
      end)
    end)

    it("adds up the gradients of several backward passes", function()
      local shared = p:square()
      shared[1]:backward()
      shared:sum_elems():backward()
      assert.same({ 4, 4 }, p:gradient():flat())
    end)

    it("gives inputs a gradient only when asked", function()
      local x, unused = dgl.input { 3, 4 }, dgl.input(1)
      local loss = dgl.cmult(x, p:const()):sum_elems() + p[1]
      expect.error("no backward pass", function() x:gradient() end)
      loss:backward()
      expect.error("full = true", function() x:gradient() end)
      loss:backward { full = true }
      assert.same({ 1, 2 }, x:gradient():flat())
      assert.same({ 0 }, unused:gradient():flat())
      assert.same({ 2, 0 }, p:gradient():flat())
    end)

    it("never gives zeros for a gradient that was left out while its parameter was frozen", function()
      p:set_updated(false)
      local inner = p:softmax()
      dgl.sum_elems(inner * 3):backward()
      p:set_updated(true)
      expect.error("unfrozen since the backward pass", function() inner:gradient() end)
    end)

    it("has no dropout and no gradients for inference", function()
      dgl.graph { inference = true, autobatch = autobatch }
      local e = dgl.dropout(p, 0.9)
      assert.same({ 1, 2 }, e:value():flat())
      expect.error("an inference graph has no gradients", function() e[1]:backward() end)
    end)

    it("reports a node that cannot be computed only to those who need it", function()
      dgl.configure { memory_limit = expect.memory_needed() + 50 }
      finally(function() dgl.configure { memory_limit = 0 } end)
      local huge, small = dgl.zeros { 20000, 20000 }, p * 2
      assert.same({ 2, 4 }, small:value():flat())
      expect.error("memory_limit", function() huge:sum_elems():scalar() end)
      assert.same({ 3, 6 }, (small + p):value():flat())
    end)
  end)
end

describe("memory", function()
  it("that one huge graph took is given back when later graphs have no use for it #slow", function()
    local function run_small_graphs()
      for _ = 1, 101 do
        dgl.graph()
        dgl.ones(2):value()
      end
      return dgl.memory().used
    end
    local before = run_small_graphs()
    dgl.ones { 5000, 4000 }
    dgl.ones(1):value()
    assert.is_true(run_small_graphs() < before + 1)
  end)

  it("is flat over 20,000 graphs of all sizes, errors included #slow", function()
    local model = dgl.model()
    local embed, lstm = model:lookup(20, 4), dgl.nn.lstm(model, { input = 4, hidden = 4 })
    local trainer = dgl.trainer.adam(model)
    local function train(graphs)
      for n = 1, graphs do
        dgl.graph()
        local state = lstm:start()
        for i = 1, n % 7 + 1 do
          state = state:step(embed[(n + i) % 20 + 1])
        end
        pcall(dgl.cmult, state:output(), dgl.input { 1, 2, 3 })
        dgl.pickneglogsoftmax(state:output(), n % 4 + 1):backward()
        trainer:update()
      end
      collectgarbage()
      return dgl.memory().used, collectgarbage "count"
    end
    local engine, lua = train(200)
    local engine_later, lua_later = train(20000)
    assert.is_true(engine_later <= engine)
    assert.near(lua, lua_later, 64)
  end)
end)
