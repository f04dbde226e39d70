local dgl = require "dgl"
local expect = require "spec.support.expect"

local function names(model)
  local list = {}
  for i, p in ipairs(model:parameters()) do
    list[i] = p:name()
  end
  return list
end

describe("a model", function()
  local model
  before_each(function()
    dgl.graph()
    model = dgl.model()
  end)

  local function add(collection, ...)
    for _, name in ipairs { ... } do
      collection:parameter(1, { name = name })
    end
  end

  it("numbers repeated and empty names, for parameters and lookups together", function()
    add(model, "W", "W", "")
    model:lookup(2, 2)
    model:lookup(2, 2, { name = "W" })
    assert.same({ "/W", "/W_1", "/_0", "/_1", "/W_2" }, names(model))
  end)

  it("never gives a name twice", function()
    add(model, "W_1", "W", "W", "W_1", "_0", "", "_1")
    assert.same({ "/W_1", "/W", "/W_2", "/W_1_1", "/_0", "/_1", "/_1_1" }, names(model))
  end)

  it("numbers sub-collections apart from parameters", function()
    add(model, "enc", "")
    add(model:sub "enc", "W", "")
    add(model:sub "enc", "W")
    add(model:sub():sub "deep", "")
    assert.same({ "/enc", "/_0", "/enc/W", "/enc/_0", "/enc_1/W", "/_0/deep/_0" }, names(model))
  end)

  it("refuses names that a file could not hold", function()
    for _, name in ipairs { "a/b", "a#", "a b", "a\n" } do
      expect.error('may not hold "/", "#" or white space', function() model:parameter(1, { name = name }) end)
      expect.error("model:sub: the name", function() model:sub(name) end)
    end
    expect.error("name must be free of NUL bytes", function() model:parameter(1, { name = "a\0b" }) end)
    expect.error("the name must be a string, got 1", function() model:sub(1) end)
  end)

  it("lists, counts and finds what it and its sub-collections hold", function()
    local sub = model:sub "sub"
    local a, b, c = model:parameter { 2, 3 }, sub:lookup(5, 2), model:parameter(4)
    assert.same({ a, b, c }, model:parameters())
    assert.same({ b }, sub:parameters())
    assert.same({ 20, 10 }, { model:count(), sub:count() })
    assert.equal(b, model:get "/sub/_0")
    assert.equal(b, sub:get "/sub/_0")
    expect.error('no parameter under /sub/ has the full name "/_0"', function() sub:get "/_0" end)
    expect.error('has the full name "/sub/"', function() model:get "/sub/" end)
    assert.equal("model / with 3 parameters", tostring(model))
  end)

  it("gives the same Lua value for a parameter each time", function()
    local notes = setmetatable({}, { __mode = "k" })
    notes[model:sub("sub"):parameter(1)] = "kept"
    collectgarbage()
    assert.equal("kept", notes[model:get "/sub/_0"])
  end)

  it("is not needed by its parameters and sub-collections", function()
    local p, sub = dgl.model():parameter(1, { init = 3 }), dgl.model():sub "sub"
    collectgarbage()
    assert.same({ 3 }, p:value():flat())
    assert.equal("/sub/_0", sub:parameter(1):name())
  end)

  it("measures and zeroes its own gradients", function()
    local sub = model:sub()
    local p, E = model:parameter(1), sub:lookup(3, 1)
    assert.equal(0, model:gradient_norm())
    dgl.sum({ p * 3, E[2] * 4 }):backward()
    expect.close({ 5, 4 }, { model:gradient_norm(), sub:gradient_norm() })
    sub:zero_gradients()
    assert.same({ { 3 }, { 0, 0, 0 } }, { p:gradient():flat(), E:gradient():flat() })
  end)

  it("takes a device by name", function()
    assert.same({ 2 }, dgl.model({ device = "CPU" }):parameter(1, { device = "CPU", init = 2 }):value():flat())
    expect.error("abacus", function() dgl.model { device = "abacus" } end)
    expect.error("abacus", function() model:lookup(1, 1, { device = "abacus" }) end)
  end)

  it("refuses wrong arguments", function()
    expect.error('model: unknown option "decay"; did you mean', function() dgl.model { decay = 0.1 } end)
    for _, decay in ipairs { -0.1, 1, 0 / 0 } do
      expect.error("weight_decay must be at least 0 and below 1", function() dgl.model { weight_decay = decay } end)
    end
    expect.error("model:parameter: expected a model, got 3", function() model.parameter(3) end)
    expect.error("the options must be a table, got 4", function() model:parameter(3, 4) end)
    expect.error("a parameter has no batch, got {3, batch = 2}", function() model:parameter { 3, batch = 2 } end)
    expect.error(
      "model:lookup: the count must be a whole number of at least 1, got 0",
      function() model:lookup(0, 3) end
    )
    expect.error("past the limit", function() model:lookup(2 ^ 20, 2 ^ 20) end)
    expect.error("model:lookup: ", function() model:lookup(2, { 1, 1, 1, 1, 1, 1, 1 }) end)
    assert.same({}, model:parameters())
  end)

  it("is as it was after a failed call, and so is the random stream", function()
    dgl.seed(3)
    local want = dgl.model():parameter(4):value():flat()
    dgl.seed(3)
    expect.error("takes 4", function() model:parameter(4, { init = { 1 } }) end)
    expect.error("white space", function() model:parameter(4, { name = " " }) end)
    assert.same(want, model:parameter(4):value():flat())
    assert.same({ "/_0" }, names(model))
  end)

  it("names many parameters and sub-collections in linear time", function()
    local function seconds(count)
      local many, start = dgl.model(), os.clock()
      for _ = 1, count do
        many:parameter(1, { name = "W" })
        many:sub "layer"
      end
      return os.clock() - start
    end
    assert.is_true(seconds(20000) < 30 * seconds(2000) + 0.5) -- quadratic work would take 100 times as long
  end)

  it("is an error to use once collected", function()
    local dead = expect.collected(dgl.model)
    for _, name in ipairs { "sub", "parameter", "lookup", "parameters", "get", "count", "gradient_norm" } do
      expect.error(name .. ": got a model that has been collected", function() dead[name](dead, 1, 1) end)
    end
    expect.error("has been collected", function() dgl.trainer.sgd(dead) end)
  end)
end)

