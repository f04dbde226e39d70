-- What a file can ask for, and what happens when memory runs out on the way.
local dgl = require "dgl"
local expect = require "spec.support.expect"
local files = require "spec.support.files"
local internal = require("dgl.core").internal
local models = require "spec.support.models"
local process = require "spec.support.process"
local resumable = require "spec.support.resumable"
local fail_allocation = internal.fail_allocation

local folder, path
before_each(function()
  dgl.graph()
  folder = files.temporary_folder()
  path = folder.path .. "/file"
end)
after_each(function()
  fail_allocation(0)
  folder:remove()
end)

describe("a text file", function()
  -- Joined gzip files are one file.
  local function packed(text, times)
    assert.equal(0, process.run({ "gzip", "-f", folder:write("piece", text) }).status)
    return folder:write("file", models.read(folder.path .. "/piece.gz"):rep(times))
  end

  it("may have lines far longer than a read", function()
    local sentences = dgl.data.sentences(folder:write("file", ("word "):rep(100000) .. "last\r\na\n"))
    assert.same({ 100001, "last", { "a" } }, { #sentences[1], sentences[1][100001], sentences[2] })
  end)

  it("is refused at a line of more than 256 MB #process #slow", function()
    packed(("a"):rep(0x100000), 257)
    expect.error("a line is longer than 256 MB", function() dgl.data.sentences(path) end)
  end)

  it("is refused at its first NUL, however far the line goes on", function()
    local file <close> = assert(io.open(path, "wb"))
    assert(file:seek("set", 0x40000000) and file:write "\n" and file:flush()) -- a hole, which takes no room
    expect.error(":1: a NUL byte", function() dgl.data.sentences(path) end)
  end)

  it("is refused early if gzip has packed gigabytes into megabytes #process", function()
    local lines = 0
    packed((("a"):rep(1023) .. "\n"):rep(1024), 1000)
    expect.error("unpacks to more than 200 times its size", function()
      for _ in dgl.data.stream.sentences(path) do
        lines = lines + 1
      end
    end)
    assert.is_true(lines <= 4096)
    assert.equal(8192, #dgl.data.sentences(packed((("a"):rep(1023) .. "\n"):rep(1024), 8)))
  end)

  it("is quoted briefly in a message, without its control codes", function()
    local _, message = pcall(dgl.data.tagged, folder:write("file", "\27[2J" .. ("é"):rep(100000)))
    assert.matches('token 1, "%?%[2Jé.*é%.%.%.é.*é", is not word|tag$', message)
    assert.is_true(utf8.len(message) < 1000)
  end)

  it("cannot be read once its stream is closed", function()
    local next_item, _, _, source = dgl.data.stream.sentences(folder:write("file", "a\nb\n"))
    for sentence in next_item, nil, nil, source do
      if sentence[1] == "a" then break end
    end
    expect.error("the file was closed", function() next_item() end)
  end)

  it("of JSON may not nest without end, nor one of clusters", function()
    expect.error("maximum parsing depth", function() dgl.data.json(folder:write("file", ("["):rep(100000))) end)
    local options = { input = 1, vocab = dgl.vocab(), clusters = folder:write("file", ("0 "):rep(10001) .. "\ta\n") }
    expect.error(":1: the path has more than 10000", function() dgl.nn.hierarchical_softmax(dgl.model(), options) end)
  end)
end)

describe("a model file", function()
  local one = models.pack("f", 1)

  it("is refused if its header, or a name, is beyond any use", function()
    for message, bytes in pairs {
      ["the header claims 100000001 bytes"] = string.pack("<i8", 100000001) .. "{}",
      ["a name is longer than 4096 bytes"] = models.foreign { ("a"):rep(5000), "F32", { 1 }, one },
      ["a name has more than 100 parts"] = models.foreign { ("a/"):rep(100) .. "W", "F32", { 1 }, one },
      [":1: expected a header, but the line has 9001 bytes"] = ("#"):rep(9000) .. "\n",
      ["the shape of x does not fit its 4 bytes"] = models.foreign { "x", "I64", { 1 }, one },
    } do
      expect.error(message, function() dgl.load_string(bytes) end)
    end
  end)

  it("is an error if the process's memory runs out in a long string of its header #process #cpu", function()
    folder:write("file", models.join('{"__metadata__":{"a":"' .. ("x"):rep(2200000) .. '"}}', ""))
    local script = [[
      local size = tonumber(io.open("/proc/self/status"):read("a"):match "VmSize:%%s*(%%d+)")
      if size > 0x40000000 then return print "sanitized" end -- which reserves terabytes
      assert(os.execute(("prlimit --pid $PPID --as=%%d"):format((size + 1024 * %d) * 1024)))
      local done, problem = pcall(dgl.load, "file")
      print(done or problem:match "memory")
    ]]
    local outcomes = {}
    for _, megabytes in ipairs { 6, 7, 8, 9, 10, 11, 40 } do
      local result = process.run_dgl({ "--threads", "1", "-e", script:format(megabytes) }, { folder = folder.path })
      if result.out == "sanitized\n" then return pending "the sanitizers need more address space" end
      outcomes[result.out] = true
    end
    assert.same({ ["memory\n"] = true, ["true\n"] = true }, outcomes)
  end)

  it("is not written with a name that could not be read", function()
    local model = dgl.model()
    model:parameter(1, { name = ("a"):rep(5000) })
    for _, format in ipairs(models.FORMATS) do
      expect.error("a name is longer than 4096 bytes", function() model:save(path, { format = format }) end)
    end
  end)

  it("takes only the memory of its factors", function()
    local column = one:rep(40000)
    collectgarbage()
    finally(function() dgl.configure { memory_limit = 0 } end)
    dgl.configure { memory_limit = dgl.memory().used + 20 }
    local bytes = models.foreign({ "W#B", "F32", { 40000, 1 }, column }, { "W#C", "F32", { 1, 40000 }, column })
    local W = dgl.load_string(bytes):get "/W"
    assert.equal(40000, (W * dgl.ones(40000))[7]:scalar())
  end)
end)

describe("a checkpoint's tables", function()
  local function nested(depth, as_key)
    local t = {}
    for _ = 2, depth do
      t = as_key and { [t] = true } or { t }
    end
    return t
  end

  it("may be 10,000 deep, as values or as keys", function()
    dgl.checkpoint.save(path, { values = nested(10000), keys = nested(10000, true) })
    local got = dgl.checkpoint.load(path)
    for _ = 2, 10000 do
      got.values, got.keys = got.values[1], next(got.keys)
    end
    assert.same({ values = {}, keys = {} }, got)
    expect.error(
      "list has tables more than 10000 deep",
      function() dgl.checkpoint.save(path, { list = nested(10001) }) end
    )
  end)
end)

describe("running out of memory at any allocation #cpu", function()
  -- Calls `attempt` with each allocation failing in turn, and `check` after each error.
  local function sweep(attempt, check)
    local errors = 0
    for n = 1, math.huge do
      fail_allocation(-n)
      local done, problem = pcall(attempt)
      fail_allocation(0)
      if done then break end
      assert.matches("limits_spec.lua:%d+: .*out of memory", problem)
      check()
      errors = errors + 1
    end
    assert.is_true(errors > 0)
  end

  local function trained(seed, steps)
    return resumable.train_to(resumable.start { seed = seed, weight_decay = 0.1 }, steps)
  end

  for _, format in ipairs(models.FORMATS) do
    it("leaves the old file and the old model, as " .. format, function()
      local old, new = models.sample(1), models.sample(2)
      old:save(path, { format = format })
      local bytes, values = models.read(path), models.values(old)
      sweep(function() new:save(path, { format = format }) end, function() assert.equal(bytes, models.read(path)) end)
      sweep(function() old:load(path) end, function() assert.same(values, models.values(old)) end)
      assert.same(models.values(new), models.values(old))
    end)
  end

  it("of Lua's heap leaves a run as it was, or wholly loaded", function()
    local saved = trained(1, 3)
    saved.model:get("/W"):set_updated(false)
    saved.a, saved.b, saved.c = 1, 2, 3
    dgl.checkpoint.save(path, saved)
    local function state_of(run)
      local frozen = not run.model:get("/W"):is_updated()
      return { models.values(run.model), run.trainer.learning_rate, run.batches:state(), run.step, frozen, run.c }
    end
    local run = trained(2, 2)
    local before = state_of(run)
    local function load() dgl.checkpoint.load(path, run) end
    dgl.checkpoint.load(path, trained(2, 2))
    for n = 1, math.huge do
      local _, done = internal.call_with_failing_heap(n, load)
      if done then break end
      assert.same(before, state_of(run), n)
    end
    assert.same(state_of(saved), state_of(run))
  end)

  it("leaves a run as it was, even if the checkpoint changes a rank", function()
    local saved = trained(1, 3)
    resumable.add_gradient(saved)
    sweep(function() dgl.checkpoint.save(path, saved) end, function() assert.is_nil(io.open(path)) end)
    dgl.tools.svd(path, { name_regex = "W", aligned_size = 1, output = path })
    sweep(function() saved = dgl.load(path) end, function() end)
    assert.is_not_nil(saved:get("/W"):factors())
    local wanted, run = models.values(trained(2, 4).model), trained(2, 2)
    sweep(function() dgl.checkpoint.load(path, run) end, function()
      assert.same(wanted, models.values(resumable.train_to(run, 4).model))
      run = trained(2, 2)
    end)
    assert.same(models.values(saved), models.values(run.model))
  end)
end)
