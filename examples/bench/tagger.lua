-- A two-way LSTM tagger.
local dgl = require "dgl"

local RARE = 5 -- a word seen this many times or fewer is unknown

local function frequent_words(sentences)
  local words, seen = dgl.vocab(), {}
  for _, sentence in ipairs(sentences) do
    for _, word in ipairs(sentence.words) do
      seen[word] = (seen[word] or 0) + 1
      if seen[word] > RARE then words:id(word) end
    end
  end
  return words:freeze { unknown = "<unk>" }
end

---@param model dgl.Model
---@param job Job
---@param embed_rare? fun(word: string): dgl.Expression used in place of the unknown word's vector
---@return Losses
return function(model, job, embed_rare)
  local text = dgl.data.tagged(job.data .. "/wikiner/dev.txt")
  local words, tags = frequent_words(text), dgl.vocab()
  local unknown = words:id "<unk>"
  for _, sentence in ipairs(text) do
    sentence.ids, sentence.labels = {}, {}
    for i, word in ipairs(sentence.words) do
      sentence.ids[i], sentence.labels[i] = words:id(word), tags:id(sentence.tags[i])
    end
  end

  local embed = model:lookup(#words, job.embed)
  local forward = dgl.nn.lstm(model, { input = job.embed, hidden = job.hidden })
  local backward = dgl.nn.lstm(model, { input = job.embed, hidden = job.hidden })
  local H, O = model:parameter { 32, 2 * job.hidden }, model:parameter { #tags, 32 }

  return function(first, last)
    local losses = {}
    for s = first, last do
      local sentence = text[(s - 1) % #text + 1]
      local n, xs, reversed = #sentence.ids, {}, {}
      for i, id in ipairs(sentence.ids) do
        xs[i] = embed_rare and id == unknown and embed_rare(sentence.words[i]) or embed[id]
      end
      for i = 1, n do
        reversed[i] = xs[n + 1 - i]
      end
      local from_left, from_right = forward:transduce(xs), backward:transduce(reversed)
      for i, label in ipairs(sentence.labels) do
        local h = dgl.concatenate { from_left[i], from_right[n + 1 - i] }
        losses[#losses + 1] = dgl.pickneglogsoftmax(O * dgl.tanh(H * h), label)
      end
    end
    return losses
  end
end
