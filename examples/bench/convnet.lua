-- The convolutional classifier of the examples, on generated pictures of the size of MNIST's.
local convnet = require "networks.convnet"
local each = require "each"

local PICTURES, SIDE = 1024, 28

---@param model dgl.Model
---@param job Job
---@return Losses
return function(model, job)
  local examples, labels = require("toy.shapes").pictures(math.min(job.count, PICTURES), SIDE)
  for i, image in ipairs(examples) do
    examples[i] = { image = image, label = labels[i] }
  end
  local options = { filters = job.embed, hidden = job.hidden, dropout = 0 }
  return each(examples, convnet.new(model, { rows = SIDE, columns = SIDE, classes = 4 }, options).loss)
end
