-- A convolutional classifier of grey pictures, written for one picture at a time.
local dgl = require "dgl"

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

---3 × 3 filters, then pooling, which halves the picture's sides.
local function convolution(channels, count)
  local filters, bias = model:parameter { 3, 3, channels, count }, model:parameter(count, { init = 0 })
  return function(x) return x:conv2d(filters, bias, { 1, 1 }, false):maxpooling2d({ 2, 2 }, { 2, 2 }):relu() end
end

local first, second = convolution(1, options.filters), convolution(options.filters, 2 * options.filters)
local features = (sizes.rows // 4) * (sizes.columns // 4) * 2 * options.filters
local classify =
  dgl.nn.mlp(model, { input = features, hidden = options.hidden, output = sizes.classes, dropout = options.dropout })

local function scores(image) return classify(second(first(dgl.input(image) / 255)):reshape(features)) end
local function predict(image) return scores(image):value():argmax() - 1 end

local function accuracy(examples)
  local right = 0
  for i, label in ipairs(dgl.infer(examples, function(example) return predict(example.image) end)) do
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
    loss = function(example) return scores(example.image):pickneglogsoftmax(example.label + 1) end,
    unit = "pictures",
    metric = "accuracy",
    mode = "max",
    evaluate = function() return accuracy(dev) end,
  }
end

if saved then
  model:load(options.load)
else
  fit()
end
if options.test then print(("test accuracy %.2f"):format(accuracy(read(options.test)))) end
for _, label in ipairs(dgl.infer(options.predict and dgl.data.idx(options.predict) or {}, predict)) do
  print(label)
end
