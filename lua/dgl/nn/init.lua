---Layers. Each is `dgl.nn.NAME(model, options)`, written in Lua over the operations, in the file of that name.
-- `make reference` writes this file from those.
local lazy = require "dgl.lazy"

---@class dgl.nn
---@field bidirectional_tree_lstm fun(model: dgl.Model, o: dgl.nn.TreeOptions): dgl.nn.Tree
---@field birnn fun(model: dgl.Model, o: dgl.nn.BirnnOptions): dgl.nn.Birnn
---@field child_sum_tree_lstm fun(model: dgl.Model, o: dgl.nn.ChildSumOptions): dgl.nn.Tree
---@field class_factored_softmax fun(model: dgl.Model, o: dgl.nn.ClassFactoredOptions): dgl.nn.ClassFactoredSoftmax
---@field coupled_lstm fun(model: dgl.Model, o: dgl.nn.CoupledLstmOptions): dgl.nn.Recurrent
---@field crf fun(model: dgl.Model, o: dgl.nn.CrfOptions): dgl.nn.Crf
---@field gru fun(model: dgl.Model, o: dgl.nn.RecurrentOptions): dgl.nn.Recurrent
---@field hierarchical_softmax fun(model: dgl.Model, o: dgl.nn.FactoredOptions): dgl.nn.FactoredSoftmax
---@field linear fun(model: dgl.Model, o: dgl.nn.LinearOptions): dgl.nn.Linear
---@field lstm fun(model: dgl.Model, o: dgl.nn.LstmOptions): dgl.nn.Lstm
---@field mlp fun(model: dgl.Model, o: dgl.nn.MlpOptions): dgl.nn.Mlp
---@field multi_head_attention fun(model: dgl.Model, o: dgl.nn.AttentionOptions): dgl.nn.Attention
---@field nary_tree_lstm fun(model: dgl.Model, o: dgl.nn.NaryOptions): dgl.nn.Tree
---@field rnn fun(model: dgl.Model, o: dgl.nn.RnnOptions): dgl.nn.Recurrent
---@field standard_softmax fun(model: dgl.Model, o: dgl.nn.StandardSoftmaxOptions): dgl.nn.StandardSoftmax
---@field transformer_layer fun(model: dgl.Model, o: dgl.nn.TransformerOptions): dgl.nn.Transformer
---@field unidirectional_tree_lstm fun(model: dgl.Model, o: dgl.nn.TreeOptions): dgl.nn.Tree
local nn = {}

return lazy(nn, "dgl.nn.", {
  "bidirectional_tree_lstm",
  "birnn",
  "child_sum_tree_lstm",
  "class_factored_softmax",
  "coupled_lstm",
  "crf",
  "gru",
  "hierarchical_softmax",
  "linear",
  "lstm",
  "mlp",
  "multi_head_attention",
  "nary_tree_lstm",
  "rnn",
  "standard_softmax",
  "transformer_layer",
  "unidirectional_tree_lstm",
})
