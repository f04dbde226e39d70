-- The encoder-decoder with attention of the examples.
local dgl = require "dgl"
local each = require "each"
local inflector = require "networks.inflector"

---@param model dgl.Model
---@param job Job
---@return Losses
return function(model, job)
  local items = dgl.data.pairs(job.data .. "/inflection/german-train-high", { columns = { "lemma", "form", "tags" } })
  local options = { embed = job.embed, hidden = job.hidden, dropout = 0 }
  return each(items, inflector.new(model, inflector.vocabularies(items), options).loss)
end
