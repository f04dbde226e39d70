-- The examples that are built on dgl.train, each in its default run.
local files = require "spec.support.files"
local process = require "spec.support.process"

local function run(script, ...)
  return process.run_dgl { "--seed=1", "--threads=1", "examples/" .. script .. ".lua", ... }
end

local function output(...)
  local finished = run(...)
  assert.equal(0, finished.status, finished.err)
  return finished.out
end

local function best(out) return tonumber(out:match "\nbest: epoch %d+, dev %a+ (%S+)\n") end

describe("the example #process #slow #learns", function()
  local folder, saved
  before_each(function()
    folder = files.temporary_folder()
    saved = folder.path .. "/run"
  end)
  after_each(function() folder:remove() end)

  it("zaremba.lua learns the grammar, and scores and continues a text from its saved model", function()
    assert.is_true(best(output("zaremba", "--save", saved, "--epochs=3")) < 25)
    local function perplexity(text)
      local out =
        output("zaremba", "--load", saved, "--test", folder:write("test", text), "--prompt=the old", "--sample=2")
      return tonumber(out:match "^test perplexity (%S+)\nsample: the old %S+ %S+\n$")
    end
    assert.is_true(3 * perplexity "the old cat sees the dog\n" < perplexity "cat old the dog the sees\n")
  end)

  it("zaremba.lua resumes with the same bits, and predicts each word of a text once", function()
    local text = folder:write("text", ("a b c d e f\n"):rep(9))
    local function train(...)
      local out =
        output("zaremba", "--train", text, "--dev", text, "--hidden=8", "--batch=2", "--window=4", "--steady=1", ...)
      return out:match "epoch 3: .*\nbest[^\n]*"
    end
    train("--save", saved, "--epochs=2")
    assert.equal(assert(train "--epochs=3"), train("--save", saved, "--epochs=3"))
    -- Untrained, each of the 8 words is about as likely as another.
    local out = output("zaremba", "--train", text, "--dev", text, "--test", text, "--hidden=8", "--epochs=0")
    assert.near(8, tonumber(out:match "test perplexity (%S+)"), 0.5)
  end)

  it("tagger.lua learns, and tags a new word from its saved model", function()
    assert.is_true(best(output("tagger", "--save", saved)) > 99)
    local text = folder:write("text", "the old painters see some dragons\n")
    local tagged = output("tagger", "--load", saved, "--predict", text)
    assert.equal("the|DET old|ADJ painters|NOUN see|VERB some|DET dragons|NOUN\n", tagged)
  end)

  it("tagger.lua reads both formats, and tags words that only the vectors know", function()
    local row = "1\t%s\t_\t%s\t_\t_\t0\troot\t_\t_\n\n"
    local train = folder:write("train.conllu", (row:format("ç", "X") .. row:format("ş", "Y")):rep(20))
    local dev, vectors =
      folder:write("dev", "ğ|X\nı|Y\nı|Z\nı|Y\n"), folder:write("vectors", "ç 9 0\nş 0 9\nğ 9 0\nı 0 9\n")
    local sizes = { "--embed=2", "--spelling=2", "--hidden=8", "--rate=0.05" }
    assert.equal(75, best(output("tagger", "--train", train, "--dev", dev, "--vectors", vectors, table.unpack(sizes))))
  end)

  it("sentiment.lua learns what negation does, and predicts from its saved model", function()
    assert.is_true(best(output("sentiment", "--save", saved)) > 97)
    local review = "(? (? (? The) (? plot)) (? (? is) %s))\n"
    local trees = folder:write("trees", review:format "(? superb)" .. review:format "(? (? not) (? superb))")
    assert.equal("4\n1\n", output("sentiment", "--load", saved, "--predict", trees))
    local refused = run("sentiment", "--load", saved, "--predict", folder:write("wide", "(1 (1 a) (1 b) (1 c))"))
    assert.matches("a word or two children", refused.err)
  end)

  it("parser.lua learns, and writes trees from its saved model", function()
    assert.is_true(best(output("parser", "--save", saved)) > 95)
    local text, trees =
      folder:write("text", "the old dog near one cat sees some robots\nsing\n"), folder.path .. "/trees"
    output("parser", "--load", saved, "--predict", text, "--output", trees)
    local arcs = {}
    for i, word in ipairs(require("dgl").data.conllu(trees)[1]) do
      arcs[i] = word.deprel .. word.head
    end
    assert.equal("det3 amod3 nsubj7 case6 det6 nmod3 root0 det9 obj7", table.concat(arcs, " "))

    local row = "%d\t%s\t_\t_\t_\t_\t%s\t%s\t_\t_\n"
    local gold = row:format(1, "one", 2, "det:sub")
      .. row:format(2, "cat", 3, "obj")
      .. row:format(3, "sings", 0, "root")
    assert.equal(
      "test LAS 66.67, UAS 100.00\n",
      output("parser", "--load", saved, "--test", folder:write("gold", gold))
    )
    local refused = run("parser", "--load", saved, "--test", folder:write("bare", row:format(1, "a", "_", "_")))
    assert.matches("a word of sentence 1 has no head", refused.err)
  end)

  it("inflect.lua learns, and gives the best forms from its saved model", function()
    assert.is_true(best(output("inflect", "--save", saved)) > 95)
    local asked = folder:write("asked", "mope\tV;PST\nsip\tV.PTCP;PRS\n")
    local forms = output("inflect", "--load", saved, "--predict", asked, "--best=2")
    assert.matches("^mope\tmoped\tV;PST\nmope\t[^\n]*\nsip\tsipping\tV.PTCP;PRS\nsip\t[^\n]*\n$", forms)
  end)

  it("convnet.lua learns, and classifies IDX files from its saved model", function()
    assert.is_true(best(output("convnet", "--save", saved)) > 75)
    math.randomseed(1)
    local pictures, labels = require("examples.toy.shapes").pictures(40)
    local pixels = {}
    for _, picture in ipairs(pictures) do
      for _, row in ipairs(picture:totable()) do
        pixels[#pixels + 1] = string.char(table.unpack(row))
      end
    end
    local images = folder:write("t-images-idx3-ubyte", (">I4I4I4I4"):pack(0x803, 40, 16, 16) .. table.concat(pixels))
    folder:write("t-labels-idx1-ubyte", (">I4I4"):pack(0x801, 40) .. string.char(table.unpack(labels)))
    local accuracy, predicted =
      output("convnet", "--load", saved, "--test", images, "--predict", images):match "^test accuracy (%S+)\n(.*)"
    local right = 0
    for i, label in ipairs(labels) do
      right = right + (predicted:sub(2 * i - 1, 2 * i) == label .. "\n" and 1 or 0)
    end
    assert.equal(tonumber(accuracy), right * 2.5)
    assert.is_true(right > 25)
  end)
end)

describe("the parser's oracle", function()
  local arc_hybrid = require "examples.networks.arc_hybrid"

  local function add_projective_tree(gold, first, last, head)
    if first > last then return end
    local split = head == 0 and last or math.random(first, last)
    local top = math.random(first, split)
    gold[top] = { head = head }
    add_projective_tree(gold, first, top - 1, top)
    add_projective_tree(gold, top + 1, split, top)
    add_projective_tree(gold, split + 1, last, head)
  end

  it("rebuilds any projective tree, and any allowed moves give a tree with one root", function()
    for seed = 1, 200 do
      math.randomseed(seed)
      local gold, follows = {}, seed % 2 == 0
      add_projective_tree(gold, 1, math.random(12), 0)
      local state, roots = arc_hybrid.start(#gold), 0
      while not state:is_final() do
        local moves = follows and state:best_moves(gold) or state:allowed()
        state:make(moves[math.random(#moves)])
      end
      for i, word in ipairs(gold) do
        assert.is_true(state.heads[i] == word.head or not follows and state.heads[i] ~= nil)
        roots = roots + (state.heads[i] == 0 and 1 or 0)
      end
      assert.equal(1, roots)
    end
  end)
end)
