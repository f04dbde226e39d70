---What the tree LSTMs share: the states of nodes, and the two ways to make one from its children's.
local check_self = require "dgl.check_self"
local dgl = require "dgl.core"
local layer = require "dgl.nn.layer"
local options = require "dgl.nn.options"

local raise = dgl.internal.raise

---The state of a node is a list: c of each layer, then h of each layer.
---@class dgl.nn.TreeState
local Node = {}
Node.__index = Node

---The top layer's h.
---@return dgl.Expression
function Node:output()
  if getmetatable(self) ~= Node then check_self("output", self, Node) end
  return self[#self]
end

---h of each layer.
---@return dgl.Expression[]
function Node:h()
  check_self("h", self, Node)
  return table.move(self, #self // 2 + 1, #self, 1, {})
end

---c of each layer, then h of each layer.
---@return dgl.Expression[]
function Node:s()
  check_self("s", self, Node)
  return table.move(self, 1, #self, 1, {})
end

---@class dgl.nn.Tree: dgl.nn.Layer
---@field package layers integer
---@field package combine fun(x: dgl.Operand?, children: dgl.nn.TreeState[]): dgl.Expression[]
local Tree = layer.class()

local LEAF = {}

---The state of a node.
---@param x? dgl.Operand nil means zeros
---@param children? dgl.nn.TreeState[]
---@return dgl.nn.TreeState
function Tree:node(x, children)
  if getmetatable(self) ~= Tree then check_self("node", self, Tree) end
  if children == nil then
    children = LEAF
  elseif not dgl.internal.is_list(children) or getmetatable(children) == Node then
    raise(self.what .. ": the children must be a list of states")
  end
  for k = 1, #children do
    if getmetatable(children[k]) ~= Node or #children[k] ~= 2 * self.layers then
      raise(("%s: child %d is not the state of a node of this layer"):format(self.what, k))
    end
  end
  return setmetatable(self.combine(x, children), Node)
end

local tree = {}

---@class dgl.nn.TreeOptions
---@field input integer
---@field hidden integer
---@field layers? integer
---@field name? string

tree.options = { input = options.size(), hidden = options.size(), layers = options.layers(1) }

-- The children come as h and c in turn, since a block reads arguments faster than lists.
local function run(p, x, ...)
  if x ~= nil then layer.check_rows(p.what, "the input", x, p.input) end
  local parts, hs, cs = { ... }, {}, {}
  for k = 1, #parts // 2 do
    hs[k], cs[k] = parts[2 * k - 1], parts[2 * k]
    layer.check_rows(p.what, "the state of child " .. k, hs[k], p.hidden)
  end
  return p.node(p, x, hs, cs)
end

---A stack of cells, each of which reads the h below it, and its own layer of the children.
---@param model dgl.Model
---@param o table the options, as read
---@param cell { make: function, node: function } `node(p, x, hs, cs)` gives h and c; `make(model, input, o)` gives p
---@return dgl.nn.Tree
function tree.of_cells(model, o, cell)
  local self, blocks, layers = layer.new(Tree, model, o, { layers = o.layers }), {}, o.layers
  for l = 1, layers do
    local input = l == 1 and o.input or o.hidden
    local p = cell.make(self.model, input, o)
    p.what, p.input, p.hidden, p.node, p.run = o.what, input, o.hidden, cell.node, run
    blocks[l] = layer.block(p)
  end
  function self.combine(x, children)
    local state, parts = {}, {}
    for l = 1, layers do
      for k = 1, #children do
        parts[2 * k - 1], parts[2 * k] = children[k][layers + l], children[k][l]
      end
      x, state[l] = blocks[l](x, table.unpack(parts))
      state[layers + l] = x
    end
    return state
  end
  return self
end

local function read(lstm, x, children, backward)
  local state = lstm:start():step(x)
  for k = 1, #children do
    state = state:step(children[backward and #children + 1 - k or k]:output())
  end
  return state:s()
end

---LSTMs that read x and then the children's outputs: one from the left, and if there are two, one from the right.
---@param model dgl.Model
---@param o table the options, as read
---@param directions 1|2
---@return dgl.nn.Tree
function tree.of_sequences(model, o, directions)
  if o.input ~= o.hidden then raise(("%s: input, %d, must equal hidden, %d"):format(o.what, o.input, o.hidden)) end
  local self, lstm = layer.new(Tree, model, o, { layers = o.layers }), require "dgl.nn.lstm"
  local sizes = { input = o.input, hidden = o.hidden // directions, layers = o.layers }
  local forward = lstm(self.model, sizes)
  local backward = directions == 2 and lstm(self.model, sizes)
  function self.combine(x, children)
    if x == nil then x = layer.on_device(dgl.zeros(o.input), forward.device) end
    local state = read(forward, x, children, false)
    for i, part in ipairs(backward and read(backward, x, children, true) or LEAF) do
      state[i] = dgl.concatenate { state[i], part }
    end
    return state
  end
  return self
end

return tree
