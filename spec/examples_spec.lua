local files = require "spec.support.files"
local process = require "spec.support.process"

local function output(words)
  local run = process.run_dgl { "--seed", "1", table.unpack(words) }
  assert.equal(0, run.status, run.err)
  return run.out
end

describe("examples/rnnlm.lua #process", function()
  it("learns its generated corpus, and samples from it", function()
    local out = output { "examples/rnnlm.lua", "--epochs=1", "--embed=16", "--hidden=32", "--rate=0.02" }
    local before, after = out:match "untrained: dev perplexity (%S+)\nepoch 1: dev perplexity (%S+)\n"
    assert.is_true(tonumber(before) > 50 and tonumber(after) < 14, out)
    assert.matches("samples:\n  %a+ %a+", out)
  end)

  it("reads files, with new words in the dev text, and repeats a seeded run", function()
    local folder <close> = files.temporary_folder()
    local train, dev = folder:write("train", "a b\nb a c\n"), folder:write("dev", "a new b\n")
    local words = { "examples/rnnlm.lua", "--train", train, "--dev", dev, "--embed=4", "--hidden=4" }
    local out = output(words)
    assert.matches("^2 sentences, 5 word types", out)
    assert.equal(out, output(words))
  end)

  it("learns with word classes, and starts again from what it saved", function()
    local folder <close> = files.temporary_folder()
    local text, saved = folder:write("text", ("a b c d\nb a e\n"):rep(40)), folder.path .. "/model"
    local function run(...)
      return output {
        "examples/rnnlm.lua",
        "--train",
        text,
        "--dev",
        text,
        "--hidden=8",
        "--classes=3",
        "--rate=0.1",
        ...,
      }
    end
    local perplexity = run("--save", saved):match "epoch 3: dev perplexity (%S+)"
    assert.is_true(tonumber(perplexity) < 2)
    assert.equal(perplexity, run("--load", saved, "--epochs=0"):match "loaded: dev perplexity (%S+)")
  end)
end)

describe("examples/bench #process", function()
  local data
  setup(function()
    data = files.temporary_folder()
    data:write("ptb/train.txt", "a b c\nc b\n")
    data:write("wikiner/dev.txt", ("the|O the|O\n"):rep(3) .. "the|O Nile|I-LOC\n")
    data:write("sst/train.txt", "(3 (2 a) (4 (2 good) (2 film)))\n(0 bad)\n")
    data:write("inflection/german-train-high", "Hahn\tHahnes\tN;GEN;SG\nEi\tEier\tN;NOM;PL\n")
    local row = "%d\t%s\t_\tX\t_\t_\t%d\t%s\t_\t_\n"
    data:write("ud/tr_imst-ud-dev.conllu", row:format(1, "bir", 2, "det") .. row:format(2, "kedi", 0, "root"))
  end)
  teardown(function() data:remove() end)

  local workloads = "rnnlm tagger tagger_char treelstm decode gru inflect crf parser transformer convnet embedding"
  for workload in workloads:gmatch "%S+" do
    it(workload .. " has a lower loss when it trains than when it infers", function()
      local embed = workload == "embedding" and "2" or "8"
      local function loss(mode)
        local out = output { "examples/bench/bench.lua", data.path, workload, mode, "3", "100", embed, "6" }
        return tonumber(out:match "^%d%S* (%S+)\n$")
      end
      assert.is_true(loss "train" < loss "infer")
    end)
  end

  it("times only the operations that are asked for", function()
    local out = output { "examples/bench/operations.lua", "--seconds=0", "--only", "^small tanh|^sparse sgd.* 10000 " }
    assert.matches("^small +tanh +{64} +[%d.]+ +[%d.]+\nsparse +sgd [^\n]+\n$", out)
  end)

  it("times both passes of the layers #slow #unsanitized", function()
    local out = output { "examples/bench/operations.lua", "--seconds=0", "--only", "^layer " }
    for _, name in ipairs { "linear", "lstm", "nary_tree_lstm", "crf", "transformer_layer" } do
      assert.matches("layer +" .. name .. " [^\n]*vectors +[%d.]+ +[%d.]+\n", out)
    end
  end)
end)
