-- An encoder-decoder with attention, after Luong et al. (2015), that spells the form of a word: from "gehen" and
-- "V;IND;PST;3;SG" to "ging". It is written for one word. In decoding, all hypotheses of all words run as one batch.
local dgl = require "dgl"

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

local vocab = saved or { characters = dgl.vocab(), tags = dgl.vocab() }
local boundary = vocab.characters:id "</w>"

local function ids_of(text, pattern, symbols)
  local ids = {}
  for symbol in text:gmatch(pattern) do
    ids[#ids + 1] = symbols:id(symbol)
  end
  return ids
end

local function characters_of(word) return ids_of(word, utf8.charpattern, vocab.characters) end
local function tags_of(item) return ids_of(item.tags, "[^;]+", vocab.tags) end

local train = saved and {} or read(options.train, 500)
for _, item in ipairs(train) do
  characters_of(item.lemma .. item.form)
  tags_of(item)
end
vocab.characters:freeze { unknown = "?" }
vocab.tags:freeze { unknown = "<unk>" }

-- Model

local size, hidden, rate = options.embed, options.hidden, options.dropout
local model = dgl.model()
local embed = model:lookup(#vocab.characters, size, { name = "characters" })
local embed_tag = model:lookup(#vocab.tags, size, { name = "tags" })
local encoder = dgl.nn.birnn(model, { input = size, hidden = hidden, dropout = rate })
local decoder = dgl.nn.lstm(model, { input = 2 * size + hidden, hidden = hidden, dropout = rate })
local query = dgl.nn.linear(model, { input = hidden, output = hidden })
local output = dgl.nn.mlp(model, { input = 2 * hidden, hidden = hidden, output = #vocab.characters, dropout = rate })

---The decoder's first state, and its step: from a state and the last character to the next one's scores and state.
local function encode(item)
  local inputs, tags = { embed[boundary] }, { dgl.zeros(size) }
  for i, id in ipairs(characters_of(item.lemma)) do
    inputs[i + 1] = embed[id]
  end
  inputs[#inputs + 1] = embed[boundary]
  for i, id in ipairs(tags_of(item)) do
    tags[i] = embed_tag[id]
  end
  local memory, wanted = dgl.concatenate_cols(encoder:transduce(inputs)), dgl.sum(tags)

  local function step(state, previous)
    local lstm = state.lstm:step(dgl.concatenate { embed[previous], wanted, state.context })
    local context = dgl.attention(query(lstm:output()), memory, memory)
    return output(dgl.concatenate { lstm:output(), context }), { lstm = lstm, context = context }
  end
  return { lstm = decoder:start(), context = memory:pick(1, 2) }, step
end

local function loss(item)
  local state, step = encode(item)
  local targets, losses = characters_of(item.form), {}
  targets[#targets + 1] = boundary
  for i, id in ipairs(targets) do
    local scores, following = step(state, targets[i - 1] or boundary)
    losses[i], state = dgl.cross_entropy(scores, id, { smoothing = 0.1 }), following
  end
  return dgl.sum(losses)
end

---The likeliest forms, best first.
local function inflect(item)
  local start, step = encode(item)
  local search =
    { first = boundary, stop = boundary, width = options.width, best = options.best, max_length = #item.lemma + 20 }
  local forms = {}
  for rank, found in ipairs(dgl.beam_search(start, step, search)) do
    local characters = {}
    for i, id in ipairs(found.symbols) do
      characters[i] = vocab.characters:word(id)
    end
    forms[rank] = table.concat(characters)
  end
  return forms
end

local function accuracy(items)
  local right = 0
  for i, forms in ipairs(dgl.infer(items, inflect)) do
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
    loss = loss,
    unit = "characters",
    size = function(item) return utf8.len(item.form) + 1 end,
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

-- Prediction

local items = options.predict and dgl.data.pairs(options.predict, { columns = { "lemma", "tags" } }) or {}
for i, forms in ipairs(dgl.infer(items, inflect)) do
  for _, form in ipairs(forms) do
    print(items[i].lemma, form, items[i].tags)
  end
end
