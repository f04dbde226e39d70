local dgl = require "dgl"
local expect = require "spec.support.expect"
local internal = require("dgl.core").internal

local RUNS = tonumber(os.getenv "DGL_TEST_PROGRAMS") or 150

local function flat(e) return e:value():flat() end

describe("dgl.block", function()
  local model, W, g, x
  before_each(function()
    dgl.seed(2)
    model = dgl.model()
    W = model:parameter { 2, 2 }
    g = dgl.graph()
    x = dgl.input { 1, 2 }
  end)

  -- Whether a call of a block that ends in `lengthy` copied its template: a trace or a plain call makes far more nodes.
  local function is_replayed(block, ...)
    local before = #internal.nodes(g, "spec")
    block(...)
    return #internal.nodes(g, "spec") - before < 8
  end

  local function lengthy(e) return -(-(-(-(-(-(-(-e))))))) end

  describe("follows", function()
    -- Each is what the function multiplies x by, and a change to that.
    local SOURCES = {
      ["an upvalue"] = { "k", "k = n" },
      ["a string"] = { "#text", "text = ('x'):rep(n + 50)" },
      ["a boolean"] = { "(flag and 2 or 3)", "flag = not flag" },
      ["a global"] = { "global", "global = n" },
      ["a new global"] = { "(later or 1)", "later = n" },
      ["a global by name"] = { "_ENV['glo' .. suffix]", "global = n" },
      ["a field"] = { "config.rate", "config.rate = n" },
      ["a new field"] = { "(config.extra or 1)", "config.extra = n" },
      ["a field of a field"] = { "config.inner.rate", "config.inner.rate = n" },
      ["a replaced table"] = { "config.inner.rate", "config.inner = { rate = n }" },
      ["an inherited field"] = { "object.size", "Class.size = n" },
      ["a method"] = { "object:get()", "object.own = n" },
      ["a replaced metatable"] = { "object.size", "setmetatable(object, { __index = { size = n, get = Class.get } })" },
      ["a list's length"] = { "#list", "list[#list + 1] = n" },
      ["an entry"] = { "list[#list]", "list[#list] = n" },
      ["a table that holds itself"] = { "ring.ring.ring.k", "ring.k = n" },
      ["another function's upvalue"] = { "get()", "hidden = n" },
      ["an inner function's upvalue"] = { "(function() return config.rate end)()", "config.rate = n" },
      ["a replaced function"] = { "get()", "get = function() return n end" },
      ["another block's upvalue"] = { "inner(dgl.ones(2))", "deep = n" },
      ["a tensor's value"] = { "tensor:get(1)", "tensor:set(1, n)" },
      ["a tensor as an operand"] = { "tensor", "tensor:set(2, n)" },
      ["a replaced parameter"] = { "p", "p = model:parameter(2, { init = n })" },
      ["a layer's setting"] = { "mlp(dgl.ones(2))", "mlp:set_dropout(n / (n + 9))" },
      ["a function given as an argument"] = { "given()", "passed = n" },
    }
    local PROGRAM = [[
      local dgl = ...
      local k, text, flag, suffix, hidden, deep, passed = 1, "", true, "bal", 1, 1, 1
      local config, list, ring, Class = { rate = 1, inner = { rate = 1 } }, { 1 }, { k = 1 }, { size = 1 }
      ring.ring, Class.__index, global = ring, Class, 1
      function Class:get() return self.own end
      local object, tensor, model = setmetatable({ own = 1 }, Class), dgl.tensor { 1, 1 }, dgl.model()
      local p, mlp = model:parameter(2), dgl.nn.mlp(model, { input = 2, hidden = 9, output = 2, activation = "tanh" })
      local function get() return hidden end
      local inner = dgl.block(function(x) return x * deep end)
      local function f(x, given)
        for _ = 1, 8 do x = -x end
        return %s
      end
      return f, function() return passed end, %s]]

    local function program(sources)
      local terms, changes = {}, {}
      for i, source in ipairs(sources) do
        terms[i], changes[i] = ("dgl.cmult(x, %s)"):format(source[1]), ("function(n) %s end"):format(source[2])
      end
      local text = PROGRAM:format(table.concat(terms, " + "), "{" .. table.concat(changes, ", ") .. "}")
      return assert(load(text, "=program", "t", { setmetatable = setmetatable }))(dgl)
    end

    local function drawn(f, given)
      dgl.seed(5)
      return flat(f(x, given))
    end

    local names = {}
    for name, source in pairs(SOURCES) do
      names[#names + 1] = name
      it(name, function()
        local f, given, changes = program { source }
        local block, last = dgl.block(f), nil
        for n = 2, 4 do
          local want = drawn(f, given)
          assert.are_not.same(last, want)
          expect.close(want, drawn(block, given))
          assert.is_true(name == "a layer's setting" or is_replayed(block, x, given))
          last = want
          changes[1](n)
        end
      end)
    end
    table.sort(names)

    it("any mixture of these, through changes, new graphs, reverts and collections", function()
      for seed = 1, RUNS // 3 do
        math.randomseed(seed)
        local sources, moves = {}, {}
        for i = 1, math.random(4) do
          sources[i] = SOURCES[names[math.random(#names)]]
        end
        for i = 1, 20 do
          moves[i] = { math.random(#sources + 3), math.random(3) }
        end
        local f, given, changes = program(sources)
        local block = dgl.block(f)
        for _, move in ipairs(moves) do
          local change = changes[move[1]]
          if change then change(move[2]) end
          if move[1] == #sources + 1 then
            g, x = dgl.graph(), dgl.input { move[2], 1 }
          end
          if move[2] == 1 then g:checkpoint() end
          expect.close(drawn(f, given), drawn(block, given), 1e-3)
          if move[2] == 1 then g:revert() end
          collectgarbage "step"
        end
      end
    end)
  end)

  it("keeps a template for each value that it has met", function()
    local k
    local block = dgl.block(function(e, options) return lengthy(e * k * options.by) end)
    for round = 1, 2 do
      for i = 1, 3 do
        k = i
        assert.equal(round == 2, is_replayed(block, x, { by = 2 }))
      end
    end
    assert.same({ 15, 30 }, flat(block(x, { by = 5 })))
    assert.is_false(is_replayed(block, dgl.input { 1, 2, 3 }, { by = 5 }))
  end)

  it("looks only at the fields that it names, of a large table", function()
    local self = { W = W, words = {} }
    for i = 1, 1000 do
      self.words[i] = i
    end
    local narrow = dgl.block(function(e) return lengthy(self.W * e) end)
    local wide = dgl.block(function(e) return lengthy(e * self.words[1000]) end)
    narrow(x)
    assert.is_true(is_replayed(narrow, x))
    for i = 1, 3 do
      self.words[1000] = i
      assert.same({ i, 2 * i }, flat(wide(x)))
    end
  end)

  it("has every side effect of the function, and every draw of math.random", function()
    local count, log, file = 0, {}, assert(io.tmpfile())
    local next_number = coroutine.wrap(function()
      for n = 1, 3 do
        coroutine.yield(n)
      end
    end)
    local blocks = {
      dgl.block(function(e)
        count = count + 1
        return e * count
      end),
      dgl.block(function(e)
        log[#log + 1] = true
        return e * #log
      end),
      dgl.block(function(e) return e * file:write("x"):seek() end),
      dgl.block(function(e) return e * next_number() end),
    }
    for n = 1, 3 do
      for _, block in ipairs(blocks) do
        dgl.graph({ nested = true }):close()
        assert.same({ n, 2 * n }, flat(block(x)))
      end
    end
    for _ = 1, 2 do
      count = 0
      blocks[1](x)
      assert.equal(1, count)
    end
    file:close()

    local function draws(wrap)
      dgl.seed(4)
      local f = wrap(function(e) return e * math.random(1000) end)
      return { flat(f(x)), flat(f(x)), flat(f(x)) }
    end
    assert.same(draws(assert), draws(dgl.block))
  end)

  it("draws the plain function's dropout, and none in inference", function()
    local function f(e) return e:dropout(0.5) + e:noise(1):dropout(0.2) end
    local function run(call, options)
      dgl.graph(options)
      dgl.seed(9)
      local ones = dgl.ones(20)
      return flat(dgl.concatenate { call(ones), ones:dropout(0.5), call(ones) })
    end
    local block = dgl.block(f)
    for _, options in ipairs { {}, { inference = true }, { autobatch = false }, { immediate = true } } do
      expect.close(run(f, options), run(block, options))
    end
  end)

  it("takes and returns whatever the function does", function()
    local Pair = {}
    local block = dgl.block(function(state, list, same)
      local sum = dgl.sum(list) + state.h
      return setmetatable({ h = sum, parts = { -sum, "text" } }, Pair),
        nil,
        #list,
        W,
        state.h == same,
        getmetatable(state)
    end)
    for n = 1, 2 do
      local h = x * n
      local state, none, count, weights, same = block({ h = h }, { x, dgl.tensor { n, 0 } }, h)
      assert.same({ { 2 * n + 1, 2 * n + 2 }, { -2 * n - 1, -2 * n - 2 } }, { flat(state.h), flat(state.parts[1]) })
      assert.same({ "text", nil, 2, true }, { state.parts[2], none, count, same })
      assert.is_true(getmetatable(state) == Pair and weights == W)
      state.parts[2] = "changed"
    end
    assert.is_false((select(5, block({ h = x * 2 }, { x, x }, x))))
    assert.equal(0, select("#", dgl.block(function() end)()))
  end)

  it("sees a parameter's new values", function()
    local block = dgl.block(function(e) return W * e end)
    block(x):value()
    W:set { { 1, 0 }, { 0, 3 } }
    assert.same({ 1, 6 }, flat(block(x)))
  end)

  it("sees a parameter frozen and thawed between calls", function()
    local block = dgl.block(function(e) return (W:exp() * e):sum_elems() end)
    for _, updated in ipairs { false, true, false } do
      W:set_updated(updated)
      block(x):backward { full = true }
      assert.equal(updated, model:gradient_norm() > 0)
    end
  end)

  it("can use the constant that an inner block returns, which has a gradient for each call", function()
    local inner = dgl.block(function() return dgl.input { 3, 4 } end)
    local first, second = inner(), inner()
    local outer = dgl.block(function(e) return e + inner() end)
    assert.same({ 4, 6 }, flat(outer(x)))
    dgl.sum_elems(first + second * 2):backward { full = true }
    assert.same({ { 1, 1 }, { 2, 2 } }, { first:gradient():flat(), second:gradient():flat() })
  end)

  it("works under dgl.map, and round it", function()
    local block = dgl.block(function(e, k)
      return dgl.sum(dgl.map({ 1, k }, function(by) return e * by end))
    end)
    local function call(k) return block(block(x, k):value(), k)[2]:scalar() end
    assert.same({ 8, 18, 8 }, dgl.map({ 1, 2, 1 }, call))
  end)

  it("refuses what cannot be traced, and leaves the graph usable", function()
    local ring, leaked = {}, nil
    ring[1] = ring
    for message, f in pairs {
      ["scalar: a value cannot be read inside a block"] = function(e) return e * e[1]:scalar() end,
      ["parameter:value: a value cannot be read inside a block"] = function() return W:value() end,
      ["gradient: a value cannot be read inside a block"] = function() return x:gradient() end,
      ["gradient_norm: a value cannot be read inside a block"] = function() return model:gradient_norm() end,
      ["clock: a value cannot be read inside a block"] = function(e) return e * dgl.clock() end,
      ["value: a value cannot be read inside a block"] = function(e) return dgl.map({ e, e }, e.value) end,
      ["a block uses an expression from outside"] = function(e) return e + x end,
      ["uses an expression from outside; pass it as an argument"] = function() return { x } end,
      ["graph: this cannot be done inside"] = function() dgl.graph() end,
      ["changed a table that it was given"] = function(e, list) list[1] = e end,
      ["a result cannot be or hold a function"] = function(e)
        return { function() return e end }
      end,
      ["holds itself"] = function() return ring end,
    } do
      for _ = 1, 2 do
        assert.error_matches(function() dgl.block(f)(x, {}) end, message, 1, true)
        assert.error_matches(function()
          dgl.map({ 1 }, function() dgl.block(f)(x, {}) end)
        end, message, 1, true)
      end
    end
    dgl.block(function(e) leaked = -e end)(x)
    expect.error("made inside a block was used outside it", function() leaked:tanh():value() end)
    expect.error("block: expected a function, got 1", function() dgl.block(1) end)
    expect.error("the expression is stale", function() dgl.block(dgl.tanh)(x, dgl.graph()) end)
  end)
end)
