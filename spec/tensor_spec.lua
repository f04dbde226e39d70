local dgl = require "dgl"
local expect = require "spec.support.expect"
local with_decimal_comma = require "spec.support.locale"

local NAN = 0 / 0

local function count_to(n)
  local list = {}
  for i = 1, n do
    list[i] = i
  end
  return list
end

describe("dgl.tensor", function()
  it("reads a nested table as a list of rows", function()
    local t = dgl.tensor { { 1, 2, 3 }, { 4, 5, 6 } }
    assert.same({ 2, 3, batch = 1 }, t:shape())
    assert.equal(6, t:size())
    assert.same({ 1, 4, 2, 5, 3, 6 }, t:flat())
    assert.same({ { 1, 2, 3 }, { 4, 5, 6 } }, t:totable())
  end)

  it("reads a flat table first index fastest, batch last", function()
    local t = dgl.tensor(count_to(8), { 2, 2, batch = 2 })
    assert.equal(8, t:size())
    assert.same({ { { 1, 3 }, { 2, 4 } }, { { 5, 7 }, { 6, 8 } } }, t:totable())
  end)

  it("takes back what totable gives, batch included", function()
    for _, shape in ipairs { { 24 }, { 24, 1 }, { 2, 3, 4 }, { 6, batch = 4 }, { 1, 2, 1, 3, 1, 1, 2, batch = 2 } } do
      local t = dgl.tensor(count_to(24), shape)
      assert.same(t:flat(), dgl.tensor(t:totable(), t:shape()):flat())
    end
  end)

  it("fills a shape with a number", function()
    assert.same({ { 7, 7 }, { 7, 7 } }, dgl.tensor(7, { 2, 2 }):totable())
    assert.same({ 7, 7, 7 }, dgl.tensor(7, 3.0):totable())
    assert.same({ 7 }, dgl.tensor(7):totable())
  end)

  it("keeps the rank as given", function()
    assert.same({ { 1 }, { 2 } }, dgl.tensor({ 1, 2 }, { 2, 1 }):totable())
    assert.equal("{2, 1, batch = 3}", tostring(dgl.tensor(0, { 2, 1, batch = 3 }):shape()))
  end)

  it(
    "rounds to float32 and keeps infinities",
    function() assert.same({ 2 ^ 24, -math.huge }, dgl.tensor({ 2 ^ 24 + 1, -math.huge }):flat()) end
  )

  it("copies on the way in and out", function()
    local source = { 1, 2 }
    local t = dgl.tensor(source)
    source[1], t:flat()[1], t:shape()[1] = 9, 9, 9
    t:clone():set(1, 9)
    dgl.tensor(t):set(2, 9)
    assert.same({ 1, 2 }, t:flat())
  end)

  it(
    "reads a list whatever the order in which it was filled",
    function() assert.same({ 1, 2, 3 }, dgl.tensor({ [3] = 3, [1] = 1, [2] = 2 }):flat()) end
  )

  it("calls no metamethod", function()
    local trap = { __index = error, __len = error, __pairs = error, __tostring = error }
    assert.same({ 1, 2 }, dgl.tensor(setmetatable({ 1, 2 }, trap), setmetatable({ 2 }, trap)):flat())
    expect.error("element [2] must be a number, got a table", function() dgl.tensor { 1, setmetatable({}, trap) } end)
  end)

  it("names the element that is no number", function()
    expect.error('tensor: element [2][1] must be a number, got "3"', function() dgl.tensor { { 1 }, { "3" } } end)
    expect.error("element [2] must be a table, got 3", function() dgl.tensor { { 1 }, 3 } end)
    expect.error("element [1] must be a number, got a tensor", function() dgl.tensor { dgl.tensor(1) } end)
  end)

  it("refuses holes, wherever the length operator stops", function()
    expect.error("element [2] must be a number, got nil", function() dgl.tensor { 1, nil, 3 } end)
    expect.error("element [3] must be a number, got nil", function() dgl.tensor { 1, 2, [9] = 3 } end)
    expect.error("element [1] must be a number, got nil", function() dgl.tensor { [2] = 3 } end)
  end)

  it("refuses keys that a list does not have", function()
    expect.error("the table must be a list, but has the key 0", function() dgl.tensor { [0] = 1, 2, 3 } end)
    expect.error('has the key "batch"', function() dgl.tensor { 1, 2, batch = 2 } end)
  end)

  it("refuses ragged and empty tables", function()
    expect.error("element [2] has a length of 1, not 2", function() dgl.tensor { { 1, 2 }, { 3 } } end)
    expect.error("element [2] has a length of 3, not 2", function() dgl.tensor { { 1, 2 }, { 3, 4, 5 } } end)
    expect.error("the table is empty", function() dgl.tensor {} end)
    expect.error("element [1] is empty", function() dgl.tensor { {} } end)
  end)

  it("refuses cyclic and too deep tables", function()
    local cycle, late_cycle = {}, { { 1, 2 } }
    cycle[1], late_cycle[2] = cycle, late_cycle
    expect.error("contains itself", function() dgl.tensor(cycle) end)
    expect.error("element [2][1] must be a number, got a table", function() dgl.tensor(late_cycle) end)
    expect.error("nested more than 7 deep", function() dgl.tensor { { { { { { { { 1 } } } } } } } } end)
  end)

  it("refuses shared rows that add up to too many elements", function()
    local t = 0
    for _ = 1, 4 do
      local rows = {}
      for i = 1, 1000 do
        rows[i] = t
      end
      t = rows
    end
    expect.error("{1000, 1000, 1000, 1000} is past the limit", function() dgl.tensor(t) end)
  end)

  it("holds values to exactly the shape that is given", function()
    expect.error("the table has 3 values, but {2, 2} takes 4", function() dgl.tensor({ 1, 2, 3 }, { 2, 2 }) end)
    expect.error("the table has the shape {1, 2}, not {2, 1}", function() dgl.tensor({ { 1, 2 } }, { 2, 1 }) end)
    expect.error("the tensor has the shape {2}, not {2, 1}", function() dgl.tensor(dgl.tensor { 1, 2 }, { 2, 1 }) end)
  end)

  it("refuses other values", function()
    expect.error("expected a number, a table or a tensor, got nil", function() dgl.tensor() end)
    expect.error('got "1"', function() dgl.tensor "1" end)
    expect.error("got a userdata", function() dgl.tensor(io.stdout) end)
  end)

  it("refuses what is no shape", function()
    for text, shape in pairs {
      ["at least 1, got 0"] = 0,
      ["at least 1, got -2"] = { 3, -2 },
      ["got 2.5"] = 2.5,
      ["got 3.0000000000000004"] = 0.1 * 3 * 10,
      ["got nan"] = NAN,
      ["from 1 to 2147483647, got 1e+100"] = 1e100,
      ["the batch size must be a whole number of at least 1, got 0"] = { 3, batch = 0 },
      ['not the key "batches"'] = { 3, batches = 2 },
      ["has no dimensions"] = {},
      ["has a hole"] = { 1, nil, 3 },
      ["at most 7 dimensions"] = { 1, 1, 1, 1, 1, 1, 1, 1 },
      ["past the limit"] = { 65536, batch = 65536 },
      ['a number or a table such as {3, 4, batch = 8}, got "3"'] = "3",
    } do
      expect.error(text, function() dgl.tensor(0, shape) end)
    end
  end)
end)

