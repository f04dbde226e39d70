---A tree layer in which two LSTMs read a node's input, and then its children from either end.
local options = require "dgl.nn.options"
local tree = require "dgl.nn.tree"

local OPTIONS = { hidden = options.required(options.even_size()) }

---@param given dgl.nn.TreeOptions
---@return dgl.nn.Tree
return function(model, given)
  return tree.of_sequences(model, options.read("bidirectional_tree_lstm", model, given, tree.options, OPTIONS), 2)
end
