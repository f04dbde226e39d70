local core = require "dgl.core"
local dgl = require "dgl"
local process = require "spec.support.process"

describe("a progress bar", function()
  local now, log
  before_each(function()
    now, log = 0, io.tmpfile()
    stub(core, "clock", function() return now end)
  end)
  after_each(function()
    core.clock:revert()
    log:close()
  end)

  local function logged() return log:seek "set" and log:read "a" end

  it("logs a line with speed and time left every ten seconds, and one at the end", function()
    local bar = dgl.progress(1000, { label = "epoch 1", unit = "words", file = log })
    now = 5
    bar:advance(10, "loss 2")
    assert.equal("", logged())
    now = 20
    bar:advance(90)
    now = 25
    bar:advance(900, "loss 1")
    bar:finish()
    bar:finish()
    local lines = "epoch 1   10%  5 words/s  3:00 left  loss 2\nepoch 1  100%  40 words/s  in 0:25  loss 1\n"
    assert.equal(lines, logged())
  end)

  it("finishes when closed, showing how far it came", function()
    do
      local bar <close> = dgl.progress(4, { file = log })
      bar:advance()
      now = 4000
    end
    assert.equal(" 25%  0.00025 items/s  in 1:06:40\n", logged())
  end)

  it("claims no speed when there was no work", function()
    dgl.progress(0, { file = log }):finish()
    assert.equal("100%\n", logged())
  end)

  it("refuses wrong counts and options", function()
    assert.error_matches(function() dgl.progress(-1) end, "the total must be a count, got %-1")
    assert.error_matches(function() dgl.progress(1, { lable = "a" }) end, "lable.*label")
    assert.error_matches(function() dgl.progress(1):advance "1" end, "expected a count")
  end)

  it("is redrawn in place on a terminal #process", function()
    local code = [[
      local bar <close> = dgl.progress(2)
      local start = dgl.clock()
      repeat until dgl.clock() > start + 0.11
      bar:advance()]]
    local screen = process.run_dgl({ "-e", code }, { terminal = true }).out
    assert.matches("^\r[^\n]*%[==========          %]   50%%[^\n]* left[^\n]*\r[^\n]* in 0:0[^\n]*\n$", screen)
  end)
end)
