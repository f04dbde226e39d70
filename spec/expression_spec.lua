local both_ways = require "spec.support.both_ways"
local dgl = require "dgl"
local expect = require "spec.support.expect"

describe("expressions", function()
  local x, E
  before_each(function()
    dgl.graph()
    x, E = dgl.input { 5, 6, 7 }, dgl.model():lookup(5, 2, { name = "E", init = 1 })
  end)

  -- Whatever went wrong, the graph goes on.
  after_each(function() assert.same({ 10, 12, 14 }, (x + x):value():flat()) end)

  it("take parameters and tensors as operands, and their operations as methods", function()
    local p, t = dgl.model():parameter(3, { init = 2 }), dgl.tensor { 1, 2, 3 }
    assert.same({ 11, 14, 17 }, (p:cmult(x) + t):value():flat())
    assert.same({ 1, 4, 9 }, t:square():value():flat())
    assert.equal(2, p[3]:scalar())
    assert.equal("expression {2, batch = 3}", tostring(E[{ 1, 2, 2 }]))
  end)

  it("name the shapes that do not fit", function()
    expect.error("add (+): {3} and {2} do not broadcast", function() local _ = x + E[1] end)
    expect.error("matmul (*): cannot multiply {2, 5} by {3}", function() local _ = E * x end)
    expect.error("pick_range: rows 2..4 are not inside {3}", function() x:pick_range(2, 4) end)
    expect.error("sum: {3} and {2}, number 3 of the list", function() dgl.sum { x, x, E[1] } end)
    expect.error("scalar: expected one number, got {3}", function() x:scalar() end)
    expect.error("dgl.sum_batches", function() E[{ 1, 2 }]:sum_elems():backward() end)
    expect.error("past the limit", function() local _ = dgl.zeros(100000) + dgl.zeros { 1, 100000 } end)
  end)

  both_ways("check the batch size of every operand", function()
    for _, order in ipairs { { 1, 2, 3 }, { 1, 3, 2 }, { 2, 1, 3 }, { 2, 3, 1 }, { 3, 1, 2 }, { 3, 2, 1 } } do
      local b, W = dgl.zeros { 2, batch = order[1] }, dgl.zeros { 2, 2, batch = order[2] }
      local v = dgl.zeros { 2, batch = order[3] }
      assert.error_matches(
        function() dgl.affine_transform { b, W, v } end,
        "affine_transform: batch sizes [23] and [23]"
      )
    end
  end)

  both_ways("check an index when the node is made", function()
    for _, index in ipairs { 0, 6, -1, 2.5 } do
      expect.error(("index %s is not inside 1..5"):format(index), function() local _ = E[index] end)
    end
    expect.error("index nil is not inside 1..5", function() local _ = E[nil] end)
    expect.error("index 6 is not inside 1..5", function() local _ = E[{ 1, 6 }] end)
    expect.error("pickneglogsoftmax: index 0 is not inside 1..3", function() dgl.pickneglogsoftmax(x, 0) end)
    expect.error("pick: i must be a whole number", function() local _ = x[1.5] end)
    expect.error("2 batch elements, but the batch size is 3", function() E[{ 1, 2, 3 }]:pick { 1, 2 } end)
    assert.same({ 1, 1 }, E[8 / 2]:value():flat())
  end)

  it("check their arguments", function()
    expect.error("tanh: x must be an expression, got 3", function() dgl.tanh(3) end)
    expect.error("tanh: argument 2, 1, is one too many", function() dgl.tanh(x, 1) end)
    expect.error('y must be an expression, got "1"', function() local _ = x + "1" end)
    expect.error("sum: the list is empty", function() dgl.sum {} end)
    expect.error("without holes", function() dgl.sum { [1] = x, [3] = x } end)
    expect.error("dropout: p must be from 0 to 1", function() x:dropout(1.5) end)
    expect.error("inference", function() dgl.graph { inferense = true } end)
  end)

  it("keep their meaning when the module is loaded again", function()
    local again = package.preload["dgl.core"]()
    assert.same({ 25, 36, 49 }, again.square(x):value():flat())
  end)

  it("leave other libraries' light userdata to the metatable that those set", function()
    local foreign = debug.upvalueid(function() return x end, 1)
    expect.error("attempt to index", function() local _ = foreign.field end)
    debug.setmetatable(foreign, { __index = { field = "theirs" }, __add = function() return "sum" end })
    dgl.graph()
    assert.equal("theirs", foreign.field)
    assert.equal("sum", foreign + 1)
    expect.error("must be an expression", function() dgl.tanh(foreign) end)
    debug.setmetatable(foreign, {})
    dgl.graph()
    x = dgl.input { 5, 6, 7 }
  end)
end)
