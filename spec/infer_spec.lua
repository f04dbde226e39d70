local dgl = require "dgl"

describe("dgl.infer", function()
  it("gives each item's result without dropout, and leaves the current graph as it was", function()
    dgl.graph()
    local outer = dgl.input(2)
    local function predict(x, i) return dgl.input(x):dropout(0.9):scalar() + i end
    assert.same({ 11, 22, 33, 44, 55 }, dgl.infer({ 10, 20, 30, 40, 50 }, predict, { batch = 2 }))
    assert.same({}, dgl.infer({}, predict))
    assert.equal(4, outer:square():scalar())
  end)

  it("records a whole batch before it computes", function()
    local order <close> = assert(io.tmpfile())
    dgl.infer({ 1, 2, 3 }, function(x)
      order:write(x, " ")
      order:write(dgl.input(x):square():scalar(), " ")
    end, { batch = 2 })
    order:seek "set"
    assert.equal("1 2 1 4 3 9 ", order:read "a")
  end)

  it("names the item at fault by its place in the whole list", function()
    local function pick(i) return dgl.input({ 1, 2 })[i]:scalar() end
    local _, problem = pcall(dgl.infer, { 1, 2, 1, 9 }, pick, { batch = 2 })
    assert.matches("infer_spec.lua:%d+: pick.*%(item 4 of dgl.infer%)\nitem 4's stack", problem)
  end)
end)
