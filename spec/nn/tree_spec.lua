local dgl = require "dgl"
local expect = require "spec.support.expect"

local function flat(list) return dgl.concatenate(list):value():flat() end

describe("tree layers", function()
  local model, x, y
  before_each(function()
    dgl.seed(7)
    model = dgl.model()
    dgl.graph()
    x, y = dgl.input { 1, -1 }, dgl.input { 0.5, 2 }
  end)

  it("equal an lstm on a chain, when children are summed", function()
    local sizes = { input = 2, hidden = 3, layers = 2, forget_bias = 0.5 }
    local lstm, tree = dgl.nn.lstm(model, sizes), dgl.nn.child_sum_tree_lstm(model, sizes)
    for i, p in ipairs(tree:parameters()) do
      p:set(lstm:parameters()[i]:value())
    end
    local state, node = lstm:start():step(x):step(y), tree:node(y, { tree:node(x) })
    expect.close(flat(state:s()), flat(node:s()))
    expect.close(flat(state:h()), flat(node:h()))
  end)

  for _, kind in ipairs { "child_sum", "nary", "unidirectional", "bidirectional" } do
    local name = kind .. "_tree_lstm"

    it("read a missing input as zeros: " .. name, function()
      local tree = dgl.nn[name](model, { input = 2, hidden = 2, layers = 2 })
      local children = { tree:node(x), tree:node(nil), tree:node(y, {}) }
      expect.close(flat(tree:node(dgl.zeros(2), children):s()), flat(tree:node(nil, children):s()))
    end)

    it("refuse children that are not states: " .. name, function()
      local tree = dgl.nn[name](model, { input = 2, hidden = 2 })
      expect.error(name .. ": child 2 is not the state of a node", function() tree:node(x, { tree:node(x), y }) end)
      expect.error("the children must be a list of states", function() tree:node(x, tree:node(x)) end)
    end)
  end

  it("need equal sizes to read outputs as inputs", function()
    local sizes = { input = 2, hidden = 4 }
    expect.error("input, 2, must equal hidden, 4", function() dgl.nn.bidirectional_tree_lstm(model, sizes) end)
  end)
end)
