-- Runs busted inside dgl: `build/dgl spec/run.lua [busted's arguments]`, from the top of the repository.
-- DGL_TEST_DEVICE, DGL_TEST_INSTRUCTION_SET and DGL_TEST_THREADS configure the engine for the run.
local dgl = require "dgl"

local threads = os.getenv "DGL_TEST_THREADS"
dgl.configure {
  device = os.getenv "DGL_TEST_DEVICE",
  instruction_set = os.getenv "DGL_TEST_INSTRUCTION_SET",
  threads = threads and (tonumber(threads) or threads),
}

local root = arg[0]:match "^(.-)spec/run%.lua$" or "../"
package.path = root .. "?.lua;" .. package.path

-- busted's own status is the number of failures, which wraps to success at 256, and a run of no specs passes.
package.preload.summary = function()
  local counts = require "busted.outputHandlers.base"()
  counts:subscribe { language = "en" }
  require("busted").subscribe({ "exit" }, function()
    local passed, failed = counts.successesCount, counts.failuresCount + counts.errorsCount
    local skipped = counts.pendingsCount > 0 and (", %d skipped"):format(counts.pendingsCount) or ""
    print(("%d passed, %d failed%s"):format(passed, failed, skipped))
    os.exit(passed > 0 and failed == 0, true)
  end)
end

table.insert(arg, 1, "--helper=summary")
require "busted.runner" { standalone = false }
