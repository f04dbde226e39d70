-- The sentences of the Stanford Sentiment Treebank, without their trees.
local dgl = require "dgl"

local function add_words(ids, node, vocab)
  if node.word then ids[#ids + 1] = vocab:id(node.word) end
  for _, child in ipairs(node.children or {}) do
    add_words(ids, child, vocab)
  end
  return ids
end

---@param job Job
---@return { ids: integer[], label: integer }[] reviews with labels from 1 to 5
---@return integer words how many different ones there are
return function(job)
  local reviews, vocab = dgl.data.trees(job.data .. "/sst/train.txt"), dgl.vocab()
  for i, tree in ipairs(reviews) do
    reviews[i] = { ids = add_words({}, tree, vocab), label = tonumber(tree.label) + 1 }
  end
  return reviews, #vocab
end
