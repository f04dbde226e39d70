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
    local padded = "\0" .. word .. "\0"
    local n, xs = #padded, { padded:byte(1, -1) }
    for i = 1, n do
      xs[i] = embed[xs[i] + 1]
    end
    local reversed = { table.unpack(xs) }
    for i = 1, n do
      reversed[i] = xs[n + 1 - i]
    end
    return dgl.concatenate { forward:transduce(xs)[n], backward:transduce(reversed)[n] }
  end)
end
