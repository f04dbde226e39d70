-- A transition-based dependency parser, after Kiperwasser and Goldberg (2016): a BiLSTM reads the words and their
-- characters, and a classifier chooses arc-hybrid moves. Each move depends on a score that the script has just read. It
-- is written for one sentence, and dgl.map batches the sentences.
local dgl = require "dgl"
local transitions = require "networks.arc_hybrid"

local CHARACTER, CHOICE = 32, 100

local parser = {}

function parser.vocabularies(sentences)
  local vocab = { characters = dgl.vocab() }
  for _, column in ipairs { "form", "deprel", "upos", "feats" } do
    vocab[column] = dgl.vocab()
    for _, sentence in ipairs(sentences) do
      for _, word in ipairs(sentence) do
        vocab[column]:add(word[column])
      end
    end
  end
  for id = 1, #vocab.form do
    for character in vocab.form:word(id):gmatch(utf8.charpattern) do
      vocab.characters:add(character)
    end
  end
  vocab.feats = vocab.feats:cut { min_count = 10 }
  for column, words in pairs(vocab) do
    words:freeze { unknown = column ~= "deprel" and "<unk>" or nil }
  end
  return vocab
end

---@param options { embed: integer, spelling: integer, hidden: integer, dropout: number }
function parser.new(model, vocab, options)
  local hidden = options.hidden
  local embed = model:lookup(#vocab.form, options.embed, { name = "words" })
  local embed_character = model:lookup(#vocab.characters, CHARACTER, { name = "characters" })
  local speller = dgl.nn.birnn(model, { input = CHARACTER, hidden = options.spelling })
  local lower =
    dgl.nn.birnn(model, { input = options.embed + options.spelling, hidden = hidden, dropout = options.dropout })
  local upper = dgl.nn.birnn(model, { input = hidden, hidden = hidden, dropout = options.dropout })
  local nothing = model:parameter(hidden, { name = "nothing" }) -- stands for the root, and for an empty place
  local mover = dgl.nn.mlp(model, { input = 3 * hidden, hidden = CHOICE, output = 3, dropout = options.dropout })
  local labeller =
    dgl.nn.mlp(model, { input = 2 * hidden, hidden = CHOICE, output = #vocab.deprel, dropout = options.dropout })
  -- Tags are never an input. Predicting them in training teaches the lower layer the morphology.
  local upos = dgl.nn.standard_softmax(model, { input = hidden, classes = #vocab.upos })
  local feats = dgl.nn.standard_softmax(model, { input = hidden, classes = #vocab.feats })

  ---Each word's vector in the upper layer and in the lower. In training, a rare word often passes for an unknown one.
  local function encode(sentence, training)
    local inputs = {}
    for i, word in ipairs(sentence) do
      local characters = {}
      for character in word.form:gmatch(utf8.charpattern) do
        characters[#characters + 1] = embed_character[vocab.characters:id(character)]
      end
      local forgotten = training and math.random() < 2 / (2 + vocab.form:count(word.form))
      inputs[i] =
        dgl.concatenate { embed[vocab.form:id(forgotten and "<unk>" or word.form)], speller:encode(characters) }
    end
    local below = lower:transduce(inputs)
    local vectors = upper:transduce(below)
    for i, vector in ipairs(vectors) do
      vectors[i] = vector:dropout(options.dropout)
    end
    return vectors, below
  end

  ---The log-probabilities of the moves, which are −∞ for those that are not allowed.
  local function score_moves(vectors, state)
    local second, top, front = state:focus()
    local seen = dgl.concatenate { vectors[second] or nothing, vectors[top] or nothing, vectors[front] or nothing }
    return mover(seen):log_softmax(state:allowed())
  end

  local function score_labels(vectors, dependent, head)
    return labeller(dgl.concatenate { vectors[dependent], vectors[head] or nothing })
  end

  ---The parser follows its own choices, right or wrong, and learns the moves that do least harm from there.
  local function loss(sentence)
    local vectors, below = encode(sentence, true)
    local state, losses = transitions.start(#sentence), {}
    while not state:is_final() do
      local scores, best = score_moves(vectors, state), state:best_moves(sentence)
      losses[#losses + 1] = -scores:select_rows(best):logsumexp_dim()
      state:make(math.random() < 0.9 and scores:value():argmax() or best[math.random(#best)])
    end
    for i, word in ipairs(sentence) do
      losses[#losses + 1] = score_labels(vectors, i, word.head):pickneglogsoftmax(vocab.deprel:id(word.deprel))
        + upos:neg_log_softmax(below[i], vocab.upos:id(word.upos))
        + feats:neg_log_softmax(below[i], vocab.feats:id(word.feats))
    end
    return dgl.sum(losses)
  end

  local function parse(sentence)
    local vectors, state = encode(sentence), transitions.start(#sentence)
    while not state:is_final() do
      state:make(score_moves(vectors, state):value():argmax())
    end
    return dgl.map(state.heads, function(head, i)
      local label = score_labels(vectors, i, head):value():argmax()
      return { id = i, form = sentence[i].form, head = head, deprel = vocab.deprel:word(label) }
    end)
  end

  return { loss = loss, parse = parse }
end

return parser