describe("a tensor", function()
  it("refuses to run its methods on anything else", function()
    local t = dgl.tensor(1)
    for _, name in ipairs { "shape", "size", "get", "set", "flat", "totable", "argmax", "topk", "clone" } do
      expect.error(name .. ": expected a tensor, got a userdata", function() t[name](io.stdout, 1, 1) end)
      expect.error(name .. ": expected a tensor, got a model", function() t[name](dgl.model(), 1, 1) end)
    end
  end)

  describe("get and set", function()
    it("take an index for each dimension, then one for the batch", function()
      local t = dgl.tensor(count_to(12), { 2, 3, batch = 2 })
      assert.equal(11, t:get(1, 3, 2))
      t:set(2, 1.0, 2, -1)
      assert.equal(-1, t:flat()[8])
    end)

    it("do without last indices that could only be 1", function()
      local t = dgl.tensor({ 5, 6 }, { 2, 1 })
      assert.same({ 6, 6, 6 }, { t:get(2), t:get(2, 1), t:get(2, 1, 1) })
    end)

    it("check the indices and the value, and change nothing on failure", function()
      local t = dgl.tensor { { 1, 2, 3 }, { 4, 5, 6 } }
      expect.error("tensor:get: index 2 must be a whole number from 1 to 3, got 4", function() t:get(1, 4) end)
      expect.error("index 1 must be a whole number from 1 to 2, got 0", function() t:set(0, 1, 9) end)
      expect.error("an element of {2, 3} takes 2 indices, got 1", function() t:set(1, 1) end)
      expect.error("takes 2 indices, got 4", function() t:get(1, 1, 1, 1) end)
      expect.error('the value must be a number, got "9"', function() t:set(1, 1, "9") end)
      expect.error("{2, batch = 2} takes 2 indices, got 1", function() dgl.tensor(0, { 2, batch = 2 }):get(1) end)
      assert.same({ { 1, 2, 3 }, { 4, 5, 6 } }, t:totable())
    end)
  end)

  describe("argmax and topk", function()
    it("give a tie to the lowest index", function()
      local t = dgl.tensor { 1, 7, 3, 7, 3 }
      assert.equal("2", tostring(t:argmax()))
      assert.same({ { 2, 4, 3 }, { 7, 7, 3 } }, { t:topk(3) })
      assert.equal(1, dgl.tensor(-math.huge, 200):argmax())
    end)

    it("answer for each column of a matrix or a batch", function()
      for _, shape in ipairs { { 3, 2 }, { 3, batch = 2 } } do
        local t = dgl.tensor({ 1, 3, 2, 6, 4, 5 }, shape)
        assert.same({ 2, 1 }, t:argmax())
        assert.same({ { { 2, 3 }, { 1, 3 } }, { { 3, 2 }, { 6, 5 } } }, { t:topk(2) })
      end
      assert.equal(2, dgl.tensor({ 1, 3, 2 }, { 3, 1 }):argmax())
    end)

    it("agree with sorting", function()
      math.randomseed(1)
      for n = 1, 300 do
        local x, order = {}, count_to(n)
        for i = 1, n do
          x[i] = math.random(n)
        end
        table.sort(order, function(i, j) return x[i] > x[j] or x[i] == x[j] and i < j end)
        local t, k = dgl.tensor(x), math.random(n)
        assert.equal(order[1], t:argmax())
        assert.same(table.move(order, 1, k, 1, {}), (t:topk(k)))
      end
    end)

    it("refuse a NaN wherever it is", function()
      for _, position in ipairs { 1, 2, 100, 200 } do
        local t = dgl.tensor(0, 200)
        t:set(position, NAN)
        expect.error("tensor:argmax: the tensor holds a NaN", function() t:argmax() end)
        expect.error("tensor:topk: the tensor holds a NaN", function() t:topk(3) end)
      end
    end)

    it("refuse a k outside the column", function()
      expect.error("k must be a whole number from 1 to 2, got 3", function() dgl.tensor(0, { 2, 5 }):topk(3) end)
      expect.error("got nil", function() dgl.tensor(0):topk() end)
    end)
  end)

  describe("as text", function()
    it("shows its shape and its rows", function()
      assert.equal("tensor {4}: {0.1, -2, -inf, nan}", tostring(dgl.tensor { 0.1, -2, -math.huge, NAN }))
      assert.equal("tensor {2, 2}:\n{{1, 2},\n {3, 4}}", tostring(dgl.tensor { { 1, 2 }, { 3, 4 } }))
    end)

    it("is short however large it is", function()
      assert.equal("tensor {1000}: {1, 2, 3, ..., 998, 999, 1000}", tostring(dgl.tensor(count_to(1000))))
      assert.is_true(#tostring(dgl.tensor(0, { 500, 500 })) < 300)
      assert.is_true(#tostring(dgl.tensor(0, { 5, 5, 5, 5, 5, 5, 5 })) < 3000)
    end)

    it("does not follow the locale", function()
      local output = with_decimal_comma 'print(require("dgl").tensor { 1 / 2 })'
      if not output then return pending "needs localedef" end
      assert.equal("tensor {1}: {0.5}\n", output)
    end)
  end)
end)
