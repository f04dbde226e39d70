-- A BiLSTM-CRF tagger that also reads each word's characters, after Lample et al. (2016). It is written for one
-- sentence, and for one word of it: dgl batches both.
local dgl = require "dgl"

local CHARACTER = 32

local tagger = {}

---`vectors` names a file of word vectors, whose words all join the vocabulary.
function tagger.vocabularies(sentences, vectors)
  local words, characters, tags = dgl.vocab(), dgl.vocab(), dgl.vocab()
  for _, sentence in ipairs(sentences) do
    words:add(sentence.words)
    tags:add(sentence.tags)
    for character in table.concat(sentence.words):gmatch(utf8.charpattern) do
      characters:add(character)
    end
  end
  if vectors then
    for entry in dgl.data.stream.vectors(vectors) do
      words:id(entry.word)
    end
  end
  return {
    words = words:freeze { unknown = "<unk>" },
    characters = characters:freeze { unknown = "<unk>" },
    tags = tags:freeze(),
  }
end

---@param options { embed: integer, spelling: integer, hidden: integer, dropout: number }
function tagger.new(model, vocab, options)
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

  return { embed = embed, crf = crf, loss = loss, tag = tag }
end

return tagger
