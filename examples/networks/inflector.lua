-- An encoder-decoder with attention, after Luong et al. (2015), that spells the form of a word: from "gehen" and
-- "V;IND;PST;3;SG" to "ging". It is written for one word. In decoding, all hypotheses of all words run as one batch.
local dgl = require "dgl"

local BOUNDARY = "</w>"

local inflector = {}

local function ids_of(text, pattern, symbols)
  local ids = {}
  for symbol in text:gmatch(pattern) do
    ids[#ids + 1] = symbols:id(symbol)
  end
  return ids
end

local function characters_of(vocab, word) return ids_of(word, utf8.charpattern, vocab.characters) end
local function tags_of(vocab, item) return ids_of(item.tags, "[^;]+", vocab.tags) end

function inflector.vocabularies(items)
  local vocab = { characters = dgl.vocab(), tags = dgl.vocab() }
  vocab.characters:id(BOUNDARY)
  for _, item in ipairs(items) do
    characters_of(vocab, item.lemma .. item.form)
    tags_of(vocab, item)
  end
  vocab.characters:freeze { unknown = "?" }
  vocab.tags:freeze { unknown = "<unk>" }
  return vocab
end

---@param options { embed: integer, hidden: integer, dropout: number, width?: integer, best?: integer }
function inflector.new(model, vocab, options)
  local size, hidden, rate = options.embed, options.hidden, options.dropout
  local boundary = vocab.characters:id(BOUNDARY)
  local embed = model:lookup(#vocab.characters, size, { name = "characters" })
  local embed_tag = model:lookup(#vocab.tags, size, { name = "tags" })
  local encoder = dgl.nn.birnn(model, { input = size, hidden = hidden, dropout = rate })
  local decoder = dgl.nn.lstm(model, { input = 2 * size + hidden, hidden = hidden, dropout = rate })
  local query = dgl.nn.linear(model, { input = hidden, output = hidden })
  local output = dgl.nn.mlp(model, { input = 2 * hidden, hidden = hidden, output = #vocab.characters, dropout = rate })

  ---The decoder's first state, and its step: from a state and the last character to the next one's scores and state.
  local function encode(item)
    local inputs, tags = { embed[boundary] }, { dgl.zeros(size) }
    for i, id in ipairs(characters_of(vocab, item.lemma)) do
      inputs[i + 1] = embed[id]
    end
    inputs[#inputs + 1] = embed[boundary]
    for i, id in ipairs(tags_of(vocab, item)) do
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
    local targets, losses = characters_of(vocab, item.form), {}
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

  return { loss = loss, inflect = inflect }
end

return inflector
