local dgl = require "dgl"
local files = require "spec.support.files"
local path = require "pl.path"
local process = require "spec.support.process"
local utils = require "pl.utils"

describe("the tools #process", function()
  local folder
  before_each(function() folder = files.temporary_folder() end)
  after_each(function() folder:remove() end)

  local function run(...) return process.run_dgl({ ... }, { folder = folder.path }) end
  local function text_of(name) return utils.readfile(path.join(folder.path, name)) end

  local function succeeds(...)
    local result = run(...)
    assert.equal(0, result.status, result.err)
    return result.err, result.out
  end

  -- One line that names the cause, a failing status, and nothing at the path "out".
  local function refuses(cause, ...)
    local result = run(...)
    assert.matches(cause, result.err, 1, true)
    assert.matches("^dgl: [^\n]*\n$", (result.err:gsub("^warning[^\n]*\n", "")))
    assert.same({ 1, false }, { result.status, path.exists(path.join(folder.path, "out")) })
  end

  describe("dgl vocab", function()
    before_each(function() folder:write("text", "the cat sat\n</s> the dog sat </s>\r\nthe cat ran") end)

    it("writes the vocabulary and its classes, in folders that it makes", function()
      local outputs =
        { "--output-vocab=a/b/v", "--output-word2class=w", "--output-class2index=i", "--output-clusters=c" }
      local report = succeeds("vocab", "text", "--vocab-size", "10", "--classes", "3", table.unpack(outputs))
      assert.matches("10 entries were asked for, but the text has 6 words, and 4 after the cutoff", report)
      assert.equal("1\t3\t</s>\t1\n2\t3\tthe\t2\n3\t2\t<unk>\t2\n4\t2\tcat\t3\n5\t2\tsat\t3\n", text_of "a/b/v")
      assert.same({ "1\n2\n2\n3\n3\n", "1\n2\n4\n" }, { text_of "w", text_of "i" })
      local vocab = dgl.data.vocab(folder.path .. "/a/b/v"):freeze()
      local softmax =
        dgl.nn.class_factored_softmax(dgl.model(), { input = 2, clusters = folder.path .. "/c", vocab = vocab })
      assert.same({ 3, batch = 1 }, softmax:class_logits(dgl.zeros(2)):shape())
    end)

    it("keeps room for <unk>, and has CNTK's layout", function()
      succeeds("vocab", "text", "--vocab-size=2", "--cutoff=0", "--cntk", "--output-vocab=v")
      assert.equal("     0\t     9\t<unk>\t0\n     1\t     3\t</s>\t0\n", text_of "v")
    end)

    it("counts one boundary for each line, and a marker inside it as a word", function()
      local entries = dgl.tools.vocab(folder:write("t", "a </s> b\n\n</s>\n"), { vocab_size = 9, cutoff = 0 })
      assert.same(
        { "</s>", 4, "a", "b", 0 },
        { entries[1].word, entries[1].count, entries[2].word, entries[3].word, entries[4].count }
      )
    end)

    it("refuses bad input and writes nothing", function()
      refuses(
        "--vocab-size must be a whole number from 1, got 0",
        "vocab",
        "text",
        "--vocab-size=0",
        "--output-vocab=out"
      )
      refuses('got "12x"', "vocab", "text", "--vocab-size=12x", "--output-vocab=out")
      refuses("--vocab-size", "vocab", "text", "--output-vocab=out")
      local function refuses_with(cause, ...) refuses(cause, "vocab", "--vocab-size=5", "--output-vocab=out", ...) end
      refuses_with("absent: No such file", "absent")
      refuses_with("6 classes are more than the 5 entries", "text", "--classes=6")
      refuses_with("cutoff of 3", "text", "--cutoff=3")
      refuses_with("--output-clusters needs classes", "text", "--output-clusters=c")
      refuses_with("text would be overwritten", "text", "--classes=2", "--output-clusters=./text")
      refuses_with("cannot make the folder text", "text", "--classes=2", "--output-clusters=text/c")
    end)
  end)

  describe("dgl labels", function()
    it("writes each column's labels in order of first appearance, and leaves a file that exists", function()
      folder:write("rows", "b 1 Y\n\na 2 X\nb 3 Y\n")
      folder:write("kept", "old")
      local report = succeeds(
        "labels",
        "rows",
        "--column",
        "2",
        "--output=kept",
        "--column",
        "-1",
        "--output=last",
        "--trace-level=1"
      )
      assert.matches("kept already exists.*read 3 labels and produced last", report)
      assert.same({ "old", "Y\nX\n" }, { text_of "kept", text_of "last" })
    end)

    it("reads tagged text", function()
      folder:write("tagged", "a|b|N c|V\nd|N\n")
      assert.equal("", succeeds("labels", "tagged", "--tagged", "--output", "tags"))
      assert.equal("N\nV\n", text_of "tags")
    end)

    it("refuses bad input and writes nothing", function()
      refuses("rows:2: there is no column 2", "labels", folder:write("rows", "a b\nc\n"), "--column=2", "--output=out")
      refuses("has no labels", "labels", folder:write("empty", "\n"), "--output=out")
      refuses("--column must be", "labels", "rows", "--column=0", "--output=out")
      refuses("2 outputs for 1 sets", "labels", "rows", "--output=out", "--output=more")
    end)
  end)

  describe("for models:", function()
    local ODD = "-a b;$1 <OUT>"
    before_each(function()
      local model = dgl.model()
      local embed, lstm = model:lookup(9, 2, { name = "E" }), dgl.nn.lstm(model, { input = 2, hidden = 4 })
      local W = model:parameter({ 2, 4 }, { name = 'W"', init = { 1, 3, 1, 3, 1, 3, 1, 3 } })
      dgl.graph()
      local state, losses = lstm:start(), {}
      for i = 1, 90 do
        state = state:step(embed[i % 9 + 1] + dgl.input { i, 0 })
        losses[i] = dgl.pickneglogsoftmax(W * state:output(), 1)
      end
      model:save(path.join(folder.path, ODD), { graph = dgl.sum(losses) })
      model:save(path.join(folder.path, "m"))
    end)

    local function count_nodes(name) return select(2, text_of(name):gsub("%[label=", "")) end

    it("dgl plot draws the stored graph, folded on request, and no shell sees a name", function()
      assert.matches("--fold", succeeds("plot", "--output-dot=whole.dot", "--", ODD), 1, true)
      succeeds("plot", "--fold", "--output=" .. ODD .. ".svg", "--", ODD)
      assert.is_true(count_nodes "whole.dot" > 600 and count_nodes(ODD .. ".dot") < 20)
      assert.matches("/W&quot; {2,4}.*× 90", text_of(ODD .. ".svg"))
      assert.matches("rankdir=BT.*doublecircle", text_of "whole.dot")
    end)

    it("dgl plot groups the parameters of a file without a graph, and runs the renderer that it is given", function()
      succeeds("plot", "m", "--output=pictures/copy", [[--render-cmd=cp "--suffix=a b" '<IN>' <OUT>]])
      assert.matches('subgraph cluster%d+ { label="/lstm/";', text_of "pictures/copy")
      assert.equal(5, count_nodes "m.dot")
    end)

    it("dgl plot reports a renderer that is missing or fails, and keeps the Graphviz file", function()
      refuses("must hold both <IN> and <OUT>", "plot", "m", "--output=out", "--render-cmd=dot <IN>")
      assert.is_nil(text_of "m.dot")
      refuses("cannot run ./absent", "plot", "m", "--output=out", "--render-cmd=./absent <IN> <OUT>")
      refuses("false failed (exit 1)", "plot", "m", "--output=out", "--render-cmd=false <IN> <OUT>")
      assert.matches("digraph", text_of "m.dot")
    end)

    it("dgl inspect lists a file's parameters, or the machine", function()
      local _, listing = succeeds("inspect", "m")
      assert.matches('\n/W" +{2,4} +8 +2 +1 +1 +3\n', listing)
      assert.matches("\n/E +{2,9} lookup +18 .*\n5 parameters, 138 values", listing)
      assert.matches("instruction set .*threads .*OpenBLAS.*GPUs", (select(2, succeeds "inspect")))
      refuses("No such file", "inspect", "absent")
    end)

    it("dgl convert goes to the other format and back", function()
      succeeds("convert", "m", "--output", "new/text")
      succeeds("convert", "new/text", "--output", "back")
      assert.matches("^#Parameter# ", text_of "new/text")
      local original, back = dgl.load(folder.path .. "/m"), dgl.load(folder.path .. "/back")
      for _, p in ipairs(original:parameters()) do
        assert.same(p:value():flat(), back:get(p:name()):value():flat())
      end
      refuses("--format must be one of", "convert", "m", "--output=out", "--format=onnx")
    end)

    it("dgl svd compresses, and the result is listed and drawn with its factors", function()
      assert.matches(
        "/lstm/Wh",
        succeeds("svd", "--name-regex=lstm/Wh", "--aligned-size=1", "--output=small/m", "--", ODD)
      )
      assert.matches("/lstm/Wh +{16,4} rank %d", (select(2, succeeds("inspect", "small/m"))))
      succeeds("plot", "small/m", "--fold")
      assert.matches("/lstm/Wh#B.*/lstm/Wh#C", text_of "small/m.dot")
      refuses("keep ratio", "svd", "m", "--name-regex=.*", "--keep-ratio=0", "--output=out")
      refuses("regex", "svd", "m", "--name-regex=(", "--output=out")
    end)
  end)
end)
