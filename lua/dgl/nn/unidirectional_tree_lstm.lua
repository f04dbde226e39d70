---A tree layer in which an LSTM reads a node's input and then its children.
local options = require "dgl.nn.options"
local tree = require "dgl.nn.tree"

---@param given dgl.nn.TreeOptions
---@return dgl.nn.Tree
return function(model, given)
  return tree.of_sequences(model, options.read("unidirectional_tree_lstm", model, given, tree.options), 1)
end
