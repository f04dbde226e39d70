local both_ways = require "spec.support.both_ways"
local dgl = require "dgl"
local expect = require "spec.support.expect"
local files = require "spec.support.files"
local models = require "spec.support.models"
local process = require "spec.support.process"
local resumable = require "spec.support.resumable"
local start, train_to, values = resumable.start, resumable.train_to, models.values

describe("a checkpoint", function()
  local folder, path
  before_each(function()
    dgl.graph()
    folder = files.temporary_folder()
    path = folder.path .. "/checkpoint"
  end)
  after_each(function() folder:remove() end)

  both_ways("resumes in a new process with the same bits #process #cpu", function(autobatch)
    local function run(code)
      local prelude = ('local dgl, r, path = require "dgl", require "spec.support.resumable", %q '):format(path)
      assert.equal("", process.run_dgl({ "--autobatch", autobatch and "1" or "0", "-e", prelude .. code }).err)
    end
    run "r.train_to(r.start { seed = 1, weight_decay = 0.01 }, 20).model:save(path .. 20)"
    run "dgl.checkpoint.save(path, r.train_to(r.start { seed = 1, weight_decay = 0.01 }, 7))"
    run "r.train_to(dgl.checkpoint.load(path, r.start { seed = 2, weight_decay = 0.01 }), 20).model:save(path .. 13)"
    assert.equal(models.read(path .. 20), models.read(path .. 13))
  end)

  for _, kind in ipairs { "sgd", "momentum", "adagrad", "adadelta", "rmsprop", "adam", "amsgrad", "adamw" } do
    it(("resumes %s exactly, and does not disturb the run that saves it"):format(kind), function()
      for _, decay in ipairs { 0, 0.1 } do
        local options = { seed = 1, trainer = kind, weight_decay = decay }
        local wanted = values(train_to(start(options), 20).model)
        local run = train_to(start(options), 7)
        dgl.checkpoint.save(path, run)
        assert.same(wanted, values(train_to(run, 20).model))
        assert.same(wanted, values(train_to(dgl.checkpoint.load(path, run), 20).model))
        options.seed = 2
        assert.same(wanted, values(train_to(dgl.checkpoint.load(path, start(options)), 20).model))
      end
    end)
  end

  it("goes back to before the first update", function()
    local run = start { seed = 1 }
    dgl.checkpoint.save(path, run)
    local wanted = values(train_to(run, 5).model)
    assert.same(wanted, values(train_to(dgl.checkpoint.load(path, run), 5).model))
  end)

  it("holds gradients that are still adding up, and what is frozen", function()
    for _, frozen in ipairs { "/E", "/W" } do
      local run = train_to(start { seed = 1 }, 4)
      run.model:get(frozen):set_updated(false)
      resumable.add_gradient(run)
      dgl.checkpoint.save(path, run)
      local wanted = values(train_to(run, 8).model)
      local other = start { seed = 2 }
      other.model:get(frozen == "/E" and "/W" or "/E"):set_updated(false)
      assert.same(wanted, values(train_to(dgl.checkpoint.load(path, other), 8).model))
    end
  end)

  it("holds a trainer's settings and its place in a cycle", function()
    local model = models.sample()
    local trainer = dgl.trainer.cyclical_sgd(model, { step_size = 4, clip = false, sparse = false })
    local other = dgl.trainer.cyclical_sgd(model)
    trainer:update()
    dgl.checkpoint.save(path, { model = model, trainer = trainer })
    dgl.checkpoint.load(path, { model = model, trainer = other })
    trainer:update()
    other:update()
    assert.same({ trainer:status(), false, false }, { other:status(), other.clip, other.sparse })
  end)

  it("holds several models and trainers, and is a model file too", function()
    local run, critic = train_to(start { seed = 1, weight_decay = 0.1 }, 3), train_to(start { seed = 2 }, 3)
    dgl.checkpoint.save(path, { model = run.model, critic = critic.model, critic_trainer = critic.trainer })
    assert.same(values(run.model), values(dgl.load(path)))
    local other = start { seed = 3 }
    dgl.checkpoint.load(path, { critic = other.model, critic_trainer = other.trainer })
    assert.same(values(critic.model), values(other.model))
    local function moment(r) return r.trainer:state(r.model:get "/E").v:flat() end
    assert.same(moment(critic), moment(other))
  end)

  it("holds plain values, tensors and vocabularies exactly", function()
    local vocab, shared = dgl.vocab(), { 1, nil, 3, [false] = true, [0.5] = "\0\xff" }
    vocab:id "the"
    shared.self = shared
    local t = dgl.tensor({ 1, 2, 3, 4 }, { 1, 2, batch = 2 })
    local numbers = { math.mininteger, 3, 3.0, 0.1, -math.huge, 0 / 0 }
    dgl.checkpoint.save(
      path,
      { a = shared, b = { shared, t, t, vocab:freeze { unknown = "?" } }, numbers = numbers, no = false }
    )
    local got = dgl.checkpoint.load(path)
    assert.same({ 3, true, "\0\xff", false }, { got.a[3], got.a[false], got.a[0.5], got.no })
    assert.is_true(got.a == got.a.self and got.a == got.b[1] and rawequal(got.b[2], got.b[3]))
    assert.equal(tostring(t), tostring(got.b[2]))
    assert.same({ 1, 2, 2 }, { got.b[4]:id "the", got.b[4]:id "new", #got.b[4] })
    for i, number in ipairs(numbers) do
      assert.equal(("%q"):format(number), ("%q"):format(got.numbers[i]))
    end
  end)

  it("fills the table and its vocabulary in place, and keeps the values that it lacks", function()
    dgl.checkpoint.save(path, start { seed = 1 })
    local vocab = dgl.vocab()
    local run = { vocab = vocab, step = 5, best = 9 }
    assert.equal(run, dgl.checkpoint.load(path, run))
    assert.same({ "j", 0, 9, "cosine" }, { vocab:word(10), run.step, run.best, run.schedule.kind })
  end)

  it("names a value that it cannot hold", function()
    local function refuses(text, value)
      expect.error(text, function() dgl.checkpoint.save(path, { log = { [2] = { f = value } } }) end)
    end
    refuses("log[2].f is a function", print)
    refuses("log[2].f is a table with a metatable", setmetatable({}, {}))
    refuses("log[2].f is a dgl.Model", dgl.model())
    expect.error(
      "trainer must be a trainer, got string",
      function() dgl.checkpoint.save(path, { trainer = "adam" }) end
    )
    expect.error('may not have "/" or NUL', function() dgl.checkpoint.save(path, { ["/a"] = dgl.model() }) end)
    assert.is_nil(io.open(path))
  end)

  it("is refused if its checksum matches but its contents are not what dgl writes", function()
    local checkpoint, coding, run = require "dgl.checkpoint", require "dgl.files.values", start { seed = 1 }
    local encode = coding.encode
    finally(function() coding.encode = encode end)
    resumable.add_gradient(run)
    for _, edit in ipairs {
      function(c) c.models = nil end,
      function(c) c.models.model["/W"] = nil end,
      function(c) c.models.model["/W"].scale = 0 / 0 end,
      function(c) c.trainers.trainer.parameters = true end,
      function(c) c.random = {} end,
      function(c)
        c.models.model["/E"].touched = string.pack("<i4", 10)
        return "the gradient of /E is for an entry that it lacks"
      end,
      function(c) c.values = encode("spec", dgl.vocab()) end,
      function(c) c.values = "t" .. encode("spec", { 0x40000000 }) end,
    } do
      local message
      function coding.encode(what, value)
        if value.random then message = edit(value) end
        return encode(what, value)
      end
      checkpoint.save(path, run)
      expect.error(message or "the checkpoint's values cannot be read", function() checkpoint.load(path, run) end)
    end
  end)

  it("changes nothing when it does not fit, or is only looked at", function()
    dgl.checkpoint.save(path, train_to(start { seed = 1 }, 7))
    local wanted = values(train_to(start { seed = 2 }, 6).model)
    local run = train_to(start { seed = 2 }, 2)
    local function refuses(text, field, value)
      local changed = { model = run.model, trainer = run.trainer, batches = run.batches, schedule = run.schedule }
      changed[field] = value
      expect.error(text, function() dgl.checkpoint.load(path, changed) end)
    end
    refuses("trainer is adam in the file, but sgd here", "trainer", dgl.trainer.sgd(run.model))
    refuses("in the file, but not here", "trainer", dgl.trainer.adam(dgl.model()))
    refuses('it has no trainer named "z"', "z", run.trainer)
    refuses('it has nothing named "z"', "z", dgl.vocab())
    refuses("in the file but not in the model: /E, /W", "model", dgl.model())
    refuses("a list of 10 items, but this one has 1", "batches", dgl.data.batches { 1 })
    assert.equal(7, dgl.checkpoint.load(path).step)
    assert.same(wanted, values(train_to(run, 6).model))
    run.model:save(path)
    expect.error("it is not a checkpoint", function() dgl.checkpoint.load(path, run) end)
  end)
end)

-- These files are never made anew: every later version must open them as they are.
describe("format version 1", function()
  it("still gives its model", function()
    local model = dgl.load "spec/files/version1/model.safetensors"
    assert.same({ { 1, 2, 3 }, { 4, 5, 6 } }, model:get("/W"):value():totable())
    assert.same({ 9, 10 }, model:get("/enc/E")[2]:value():flat())
  end)

  it("still resumes its run", function()
    local wanted = train_to(start { seed = 1, weight_decay = 0.01 }, 20)
    local run =
      dgl.checkpoint.load("spec/files/version1/checkpoint.safetensors", start { seed = 2, weight_decay = 0.01 })
    assert.same({ 7, { 1, 2 }, "j" }, { run.step, run.notes.tensor:flat(), run.vocab:word(10) })
    for name, flat in pairs(values(train_to(run, 20).model)) do
      expect.close(flat, wanted.model:get(name):value(), 1e-4)
    end
  end)
end)
