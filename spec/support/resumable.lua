-- A small run that uses everything a checkpoint holds.
local dgl = require "dgl"

local resumable = {}

-- Options: `seed`, `trainer` (its kind) and `weight_decay`.
function resumable.start(options)
  dgl.seed(options.seed)
  dgl.graph()
  local model, vocab = dgl.model { weight_decay = options.weight_decay }, dgl.vocab()
  local data = {}
  for word in ("a b c d e f g h i j"):gmatch "%a" do
    data[#data + 1] = vocab:id(word)
  end
  model:lookup(#vocab, 4, { name = "E" })
  model:parameter({ 3, 4 }, { name = "W" })
  local trainer = dgl.trainer[options.trainer or "adam"](model, { learning_rate = 0.05 })
  return {
    model = model,
    trainer = trainer,
    schedule = dgl.schedule.cosine(trainer, { steps = 30, warmup = 3 }),
    batches = dgl.data.batches(data, { size = 3 }),
    vocab = vocab:freeze(),
    step = 0,
  }
end

function resumable.add_gradient(run)
  dgl.graph()
  local losses = {}
  for i, id in ipairs(run.batches:next()) do
    local x = dgl.dropout(run.model:get("/E")[id], 0.3)
    losses[i] = dgl.pickneglogsoftmax(run.model:get "/W" * x, math.random(3))
  end
  dgl.sum(losses):backward()
end

function resumable.train_to(run, steps)
  while run.step < steps do
    resumable.add_gradient(run)
    run.trainer:update()
    run.schedule:step()
    run.step = run.step + 1
  end
  return run
end

return resumable
