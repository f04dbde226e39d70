local both_ways = require "spec.support.both_ways"
local dgl = require "dgl"
local expect = require "spec.support.expect"
local files = require "spec.support.files"
local leftovers = require "spec.support.leftovers"
local network = require "spec.support.network"
local process = require "spec.support.process"
local utils = require "pl.utils"

local range = network.range

describe("parallel.train #process #cpu", function()
  local folder, log
  local device = dgl.configure().device
  setup(function() dgl.configure { device = "CPU" } end)
  teardown(function() dgl.configure { device = device } end)
  before_each(function()
    dgl.seed(1)
    folder, log = files.temporary_folder(), { text = "" }
    function log.write(self, text) self.text = self.text .. text end
  end)
  after_each(function() folder:remove() end)

  local function train(options)
    options.workers, options.epochs, options.log = options.workers or 2, options.epochs or 1, log
    return (dgl.parallel.train(options))
  end

  -- Workers tell the spec what they saw through files.
  local function note(name, line)
    local file <close> = assert(io.open(folder.path .. "/" .. name, "a"))
    file:write(line, "\n")
  end
  local function notes(name) return utils.readlines(folder.path .. "/" .. name) or {} end

  -- Holds a worker until the other has a datum too.
  local meetings = 0
  local function meet()
    meetings = meetings + 1
    local name = "meeting" .. meetings
    note(name, leftovers.own_pid())
    leftovers.eventually("the other worker has come", function() return #notes(name) == 2 end)
  end

  local function one_weight(kind, options)
    local model = dgl.model()
    local w = model:parameter(1, { name = "w", init = 0 })
    return w, dgl.trainer[kind or "sgd"](model, options or { learning_rate = 1 }), model
  end

  describe("with one worker", function()
    for kind in pairs(dgl.trainer) do
      it("gives the plain loop's bits with " .. kind, function()
        local function run(loop)
          dgl.seed(2)
          local model, loss_of = network.new(true)
          local trainer = dgl.trainer[kind](model, { clip = 1 })
          for i = 1, 3 do -- a used model: decayed, with state, a postponed step, and then a gradient
            dgl.graph()
            loss_of(i):backward()
            if i < 3 then trainer:update() end
          end
          loop(trainer, loss_of)
          local after = { trainer:status(), math.random(), dgl.random_normal(1):scalar() }
          return network.numbers(model, trainer), after
        end
        local plain, plain_after = run(function(trainer, loss_of)
          local batches = dgl.data.batches(range(8))
          for _ = 1, 16 do
            dgl.graph()
            loss_of(batches:next()[1]):backward()
            trainer:update()
          end
        end)
        local forked, after = run(
          function(trainer, loss_of)
            train { workers = 1, trainer = trainer, train = range(8), epochs = 2, dev_every = 3, learn = loss_of }
          end
        )
        assert.equal(0, network.distance(plain, forked))
        assert.same(plain_after, after)
      end)
    end

    it("reports each chunk, and saves only after a new best", function()
      local w, trainer = one_weight()
      local saved = {}
      local result = train {
        workers = 1,
        trainer = trainer,
        train = range(5),
        dev = { 1, 2 },
        epochs = 2,
        dev_every = 3,
        report_every = 4,
        learn = function(_, training) return training and dgl.input(1) - w or (w - 6.5):square() end,
        save = function() saved[#saved + 1] = w:value():get(1) end,
      }
      local lines = {
        "0.6\tloss = 0 (TIME)",
        "0.6\tdev loss = 24.5 (New best!)",
        "train loss: -2",
        "1\tloss = -5 (TIME)",
        "1\tdev loss = 4.5 (New best!)",
        "train loss: -18",
        "1.6\tloss = -15 (TIME)",
        "1.6\tdev loss = 4.5",
        "2\tloss = -15 (TIME)",
        "2\tdev loss = 24.5\n",
      }
      assert.equal(table.concat(lines, "\n"), (log.text:gsub("%d+%.%ds", "TIME")))
      assert.same({ 3, 5 }, saved)
      assert.same({ 2, -15, 24.5, 4.5 }, { result.epochs, result.loss, result.dev_loss, result.best_dev_loss })
    end)

    it("goes on to a new order in a second call", function()
      local _, trainer = one_weight()
      for _ = 1, 2 do
        train { workers = 1, trainer = trainer, train = range(9), learn = function(i) return note("order", i) or 0 end }
      end
      local order = table.concat(notes "order")
      assert.are_not.equal(order:sub(1, 9), order:sub(10))
    end)
  end)

  it("gives each datum to one worker in each epoch, and saves after each chunk without dev data", function()
    local _, trainer = one_weight()
    local saves, wanted = {}, {}
    train {
      workers = 3,
      trainer = trainer,
      train = range(50),
      epochs = 2,
      dev_every = 20,
      learn = function(i) return note("seen", i) or i end,
      save = function() saves[#saves + 1] = #notes "seen" end,
    }
    assert.same({ 20, 40, 50, 70, 90, 100 }, saves)
    local seen = notes "seen"
    for epoch = 0, 1 do
      local counts = {}
      for i = 1, 50 do
        counts[seen[50 * epoch + i]], wanted[tostring(i)] = true, true
      end
      assert.same(wanted, counts)
    end
    assert.equal("[lr=1 clips=0 updates=100]", trainer:status())
  end)

  both_ways("leaves the result and Adam's moments in the parent, and in a checkpoint made by save", function()
    local w, trainer, model = one_weight("adam", { learning_rate = 0.05 })
    local path = folder.path .. "/run"
    train {
      trainer = trainer,
      train = range(1000),
      learn = function() return dgl.square(w - 3) end,
      save = function() dgl.checkpoint.save(path, { model = model, trainer = trainer }) end,
    }
    assert.near(3, w:value():get(1), 0.05)
    assert.is_true(trainer:state(w).v:get(1) > 0)
    local _, other_trainer, other = one_weight "adam"
    dgl.checkpoint.load(path, { model = other, trainer = other_trainer })
    assert.same(network.numbers(model, trainer), network.numbers(other, other_trainer))
    assert.matches("updates=1000", other_trainer:status())
    assert.same({}, leftovers.shared_memory())
  end)

  both_ways("updates an entry that only one worker saw, and applies the parent's last gradient once", function()
    local model = dgl.model()
    local E = model:lookup(4, 1, { init = 0 })
    dgl.graph()
    E[4]:backward()
    train {
      trainer = dgl.trainer.sgd(model, { learning_rate = 1 }),
      train = { 1, 2 },
      learn = function() return meet() or E[dgl.parallel.worker()] * 2 end,
    }
    assert.same({ -2, -2, 0, -1 }, E:value():flat())
    assert.equal(0, model:gradient_norm())
    assert.is_nil(dgl.parallel.worker())
  end)

  it("loses no step when workers update the same values", function()
    local model = dgl.model()
    local W, E = model:parameter({ 100, 300 }, { init = 0 }), model:lookup(300, 100, { init = 0 })
    local all = range(300)
    train {
      trainer = dgl.trainer.sgd(model, { learning_rate = 1, clip = false }),
      train = range(1000),
      learn = function(i)
        if meetings == 0 then meet() end
        return W:sum_elems() + (i % 2 == 0 and E:sum_elems() or E[all]:sum_elems():sum_batches())
      end,
    }
    assert.equal(0, network.distance(dgl.tensor(-1000, 60000):flat(), network.numbers(model)))
  end)

  it("decays once for each update of any worker, and moves along one cycle", function()
    local model = dgl.model { weight_decay = 0.003 }
    local E, w = model:lookup(3, 1, { init = 1 }), model:parameter(1, { init = 1 })
    local trainer = dgl.trainer.cyclical_sgd(model, { learning_rate = 0, learning_rate_max = 1, step_size = 1000 })
    train {
      trainer = trainer,
      train = range(500),
      learn = function(i)
        if meetings == 0 then meet() end
        return (i % 50 == 0 and E:sum_elems() or E[1]) * 0
      end,
    }
    expect.close(dgl.tensor(0.997 ^ 500, 4):flat(), network.numbers(model))
    assert.near(0.997 ^ 500, (w * 1):scalar(), 1e-5)
    assert.near(0.5, trainer.learning_rate, 1e-12)
  end)

  it("trains a factored parameter", function()
    local model = dgl.model()
    local W = model:parameter({ 6, 6 }, { name = "W" })
    model:save(folder.path .. "/full")
    dgl.tools.svd(folder.path .. "/full", { output = folder.path .. "/low", name_regex = "W", aligned_size = 1 })
    model:load(folder.path .. "/low")
    assert.truthy(W:factors())
    local function refused()
      assert.error_matches(function() W:set(0) end, "cannot change while workers share it")
    end
    local trainer = dgl.trainer.adam(model, { learning_rate = 0.02 })
    train { trainer = trainer, train = range(300), learn = function() return W:squared_norm() end, save = refused }
    assert.is_true(W:squared_norm():scalar() < 0.01)
  end)

  it("never uses a packed copy of weights that another process has changed", function()
    local model = dgl.model()
    local W = model:parameter { 200, 200 }
    local function loss()
      local h = dgl.input(1, { 200, batch = 24 })
      for _ = 1, 4 do
        h = dgl.tanh(W * h)
      end
      return h:squared_norm():sum_batches()
    end
    local losses = {}
    train {
      trainer = dgl.trainer.sgd(model),
      train = { 1 },
      dev = { 1, 2 },
      epochs = 3,
      learn = function(_, training) return not training and meet() or loss() end,
      monitor = function(report)
        dgl.graph()
        losses[#losses + 1] = loss():scalar()
        assert.near(1, report.dev_loss / (2 * losses[#losses]), 1e-5)
      end,
    }
    assert.is_true(math.abs(losses[3] - losses[2]) > 1 and math.abs(losses[2] - losses[1]) > 1)
  end)

  it("lets another worker change a parameter between forward and backward", function()
    local w, trainer = one_weight()
    train {
      trainer = trainer,
      train = { 1, 2 },
      learn = function()
        local loss = w * 2
        loss:scalar()
        meet()
        if dgl.parallel.worker() == 2 then
          leftovers.eventually("the first worker has updated", function() return w:value():get(1) ~= 0 end)
        end
        return loss
      end,
    }
    assert.equal(-4, w:value():get(1))
  end)

  it("calls backward only if learn has not, and never learns from dev data", function()
    local w, trainer = one_weight()
    local ways = {
      function() return w * 1 end,
      function() return (w * 10):backward() or w * 1000 end,
      function() return (w * 100):backward() or 0 end,
    }
    trainer.clip = false
    local function learn(way) return dgl.graph() and way() end
    train { trainer = trainer, train = ways, dev = ways, epochs = 2, learn = learn }
    assert.equal(-222, w:value():get(1))
  end)

  both_ways("repeats no random draw between workers, epochs, calls or the parent", function()
    local _, trainer = one_weight()
    local function draw()
      note("draws", table.concat(dgl.random_bernoulli(64, 0.5):value():flat()))
      note("draws", math.random(2 ^ 40))
      return 0
    end
    for _ = 1, 2 do
      train {
        trainer = trainer,
        train = { 1, 2 },
        epochs = 2,
        save = draw,
        learn = function() return meet() or draw() end,
      }
      os.remove(folder.path .. "/meeting1")
      os.remove(folder.path .. "/meeting2")
    end
    local seen = {}
    for _, line in ipairs(notes "draws") do
      assert.is_nil(seen[line])
      seen[line] = true
    end
    assert.equal(24, #notes "draws")
  end)

  both_ways("works after the parent has used its threads, with one in each worker", function()
    local _, trainer = one_weight()
    local threads = dgl.configure().threads
    finally(function() dgl.configure { threads = threads } end)
    dgl.configure { threads = 3 }
    local function product() return (dgl.input(1, { 512, 512 }) * dgl.input(1, { 512, 512 })):mean_elems():scalar() end
    assert.equal(512, product())
    local function learn() return meet() or product() * dgl.configure().threads end
    assert.equal(1024, train({ trainer = trainer, train = { 1, 2 }, learn = learn }).loss)
    assert.same({ 512, 3 }, { product(), dgl.configure().threads })
  end)

  it("passes on what monitor does to the trainer and the values, and stops when it says so", function()
    local w, trainer, model = one_weight("momentum", { learning_rate = 1, momentum = 0.5 })
    local run, path, values = { model = model, trainer = trainer }, folder.path .. "/start", {}
    dgl.checkpoint.save(path, run)
    local actions = {
      function() trainer:restart(4) end,
      function() w:set(100) end,
      function() dgl.checkpoint.load(path, run) end,
      function() return false end,
    }
    dgl.parallel.train {
      trainer = trainer,
      train = { 1 },
      log = log,
      learn = function() return w * 1 end,
      monitor = function()
        values[#values + 1] = w:value():get(1)
        return actions[#values]()
      end,
    }
    assert.same({ -1, -5, 94, -1 }, values)
  end)

  it("shares a learning rate that a worker sets", function()
    local w, trainer = one_weight()
    local function learn()
      if w:value():get(1) == 0 then trainer.learning_rate = 8 end
      return w * 1
    end
    train { trainer = trainer, train = range(4), dev_every = 1, learn = learn }
    assert.same({ -32, 8 }, { w:value():get(1), trainer.learning_rate })
  end)

  it("outdates a graph that it suspends, and leaves the model usable", function()
    local w, trainer = one_weight()
    local g = dgl.graph()
    local old = w * 2
    do
      local _ <close> = dgl.graph { nested = true }
      train { trainer = trainer, train = range(3), learn = function() return w * 1 end }
    end
    expect.error("recorded before its parameters changed", function() old:backward() end)
    assert.equal(-6, g:forward(old):get(1))
  end)

  describe("refuses", function()
    local function zero() return 0 end

    it("wrong options", function()
      local _, trainer = one_weight()
      local function with(name, value)
        local options = { trainer = trainer, train = { 1 }, learn = zero, epochs = 1 }
        options[name] = value
        return options
      end
      expect.error("workers must be a whole number from 1", function() dgl.parallel.train(with("workers", 0)) end)
      expect.error("workers must be", function() dgl.parallel.train(with("workers", 5000)) end)
      expect.error("train must be a list with an example in it", function() dgl.parallel.train(with("train", {})) end)
      expect.error("learn must be a function, got nil", function() dgl.parallel.train(with "learn") end)
      expect.error("dev_every", function() dgl.parallel.train(with("dev_evry", 2)) end)
    end)

    it("what would reach only one process", function()
      local function refused(text, field, action)
        local w, trainer, model = one_weight()
        local frozen = model:parameter(1, { name = "frozen" })
        frozen:set_updated(false)
        local options = { trainer = trainer, train = { 1 }, epochs = 2, learn = zero }
        options[field] = function() return action(trainer, model, w, frozen) and 0 or 0 end
        assert.error_matches(function() train(options) end, text, 1, true)
      end
      local function nest(trainer) train { trainer = trainer, train = { 1 }, learn = zero } end
      refused("trainer:update: learn may not call this", "learn", function(trainer) trainer:update() end)
      refused("/late was made after", "learn", function(_, model) model:parameter(1, { name = "late" }) end)
      refused("/frozen was unfrozen", "learn", function(_, _, _, frozen) frozen:set_updated(true) end)
      refused("/w was frozen", "save", function(_, _, w) w:set_updated(false) end)
      local schedule = dgl.schedule.warmup(select(2, one_weight()), { steps = 5 })
      refused("step the schedule in monitor", "learn", function() schedule:step() end)
      refused("a worker cannot start workers", "learn", nest)
      refused("workers are already training /w", "save", nest)
    end)

    it("a loss that is neither a number nor an expression", function()
      local _, trainer = one_weight()
      local options = { trainer = trainer, train = { 1 }, learn = function() end }
      assert.error_matches(function() train(options) end, "learn must return the loss.*but returned nil")
    end)
  end)

  describe("ends all workers, and keeps what was learned,", function()
    -- The second worker fails in the second epoch, while the first is stuck.
    local function failure(fail)
      local w, trainer = one_weight()
      local function learn()
        meet()
        if meetings == 2 and dgl.parallel.worker() == 2 then fail() end
        if meetings == 2 then leftovers.eventually("this worker is killed", function() end) end
        return w * 1
      end
      local done, message = pcall(train, { trainer = trainer, train = { 1, 2 }, epochs = 2, learn = learn })
      assert.is_false(done)
      for _, pid in ipairs(notes "meeting1") do
        assert.is_nil(io.open("/proc/" .. pid))
      end
      assert.same({ {}, -2 }, { leftovers.shared_memory(), w:value():get(1) })
      assert.matches("updates=2", trainer:status())
      return message
    end

    both_ways("after an error in one, which is raised with its traceback", function()
      local message = failure(function() dgl.input { 1, 2 }:pick(3) end)
      assert.matches("parallel_spec.lua:%d+: parallel.train: worker 2 failed: .-parallel_spec.lua:%d+: pick", message)
      assert.matches("the worker's stack traceback:.*pick'.*'fail'", message)
    end)

    both_ways("when one is killed", function()
      assert.matches("worker 2 was killed by signal 9", failure(function() os.execute "kill -KILL $PPID" end))
    end)

    it("when one exits", function()
      assert.matches("worker 2 exited with status %d", failure(function() os.exit(0, true) end))
    end)
  end)
end)

describe("a script that trains in workers #process #cpu", function()
  -- Saves after every datum. Once a few are saved, the first worker runs the shell command.
  local SCRIPT = [[
    local leftovers = require "spec.support.leftovers"
    local model = dgl.model()
    local W = model:parameter({ 300, 300 }, { init = 0 })
    io.write "once\n"
    local calls = 0
    dgl.parallel.train {
      workers = 2, trainer = dgl.trainer.sgd(model, { learning_rate = 1, clip = false }), train = { 1, 2, 3, 4 },
      save = function() model:save(PATH) end,
      learn = function()
        calls = calls + 1
        if calls == 1 then print(leftovers.own_pid(), table.unpack(leftovers.shared_memory())) end
        if calls == 9 and dgl.parallel.worker() == 1 then os.execute(COMMAND) end
        return W:sum_elems()
      end }]]

  local function stop_with(command)
    local folder <close> = files.temporary_folder()
    local path = folder.path .. "/model"
    local pid = 'require("spec.support.leftovers").own_pid()'
    local settings = ("PATH, COMMAND = %q, (%q):format(%s)"):format(path, command, pid)
    local run =
      process.run { "setsid", "-fw", "env", "--default-signal=INT", process.dgl, "-e", settings, "-e", SCRIPT }
    assert.are_not.equal(0, run.status)
    assert.matches("^once\n%d[^o]*/dev/zero", run.out)
    local pids = {}
    for worker, memory in run.out:gmatch "(%d+)\t([^\n]*)" do
      pids[#pids + 1] = tonumber(worker)
      assert.equal("/dev/zero (deleted)", memory) -- without a name, it cannot outlast them
    end
    leftovers.wait_for_end(pids)
    local values = dgl.load(path):parameters()[1]:value():flat()
    assert.is_true(values[1] <= -8 and values[1] % 4 == 0)
    assert.equal(0, network.distance(dgl.tensor(values[1], #values):flat(), values))
    return run.err
  end

  it("leaves only a whole model after Ctrl-C", function()
    local err = stop_with "kill -INT -%d"
    assert.matches("\ndgl: %(command line%):%d+: interrupted\n", err)
    assert.not_matches("worker %d", err)
  end)

  it("leaves only a whole model when the parent is killed", function() stop_with "kill -KILL %d" end)

  it("is examples/rnnlm_parallel.lua", function()
    local folder <close> = files.temporary_folder()
    local text, path = folder:write("text", ("a b c d\nb a e\n"):rep(150)), folder.path .. "/model"
    local run = process.run_dgl { "--seed", "1", "examples/rnnlm_parallel.lua", "2", text, text, "3", "--save", path }
    assert.matches("\n3\tloss = %S+ %(%S+s%)\n.*3\tdev loss = ", run.err)
    assert.is_true(tonumber(run.out:match "^best dev perplexity (%S+)\n$") < 2)
    assert.equal("a", dgl.checkpoint.load(path).vocab:word(2))
  end)
end)

describe("examples/bench/parallel.lua #process", function()
  it("has one worker give the plain loop's loss", function()
    local data <close> = files.temporary_folder()
    data:write("ptb/train.txt", "a b c\nc b\n")
    local function loss(way)
      local flags = { "--count", "96", "--one", "rnnlm", way }
      local run =
        process.run_dgl { "--seed=1", "--threads=1", "examples/bench/parallel.lua", data.path, table.unpack(flags) }
      return assert(tonumber(run.out:match "^%S+\t(%S+)"), run.err)
    end
    assert.equal(loss "threads", loss "workers")
  end)
end)

describe("parallel.train on a GPU", function()
  local device = dgl.configure().device
  if device == "CPU" then return end

  it("is an error", function()
    local model = dgl.model()
    model:parameter(1, { name = "w" })
    local options = { trainer = dgl.trainer.sgd(model), train = { 1 }, epochs = 1, learn = print }
    expect.error("CPU only, but each new input is on " .. device, function() dgl.parallel.train(options) end)
    finally(function() dgl.configure { device = device } end)
    dgl.configure { device = "CPU" }
    expect.error("CPU only, but /w is on " .. device, function() dgl.parallel.train(options) end)
  end)
end)
