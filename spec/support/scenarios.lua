-- Small pieces of real work to disturb. A scenario is a list of stages, each of which can be repeated after an error.
-- They take a table with a `folder`, which `build` has filled. If there is a list `tried`, only those stages count.
local dgl = require "dgl"

local SENTENCES = { { 1, 2, 3 }, { 1, 2 } }

local function build(s)
  dgl.seed(1)
  s.model = dgl.model { weight_decay = 0.01 }
  s.words = s.model:lookup(4, 3, { name = "words" })
  s.lstm = dgl.nn.lstm(s.model, { input = 3, hidden = 3, dropout = 0.25 })
  s.W, s.b = s.model:sub("top"):parameter { 3, 3 }, s.model:parameter(3, { init = { 1, 2, 3 } })
  s.trainer = dgl.trainer.adam(s.model, { learning_rate = 0.1 })
end

local function encode(s, sentence)
  local inputs = {}
  for i, word in ipairs(sentence) do
    inputs[i] = s.words[word]
  end
  return s.lstm:transduce(inputs)[#inputs]
end

local function plain_loss(s, sentence) return dgl.cross_entropy(s.W * encode(s, sentence) + s.b, #sentence) end

-- The stages of one update, whose losses come from `record`.
local function step(record)
  return {
    function() dgl.graph() end,
    function(s)
      dgl.seed(2)
      s.loss = dgl.sum(record(s))
    end,
    function(s) s.loss:value() end,
    function(s) s.loss:backward() end,
    function(s) s.loss:backward() end,
    function(s) s.trainer:update() end,
    function(s) s.W:value() end,
  }
end

local PLAIN_STEP = step(function(s) return { plain_loss(s, SENTENCES[1]), plain_loss(s, SENTENCES[2]) } end)

local function train_once(s)
  for _, stage in ipairs(PLAIN_STEP) do
    stage(s)
  end
end

local function with_format(format)
  return {
    train_once,
    function(s) s.model:save(s.folder .. "/model", { format = format }) end,
    train_once,
    function(s) s.model:load(s.folder .. "/model") end,
    function(s) s.b:set(dgl.load(s.folder .. "/model"):parameters()[4]:value():flat()[1]) end,
    tried = { 2, 4, 5 },
  }
end

local ALL = {
  building = { build },
  step = PLAIN_STEP,
  map = step(function(s)
    local function loss_of(sentence)
      local best = dgl.map({ s.W, s.W:tanh() }, function(W) return (W * encode(s, sentence)):value():argmax() end)
      return dgl.cross_entropy(s.words[best[1]] + s.words[best[2]], 1)
    end
    return dgl.map(SENTENCES, loss_of)
  end),
  block = step(function(s)
    s.cell = s.cell
      or dgl.block(function(x, state)
        local c = dgl.cmult(dgl.logistic(s.W * x + s.b), state.c) + x:dropout(0.5)
        return { c = c, h = c:tanh() }
      end)
    local cell = s.cell
    return { cell(s.words[2], cell(s.words[1], { c = s.b })).h:squared_norm(), cell(s.b, { c = s.b }).c[1] }
  end),
  define_op = step(function(s)
    local product = dgl.define_op {
      name = "product",
      shape = function() return 1 end,
      forward = function(x, y) return { x:get(1) * y:get(1) } end,
      backward = function(xs, _, dy) return { { dy:get(1) * xs[2]:get(1), 0, 0 }, { dy:get(1) * xs[1]:get(1), 0, 0 } } end,
    }
    return { product(s.words[1], s.b):square(), product(s.W * s.b, s.b) }
  end),
  safetensors = with_format "safetensors",
  dynet = with_format "dynet",
  checkpoint = {
    train_once,
    function(s) dgl.checkpoint.save(s.folder .. "/run", { model = s.model, trainer = s.trainer, note = { "a", 1 } }) end,
    train_once,
    function(s) dgl.checkpoint.load(s.folder .. "/run", { model = s.model, trainer = s.trainer }) end,
    tried = { 2, 4 },
  },
  train = {
    function(s)
      dgl.seed(3)
      dgl.train {
        model = s.model,
        trainer = s.trainer,
        data = SENTENCES,
        loss = function(sentence) return plain_loss(s, sentence) end,
        evaluate = function() return plain_loss(s, SENTENCES[1]):scalar() end,
        epochs = 2,
        folder = s.folder,
        quiet = true,
      }
    end,
  },
}

local names = {}
for name in pairs(ALL) do
  names[#names + 1] = name
end
table.sort(names)

-- Iterates over the names and stages of all scenarios, or of those that are listed.
local function each(only)
  return coroutine.wrap(function()
    for _, name in ipairs(only[1] and only or names) do
      coroutine.yield(name, ALL[name])
    end
  end)
end

return { build = build, train_once = train_once, each = each }
