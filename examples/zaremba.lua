-- The small language model of Zaremba, Sutskever and Vinyals (2014). The text is one long sequence: the LSTM's state is
-- carried from each window to the next, and the gradient stops at the window's edge.
local dgl = require "dgl"
local train_or_load = require "shared.train_or_load"

local options, saved = dgl.flags.training("Trains a language model on running text, a sentence a line.", {
  { "epochs", 13 },
  { "batch", 20, "Parts of the text that are read side by side." },
  { "rate", 1.0, "SGD's learning rate." },
  { "steady", 4, "Epochs at that rate. It is halved for each later one." },
  { "window", 20, "Words that the gradient goes back." },
  { "hidden", 200, "Size of a word's vector, and of the LSTM's state." },
  { "layers", 2, "Layers of the LSTM." },
  { "prompt", nil, "Words for the sample to begin with." },
  { "sample", 30, "Words to sample at the end.", takes = "count", free = true },
})

-- Text

local vocab = saved and saved.vocab or dgl.vocab()
local boundary = vocab:id "</s>"

local function read(path, generated)
  local ids = { boundary }
  for _, sentence in ipairs(path and dgl.data.sentences(path) or require("toy.english").sentences(generated)) do
    for _, word in ipairs(sentence) do
      ids[#ids + 1] = vocab:id(word)
    end
    ids[#ids + 1] = boundary
  end
  return ids
end

---Cuts the text into parts of equal length, and those into windows. Step t of a window lists a word of each part, and
---its last step, which is only predicted, is the first of the next window.
local function windows_of(ids, parts, length)
  local windows, steps = {}, (#ids - 1) // parts
  assert(steps > 0, "the text is too short")
  for first = 0, steps - 1, length do
    local window = {}
    for t = first, math.min(first + length, steps) do
      local words = {}
      for part = 1, parts do
        words[part] = ids[(part - 1) * steps + t + 1]
      end
      window[#window + 1] = words
    end
    windows[#windows + 1] = window
  end
  return windows
end

local train = not saved and read(options.train, 1500)
vocab:freeze { unknown = "<unk>" }

-- Model

local model = dgl.model()
local embed = model:lookup(#vocab, options.hidden, { name = "embed" })
local lstm =
  dgl.nn.lstm(model, { input = options.hidden, hidden = options.hidden, layers = options.layers, forget_bias = 0 })
local softmax = dgl.nn.standard_softmax(model, { input = options.hidden, classes = #vocab })

---The loss summed over the steps and averaged over the parts, and the state to go on from.
local function window_loss(window, carried)
  local state, losses = lstm:start(carried), {}
  for t = 1, #window - 1 do
    state = state:step(embed[window[t]])
    losses[t] = softmax:neg_log_softmax(state:output(), window[t + 1])
  end
  return dgl.sum(losses):mean_batches(), state:detach()
end

local function perplexity(ids)
  local total, carried = 0, nil
  for _, window in ipairs(windows_of(ids, 1, 200)) do
    dgl.graph { inference = true }
    local loss, after = window_loss(window, carried)
    total, carried = total + loss:scalar(), after
  end
  return math.exp(total / (#ids - 1))
end

-- Training

local function fit()
  for _, p in ipairs(model:parameters()) do
    p:set(dgl.random_uniform(p:shape(), -0.1, 0.1):value())
  end
  local trainer, dev, state = dgl.trainer.sgd(model, { clip = 5 }), read(options.dev, 200), {}
  dgl.train {
    flags = options,
    model = model,
    trainer = trainer,
    keep = { vocab = vocab },
    state = state,
    data = windows_of(train, options.batch, options.window),
    batch = 1,
    shuffle = false,
    unit = "words",
    size = function(window) return (#window - 1) * options.batch end,
    before_epoch = function(epoch)
      trainer.learning_rate, state.carried = options.rate / 2 ^ math.max(epoch - options.steady, 0), nil
    end,
    batch_loss = function(batch)
      local loss, carried = window_loss(batch[1], state.carried)
      state.carried = carried
      return loss, #batch[1] - 1
    end,
    metric = "perplexity",
    evaluate = function() return perplexity(dev) end,
  }
end

train_or_load(options, model, fit, function(path) return ("perplexity %.2f"):format(perplexity(read(path))) end)

-- Sampling

dgl.graph { inference = true }
local state, words = lstm:start():step(embed[boundary]), {}
for word in (options.prompt or ""):gmatch "[^ \t]+" do
  state, words[#words + 1] = state:step(embed[vocab:id(word)]), word
end
for _ = 1, options.sample do
  local id = softmax:sample(state:output())
  state, words[#words + 1] = state:step(embed[id]), vocab:word(id)
end
if words[1] then print("sample: " .. table.concat(words, " ")) end
