-- A BiLSTM-CRF tagger that also reads each word's characters, after Lample et al. (2016). It is written for one
-- sentence, and for one word of it: dgl batches both.
local dgl = require "dgl"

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

local function vocabularies(sentences)
  local words, characters, tags = dgl.vocab(), dgl.vocab(), dgl.vocab()
  for _, sentence in ipairs(sentences) do
    words:add(sentence.words)
    tags:add(sentence.tags)
    for character in table.concat(sentence.words):gmatch(utf8.charpattern) do
      characters:add(character)
    end
  end
  if options.vectors then
    for entry in dgl.data.stream.vectors(options.vectors) do
      words:id(entry.word)
    end
  end
  return {
    words = words:freeze { unknown = "<unk>" },
    characters = characters:freeze { unknown = "<unk>" },
    tags = tags:freeze(),
  }
end

local train = not saved and read(options.train, 200)
local vocab = saved or vocabularies(train)

-- Model

local CHARACTER = 32
local model = dgl.model()
local embed = model:lookup(#vocab.words, options.embed, { name = "words" })
local embed_character = model:lookup(#vocab.characters, CHARACTER, { name = "characters" })
local speller = dgl.nn.birnn(model, { input = CHARACTER, hidden = options.spelling })
local reader = dgl.nn.birnn(model, { input = options.embed + options.spelling, hidden = options.hidden })
local score = dgl.nn.linear(model, { input = options.hidden, output = #vocab.tags })
local crf = dgl.nn.crf(model, { tags = #vocab.tags })

---In training, a rare word often passes for an unknown one, so that the model learns to go by the spelling.
local function represent(word, training)
  local characters = {}
  for character in word:gmatch(utf8.charpattern) do
    characters[#characters + 1] = embed_character[vocab.characters:id(character)]
  end
  local forgotten = training and math.random() < 1 / (1 + vocab.words:count(word))
  return dgl.concatenate { embed[vocab.words:id(forgotten and "<unk>" or word)], speller:encode(characters) }
end

local function emissions(words, training)
  local inputs = {}
  for i, word in ipairs(words) do
    inputs[i] = represent(word, training):dropout(options.dropout)
  end
  return score(dgl.concatenate_cols(reader:transduce(inputs)):dropout(options.dropout))
end

local function loss(sentence)
  local ids = {}
  for i, tag in ipairs(sentence.tags) do
    ids[i] = vocab.tags:id(tag)
  end
  return crf:loss(emissions(sentence.words, true), ids)
end

local function tag(words)
  local tags = crf:decode(emissions(words))
  for i, id in ipairs(tags) do
    tags[i] = vocab.tags:word(id)
  end
  return tags
end

local function accuracy(sentences)
  local right, all = 0, 0
  for s, tags in ipairs(dgl.infer(sentences, function(sentence) return tag(sentence.words) end)) do
    for i, gold in ipairs(sentences[s].tags) do
      right, all = right + (tags[i] == gold and 1 or 0), all + 1
    end
  end
  return 100 * right / all
end

-- Training

local function fit()
  if options.vectors then dgl.data.fill_lookup(embed, vocab.words, options.vectors, { lowercase = true }) end
  local trainer, dev = dgl.trainer.adam(model, { learning_rate = options.rate }), read(options.dev, 100)
  dgl.train {
    flags = options,
    model = model,
    trainer = trainer,
    schedule = dgl.schedule.plateau(trainer, { mode = "max", patience = 1 }),
    keep = vocab,
    data = train,
    loss = loss,
    unit = "words",
    size = function(sentence) return #sentence.words end,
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

local text = options.predict and dgl.data.sentences(options.predict) or {}
for s, tags in ipairs(dgl.infer(text, tag)) do
  for i, word in ipairs(text[s]) do
    io.write(word, "|", tags[i], i < #tags and " " or "\n")
  end
end
