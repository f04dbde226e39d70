-- The binary tree LSTM of Tai, Socher and Manning (2015), which gives each phrase of a parsed sentence a sentiment.
-- It is a plain recursion: dgl finds the nodes, in all trees of a batch, that can run together.
local dgl = require "dgl"
local train_or_load = require "shared.train_or_load"

local options, saved = dgl.flags.training("Trains a tree LSTM on binary trees, such as (3 (2 a) (3 treat)).", {
  { "epochs", 12 },
  { "patience", 4 },
  { "batch", 25 },
  { "rate", 0.002 },
  { "embed", 150, "Size of a word's vector." },
  { "hidden", 100, "Size of a phrase's state." },
  { "dropout", 0.5, "Share of a word's vector, and of the classifier's input, to drop.", takes = "rate" },
  { "predict", nil, "Trees to print the sentiment of. Their own labels are ignored.", takes = "file" },
})

-- Data

local function read(path, generated) return path and dgl.data.trees(path) or require("toy.reviews").trees(generated) end

local function each_node(tree, visit)
  visit(tree)
  for _, child in ipairs(tree.children or {}) do
    each_node(child, visit)
  end
end

local function vocabularies(trees)
  local words, labels = dgl.vocab(), dgl.vocab()
  for _, tree in ipairs(trees) do
    each_node(tree, function(node)
      labels:add(node.label)
      if node.word then words:add(node.word:lower()) end
    end)
  end
  return { words = words:freeze { unknown = "<unk>" }, labels = labels:freeze() }
end

local train = not saved and read(options.train, 1000)
local vocab = saved or vocabularies(train)

-- Model

local H = options.hidden
local model = dgl.model()
local embed = model:lookup(#vocab.words, options.embed, { name = "words", init = dgl.init.uniform(0.05) })
local from_word = dgl.nn.linear(model, { input = options.embed, output = 3 * H })
local from_children = dgl.nn.linear(model, { input = 2 * H, output = 5 * H })
local classify = dgl.nn.linear(model, { input = H, output = #vocab.labels })

local function part(gates, k) return gates:pick_range((k - 1) * H + 1, k * H) end
local function gated(gates, k, x) return dgl.cmult(part(gates, k):sigmoid(), x) end

local function leaf(x)
  local gates = from_word(x)
  local c = gated(gates, 1, part(gates, 2):tanh())
  return gated(gates, 3, c:tanh()), c
end

local function branch(left_h, left_c, right_h, right_c)
  local gates = from_children(dgl.concatenate { left_h, right_h })
  local c = gated(gates, 1, part(gates, 2):tanh()) + gated(gates, 4, left_c) + gated(gates, 5, right_c)
  return gated(gates, 3, c:tanh()), c
end

---A phrase's h and c. If there is a list of losses, those of all its nodes are added to it.
local function encode(node, losses)
  local h, c
  if node.word then
    h, c = leaf(embed[vocab.words:id(node.word:lower())]:dropout(options.dropout))
  else
    assert(#node.children == 2, "each node must have a word or two children")
    local left_h, left_c = encode(node.children[1], losses)
    h, c = branch(left_h, left_c, encode(node.children[2], losses))
  end
  if losses then
    table.insert(losses, classify(h:dropout(options.dropout)):pickneglogsoftmax(vocab.labels:id(node.label)))
  end
  return h, c
end

local function loss(tree)
  local losses = {}
  encode(tree, losses)
  return dgl.sum(losses)
end

local function predict(tree) return vocab.labels:word(classify((encode(tree))):value():argmax()) end

local function accuracy(trees)
  local right = 0
  for i, label in ipairs(dgl.infer(trees, predict)) do
    right = right + (label == trees[i].label and 1 or 0)
  end
  return 100 * right / #trees
end

-- Training

local function fit()
  local trainer, dev = dgl.trainer.adam(model, { learning_rate = options.rate }), read(options.dev, 200)
  dgl.train {
    flags = options,
    model = model,
    trainer = trainer,
    schedule = dgl.schedule.plateau(trainer, { mode = "max" }),
    keep = vocab,
    data = train,
    loss = loss,
    unit = "trees",
    metric = "accuracy",
    mode = "max",
    evaluate = function() return accuracy(dev) end,
  }
end

train_or_load(options, model, fit, function(path) return ("accuracy %.2f"):format(accuracy(read(path))) end)
for _, label in ipairs(dgl.infer(options.predict and read(options.predict) or {}, predict)) do
  print(label)
end
