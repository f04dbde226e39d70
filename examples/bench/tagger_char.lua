-- The tagger, with each rare word read from its bytes by two more LSTMs.
local dgl = require "dgl"
local tagger = require "tagger"

local BYTE_SIZE = 20

---@param model dgl.Model
---@param job Job
---@return Losses
return function(model, job)
  local embed = model:lookup(256, BYTE_SIZE)
  local forward = dgl.nn.lstm(model, { input = BYTE_SIZE, hidden = job.embed // 2 })
  local backward = dgl.nn.lstm(model, { input = BYTE_SIZE, hidden = job.embed // 2 })

  return tagger(model, job, function(word)
    local xs = { ("\0" .. word .. "\0"):byte(1, -1) }
    for i, byte in ipairs(xs) do
      xs[i] = embed[byte + 1]
    end
    local from_left, from_right = forward:start(), backward:start()
    for i = 1, #xs do
      from_left, from_right = from_left:step(xs[i]), from_right:step(xs[#xs + 1 - i])
    end
    return dgl.concatenate { from_left:output(), from_right:output() }
  end)
end
