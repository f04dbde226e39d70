local decode = require("dgl.files.values").decode
local dgl = require "dgl"
local expect = require "spec.support.expect"
local files = require "spec.support.files"
local leftovers = require "spec.support.leftovers"
local network = require "spec.support.network"
local path = require "pl.path"
local process = require "spec.support.process"
local utils = require "pl.utils"

-- Open MPI must be allowed to run as root and on few cores. It leaks, which the sanitizer would report.
local MPIRUN = [[
  ASAN_OPTIONS=detect_leaks=0 timeout --foreground 60 env --default-signal=INT \
    mpirun --allow-run-as-root --oversubscribe --bind-to none --mca odls_base_sigkill_timeout 0 "$@"
  exit]]

local function mpirun(ranks, ...)
  local scratch <close> = files.temporary_folder()
  return process.run {
    "env",
    "TMPDIR=" .. scratch.path,
    "sh",
    "-c",
    MPIRUN,
    "sh",
    "-n",
    tostring(ranks),
    process.dgl,
    ...,
  }
end

describe("dgl.distributed without mpirun", function()
  local distributed = dgl.distributed

  it("is one rank", function()
    assert.same({ 1, 1, 1 }, { distributed.rank(), distributed.size(), distributed.local_rank() })
    assert.same({ "a", "b" }, distributed.shard { "a", "b" })
    assert.same({ math.maxinteger, 0.5 }, { distributed.sum(math.maxinteger, 0.5) })
    assert.same({ 1, 2 }, distributed.sum { 1, 2 })
    distributed.wait()
  end)

  it("trains as usual, and never loads MPI", function()
    local model = dgl.model()
    local w = model:parameter(1, { init = 0 })
    local trainer = dgl.trainer.sgd(model, { learning_rate = 1, distributed = true })
    dgl.graph();
    (w * 2):backward()
    trainer:update()
    assert.same({ -2, true, false }, { w:value():get(1), trainer.distributed, dgl.trainer.sgd(model).distributed })
    for line in io.lines "/proc/self/maps" do
      assert.is_nil(line:match "libmpi")
    end
  end)

  it("refuses wrong arguments", function()
    expect.error('sum: expected numbers, got "1"', function() distributed.sum(1, "1") end)
    expect.error("sum: expected at least one number", function() distributed.sum() end)
    expect.error("shard: expected a list, got 3", function() distributed.shard(3) end)
    expect.error("distributed must be", function() dgl.trainer.sgd(dgl.model(), { distributed = 1 }) end)
  end)
end)

