-- Trains the encoder-decoder of networks/inflector.lua, and spells the forms of words with it.
local dgl = require "dgl"
local inflector = require "networks.inflector"
local train_or_load = require "shared.train_or_load"

local options, saved =
  dgl.flags.training("Trains an inflector on lines of lemma, form and tag;tag, with tabs between.", {
    { "epochs", 12 },
    { "rate", 0.003 },
    { "embed", 48, "Size of the vector of a character or a tag." },
    { "hidden", 128, "Size of the LSTMs' states." },
    { "dropout", 0.3, "Share of each layer's input to drop.", takes = "rate" },
    { "width", 4, "Hypotheses in the beam.", free = true },
    { "best", 1, "Forms to print for each line of --predict.", free = true },
    { "predict", nil, "Lines of lemma and tags to inflect." },
  })

-- Data

local function read(path, generated)
  if not path then return require("toy.verbs").forms(generated) end
  return dgl.data.pairs(path, { columns = { "lemma", "form", "tags" } })
end

local train = not saved and read(options.train, 500)
local vocab = saved or inflector.vocabularies(train)

-- Model

local model = dgl.model()
local network = inflector.new(model, vocab, options)

local function accuracy(items)
  local right = 0
  for i, forms in ipairs(dgl.infer(items, network.inflect)) do
    right = right + (forms[1] == items[i].form and 1 or 0)
  end
  return 100 * right / #items
end

-- Training

local function fit()
  local trainer, dev = dgl.trainer.adam(model, { learning_rate = options.rate }), read(options.dev, 50)
  dgl.train {
    flags = options,
    model = model,
    trainer = trainer,
    schedule = dgl.schedule.cosine(trainer, { steps = options.epochs * math.ceil(#train / options.batch) }),
    keep = vocab,
    data = train,
    loss = network.loss,
    unit = "characters",
    size = function(item) return utf8.len(item.form) + 1 end,
    metric = "accuracy",
    mode = "max",
    evaluate = function() return accuracy(dev) end,
  }
end

train_or_load(options, model, fit, function(path) return ("accuracy %.2f"):format(accuracy(read(path))) end)

-- Prediction

local items = options.predict and dgl.data.pairs(options.predict, { columns = { "lemma", "tags" } }) or {}
for i, forms in ipairs(dgl.infer(items, network.inflect)) do
  for _, form in ipairs(forms) do
    print(items[i].lemma, form, items[i].tags)
  end
end