describe("a parameter", function()
  local model
  before_each(function()
    dgl.graph()
    model = dgl.model()
  end)

  it("has a shape, and a lookup has its entries last", function()
    local p, E = model:parameter { 3, 1 }, model:lookup(5, { 2, 3 }, { name = "E" })
    assert.same({ { 3, 1, batch = 1 }, { 2, 3, 5, batch = 1 } }, { p:shape(), E:shape() })
    assert.same({ E:shape(), E:shape() }, { E:value():shape(), E:gradient():shape() })
    assert.same({ false, true }, { p:is_lookup(), E:is_lookup() })
    assert.same({ "parameter /_0 {3, 1}", "lookup /E {2, 3, 5}" }, { tostring(p), tostring(E) })
  end)

  it("is set from a nested table, a flat table, a tensor or a number", function()
    local p = model:parameter { 2, 2 }
    for _, values in ipairs { { { 1, 3 }, { 2, 4 } }, { 1, 2, 3, 4 }, dgl.tensor { { 1, 3 }, { 2, 4 } } } do
      p:set(0)
      assert.same({ 0, 0, 0, 0 }, p:value():flat())
      p:set(values)
      assert.same({ 1, 2, 3, 4 }, p:value():flat())
    end
  end)

  it("keeps its values when `set` fails, or when a copy changes", function()
    local p = model:parameter(2, { init = { 1, 2 } })
    expect.error('parameter:set: element [2] must be a number, got "x"', function() p:set { 9, "x" } end)
    expect.error("the tensor has the shape {3}, not {2}", function() p:set(dgl.tensor(9, 3)) end)
    p:value():set(1, 9)
    assert.same({ 1, 2 }, p:value():flat())
  end)

  it("sets one entry of a lookup", function()
    local E = model:lookup(3, 2, { init = 0 })
    E:set_entry(2, { 5, 6 })
    expect.error("the index must be a whole number from 1 to 3, got 4", function() E:set_entry(4, { 1, 1 }) end)
    expect.error("the table has 3 values, but {2} takes 2", function() E:set_entry(1, { 1, 1, 1 }) end)
    expect.error("a lookup refuses nested tables", function() E:set { { 1, 2, 3 }, { 4, 5, 6 } } end)
    expect.error("/_1 is not a lookup", function() model:parameter(2):set_entry(1, { 1 }) end)
    assert.same({ 0, 0, 5, 6, 0, 0 }, E:value():flat())
  end)

  it("is frozen by a boolean only", function()
    expect.error("must be true or false, got 0", function() model:parameter(1):set_updated(0) end)
  end)

  it("is an error to use once collected", function()
    local dead = expect.collected(function() return dgl.model():lookup(1, 1) end)
    for _, name in ipairs { "name", "shape", "value", "gradient", "set", "set_entry", "set_updated", "is_lookup" } do
      expect.error(name .. ": got a parameter that has been collected", function() dead[name](dead, 1, 1) end)
    end
  end)
end)

