-- Trains the BiLSTM-CRF tagger of networks/tagger.lua, and tags text with it.
local dgl = require "dgl"
local tagger = require "networks.tagger"
local train_or_load = require "shared.train_or_load"

local options, saved = dgl.flags.training("Trains a tagger on CoNLL-U (*.conllu), or on lines of word|tag.", {
  { "epochs", 40 },
  { "patience", 7 },
  { "rate", 0.003 },
  { "embed", 64, "Size of a word's vector." },
  { "spelling", 200, "Size of what an LSTM makes of a word's characters." },
  { "hidden", 200, "Size of the state of the LSTM over the sentence." },
  { "dropout", 0.45, "Share of each layer's input to drop.", takes = "rate" },
  { "vectors", nil, "Word vectors of the size --embed. All their words join the vocabulary.", takes = "file" },
  { "predict", nil, "Text to tag, a sentence a line.", takes = "file" },
})

-- Data

local function read(path, generated)
  if not path then return require("toy.english").tagged(generated) end
  if not path:find "%.conllu[.gz]*$" then return dgl.data.tagged(path) end
  local sentences = {}
  for sentence in dgl.data.stream.conllu(path) do
    local words, tags = {}, {}
    for i, word in ipairs(sentence) do
      words[i], tags[i] = word.form, word.upos
    end
    sentences[#sentences + 1] = { words = words, tags = tags }
  end
  return sentences
end

local train = not saved and read(options.train, 200)
local vocab = saved or tagger.vocabularies(train, options.vectors)

-- Model

local model = dgl.model()
local network = tagger.new(model, vocab, options)

local function accuracy(sentences)
  local right, all = 0, 0
  for s, tags in ipairs(dgl.infer(sentences, function(sentence) return network.tag(sentence.words) end)) do
    for i, gold in ipairs(sentences[s].tags) do
      right, all = right + (tags[i] == gold and 1 or 0), all + 1
    end
  end
  return 100 * right / all
end

-- Training

local function fit()
  if options.vectors then dgl.data.fill_lookup(network.embed, vocab.words, options.vectors, { lowercase = true }) end
  local trainer, dev = dgl.trainer.adam(model, { learning_rate = options.rate }), read(options.dev, 100)
  dgl.train {
    flags = options,
    model = model,
    trainer = trainer,
    schedule = dgl.schedule.plateau(trainer, { mode = "max", patience = 1 }),
    keep = vocab,
    data = train,
    loss = network.loss,
    unit = "words",
    size = function(sentence) return #sentence.words end,
    metric = "accuracy",
    mode = "max",
    evaluate = function() return accuracy(dev) end,
  }
end

train_or_load(options, model, fit, function(path) return ("accuracy %.2f"):format(accuracy(read(path))) end)

-- Prediction

local text = options.predict and dgl.data.sentences(options.predict) or {}
for s, tags in ipairs(dgl.infer(text, network.tag)) do
  for i, word in ipairs(text[s]) do
    io.write(word, "|", tags[i], i < #tags and " " or "\n")
  end
end
