-- An LSTM language model with a softmax over the whole vocabulary.
local dgl = require "dgl"

---@param model dgl.Model
---@param job Job
---@return Losses
return function(model, job)
  local vocab = dgl.vocab()
  local boundary = vocab:id "</s>"
  local corpus = {}
  for s, words in ipairs(dgl.data.sentences(job.data .. "/ptb/train.txt")) do
    local ids = { boundary }
    for i, word in ipairs(words) do
      ids[i + 1] = vocab:id(word)
    end
    ids[#ids + 1] = boundary
    corpus[s] = ids
  end

  local text = {}
  for s = 1, job.count do
    text[s] = { place = s, ids = corpus[(s - 1) % #corpus + 1] }
  end
  table.sort(text, function(a, b) return #a.ids > #b.ids or #a.ids == #b.ids and a.place < b.place end)

  local embed = model:lookup(#vocab, job.embed)
  local lstm = dgl.nn.lstm(model, { input = job.embed, hidden = job.hidden })
  local W, b = model:parameter { #vocab, job.hidden }, model:parameter(#vocab)

  return function(first, last)
    local losses = {}
    for s = first, last do
      local ids, state = text[s].ids, lstm:start()
      for i = 1, #ids - 1 do
        state = state:step(embed[ids[i]])
        losses[#losses + 1] = dgl.pickneglogsoftmax(W * state:output() + b, ids[i + 1])
      end
    end
    return losses
  end
end
