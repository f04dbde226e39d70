-- What driver.c runs: writes the seeds of DGL_FUZZ_TARGET into the folder DGL_FUZZ_CORPUS, and returns the function
-- that tries one input. It raises an error for a finding.
local dgl = require "dgl"

local scratch = ...
local corpus = os.getenv "DGL_FUZZ_CORPUS"
local judge = require "spec.fuzz.judge"
local target = assert(require("spec.fuzz.targets")[os.getenv "DGL_FUZZ_TARGET"], "there is no such target")

dgl.configure { threads = 1, instruction_set = "baseline" }
for i, seed in ipairs(target.seeds(corpus .. ".scratch")) do
  judge.write(("%s/seed-%d"):format(corpus, i), seed)
end

-- LeakSanitizer cannot see what the engine still has a pointer to.
local inputs, settled = 0, nil
local function check_memory()
  collectgarbage()
  collectgarbage()
  settled = settled or dgl.memory().used
  assert(dgl.memory().used < settled + 1, "the engine's memory grows")
end

return function(bytes)
  target.try(bytes, scratch)
  inputs = inputs + 1
  if inputs % 2000 == 0 then check_memory() end
end
