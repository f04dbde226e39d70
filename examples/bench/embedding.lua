-- A classifier in the manner of fastText: the mean of a sentence's words and pairs of words, from a million entries.
local dgl = require "dgl"
local each = require "each"

local ENTRIES = 1000000

---@param model dgl.Model
---@param job Job
---@return Losses
return function(model, job)
  local reviews = require "reviews"(job)
  for _, review in ipairs(reviews) do
    local ids = review.ids
    for i = 1, #ids - 1 do
      ids[#ids + 1] = (ids[i] * 116049371 + ids[i + 1]) % ENTRIES + 1
    end
  end
  local embed = model:lookup(ENTRIES, job.embed)
  local classify = dgl.nn.mlp(model, { input = job.embed, hidden = job.hidden, output = 5 })

  return each(
    reviews,
    function(review) return classify(embed[review.ids]:mean_batches()):pickneglogsoftmax(review.label) end
  )
end
