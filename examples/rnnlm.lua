-- An LSTM language model, written for one sentence at a time: dgl does the batching.
local argparse = require "argparse"
local dgl = require "dgl"

local function count(text)
  if text:find "^[1-9]%d*$" then return tonumber(text) end
  return nil, ("expected a whole number above 0, got '%s'"):format(text)
end

local parser = argparse("rnnlm.lua", "Trains a language model, by default on generated sentences, and samples from it.")
parser:option("--train", "Training text, a sentence a line.")
parser:option("--dev", "Held-out text, to measure perplexity.")
parser:option("--epochs", "Passes over the training text.", "3", count)
parser:option("--batch", "Sentences per update.", "16", count)
parser:option("--embed", "Size of a word's vector.", "128", count)
parser:option("--hidden", "Size of the LSTM's state.", "256", count)
parser:option("--layers", "Layers of the LSTM.", "1", count)
parser:option("--rate", "Adam's learning rate.", "0.002", tonumber)
parser:option("--samples", "Sentences to sample at the end.", "5", count)
local options = parser:parse()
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
local W, b = model:parameter { #vocab, options.hidden }, model:parameter(#vocab)
local trainer = dgl.trainer.adam(model, { learning_rate = options.rate })

---The summed loss of the batch that starts at `first`, and its number of predictions.
local function batch_loss(sentences, first)
  local losses = {}
  for s = first, math.min(first + options.batch - 1, #sentences) do
    local sentence, state = sentences[s], lstm:start()
    for i = 1, #sentence - 1 do
      state = state:step(embed[sentence[i]])
      losses[#losses + 1] = dgl.pickneglogsoftmax(W * state:output() + b, sentence[i + 1])
    end
  end
  return dgl.sum(losses), #losses
end

-- Training

local function shuffle(list)
  for i = #list, 2, -1 do
    local j = math.random(i)
    list[i], list[j] = list[j], list[i]
  end
end

local function train_epoch(epoch)
  local bar <close> = dgl.progress(train_words, { label = "epoch " .. epoch, unit = "words" })
  local total, seen = 0, 0
  shuffle(train)
  for first = 1, #train, options.batch do
    dgl.graph()
    local loss, words = batch_loss(train, first)
    total, seen = total + loss:scalar(), seen + words
    loss:backward()
    trainer:update()
    bar:advance(words, ("loss %.3f"):format(total / seen))
  end
end

local function dev_perplexity()
  local total = 0
  for first = 1, #dev, options.batch do
    dgl.graph { inference = true }
    total = total + batch_loss(dev, first):scalar()
  end
  return math.exp(total / dev_words)
end

print(("%d sentences, %d word types, %d weights"):format(#train, #vocab, model:count()))
print(("untrained: dev perplexity %.2f"):format(dev_perplexity()))
for epoch = 1, options.epochs do
  train_epoch(epoch)
  print(("epoch %d: dev perplexity %.2f"):format(epoch, dev_perplexity()))
end

-- Sampling

local function draw(probabilities)
  local rest = math.random()
  for id, p in ipairs(probabilities) do
    rest = rest - p
    if rest < 0 then return id end
  end
  return #probabilities -- rounding left the sum just under 1
end

local function sample(longest)
  dgl.graph { inference = true }
  local state, id, words = lstm:start(), boundary, {}
  while #words < longest do
    state = state:step(embed[id])
    id = draw(dgl.softmax(W * state:output() + b):value():flat())
    if id == boundary then break end
    words[#words + 1] = vocab:word(id)
  end
  return table.concat(words, " ")
end

print "samples:"
for _ = 1, options.samples do
  print("  " .. sample(50))
end
