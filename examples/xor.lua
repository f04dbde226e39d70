-- The smallest network that needs a hidden layer. `dgl xor.lua FILE` also saves it.
local dgl = require "dgl"

local model = dgl.model()
local V, a = model:parameter({ 8, 2 }, { name = "V" }), model:parameter(8, { name = "a" })
local W, b = model:parameter({ 1, 8 }, { name = "W" }), model:parameter(1, { name = "b" })
local trainer = dgl.trainer.adam(model, { learning_rate = 0.05 })

local function score(x) return W * dgl.tanh(V * dgl.input(x) + a) + b end

local cases = { { x = { 0, 0 }, y = 0 }, { x = { 0, 1 }, y = 1 }, { x = { 1, 0 }, y = 1 }, { x = { 1, 1 }, y = 0 } }

for _ = 1, 500 do
  dgl.graph()
  local losses = {}
  for i, case in ipairs(cases) do
    losses[i] = dgl.binary_cross_entropy_with_logits(score(case.x), dgl.input(case.y))
  end
  dgl.sum(losses):backward()
  trainer:update()
end

dgl.graph { inference = true }
for _, case in ipairs(cases) do
  print(("%d xor %d = %.2f"):format(case.x[1], case.x[2], dgl.sigmoid(score(case.x)):scalar()))
end
if arg[1] then model:save(arg[1]) end
