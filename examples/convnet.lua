-- Trains the convolutional classifier of networks/convnet.lua, and labels pictures with it.
local convnet = require "networks.convnet"
local dgl = require "dgl"
local train_or_load = require "shared.train_or_load"

local about =
  "Trains a classifier on MNIST's kind of files. Name X-images-idx3-ubyte; X-labels-idx1-ubyte is beside it."
local options, saved = dgl.flags.training(about, {
  { "train", needs = false },
  { "dev", nil, "Held-out pictures, which choose the best epoch. By default, the last twelfth of --train." },
  { "epochs", 8, free = false }, -- the schedule depends on it
  { "batch", 64 },
  { "rate", 0.002 },
  { "filters", 16, "Filters of the first layer. The second has twice as many." },
  { "hidden", 128, "Size of the layer after them." },
  { "dropout", 0.25, "Share of that layer to drop.", takes = "rate" },
  { "predict", nil, "Pictures to print the label of.", takes = "file" },
})

-- Data

local function read_files(path)
  local labels, found = path:gsub("images([-.])idx3([^/]*)$", "labels%1idx1%2")
  assert(found == 1, path .. " has no images-idx3 in its name, so its labels cannot be found")
  return dgl.data.idx(path), dgl.data.idx(labels)
end

local function examples_of(images, labels)
  assert(#images == #labels, "there are not as many labels as pictures")
  local examples = {}
  for i, image in ipairs(images) do
    examples[i] = { image = image, label = labels[i] }
  end
  return examples
end

local function read(path) return examples_of(read_files(path)) end

local function dimensions(examples)
  local shape, classes = examples[1].image:shape(), 0
  for _, example in ipairs(examples) do
    classes = math.max(classes, example.label + 1)
  end
  return { rows = shape[1], columns = shape[2], classes = classes }
end

local train = not saved and (options.train and read(options.train) or examples_of(require("toy.shapes").pictures(1200)))
local sizes = saved or dimensions(train)

-- Model

local model = dgl.model()
local network = convnet.new(model, sizes, options)

local function accuracy(examples)
  local right = 0
  for i, label in ipairs(dgl.infer(examples, function(example) return network.predict(example.image) end)) do
    right = right + (label == examples[i].label and 1 or 0)
  end
  return 100 * right / #examples
end

-- Training

local function fit()
  local dev = options.dev and read(options.dev) or {}
  for i = 1, options.dev and 0 or math.ceil(#train / 12) do
    dev[i] = table.remove(train)
  end
  local trainer = dgl.trainer.adam(model, { learning_rate = options.rate })
  dgl.train {
    flags = options,
    model = model,
    trainer = trainer,
    schedule = dgl.schedule.cosine(
      trainer,
      { steps = math.max(options.epochs, 1) * math.ceil(#train / options.batch) }
    ),
    keep = sizes,
    data = train,
    loss = network.loss,
    unit = "pictures",
    metric = "accuracy",
    mode = "max",
    evaluate = function() return accuracy(dev) end,
  }
end

train_or_load(options, model, fit, function(path) return ("accuracy %.2f"):format(accuracy(read(path))) end)
for _, label in ipairs(dgl.infer(options.predict and dgl.data.idx(options.predict) or {}, network.predict)) do
  print(label)
end
