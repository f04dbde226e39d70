-- Two layers of GRUs, whose last state classifies a sentence.
local dgl = require "dgl"
local each = require "each"

---@param model dgl.Model
---@param job Job
---@return Losses
return function(model, job)
  local reviews, words = require "reviews"(job)
  local embed = model:lookup(words, job.embed)
  local gru = dgl.nn.gru(model, { input = job.embed, hidden = job.hidden, layers = 2 })
  local classify = dgl.nn.linear(model, { input = job.hidden, output = 5 })

  return each(reviews, function(review)
    local state = gru:start()
    for _, id in ipairs(review.ids) do
      state = state:step(embed[id])
    end
    return classify(state:output()):pickneglogsoftmax(review.label)
  end)
end
