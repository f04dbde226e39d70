-- An LSTM language model, trained by several processes that share its parameters.
local argparse = require "argparse"
local dgl = require "dgl"

local function at_least(least)
  return function(text)
    local n = text:find "^%d+$" and math.tointeger(tonumber(text))
    return n and n >= least and n or nil, ("expected a whole number from %d, got '%s'"):format(least, text)
  end
end

local parser = argparse("rnnlm_parallel.lua", "Trains a language model in several processes.")
parser:argument("cores", "Workers to start.", nil, at_least(1))
parser:argument("train", "Training text, a sentence a line.")
parser:argument("dev", "Held-out text, which chooses the best model.")
parser:argument("epochs", "Passes over the training text. Without it, Ctrl-C ends the run.", nil, at_least(1)):args "?"
parser:option("--embed", "Size of a word's vector.", "8", at_least(1))
parser:option("--hidden", "Size of the LSTM's state.", "24", at_least(1))
parser:option("--layers", "Layers of the LSTM.", "2", at_least(1))
parser:option("--dev-every", "Sentences between evaluations; 0 is an epoch.", "5000", at_least(0))
parser:option("--report-every", "Sentences between the first worker's lines; 0 is none.", "10", at_least(0))
parser:option("--save", "Write the best model here.")
local options = parser:parse()

local vocab = dgl.vocab()
local boundary = vocab:id "</s>"

---Reads sentences as ids, each ending in a boundary, and counts the ids.
local function read(path)
  local sentences, words = dgl.data.sentences(path), 0
  if #sentences == 0 then parser:error(path .. " has no sentences") end
  for s, sentence in ipairs(sentences) do
    local ids = { [#sentence + 1] = boundary }
    for i, word in ipairs(sentence) do
      ids[i] = vocab:id(word)
    end
    sentences[s], words = ids, words + #ids
  end
  return sentences, words
end

local train = read(options.train)
vocab:freeze { unknown = "<unk>" }
local dev, dev_words = read(options.dev)

local model = dgl.model()
local embed = model:lookup(#vocab, options.embed)
local lstm = dgl.nn.lstm(model, { input = options.embed, hidden = options.hidden, layers = options.layers })
local softmax = dgl.nn.standard_softmax(model, { input = options.hidden, classes = #vocab })

local result = dgl.parallel.train {
  workers = options.cores,
  trainer = dgl.trainer.sgd(model, { learning_rate = 0.2 }),
  train = train,
  dev = dev,
  epochs = options.epochs,
  dev_every = options.dev_every,
  report_every = options.report_every,
  learn = function(sentence, training)
    dgl.graph { inference = not training }
    local state, previous, losses = lstm:start(), boundary, {}
    for i, id in ipairs(sentence) do
      state, previous = state:step(embed[previous]), id
      losses[i] = softmax:neg_log_softmax(state:output(), id)
    end
    return dgl.sum(losses)
  end,
  save = options.save and function() dgl.checkpoint.save(options.save, { model = model, vocab = vocab }) end,
}
print(("best dev perplexity %.2f"):format(math.exp(result.best_dev_loss / dev_words)))
