-- The BiLSTM-CRF tagger of the examples.
local dgl = require "dgl"
local each = require "each"
local tagger = require "networks.tagger"

---@param model dgl.Model
---@param job Job
---@return Losses
return function(model, job)
  local sentences = dgl.data.tagged(job.data .. "/wikiner/dev.txt")
  local options = { embed = job.embed, spelling = job.hidden, hidden = job.hidden, dropout = 0 }
  local network = tagger.new(model, tagger.vocabularies(sentences), options)
  local transitions = network.crf.transitions
  transitions:set(dgl.tensor(0, transitions:shape())) -- or the loss would depend on the luck of the draw
  return each(sentences, network.loss)
end
