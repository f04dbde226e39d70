-- usage: gpt2.lua FOLDER PROMPT NEW. Generates NEW tokens greedily after a prompt of PROMPT, and prints the CPU seconds
-- that took and the ids from 0. peers/gpt2.py does the same with PyTorch.
package.path = arg[0]:gsub("[^/]*$", "../?.lua;") .. package.path
local network = require("gpt2.network").load(arg[1])

local function generate(count)
  local prompt, ids = {}, {}
  for i = 1, tonumber(arg[2]) do
    prompt[i] = 1000 + i
  end
  network:generate(prompt, function(logits)
    local id = logits:value():argmax()
    ids[#ids + 1] = id - 1
    return #ids < count and id or nil
  end)
  return ids
end

generate(4) -- warms up
local start = os.clock()
local ids = generate(tonumber(arg[3]))
print(("%.3f %s"):format(os.clock() - start, table.concat(ids, " ")))
