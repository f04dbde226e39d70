local dgl = require "dgl"
local expect = require "spec.support.expect"

local LETTERS = { "a", "b", "c", "d", "e", "f", "g" }

local function rest_of_epoch(batches)
  local texts = {}
  for batch in batches:each() do
    texts[#texts + 1] = table.concat(batch)
  end
  return table.concat(texts, " ")
end

describe("dgl.data.batches", function()
  it("cuts a list in order, with or without the short last batch", function()
    local all = dgl.data.batches(LETTERS, { size = 3, shuffle = false })
    local full = dgl.data.batches(LETTERS, { size = 3, shuffle = false, drop_last = true })
    assert.same({ 3, "abc def g", 2 }, { #all, rest_of_epoch(all), all:epoch() })
    assert.same({ 2, "abc def" }, { #full, rest_of_epoch(full) })
    assert.same(
      { "abc", "def", "abc" },
      { table.concat(full:next()), table.concat(full:next()), table.concat(full:next()) }
    )
  end)

  it("gives every order equally often", function()
    local batches, counts, orders = dgl.data.batches({ "a", "b", "c" }, { size = 3, seed = 1 }), {}, 0
    for _ = 1, 6000 do
      local order = table.concat(batches:next())
      counts[order] = (counts[order] or 0) + 1
    end
    for _, count in pairs(counts) do
      orders = orders + 1
      assert.near(1000, count, 100)
    end
    assert.equal(6, orders)
  end)

  it("follows its seed, by default the run's, and draws from no other stream", function()
    dgl.seed(5)
    local draw = math.random()
    dgl.seed(5)
    local order = rest_of_epoch(dgl.data.batches(LETTERS))
    assert.equal(draw, math.random())
    assert.equal(order, rest_of_epoch(dgl.data.batches(LETTERS, { seed = 5 })))
    assert.not_equal(order, rest_of_epoch(dgl.data.batches(LETTERS, { seed = 6 })))
  end)

  it("goes on from a position, even with another batch size", function()
    local batches, other = dgl.data.batches(LETTERS, { size = 2, seed = 1 }), dgl.data.batches(LETTERS, { seed = 2 })
    rest_of_epoch(batches)
    batches:next()
    other:restore(batches:state())
    assert.equal(2, other:epoch())
    for _ = 1, 2 do
      assert.equal(rest_of_epoch(batches):gsub(" ", ""), (rest_of_epoch(other):gsub(" ", "")))
    end
  end)

  it("refuses a list that makes no batch, or that changes its length", function()
    expect.error("0 items make no batch", function() dgl.data.batches {} end)
    expect.error("7 items make no batch of 8", function() dgl.data.batches(LETTERS, { size = 8, drop_last = true }) end)
    local list = { 1 }
    local batches = dgl.data.batches(list)
    list[2] = 2
    expect.error("the list had 1 items, but now has 2", function() batches:next() end)
  end)
end)
