-- Greedy decoding: each step's input is the best symbol of the step before, so the script reads a value every step.
local dgl = require "dgl"

local SYMBOLS, STEPS = 64, 50

---@param model dgl.Model
---@param job Job
---@return Losses
return function(model, job)
  local embed = model:lookup(SYMBOLS, job.embed)
  local lstm = dgl.nn.lstm(model, { input = job.embed, hidden = job.hidden })
  local W, b = model:parameter { SYMBOLS, job.hidden }, model:parameter(SYMBOLS)

  local function decode(symbol)
    local state, scores = lstm:start(), nil
    for _ = 1, STEPS do
      state = state:step(embed[symbol])
      scores = W * state:output() + b
      symbol = scores:value():argmax()
    end
    return dgl.pickneglogsoftmax(scores, symbol)
  end

  return function(first, last)
    local symbols = {}
    for s = first, last do
      symbols[#symbols + 1] = (s - 1) % SYMBOLS + 1
    end
    return first < last and dgl.map(symbols, decode) or { decode(symbols[1]) }
  end
end
