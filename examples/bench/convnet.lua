-- The convolutional classifier of the examples, on generated pictures of the size of MNIST's.
local convnet = require "networks.convnet"
local dgl = require "dgl"
local each = require "each"

local PICTURES, SIDE, CLASSES = 1024, 28, 10

-- Noise with a bright line, whose place is the label. A harder task would make the loss a matter of luck.
local function draw(label)
  local pixels = {}
  for i = 1, SIDE * SIDE do
    pixels[i] = math.random(0, 100) + ((i - 1) % SIDE == 2 * label + 4 and 155 or 0)
  end
  return { image = dgl.tensor(pixels, { SIDE, SIDE }), label = label }
end

---@param model dgl.Model
---@param job Job
---@return Losses
return function(model, job)
  local examples = {}
  for i = 1, math.min(job.count, PICTURES) do
    examples[i] = draw(i % CLASSES)
  end
  local options = { filters = job.embed, hidden = job.hidden, dropout = 0 }
  return each(examples, convnet.new(model, { rows = SIDE, columns = SIDE, classes = CLASSES }, options).loss)
end
