-- A transformer of two layers, whose mean output classifies a sentence. Each sentence is a matrix of its own length.
local dgl = require "dgl"
local each = require "each"

local LAYERS, HEADS, POSITIONS = 2, 4, 64

---@param model dgl.Model
---@param job Job
---@return Losses
return function(model, job)
  local reviews, words = require "reviews"(job)
  local embed, place, layers = model:lookup(words, job.embed), model:lookup(POSITIONS, job.embed), {}
  for l = 1, LAYERS do
    layers[l] = dgl.nn.transformer_layer(model, { input = job.embed, heads = HEADS, hidden = job.hidden })
  end
  local W, b = model:parameter({ 5, job.embed }, { init = 0 }), model:parameter(5, { init = 0 })

  return each(reviews, function(review)
    local columns = {}
    for i, id in ipairs(review.ids) do
      columns[i] = embed[id] + place[i]
    end
    local x = dgl.concatenate_cols(columns)
    for _, layer in ipairs(layers) do
      x = layer(x)
    end
    return dgl.pickneglogsoftmax(W * x:mean_dim(2) + b, review.label)
  end)
end
