local files = require "spec.support.files"
local process = require "spec.support.process"

local function refused(run, message)
  assert.equal(1, run.status)
  assert.matches(message, run.err, 1, true)
end

describe("dgl.flags.parse #process", function()
  local function run(...)
    local script = [[
      local o = require("dgl").flags.parse("Does a thing.", {
        { "hidden-size", 8, "A size." }, { "scale", 0.5 }, { "fast", false }, { "out", nil, "A path.", needs = "fast" },
        { "drop", 0, takes = "rate" }, { "cell", "gru", takes = { "lstm", "gru" } },
      })
      print(o.hidden_size, o.scale, o.fast, o.out, o.drop, o.cell)]]
    return process.run_dgl({ "-", ... }, { input = script })
  end

  it("gives the defaults, or the values in their types", function()
    assert.equal("8\t0.5\tfalse\tnil\t0\tgru\n", run().out)
    local out = run("--hidden-size=1e2", "--scale", "2", "--fast", "--out", "7", "--drop=.25", "--cell=lstm").out
    assert.equal("100\t2\ttrue\t7\t0.25\tlstm\n", out)
    assert.matches("A size. (default: 8)", run("--help").out, 1, true)
  end)

  it("names a bad value", function()
    refused(run "--hidden-size=0", "--hidden-size must be a whole number from 1, got '0'")
    refused(run "--scale=big", "--scale must be a finite number from 0, got 'big'")
    refused(run "--drop=1", "--drop must be at least 0 and below 1")
    refused(run "--cell=rnn", '--cell must be one of "lstm", "gru"')
    refused(run "--out=x", "--out needs --fast")
  end)
end)

describe("dgl.flags.training #process", function()
  local function run(...)
    local script = [[
      local dgl = require "dgl"
      local o, saved = dgl.flags.training("Trains.", { { "epochs", 2 }, { "size", 3 }, { "beam", 1, free = true } })
      local model, drawn = dgl.model(), saved and saved.drawn or math.random(1 << 40)
      local w = model:parameter(o.size, { init = 0 })
      if saved then model:load(o.load) else
        dgl.train { flags = o, model = model, trainer = dgl.trainer.sgd(model, { learning_rate = 1 }), data = { 1 },
          loss = function() return -w[1] end, keep = { drawn = drawn }, quiet = true }
      end
      print(o.size, o.beam, w:value():get(1), drawn)]]
    return process.run_dgl({ "-", ... }, { input = script })
  end

  it("saves the settings with the model, and holds a resumed run to them and to its seed", function()
    local folder <close> = files.temporary_folder()
    local drawn = assert(run("--save", folder.path, "--size=5", "--beam=4").out:match "^5\t4\t2.0\t(%d+)\n$")
    assert.equal("5\t1\t2.0\t" .. drawn .. "\n", run("--load", folder.path).out)
    refused(run("--save", folder.path, "--size=5", "--rate=0.5"), "it has --rate 0.001, not 0.5")
    assert.equal("5\t1\t3.0\t" .. drawn .. "\n", run("--save", folder.path, "--size=5", "--epochs=3").out)
    assert.matches("^5\t1\t3.0", run("--load", folder.path .. "/best.safetensors").out)
  end)

  it("names flags that do not go together, and a folder without a model", function()
    refused(run "--train=README.md", "--train needs --dev")
    refused(run "--test=missing", "--test: there is no missing")
    refused(run("--load=x", "--save=y"), "--load does not train")
    refused(run "--load=spec", "spec/best.safetensors")
  end)
end)
