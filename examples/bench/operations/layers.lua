-- A timing of each layer of dgl.nn, called for one example at a time. All sequences are equally long, and all trees
-- have one shape, which is the best case for a peer that is batched by hand.
local dgl = require "dgl"

local SIZES = { examples = 32, length = 16, size = 128, heads = 4, tags = 17, classes = 64, words = 8192, prompt = 500 }
local SIZE, SQUARE = SIZES.size, { input = SIZES.size, hidden = SIZES.size }

local function word_at(i) return i * 7919 % SIZES.words + 1 end

-- Each of these runs a layer on the vectors of example e, and returns a list of results.

local function each(layer, xs)
  local ys = {}
  for i, x in ipairs(xs) do
    ys[i] = layer(x)
  end
  return ys
end

local function transduce(layer, xs) return layer:transduce(xs) end
local function as_matrix(layer, xs) return { layer(dgl.concatenate_cols(xs)) } end

local function as_leaves(layer, xs)
  local function node(first, last)
    if first == last then return layer:node(xs[first]) end
    local middle = (first + last) // 2
    return layer:node(nil, { node(first, middle), node(middle + 1, last) })
  end
  return { node(1, #xs):output() }
end

local function predict_words(layer, xs, e)
  local losses = {}
  for i, x in ipairs(xs) do
    losses[i] = layer:neg_log_softmax(x, word_at((e - 1) * #xs + i))
  end
  return losses
end

local function score_tags(layer, xs)
  local tags = {}
  for i = 1, #xs do
    tags[i] = i % SIZES.tags + 1
  end
  return { layer:loss(xs, tags) }
end

---Word w is in class (w - 1) % classes, and `path` names a class.
local function clustered(path)
  return function(make, model)
    local name, vocab = os.tmpname(), dgl.vocab()
    local _ <close> = setmetatable({}, { __close = function() os.remove(name) end })
    local file = assert(io.open(name, "w"))
    for w = 1, SIZES.words do
      file:write(path((w - 1) % SIZES.classes), "\t", w, "\n")
    end
    file:close()
    return make(model, { input = SIZE, clusters = name, vocab = vocab })
  end
end

local function bits(class)
  local path = {}
  for i = 1, math.log(SIZES.classes, 2) do
    path[i] = class % 2
    class = class // 2
  end
  return table.concat(path, " ")
end

local ATTENTION = { input = SIZE, heads = SIZES.heads, causal = true }

-- The options, or a function that makes the layer; how it is run; and the size of its inputs.
local CASES = {
  linear = { { input = SIZE, output = SIZE }, each },
  mlp = { { input = SIZE, hidden = SIZE, output = SIZE }, each },
  rnn = { SQUARE, transduce },
  lstm = { SQUARE, transduce },
  coupled_lstm = { SQUARE, transduce },
  gru = { SQUARE, transduce },
  birnn = { { input = SIZE, hidden = SIZE, layers = 3 }, transduce },
  child_sum_tree_lstm = { SQUARE, as_leaves },
  nary_tree_lstm = { SQUARE, as_leaves },
  unidirectional_tree_lstm = { SQUARE, as_leaves },
  bidirectional_tree_lstm = { SQUARE, as_leaves },
  standard_softmax = { { input = SIZE, classes = SIZES.words }, predict_words },
  class_factored_softmax = { clustered(tostring), predict_words },
  hierarchical_softmax = { clustered(bits), predict_words },
  multi_head_attention = { ATTENTION, as_matrix },
  transformer_layer = { ATTENTION, as_matrix },
  crf = { { tags = SIZES.tags }, score_tags, SIZES.tags },
}

---@return Timing
local function training(name)
  local function start(clock)
    local options, run, size = table.unpack(CASES[name] or error(("the layer %s has no case"):format(name), 0))
    local model, vector = dgl.model(), dgl.random_uniform(size or SIZE, -1, 1):value()
    local layer = type(options) == "table" and dgl.nn[name](model, options) or options(dgl.nn[name], model)
    return function()
      dgl.graph()
      model:zero_gradients()
      local inputs, results = {}, {}
      for e = 1, SIZES.examples do
        inputs[e] = {}
        for i = 1, SIZES.length do
          inputs[e][i] = dgl.input(vector)
        end
      end
      local began = clock()
      for e, xs in ipairs(inputs) do
        results[e] = run(layer, xs, e)
      end
      local forward = clock() - began
      for e, ys in ipairs(results) do
        results[e] = dgl.sum(ys)
      end
      local loss = dgl.sum(results):sum_elems()
      began = clock()
      loss:backward { full = true }
      return forward, clock() - began
    end
  end
  local label = ("%d × %d vectors"):format(SIZES.examples, SIZES.length)
  return { name = name, label = label, kind = "layer", peer = SIZES, start = start }
end

---One sequence goes on after a prompt, and is read at each position. `carry` prepares a state for the next.
---@return Timing
local function decoding(label, carry)
  local function start(clock)
    local layer, vector = dgl.nn.transformer_layer(dgl.model(), ATTENTION), dgl.random_uniform(SIZE, -1, 1):value()
    local prompt = layer:start():step(dgl.random_uniform({ SIZE, SIZES.prompt }, -1, 1)):detach()
    return function()
      dgl.graph { inference = true }
      local state, began = layer:start(prompt), clock()
      for _ = 1, SIZES.length do
        state = state:step(vector)
        state:output():value()
        state = carry(layer, state)
      end
      return clock() - began
    end
  end
  label = ("%d positions after %d, %s"):format(SIZES.length, SIZES.prompt, label)
  return { name = "decoding", label = label, kind = "layer", peer = SIZES, start = start }
end

local names, timings = {}, {}
for name in pairs(dgl.nn) do
  names[#names + 1] = name
end
table.sort(names)
for i, name in ipairs(names) do
  timings[i] = training(name)
end
timings[#timings + 1] = decoding("in one graph", function(_, state) return state end)
timings[#timings + 1] = decoding("a graph each", function(layer, state)
  local kept = state:detach()
  dgl.graph { inference = true }
  return layer:start(kept)
end)
return timings
