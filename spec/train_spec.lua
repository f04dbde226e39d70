local dgl = require "dgl"
local events = require "spec.support.events"
local files = require "spec.support.files"
local process = require "spec.support.process"
local regression = require "spec.support.regression"

-- A weight that grows by the learning rate at each update, with the given dev scores.
local function climb(scores, changes)
  local model, epoch = dgl.model(), 0
  local w = model:parameter(1, { init = 0 })
  local options = {
    model = model,
    trainer = dgl.trainer.sgd(model, { learning_rate = 1 }),
    data = { "only" },
    loss = function() return -w end,
    epochs = #scores,
    before_epoch = function(number) epoch = number end,
    evaluate = function() return scores[epoch] end,
    quiet = true,
  }
  if type(changes) == "function" then changes = changes(options, w) end
  for name, value in pairs(changes or {}) do
    options[name] = value
  end
  return dgl.train(options), w:value():get(1)
end

local function fails(message, ...)
  local arguments = table.pack(...)
  assert.error_matches(function() climb(table.unpack(arguments)) end, message, 1, true)
end

describe("dgl.train", function()
  it("learns", function()
    local result = regression {}
    assert.same({ 20, 4 }, { result.updates, #result.history })
    assert.is_true(result.best < result.history[1].score / 2)
  end)

  it("ends with the weights of the best epoch, with or without a folder", function()
    local folder <close> = files.temporary_folder()
    for _, changes in ipairs { {}, { folder = folder.path .. "/new/run" } } do
      local result, weight = climb({ 5, 3, 3, 4 }, changes)
      assert.same({ 3, 2, 2 }, { result.best, result.best_epoch, weight })
    end
    assert.equal(3, select(2, climb({ 1, 2, 7, 4 }, { mode = "max" })))
  end)

  it("refuses a folder while another run is using it, and no longer, even if that one fails", function()
    local folder <close> = files.temporary_folder()
    local function intrude()
      fails("another run is using the folder " .. folder.path, { 1 }, { folder = folder.path })
      error "stopped"
    end
    fails("stopped", { 1 }, { folder = folder.path, evaluate = intrude })
    assert.equal(1, climb({ 1 }, { folder = folder.path, evaluate = function() return 1 end }).best)
  end)

  it("keeps the last epoch if there is no score", function()
    local folder <close> = files.temporary_folder()
    local result, weight = climb({ 1, 2, 3 }, function(o)
      o.evaluate, o.folder = nil, folder.path
    end)
    assert.same({ nil, 3 }, { result.best, weight })
    assert.equal(3, dgl.load(folder.path .. "/best.safetensors"):parameters()[1]:value():get(1))
  end)

  it(
    "stops when its patience runs out",
    function() assert.equal(5, #climb({ 5, 6, 4, 4, 9, 1 }, { patience = 2 }).history) end
  )

  it("steps a plateau schedule with each score, and any other after each update", function()
    local function weight(kind, options)
      local function changes(o) return { schedule = dgl.schedule[kind](o.trainer, options), data = { 1, 2 } } end
      return select(2, climb({ 2, 3, 1 }, changes))
    end
    assert.equal(2 + 2 + 1, weight "plateau")
    assert.equal(2 - 1 / 32, weight("step", { every = 1, factor = 0.5 }))
  end)

  it("averages the loss over the sizes, or over the count of batch_loss", function()
    local function first_loss(changes) return climb({ 1 }, changes).history[1].loss end
    local function loss(_, w)
      return function() return w * 0 + 12 end
    end
    assert.equal(
      4,
      first_loss(function(o, w) return { loss = loss(o, w), data = { "ab", "abcd" }, size = string.len } end)
    )
    assert.equal(
      2,
      first_loss(function(o, w)
        o.loss, o.batch_loss = nil, function(batch) return w * 0 + 12, 3 * #batch end
        return { data = { 1, 2 }, batch = 2 }
      end)
    )
  end)

  it("saves what it keeps with the best model, and draws the curves", function()
    local folder <close>, vocab = files.temporary_folder(), dgl.vocab()
    vocab:add { "a", "b" }
    local function evaluate() return 5, { other = 6 } end
    climb({ 0 }, { folder = folder.path, keep = { vocab = vocab }, epochs = 50, evaluate = evaluate, metric = "cost" })
    assert.equal("b", dgl.checkpoint.load(folder.path .. "/best.safetensors").keep.vocab:word(2))
    local curves = events(folder.path)
    assert.same({ { { 50, -24.5 } }, { { 50, 1 } } }, { curves["train/loss"], curves["train/learning_rate"] })
    assert.same(
      { { 2, -1 }, { 2, 5 }, { 2, 6 } },
      { curves["train/epoch_loss"][2], curves["dev/cost"][2], curves["dev/other"][2] }
    )
  end)

  it("resumes after a crash at any point with the same bits and curves", function()
    local whole <close> = files.temporary_folder()
    local expected, weights = regression { folder = whole.path }
    for _, crash in ipairs { 1, 4, 10, 11, 13, 40 } do
      local folder <close> = files.temporary_folder()
      local changes = { folder = folder.path, save_every = 0 }
      assert.has_error(function()
        regression(changes, function(n) assert(n < crash) end)
      end)
      local result, resumed, calls = regression(changes)
      assert.same({ expected, weights, 40 - (crash - 1) // 2 * 2 }, { result, resumed, calls })
      local curve, wanted = events(folder.path)["dev/score"], events(whole.path)["dev/score"]
      assert.same({ wanted[1], wanted[4] }, { curve[1], curve[#curve] })
    end
  end)

  it("trains a finished run no further, unless it is given more epochs", function()
    local folder <close> = files.temporary_folder()
    local result, weights = regression { folder = folder.path, epochs = 2 }
    assert.same({ result, weights, 0 }, { regression { folder = folder.path, epochs = 2 } })
    result, weights = regression {}
    assert.same({ result, weights, 20 }, { regression { folder = folder.path } })
  end)

  it("refuses to resume another run, or to overwrite a best model", function()
    local folder <close> = files.temporary_folder()
    local function keeping(...)
      local vocab = dgl.vocab()
      vocab:add { ... }
      return { folder = folder.path, keep = { words = vocab } }
    end
    climb({ 1 }, keeping("a", "b"))
    fails('it had a different "words". To start afresh', { 1 }, keeping("b", "a"))
    fails("a list of 1 items, but this one has 2", { 1 }, { folder = folder.path, data = { 1, 2 } })
    os.remove(folder.path .. "/checkpoint.safetensors")
    fails("it has a best model, but no checkpoint", { 1 }, keeping("a", "b"))
  end)

  it("names a mistake", function()
    fails("patience", { 1 }, { patients = 1 })
    fails("train: data must be a list with an example in it", { 1 }, { data = {} })
    fails("train: give either loss or batch_loss", { 1 }, { batch_loss = print })
    fails("train: loss must return an expression, got nil", { 1 }, { loss = function() end })
    fails("train: loss must return an expression, got a tensor", { 1 }, function(_, w)
      return { loss = function() return w:value() end }
    end)
    fails("train: evaluate must return a number", { 0 / 0 })
    fails("train: the loss of update 1 is", { 1 }, function(_, w)
      return { loss = function() return w:log() end }
    end)
    fails('train: mode is "max", but the plateau schedule has "min"', { 1 }, function(o)
      o.mode, o.schedule = "max", dgl.schedule.plateau(o.trainer)
    end)
    fails("train: patience needs evaluate", { 1 }, function(o)
      o.evaluate, o.patience = nil, 1
    end)
  end)
end)

describe("dgl.train and signals #process", function()
  local function run(folder, at_example)
    local code = [[
      local function signal(name) io.popen("kill -" .. name .. " $PPID"):close() end
      local function on_example(n) if n == 13 then %s end end
      print(select(2, require "spec.support.regression"({ folder = %q, quiet = false }, on_example)))]]
    return process.run { "env", "--default-signal", process.dgl, "-e", code:format(at_example or "", folder.path) }
  end

  for name, case in pairs { INT = { 130, 26 }, TERM = { 143, 26 }, KILL = { 137, 30 } } do
    it("dies of SIG" .. name .. ", and then resumes with the same bits", function()
      local whole <close> = files.temporary_folder()
      local folder <close> = files.temporary_folder()
      local stopped = run(folder, ("signal %q"):format(name))
      assert.equal(case[1], stopped.status)
      assert.equal(name ~= "KILL", stopped.out:find "stopped after update 7, and saved" ~= nil)
      local weights, calls = run(folder).out:match "([^\n]*)\t(%d+)\n$"
      assert.same({ run(whole).out:match "([^\n]*)\t40\n$", case[2] }, { weights, tonumber(calls) })
    end)
  end

  it("gives way to a second signal if the update never ends #slow", function()
    local folder <close> = files.temporary_folder()
    assert.equal(143, run(folder, "signal 'TERM' io.popen 'sleep 1.1':close() signal 'TERM' os.exit(0)").status)
  end)
end)

describe("dgl.scalars", function()
  it("writes points that can be read at once, and replaces those that a resumed run repeats", function()
    local folder <close> = files.temporary_folder()
    local first <close> = dgl.scalars(folder.path)
    for step = 299, 301 do
      first:add("kayıp", step / 2, step)
    end
    local second <close> = dgl.scalars(folder.path, { from = 300 })
    second:add("kayıp", math.huge, 300)
    assert.same({ ["kayıp"] = { { 299, 149.5 }, { 300, math.huge } } }, events(folder.path))
  end)

  it("starts a file as TensorBoard's own writer frames that many bytes", function()
    local folder <close> = files.temporary_folder()
    local log <close> = dgl.scalars(folder.path)
    local file <close> = assert(io.open(log.path, "rb"))
    assert.same({ 26, 0x2DD89B12, 13 }, { ("<I8I4"):unpack(file:read(12)) })
  end)

  it("names a mistake", function()
    local folder <close> = files.temporary_folder()
    local log = dgl.scalars(folder.path)
    assert.error_matches(function() log:add("loss", dgl.input(1), 1) end, "the value must be a number")
    assert.error_matches(function() log:add("loss", 1, -1) end, "the step must be a whole number from 0")
    assert.error_matches(function() log:add("\xff", 1, 1) end, "the tag must be a name in UTF%-8")
    log:close()
    assert.error_matches(function() log:add("loss", 1, 1) end, "the log is closed")
    assert.error_matches(function() dgl.scalars(log.path) end, "scalars: cannot make the folder")
  end)
end)
