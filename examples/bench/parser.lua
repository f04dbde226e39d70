-- The transition-based parser of the examples, which reads a score at every move.
local dgl = require "dgl"
local each = require "each"
local parser = require "networks.parser"

---@param model dgl.Model
---@param job Job
---@return Losses
return function(model, job)
  local sentences = dgl.data.conllu(job.data .. "/ud/tr_imst-ud-dev.conllu")
  local options = { embed = job.embed, spelling = 2 * job.embed, hidden = job.hidden, dropout = 0 }
  return each(sentences, parser.new(model, parser.vocabularies(sentences), options).loss, dgl.map)
end
