-- A small run of dgl.train that uses all that a checkpoint must hold: Adam, a schedule, dropout, shuffling, Lua's
-- random numbers and a state of the script's own.
local dgl = require "dgl"

-- `on_example(n)` is called before the nth loss of this process. Returns the result, and the weights as text.
return function(changes, on_example)
  dgl.seed(3)
  local model, data, state, calls = dgl.model(), {}, { seen = 0, fresh = true }, 0
  local W = model:parameter { 1, 2 }
  for i = 1, 10 do
    data[i] = { i / 10, 1 - i / 5 }
  end
  local trainer = dgl.trainer.adam(model, { learning_rate = 0.1 })
  local options = {
    model = model,
    trainer = trainer,
    schedule = dgl.schedule.cosine(trainer, { steps = 30 }),
    data = data,
    epochs = 4,
    batch = 2,
    state = state,
    quiet = true,
    before_epoch = function() state.seen = state.seen + 100 end,
    loss = function(x)
      calls = calls + 1
      if on_example then on_example(calls) end
      local noise = math.random() * (state.fresh and 1 or 0.01) + state.seen / 1e4
      state.seen, state.fresh = state.seen + 1, nil
      return (W * dgl.dropout(dgl.input(x), 0.1) - (2 * x[1] - x[2] + noise)):square()
    end,
    evaluate = function() return dgl.squared_distance(W, dgl.input { { 2, -1 } }):scalar() end,
  }
  for name, value in pairs(changes) do
    options[name] = value
  end
  local result = dgl.train(options)
  return result, ("%a %a"):format(table.unpack(W:value():flat())), calls
end
