-- Times a peephole LSTM that a user writes as a block, with a matrix for each gate, beside the library's LSTM.
-- usage: dgl --threads 1 peephole.lua
local dgl = require "dgl"
local cmult, logistic, tanh = dgl.cmult, dgl.logistic, dgl.tanh

local WORDS, LENGTH, ROUNDS = 1000, 25, 5

local function peephole(model, input, hidden)
  local function gate()
    return model:parameter { hidden, input }, model:parameter { hidden, hidden }, model:parameter(hidden)
  end
  local Wi, Ui, bi = gate()
  local Wf, Uf, bf = gate()
  local Wo, Uo, bo = gate()
  local Wu, Uu, bu = gate()
  local pi, pf, po = model:parameter(hidden), model:parameter(hidden), model:parameter(hidden)

  local step = dgl.block(function(x, h, c)
    local i = logistic(Wi * x + bi + Ui * h + cmult(pi, c))
    local f = logistic(Wf * x + bf + Uf * h + cmult(pf, c))
    c = cmult(f, c) + cmult(i, tanh(Wu * x + bu + Uu * h))
    return cmult(logistic(Wo * x + bo + Uo * h + cmult(po, c)), tanh(c)), c
  end)

  return function(xs)
    local h = dgl.zeros(hidden)
    local c = h
    for _, x in ipairs(xs) do
      h, c = step(x, h, c)
    end
    return h
  end
end

local function library(model, input, hidden)
  local lstm = dgl.nn.lstm(model, { input = input, hidden = hidden })
  return function(xs)
    local state = lstm:start()
    for _, x in ipairs(xs) do
      state = state:step(x)
    end
    return state:output()
  end
end

-- Returns a function that trains on some batches and gives the sentences a second.
local function timer(make, batch, input, hidden)
  local model = dgl.model()
  local embed, encode, trainer = model:lookup(WORDS, input), make(model, input, hidden), dgl.trainer.adam(model)
  return function()
    local start, sentences = dgl.clock(), 0
    repeat
      dgl.graph()
      local losses = {}
      for s = 1, batch do
        local xs = {}
        for i = 1, LENGTH do
          xs[i] = embed[math.random(WORDS)]
        end
        losses[s] = dgl.pickneglogsoftmax(encode(xs), math.random(hidden))
      end
      dgl.sum(losses):backward()
      trainer:update()
      sentences = sentences + batch
    until dgl.clock() - start > 0.1
    dgl.graph()
    return sentences / (dgl.clock() - start)
  end
end

print "batch  input  hidden   library  peephole  ratio"
for _, size in ipairs { { 16, 128, 256 }, { 1, 128, 256 }, { 16, 128, 128 }, { 16, 128, 50 }, { 1, 128, 50 } } do
  local time_ours, time_theirs = timer(library, table.unpack(size)), timer(peephole, table.unpack(size))
  local ours, theirs = 0, 0
  for _ = 1, ROUNDS do
    ours, theirs = math.max(ours, time_ours()), math.max(theirs, time_theirs())
  end
  print(("%5d  %5d  %6d  %8.0f  %8.0f  %5.2f"):format(size[1], size[2], size[3], ours, theirs, theirs / ours))
end
