-- An LSTM language model, written for one sentence at a time: dgl does the batching.
local argparse = require "argparse"
local dgl = require "dgl"

local function at_least(least)
  return function(text)
    if text:find "^%d+$" and tonumber(text) >= least then return tonumber(text) end
    return nil, ("expected a whole number from %d, got '%s'"):format(least, text)
  end
end
local count = at_least(1)

local parser = argparse("rnnlm.lua", "Trains a language model, by default on generated sentences, and samples from it.")
parser:option("--train", "Training text, a sentence a line.")
parser:option("--dev", "Held-out text, to measure perplexity.")
parser:option("--epochs", "Passes over the training text.", "3", at_least(0))
parser:option("--batch", "Sentences per update.", "16", count)
parser:option("--embed", "Size of a word's vector.", "128", count)
parser:option("--hidden", "Size of the LSTM's state.", "256", count)
parser:option("--layers", "Layers of the LSTM.", "1", count)
parser:option("--classes", "Predict one of this many classes, then a word in it. Needs --train.", nil, count)
parser:option("--rate", "Adam's learning rate.", "0.002", tonumber)
parser:option("--samples", "Sentences to sample at the end.", "5", count)
parser:option("--load", "Start from this model, trained with the same text and sizes.")
parser:option("--save", "Write the model here after each epoch.")
local options = parser:parse()
if options.classes and not options.train then parser:error "--classes needs --train" end
if (options.train == nil) ~= (options.dev == nil) then parser:error "--train and --dev go together" end

-- Text

local vocab = dgl.vocab()
local boundary = vocab:id "</s>"

---Reads sentences as ids, each between two boundaries, and counts the ids that there are to predict.
local function read(path, generated)
  local sentences = path and dgl.data.sentences(path) or require("toy.english").sentences(generated)
  if #sentences == 0 then parser:error(path .. " has no sentences") end
  local predictions = 0
  for _, sentence in ipairs(sentences) do
    for i, word in ipairs(sentence) do
      sentence[i] = vocab:id(word)
    end
    table.insert(sentence, 1, boundary)
    table.insert(sentence, boundary)
    predictions = predictions + #sentence - 1
  end
  return sentences, predictions
end

local train, train_words = read(options.train, 4000)
vocab:freeze { unknown = "<unk>" }
local dev, dev_words = read(options.dev, 500)

-- Model

local model = dgl.model()
local embed = model:lookup(#vocab, options.embed)
local lstm = dgl.nn.lstm(model, { input = options.embed, hidden = options.hidden, layers = options.layers })

local function class_factored_softmax()
  local clusters = os.tmpname()
  local _ <close> = setmetatable({}, { __close = function() os.remove(clusters) end })
  dgl.tools.vocab(
    options.train,
    { vocab_size = #vocab, cutoff = 0, classes = options.classes, output_clusters = clusters }
  )
  return dgl.nn.class_factored_softmax(model, { input = options.hidden, clusters = clusters, vocab = vocab })
end

local softmax = options.classes and class_factored_softmax()
  or dgl.nn.standard_softmax(model, { input = options.hidden, classes = #vocab, name = "softmax" })
if options.load then model:load(options.load) end
local trainer = dgl.trainer.adam(model, { learning_rate = options.rate })

---The summed loss of a batch, and its number of predictions.
local function batch_loss(batch)
  local losses = {}
  for _, sentence in ipairs(batch) do
    local state = lstm:start()
    for i = 1, #sentence - 1 do
      state = state:step(embed[sentence[i]])
      losses[#losses + 1] = softmax:neg_log_softmax(state:output(), sentence[i + 1])
    end
  end
  return dgl.sum(losses), #losses
end

-- Training

local batches = dgl.data.batches(train, { size = options.batch })

local function train_epoch(epoch)
  local bar <close> = dgl.progress(train_words, { label = "epoch " .. epoch, unit = "words" })
  local total, seen = 0, 0
  for batch in batches:each() do
    dgl.graph()
    local loss, words = batch_loss(batch)
    total, seen = total + loss:scalar(), seen + words
    loss:backward()
    trainer:update()
    bar:advance(words, ("loss %.3f"):format(total / seen))
  end
end

local function dev_perplexity()
  local total = 0
  for batch in dgl.data.batches(dev, { size = options.batch, shuffle = false }):each() do
    dgl.graph { inference = true }
    total = total + batch_loss(batch):scalar()
  end
  return math.exp(total / dev_words)
end

print(("%d sentences, %d word types, %d weights"):format(#train, #vocab, model:count()))
print(("%s: dev perplexity %.2f"):format(options.load and "loaded" or "untrained", dev_perplexity()))
for epoch = 1, options.epochs do
  train_epoch(epoch)
  print(("epoch %d: dev perplexity %.2f"):format(epoch, dev_perplexity()))
  if options.save then model:save(options.save) end
end

-- Sampling

local function sample(longest)
  dgl.graph { inference = true }
  local state, id, words = lstm:start(), boundary, {}
  while #words < longest do
    state = state:step(embed[id])
    id = softmax:sample(state:output())
    if id == boundary then break end
    words[#words + 1] = vocab:word(id)
  end
  return table.concat(words, " ")
end

print "samples:"
for _ = 1, options.samples do
  print("  " .. sample(50))
end
