local dgl = require "dgl"
local expect = require "spec.support.expect"
local with_decimal_comma = require "spec.support.locale"

local function values(shape, init) return dgl.model():parameter(shape, { init = init }):value() end

local function statistics(tensor)
  local least, most, sum, squares = math.huge, -math.huge, 0, 0
  for _, x in ipairs(tensor:flat()) do
    least, most, sum, squares = math.min(least, x), math.max(most, x), sum + x, squares + x * x
  end
  local mean = sum / tensor:size()
  return { least = least, most = most, mean = mean, variance = squares / tensor:size() - mean * mean }
end

local function expect_uniform(low, high, tensor)
  local s, width = statistics(tensor), high - low
  assert.is_true(s.least > low - 1e-5 and s.most < high + 1e-5)
  expect.close({ low, high }, { s.least, s.most }, width / 200)
  assert.near(width * width / 12, s.variance, width * width / 150)
end

describe("dgl.init", function()
  before_each(function() dgl.seed(1) end)

  describe("glorot", function()
    it("is the default, with bounds that follow the shape", function()
      for bound, shape in pairs { [0.12247] = { 300, 100 }, [0.027386] = 4000, [0.3] = { 20, 30, 50 } } do
        expect_uniform(-bound, bound, values(shape))
      end
    end)

    it("takes four dimensions for a filter", function() expect_uniform(-0.10541, 0.10541, values { 3, 3, 20, 40 }) end)

    it(
      "looks at one entry of a lookup",
      function() expect_uniform(-0.25, 0.25, dgl.model():lookup(900, 48):value()) end
    )

    it("takes a gain", function() expect_uniform(-0.6, 0.6, values({ 20, 30, 50 }, dgl.init.glorot { gain = 2 })) end)
  end)

  it("normal takes a mean and a variance", function()
    local standard = statistics(values(40000, dgl.init.normal()))
    expect.close({ 0, 1 }, { standard.mean, standard.variance }, 0.03)
    local moved = statistics(values(40000, dgl.init.normal { mean = 3, variance = 0.25 }))
    expect.close({ 3, 0.25 }, { moved.mean, moved.variance }, 0.01)
  end)

  it("uniform takes a scale or two bounds", function()
    expect_uniform(-0.5, 0.5, values(10000, dgl.init.uniform(0.5)))
    expect_uniform(2, 5, values(10000, dgl.init.uniform(2, 5)))
  end)

  it("repeats under one seed, and differs between parameters", function()
    local init = dgl.init.uniform(1)
    local first = values(8, init):flat()
    assert.not_same(first, values(8, init):flat())
    dgl.seed(1)
    assert.same(first, values(8, init):flat())
  end)

  it("constant, or a number, reaches every element", function()
    for _, init in ipairs { dgl.init.constant(2), 2 } do
      assert.same({ least = 2, most = 2, mean = 2, variance = 0 }, statistics(values(10001, init)))
    end
  end)

  it("identity is for square matrices", function()
    local t = values({ 100, 100 }, dgl.init.identity())
    for i = 1, 100 do
      assert.equal(1, t:get(i, i))
    end
    assert.equal(0.01, statistics(t).mean)
    local model, init = dgl.model(), dgl.init.identity()
    expect.error(
      "identity needs a square matrix, not {2, 3}",
      function() model:parameter({ 2, 3 }, { init = init }) end
    )
  end)

  it("saxe is a random orthogonal matrix, times its gain", function()
    local t = values({ 40, 40 }, dgl.init.saxe { gain = 2 })
    dgl.graph()
    expect.close(
      (dgl.input(values({ 40, 40 }, dgl.init.identity())) * 4):value():flat(),
      (t * dgl.transpose(t)):value(),
      1e-4
    )
    assert.are_not.same(t:flat(), values({ 40, 40 }, dgl.init.saxe { gain = 2 }):flat())
    assert.equal(1, math.abs(values({ 1, 1 }, dgl.init.saxe()):get(1, 1)))
    local model, init = dgl.model(), dgl.init.saxe()
    expect.error("saxe needs a square matrix, not {2, 3}", function() model:parameter({ 2, 3 }, { init = init }) end)
  end)

  it("takes a table or a tensor of the right shape", function()
    assert.same({ 1, 3, 2, 4 }, values({ 2, 2 }, { { 1, 2 }, { 3, 4 } }):flat())
    assert.same({ 1, 2, 3, 4 }, values({ 2, 2 }, { 1, 2, 3, 4 }):flat())
    assert.same({ 1, 2 }, values(2, dgl.tensor { 1, 2 }):flat())
    local model = dgl.model()
    expect.error("has the shape {1, 2}, not {2, 1}", function() model:parameter({ 2, 1 }, { init = { { 1, 2 } } }) end)
    expect.error("refuses nested tables", function() model:lookup(2, 2, { init = { { 1, 2 }, { 3, 4 } } }) end)
  end)

  it("entries gives a lookup one table or tensor for each", function()
    local model, entries = dgl.model(), dgl.init.entries
    assert.same({ 1, 2, 3, 4 }, model:lookup(2, 2, { init = entries { { 1, 2 }, dgl.tensor { 3, 4 } } }):value():flat())
    assert.same({ 1, 3, 2, 4 }, model:lookup(1, { 2, 2 }, { init = entries { { { 1, 2 }, { 3, 4 } } } }):value():flat())
    expect.error("has 1 entries, not 2", function() model:lookup(2, 1, { init = entries { { 1 } } }) end)
    expect.error("entry 2: the table has 2", function() model:lookup(2, 1, { init = entries { { 1 }, { 2, 3 } } }) end)
    expect.error(
      "entry 1 must be a table or a tensor, got 7",
      function() model:lookup(1, 2, { init = entries { 7 } }) end
    )
    expect.error("is for lookups", function() model:parameter(1, { init = entries { { 1 } } }) end)
    assert.equal(2, #model:parameters())
  end)

  describe("from_file", function()
    local path
    before_each(function() path = os.tmpname() end)
    after_each(function() os.remove(path) end)

    local function holding(text)
      local file <close> = assert(io.open(path, "wb"))
      file:write(text)
      return dgl.init.from_file(path)
    end

    it(
      "reads numbers first index fastest, whatever separates them",
      function()
        assert.same({ { 1, 0.5 }, { -2, 40 } }, values({ 2, 2 }, holding "\u{feff}1\t-2\r\n\n  .5 +4e1"):totable())
      end
    )

    it("reads a long file", function()
      local want = {}
      for i = 1, 10000 do
        want[i] = i
      end
      assert.same(want, values(#want, holding(table.concat(want, "\n"))):flat())
    end)

    it("names the file and what is wrong with it", function()
      for text, message in pairs {
        ["1 2"] = " holds 2 numbers, but {3} takes 3",
        ["1 2 3 4"] = " holds more than the 3 numbers",
        ["1\n2,5 3"] = ':2: "2,5" is not a finite number',
        ["1 2 1e99"] = ':1: "1e99" is not a finite number',
        ["1 2 3\0"] = ':1: "3" is not',
        ["1 0." .. ("0"):rep(200)] = ':1: "0.000',
      } do
        expect.error(path .. message, function() dgl.model():parameter(3, { init = holding(text) }) end)
      end
      local missing = dgl.init.from_file(path .. ".missing")
      expect.error("cannot open " .. path, function() dgl.model():parameter(3, { init = missing }) end)
    end)

    it("does not follow the locale", function()
      holding "0.5"
      local code = [[local dgl = require "dgl"
        print(dgl.model():parameter(1, { init = dgl.init.from_file %q }):value():get(1) == 1 / 2)]]
      local output = with_decimal_comma(code:format(path))
      if not output then return pending "needs localedef" end
      assert.equal("true\n", output)
    end)
  end)

  it("refuses wrong arguments", function()
    expect.error("init.uniform: the range from 2 to 2 is empty", function() dgl.init.uniform(2, 2) end)
    expect.error("the scale must be a finite float32 above 0, got 0", function() dgl.init.uniform(0) end)
    expect.error("the upper bound must be a finite float32, got inf", function() dgl.init.uniform(0, math.huge) end)
    expect.error("variance must be a finite float32 of at least 0", function() dgl.init.normal { variance = -1 } end)
    expect.error('unknown option "var"; did you mean "variance"?', function() dgl.init.normal { var = 1 } end)
    expect.error("init.glorot: the options must be a table, got 2", function() dgl.init.glorot(2) end)
    expect.error("init.constant: the value must be a finite float32, got nan", function() dgl.init.constant(0 / 0) end)
    expect.error("the path must be a string, got nil", function() dgl.init.from_file() end)
    expect.error("init.entries: expected a list, got 1", function() dgl.init.entries(1) end)
    expect.error("got a function", function() dgl.model():parameter(1, { init = dgl.init.glorot }) end)
    expect.error("glorot's bound", function() dgl.model():parameter(1, { init = dgl.init.glorot { gain = 3e38 } }) end)
  end)
end)
