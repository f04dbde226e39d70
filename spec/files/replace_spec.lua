local dgl = require "dgl"
local dir = require "pl.dir"
local expect = require "spec.support.expect"
local files = require "spec.support.files"
local lfs = require "lfs"
local models = require "spec.support.models"
local process = require "spec.support.process"

describe("saving over a file", function()
  local folder, path
  before_each(function()
    dgl.graph()
    folder = files.temporary_folder()
    path = folder.path .. "/model"
  end)
  after_each(function() folder:remove() end)

  local function first_value(file) return dgl.load(file):parameters()[1]:value():flat()[1] end

  it("keeps its permissions", function()
    models.sample(1):save(path)
    for mode, text in pairs { ["600"] = "rw-------", ["666"] = "rw-rw-rw-" } do
      assert(os.execute(("chmod %s %s"):format(mode, path)))
      models.sample(2):save(path)
      assert.equal(text, lfs.attributes(path, "permissions"))
    end
  end)

  it("follows symbolic links, even to a file that is yet to be made", function()
    assert(lfs.mkdir(folder.path .. "/runs"))
    assert(lfs.link("runs/latest", path, true))
    assert(lfs.link("../real", folder.path .. "/runs/latest", true))
    finally(function() os.remove(path) end)
    for value = 1, 2 do
      models.sample(value):save(path)
      assert.equal("link", lfs.symlinkattributes(path, "mode"))
      assert.equal(value, first_value(folder.path .. "/real"))
    end
  end)

  it("refuses what is no regular file, a loop of links and a missing folder", function()
    local model = models.sample()
    expect.error("it is not a regular file", function() model:save(folder.path) end)
    expect.error("cannot write " .. path .. "/x: No such file", function() model:save(path .. "/x") end)
    assert(lfs.link(path, path, true))
    expect.error("Too many levels", function() model:save(path) end)
    assert(os.remove(path))
  end)

  it("leaves it, and nothing else, after an error half way", function()
    models.sample(1):save(path)
    local model = dgl.model()
    model:parameter(1, { name = "\xff" })
    expect.error("is not UTF-8", function() model:save(path) end)
    assert.equal(1, first_value(path))
    assert.same({ path }, dir.getfiles(folder.path))
  end)

  it("by any other writer is a catchable error that leaves it when the disk is full #process", function()
    local model, words = dgl.model(), {}
    model:parameter { 100, 200 }
    model:parameter { 2, 2 }
    model:save(folder.path .. "/input")
    for i = 1, 5000 do
      words[i] = "word" .. i
    end
    folder:write("words", table.concat(words, "\n"))
    folder:write("model", "old")
    local script = [[
      local vocab, sentence = dgl.data.vocab "words", {}
      for i = 1, #vocab do sentence[i] = { form = vocab:word(i) } end
      for _, write in ipairs {
        function() dgl.checkpoint.save("model", { vocab = vocab }) end,
        function() vocab:save "model" end,
        function() dgl.data.write_conllu("model", { sentence }) end,
        function() dgl.tools.vocab("words", { vocab_size = 5000, cutoff = 0, output_vocab = "model" }) end,
        function() dgl.tools.svd("input", { name_regex = "_1", output = "model" }) end,
        function() dgl.tools.convert("input", { output = "model" }) end,
      } do print((select(2, pcall(write)):match "cannot write.*")) end
    ]]
    local command = { "sh", "-c", 'ulimit -f 16 && exec "$@"', "sh", process.dgl, "-e", script }
    assert.equal(("cannot write model: File too large\n"):rep(6), process.run(command, { folder = folder.path }).out)
    assert.same({ "old", 3 }, { models.read(path), #dir.getfiles(folder.path) })
  end)

  for _, format in ipairs(models.FORMATS) do
    local PRELUDE = ([[
      local model = require("dgl").model()
      local w = model:parameter({ 100, 200 }, { init = 2 })
      local function save() model:save("model", { format = %q }) end
    ]]):format(format)

    it(("as %s is an error that leaves it when the disk is full #process"):format(format), function()
      models.sample(1):save(path)
      local words = { "sh", "-c", 'ulimit -f 16 && exec "$@"', "sh", process.dgl, "-e", PRELUDE .. "save()" }
      local result = process.run(words, { folder = folder.path })
      assert.matches("cannot write model: File too large", result.err)
      assert.equal(1, result.status)
      assert.equal(1, first_value(path))
      assert.same({ path }, dir.getfiles(folder.path))
    end)

    it(("as %s leaves a whole model when it is killed at any moment #process #slow"):format(format), function()
      -- The script saves again and again, and has itself killed a while after its first save.
      local script = PRELUDE
        .. [[
        save()
        os.execute("(sleep %.3f; kill -9 $PPID) &")
        for value = 3, 100000 do w:set(value) save() end
      ]]
      dgl.seed(1)
      for _ = 1, 12 do
        local words = { "sh", "-c", '"$@"; echo $?', "sh", process.dgl, "-e", script:format(math.random() / 20) }
        assert.equal("137\n", process.run(words, { folder = folder.path }).out)
        local flat = dgl.load(path):parameters()[1]:value():flat()
        assert.equal(math.min(table.unpack(flat)), math.max(table.unpack(flat)))
      end
    end)
  end
end)
