-- Trains the transition-based dependency parser of networks/parser.lua, and parses text with it.
local dgl = require "dgl"
local parser = require "networks.parser"
local train_or_load = require "shared.train_or_load"

local options, saved = dgl.flags.training("Trains a dependency parser on CoNLL-U. It parses from the words alone.", {
  { "epochs", 20 },
  { "rate", 0.003 },
  { "embed", 64, "Size of a word's vector." },
  { "spelling", 128, "Size of what an LSTM makes of a word's characters." },
  { "hidden", 200, "Size of the states of the LSTMs over the sentence." },
  { "dropout", 0.3, "Share of each layer's input to drop.", takes = "rate" },
  { "predict", nil, "Text to parse, a sentence a line.", needs = "output" },
  { "output", nil, "Where to write its trees, as CoNLL-U.", needs = "predict" },
})

-- Data

local function read(path, generated)
  local sentences = path and dgl.data.conllu(path) or require("toy.treebank").sentences(generated)
  for s, sentence in ipairs(sentences) do
    for _, word in ipairs(sentence) do
      assert(word.head and word.head <= #sentence, ("%s: a word of sentence %d has no head in it"):format(path, s))
    end
  end
  return sentences
end

local train = not saved and read(options.train, 100)
local vocab = saved or parser.vocabularies(train)

-- Model

local model = dgl.model()
local network = parser.new(model, vocab, options)

---As in the CoNLL 2018 shared task: punctuation counts, and a label's subtype after the colon does not.
local function attachment_scores(sentences)
  local labelled, attached, all = 0, 0, 0
  for s, tree in ipairs(dgl.infer(sentences, network.parse)) do
    for i, gold in ipairs(sentences[s]) do
      local same_head, same_label = tree[i].head == gold.head, tree[i].deprel:match "[^:]*" == gold.deprel:match "[^:]*"
      labelled, attached, all =
        labelled + (same_head and same_label and 1 or 0), attached + (same_head and 1 or 0), all + 1
    end
  end
  return 100 * labelled / all, { UAS = 100 * attached / all }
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
    batch_loss = function(batch) return dgl.sum(dgl.map(batch, network.loss)) end,
    unit = "words",
    size = function(sentence) return #sentence end,
    metric = "LAS",
    mode = "max",
    evaluate = function() return attachment_scores(dev) end,
  }
end

train_or_load(options, model, fit, function(path)
  local labelled, others = attachment_scores(read(path))
  return ("LAS %.2f, UAS %.2f"):format(labelled, others.UAS)
end)

-- Prediction

if options.predict then
  local text = dgl.data.sentences(options.predict)
  for _, sentence in ipairs(text) do
    for i, form in ipairs(sentence) do
      sentence[i] = { form = form }
    end
  end
  dgl.data.write_conllu(options.output, dgl.infer(text, network.parse))
end