describe("the memory of models", function()
  local before
  before_each(function()
    dgl.graph()
    collectgarbage()
    before = dgl.memory().used
  end)
  after_each(function() dgl.configure { memory_limit = 0 } end)

  local MEGABYTE = { 512, 512 }

  for _, mode in ipairs { "incremental", "generational" } do
    it("comes back unasked, with the " .. mode .. " collector", function()
      local previous = collectgarbage(mode)
      finally(function() collectgarbage(previous) end)
      local most = 0
      for _ = 1, 100 do
        local model = dgl.model()
        for _ = 1, 4 do
          model:parameter(MEGABYTE, { init = 0 })
        end
        most = math.max(most, dgl.memory().used - before)
      end
      assert.is_true(most < 40 + before / 2 + collectgarbage "count" / 1024, most .. " MB of 400 were held at once")
    end)
  end

  it("is collected before a limit is reported", function()
    dgl.configure { memory_limit = expect.memory_needed() + 2.5 }
    for _ = 1, 10 do
      dgl.model():parameter(MEGABYTE, { init = 0 })
    end
    local model = dgl.model()
    model:parameter(MEGABYTE)
    model:parameter(MEGABYTE)
    expect.error("model:parameter: out of memory", function() model:parameter(MEGABYTE) end)
    assert.same({ "/_0", "/_1" }, names(model))
  end)

  it("may run out in an update, which then changes nothing", function()
    local model = dgl.model()
    local p, trainer = model:parameter(MEGABYTE, { init = 1 }), dgl.trainer.adam(model, { learning_rate = 0.1 })
    dgl.sum_elems(p):backward()
    dgl.configure { memory_limit = expect.memory_needed() + 1.5 }
    expect.error("trainer:update: out of memory", function() trainer:update() end)
    dgl.configure { memory_limit = 0 }
    trainer:update()
    assert.near(0.9, p:value():get(1, 1), 1e-5)
  end)

  it("all comes back, after errors too", function()
    local function use()
      local model = dgl.model()
      local sub = model:sub "sub"
      sub:lookup(3, 2)
      assert.is_false(pcall(sub.parameter, sub, 2, { init = { 1 } }))
      assert.is_false(pcall(sub.parameter, sub, 2, { name = "#" }))
      assert.is_false(pcall(sub.sub, sub, "#"))
      dgl.trainer.amsgrad(sub):update()
    end
    local used = {}
    for round = 1, 2 do
      use()
      dgl.graph()
      collectgarbage()
      used[round] = dgl.memory().used
    end
    assert.equal(used[1], used[2])
  end)
end)
