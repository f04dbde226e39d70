-- For states.c: touches all that a state shares with the process, such as its pool, OpenBLAS, the locale and files.
local dgl = require "dgl"

dgl.configure { threads = 3 }
dgl.seed(1)
local SIZE, WORDS = 128, 600
local model = dgl.model { weight_decay = 1e-4 }
local embed, lstm = model:lookup(WORDS, SIZE), dgl.nn.lstm(model, { input = SIZE, hidden = SIZE, dropout = 0.1 })
local W, mix = model:parameter { WORDS, SIZE }, model:parameter({ 8, 8 }, { init = dgl.init.saxe() })
local gate = dgl.block(function(h, x) return dgl.cmult(dgl.logistic(h), x) + h end)
local same = dgl.define_op {
  name = "same",
  shape = function(shape) return shape end,
  forward = function(x) return x end,
  backward = function(_, _, dy) return { dy } end,
}

local function loss_of(first)
  local word, state, losses = first, lstm:start(), {}
  for i = 1, 3 do
    state = state:step(embed[word])
    local scores = W * gate(state:output(), embed[word])
    word, losses[i] = scores:value():argmax(), dgl.cross_entropy(scores, first)
  end
  return dgl.sum(losses)
end

local trainer, firsts = dgl.trainer.adam(model), {}
for i = 1, 32 do
  firsts[i] = i
end
for _ = 1, 2 do
  dgl.graph()
  local loss = dgl.sum(dgl.map(firsts, loss_of)) + same(mix:inverse():squared_norm())
  loss:backward()
  trainer:update()
end

local small, path = dgl.model(), os.tmpname()
small:parameter({ 8, 8 }, { init = mix:value() })
small:save(path, { format = "dynet" })
local loaded = dgl.load(path):parameters()[1]
os.remove(path)
assert(not pcall(dgl.cmult, loaded, W))
return ("%a %s"):format(W:squared_norm():scalar(), loaded:sum_elems():value())
