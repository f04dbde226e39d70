local dgl = require "dgl"
local expect = require "spec.support.expect"
local linear = require "spec.support.linear"

-- y takes the `indices` along dimension d of x, which has three dimensions.
local function case(y, x, indices, d)
  local shape = x:shape()
  local slice, lines = d == 1 and 1 or shape[1], (d == 1 and shape[2] or 1) * shape[3]
  local function terms(add)
    for o = 0, slice * #indices * lines - 1 do
      local picked, line = indices[o // slice % #indices + 1], o // (slice * #indices)
      add(o + 1, x, o % slice + (picked - 1 + line * shape[d]) * slice + 1)
    end
  end
  return { y, terms }
end

describe("selecting", function()
  before_each(function()
    math.randomseed(1)
    dgl.graph()
  end)

  it("adds up the gradients of repeated indices, in one node and in many, for thin and thick slices", function()
    for _, shape in ipairs { { 5, 4, 1 }, { 4, 300, 1 }, { 4, 257, 1 }, { 4, 4, 260 }, { 20, 4, 2 } } do
      dgl.graph()
      local sources, cases = { linear.input(shape), (linear.input(shape)) }, {}
      for n, indices in ipairs { { 4, 1, 4 }, { 2, 2, 3 }, { 1, 4, 2 }, { 1, 2, 3, 4, 4, 3, 2, 1, 1 } } do
        local x = sources[n % 2 + 1]
        cases[#cases + 1] = case(x:select_rows(indices), x, indices, 1)
        cases[#cases + 1] = case(x:select_cols(indices), x, indices, 2)
        cases[#cases + 1] = case(x:pick(n), x, { n }, 1)
      end
      linear.check(cases)
    end
  end)

  it("does not spend a large matrix's size on each pick from it", function()
    local x, picks = dgl.input(dgl.tensor(1, { 1000, 1000 })), {}
    for i = 1, 200 do
      picks[i] = x:pick(i):sum_elems() + x:select_cols({ i, i }):sum_elems()
    end
    local before = dgl.memory().used
    dgl.sum(picks):backward { full = true }
    assert.is_true(dgl.memory().used - before < 50)
    assert.equal(3, x:gradient():get(200, 200))
  end)

  it("names the indices and shapes at fault", function()
    local x = dgl.zeros { 3, 4, batch = 2 }
    expect.error("select_rows: index 4 is not inside 1..3", function() x:select_rows { 1, 4 } end)
    expect.error("select_cols: the list of indices is empty", function() x:select_cols {} end)
    expect.error("pick_batch_elem: index 3 is not inside 1..2", function() x:pick_batch_elem(3) end)
    expect.error("expected one index, got 2", function() x:pick_batch_elem { 1, 2 } end)
    expect.error("expected one list of indices, got 2", function() x:pick_batch_elems { { 1 }, { 2 } } end)
    expect.error("3..2 is not inside dimension 1 of {3, 4, batch = 2}", function() x:strided_select({}, 3, 2) end)
    expect.error("1..3 is not inside the batch", function() x:strided_select({}, {}, { batch = 3 }) end)
    expect.error("one_hot: index 4 is not inside 1..3", function() dgl.one_hot(3, { 1, 4 }) end)
  end)
end)

describe("sparse_input", function()
  before_each(function() dgl.graph() end)

  it("is an input, in which a later value replaces an earlier one", function()
    local x = dgl.sparse_input({ 3, 1, 3 }, { 5, 6, 7 }, { 2, batch = 2 }, -1)
    assert.same({ 6, -1, 7, -1 }, x:value():flat())
    x:set { 1, 2, 3, 4 }
    assert.same({ 1, 2, 3, 4 }, x:value():flat())
    assert.same({ 0, 0 }, dgl.sparse_input({}, {}, 2):value():flat())
  end)

  it("refuses what does not fit", function()
    expect.error("sparse_input: got 2 indices and 1 values", function() dgl.sparse_input({ 1, 2 }, { 1 }, 3) end)
    expect.error("from 1 to 3, got 4", function() dgl.sparse_input({ 4 }, { 1 }, 3) end)
    expect.error("each value must be a number", function() dgl.sparse_input({ 1 }, { "1" }, 3) end)
  end)
end)
