-- Dependency trees for the sentences of the toy grammar, in the form that dgl.data.conllu gives.
local english = require "toy.english"

local treebank = {}

local BEFORE_NOUN = { DET = "det", ADJ = "amod", ADP = "case" }

local function tree_of(words, tags)
  local tree, waiting, last_noun, verb = {}, {}, nil, nil
  for i, tag in ipairs(tags) do
    tree[i] = { id = i, form = words[i], upos = tag, feats = "_", head = 0, deprel = BEFORE_NOUN[tag] or "root" }
    verb = tag == "VERB" and i or verb
  end
  for i, word in ipairs(tree) do
    if BEFORE_NOUN[word.upos] then table.insert(waiting, word) end
    if word.upos == "NOUN" then
      local modifies = waiting[1].upos == "ADP"
      word.head, word.deprel = modifies and last_noun or verb, modifies and "nmod" or i < verb and "nsubj" or "obj"
      for _, dependent in ipairs(waiting) do
        dependent.head = i
      end
      waiting, last_noun = {}, i
    end
  end
  return tree
end

---@param count integer
---@return table[]
function treebank.sentences(count)
  local trees = english.tagged(count)
  for s, sentence in ipairs(trees) do
    trees[s] = tree_of(sentence.words, sentence.tags)
  end
  return trees
end

return treebank
