---What the parent and its workers tell each other.
local messages = { DONE = 1, REPORT = 2, FAILED = 3 }

---The data from place `first` to place `last`: of an epoch's order if training, else of the dev list.
---@class dgl.parallel.Round
---@field training boolean
---@field epoch integer
---@field first integer
---@field last integer
---@field random? string the state of the parent's random streams

local ROUND, REPLY = "Bjjjs", "Bn"

---@param round dgl.parallel.Round
---@return string
function messages.pack_round(round)
  return ROUND:pack(round.training and 1 or 0, round.epoch, round.first, round.last, round.random)
end

---@param message string
---@return dgl.parallel.Round
function messages.unpack_round(message)
  local training, epoch, first, last, random = ROUND:unpack(message)
  return { training = training == 1, epoch = epoch, first = first, last = last, random = random }
end

---@param kind integer
---@param loss number
---@param text string the worker's random state if it is done, or why it failed; last, since a long message is cut
---@return string
function messages.pack_reply(kind, loss, text) return REPLY:pack(kind, loss) .. text end

---@param message string
---@return integer kind
---@return number loss
---@return string text
function messages.unpack_reply(message)
  local kind, loss, rest = REPLY:unpack(message)
  return kind, loss, message:sub(rest)
end

return messages
