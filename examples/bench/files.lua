-- Saves and loads a model of 400 MB: dgl examples/bench/files.lua PATH. On a RAM disk, waiting for the disk takes no
-- time. peers/safetensors_files.py does the same with Python's safetensors.
local dgl = require "dgl"
local path = assert(arg[1], "usage: files.lua PATH")

local model = dgl.model()
model:lookup(32768, 1024, { name = "embed" })
model:parameter({ 32768, 1024 }, { name = "output" })
for _ = 1, 4 do
  model:parameter { 4096, 1024 }
  model:parameter { 1024, 4096 }
end
model:parameter { 2048, 2048 }

local function best_of_five(action)
  local best = math.huge
  for _ = 1, 5 do
    collectgarbage()
    local start = dgl.clock()
    action()
    best = math.min(best, dgl.clock() - start)
  end
  return best
end

local size = dgl.memory().used
print(("model:save  %.3f s"):format(best_of_five(function() model:save(path) end)))
print(("model:load  %.3f s"):format(best_of_five(function() model:load(path) end)))
print(("%.0f MB beyond the model's %.0f MB"):format(dgl.memory().peak - size, size))
print(("dgl.load    %.3f s"):format(best_of_five(function() dgl.load(path) end)))
os.remove(path)