-- One run of spec/support/ranks.lua serves all the specs for a number of ranks, since starting MPI takes a while.
-- That script follows DGL_TEST_DEVICE, so a run on a GPU, or on the simulated one, has a pair of ranks too if it can.
local on_a_device = os.getenv "DGL_TEST_DEVICE" and os.execute "command -v mpicc >/dev/null"
for size = 2, 3 do
  describe(size .. (size == 2 and on_a_device and " ranks" or " ranks #process"), function()
    local folder, run
    setup(function()
      folder = files.temporary_folder()
      run = mpirun(size, "spec/support/ranks.lua", folder.path)
      assert.equal(0, run.status, run.err)
    end)
    teardown(function() folder:remove() end)

    local function result(name, rank)
      return decode(assert(utils.readfile(("%s/%s.%d"):format(folder.path, name, rank))))
    end

    local function each_result(name)
      local results = {}
      for rank = 1, size do
        results[rank] = result(name, rank)
      end
      return ipairs(results)
    end

    -- The ranks agree bit for bit, and with one process to rounding.
    local function like_one_process(name)
      local first = result(name, 1)
      assert.is_true(network.distance(result(name .. "_alone", 1), first) < 2e-5)
      for _, numbers in each_result(name) do
        assert.equal(0, network.distance(first, numbers))
      end
    end

    it("know their places, and share out a list and the cores", function()
      local shards = size == 2 and { "135", "24" } or { "14", "25", "3" }
      for rank, seat in each_result "seat" do
        assert.same({ rank, size, rank, shards[rank], math.max(seat[6] // size, 1) }, { table.unpack(seat, 1, 5) })
      end
    end)

    it("sum numbers, and integers exactly", function()
      local total = size * (size + 1) // 2
      for _, sums in each_result "sums" do
        assert.same({ size * (math.maxinteger // 4) + total, total / 2, total }, sums)
      end
    end)

    it("get one process's result from joined batches, with sparse lookups, clipping and uneven shards", function()
      like_one_process "adam"
      like_one_process "momentum"
      assert.matches("clips=[1-9]", result("adam_status", 1)[1])
      assert.same(result("adam_status_alone", 1), result("adam_status", size))
    end)

    it(
      "send only the entries of a lookup that any has touched",
      function() assert.same({ (size + 1) * 8 * 4 }, result("bytes", 1)) end
    )

    it("follow the settings of the first that updates, and the first one's values after a set", function()
      for rank, values in each_result "following" do
        assert.same({ -size, 7 - size, 7 - size - 2, rank }, values)
      end
    end)

    it("resume from the first one's position, in shards of different lengths", function()
      for rank, batch in each_result "resumed" do
        assert.same({ rank + size }, batch)
      end
    end)

    it("draw different masks from one seed, also after a checkpoint", function()
      local seen = {}
      for _, draws in each_result "draws" do
        assert.equal(5, draws[3])
        for i = 1, 2 do
          assert.is_nil(seen[draws[i]])
          seen[draws[i]] = true
        end
      end
    end)

    it("leave files and progress to the first", function()
      for rank, written in each_result "written" do
        local is_first = rank == 1
        assert.same({ is_first, is_first, is_first, is_first, is_first }, written)
      end
    end)

    it("all get an error when they disagree, and can go on", function()
      for _, errors in each_result "errors" do
        assert.matches(
          "the ranks' models differ: rank 1 has 1 weights in 1 parameters, but rank 2 has 2 in 1",
          errors[1]
        )
        assert.matches("ranks 1 and 2 differ in the kind or options of the trainer", errors[2])
        assert.matches("rank 1 is making a distributed trainer, but rank 2 is not", errors[3])
        assert.matches("this rank has %d to add, but another has %d", errors[4])
        assert.matches("the gradient's norm is inf", errors[5])
        assert.matches("ranks 1 and 2 are updating different trainers", errors[6])
        assert.matches("rank 1 has made 0 updates, but rank 2 has made 1", errors[7])
        assert.matches("cannot have both workers and other ranks", errors[8])
        assert.matches("every rank needs all of the data", errors[9])
      end
    end)

    it("run dgl.train as one process would, with a folder and a resumption", function()
      like_one_process "loop"
      local _, lines = run.out:gsub("epoch 3: loss", "")
      assert.equal(1, lines)
    end)

    it("go on when others have ended", function() assert.same({ -size * (size + 1) // 2, 1 }, result("last", size)) end)
  end)
end

describe("a run of ranks #process", function()
  -- After a few updates and a save, the second rank runs the code.
  local SCRIPT = [[
    local leftovers = require "spec.support.leftovers"
    local model = dgl.model()
    local w = model:parameter(1000, { init = 0 })
    local trainer = dgl.trainer.sgd(model, { learning_rate = 1, clip = false, distributed = true })
    print(leftovers.own_pid(), table.unpack(leftovers.shared_memory()))
    io.stdout:flush()
    local launcher = io.open("/proc/self/stat"):read("a"):match ".*%) %a (%d+)"
    function signal(name) os.execute(("kill -%s %s"):format(name, launcher)) end
    for step = 1, math.huge do
      dgl.graph()
      w:sum_elems():backward()
      trainer:update()
      model:save(PATH)
      if step == 3 and dgl.distributed.rank() == 2 then fault() end
    end]]

  local function fail_with(code)
    local folder <close> = files.temporary_folder()
    local saved = folder.path .. "/model"
    local run = mpirun(2, "-e", ("PATH = %q; function fault() %s end"):format(saved, code), "-e", SCRIPT)
    assert.is_true(run.status ~= 0 and run.status ~= 124, run.err) -- the latter is a time-out
    local pids = {}
    for pid in ("\n" .. run.out):gmatch "\n(%d+)\t" do
      pids[#pids + 1] = tonumber(pid)
    end
    assert.equal(2, #pids)
    leftovers.wait_for_end(pids)
    for name in run.out:gmatch "\t(/[^\t\n]*)" do -- shared memory
      assert.is_false(path.exists(name), name)
      if name:find "^/SYSV" then assert.matches("(deleted)", name, 1, true) end
    end
    local values = dgl.load(saved):parameters()[1]:value():flat()
    assert.is_true(values[1] <= -4)
    assert.same(dgl.tensor(values[1], 1000):flat(), values)
    return run.out .. run.err
  end

  it(
    "ends with the traceback of an error in one",
    function() assert.matches("broken\nstack traceback:.*rank 2 of 2 has failed", fail_with "error 'broken'") end
  )

  it(
    "ends with a message when one is killed",
    function() assert.matches("signal 9", fail_with "os.execute 'kill -KILL $PPID'") end
  )

  it("leaves only a whole model after Ctrl-C", function() fail_with "signal 'INT'" end)

  it("leaves only a whole model when mpirun is killed", function() fail_with "signal 'KILL'" end)

  it("cannot start without the MPI module", function()
    local folder <close> = files.temporary_folder()
    local copy = folder.path .. "/dgl"
    assert.equal(0, process.run({ "cp", process.dgl, copy }).status)
    local run = process.run { "env", "OMPI_COMM_WORLD_SIZE=2", copy, "-e", "print 'ran'; dgl.distributed.rank()" }
    assert.same({ "ran\n", 1 }, { run.out, run.status })
    assert.matches("runs under an MPI launcher, but dgl's MPI module cannot be loaded", run.err)
  end)
end)
