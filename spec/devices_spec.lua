local dgl = require "dgl"
local expect = require "spec.support.expect"
local process = require "spec.support.process"
local programs = require "spec.support.programs"

local DEFAULT = dgl.configure().device

describe("devices", function()
  before_each(function() dgl.graph() end)

  it("are named, with the CPU first", function()
    assert.equal("CPU", dgl.devices()[1])
    assert.equal(DEFAULT, dgl.input(1):device())
    assert.equal("CPU", dgl.model({ device = "CPU" }):parameter(2):device())
  end)

  it("take what they already hold", function()
    local x = dgl.input { 1, 2 }
    x:to_device(DEFAULT):square():sum_elems():backward { full = true }
    assert.same({ 2, 4 }, x:gradient():flat())
  end)

  it("refuse a wrong name, or a GPU that is not there, and change nothing", function()
    expect.error('"CPU:0" is not a device', function() dgl.model { device = "CPU:0" } end)
    expect.error("there is no GPU", function() dgl.input(1):to_device "GPU:255" end)
    expect.error("there is no GPU", function() dgl.configure { device = "GPU:255", autobatch = false } end)
    expect.error("float32, tf32 or bf16", function() dgl.configure { precision = "half" } end)
    assert.same({ DEFAULT, true }, { dgl.configure().device, dgl.configure().autobatch })
  end)
end)

describe("the flags for devices #process", function()
  local function refusal(...)
    local run = process.run_dgl { "-e", "print 'ran'", ... }
    assert.same({ "", 1 }, { run.out, run.status })
    return run.err
  end

  it("never fall back to the CPU", function()
    assert.matches("there is no GPU", refusal("--devices", "CPU,GPU:255"))
    assert.matches("GPU", refusal "--dynet-gpus=256")
    local run = process.run { "env", "DGL_GPU_MODULE=absent.so", process.dgl, "--gpus", "1", "-e", "" }
    assert.matches("there is no GPU: dgl's CUDA module cannot be loaded", run.err)
  end)

  it("refuse what is ambiguous or malformed", function()
    assert.matches("--gpus is given twice", refusal("--gpus=0", "--dynet_gpus", "0"), 1, true)
    assert.matches("--gpus cannot be given with --devices", refusal("--gpus=0", "--devices=CPU"), 1, true)
    assert.matches("each device once", refusal "--devices=GPU:1,CPU,GPU:01")
    for _, list in ipairs { "CPU:0", "CPUx", "GPU:256", "GPU:-1", "CPU," } do
      assert.matches("expects CPU and GPU:0 to GPU:255", refusal("--devices=" .. list))
    end
  end)

  it("set the defaults", function()
    local code = "print(dgl.configure().device, dgl.configure().precision)"
    assert.equal("CPU\ttf32\n", process.run_dgl({ "--devices=CPU", "--precision=tf32", "-e", code }).out)
  end)
end)

-- These run when the whole suite does so on a GPU, real or simulated.
if DEFAULT == "CPU" then return end

describe("a GPU", function()
  before_each(function() dgl.graph() end)
  after_each(function() dgl.configure { device = DEFAULT, precision = "float32" } end)

  local function on(device, work)
    dgl.configure { device = device }
    dgl.seed(1)
    dgl.graph()
    return work()
  end

  it("agrees with the CPU on random programs, dropout included", function()
    for seed = 1, 40 do
      local function run()
        local model, record = programs.new(seed, 40)
        dgl.graph()
        local loss = record()
        loss:backward()
        return { loss:scalar(), model:gradient_norm() }
      end
      expect.close(on("CPU", run), on(DEFAULT, run), 2e-3)
    end
  end)

  it("agrees with the CPU on long sums, long rows and deep products", function()
    local function run()
      local model = dgl.model()
      local x = model:parameter({ 1500, 40 }, { init = dgl.init.uniform(1) })
      local row = x:pick_range(1, 900):pick(1, 2):pick_range(1, 333)
      local terms = { x:sum_elems(), x:sum_dim(2)[7], x:sum_dim(1)[3], x:softmax():square():sum_elems() }
      terms[#terms + 1] = row:transpose() * row
      for i = 1, 40 do
        terms[#terms + 1] = dgl.pickneglogsoftmax(x:pick(i, 2), 37 * i) / 40
      end
      dgl.sum(terms):backward()
      terms[#terms + 1] = dgl.input(model:gradient_norm())
      return dgl.concatenate(terms):value():flat()
    end
    expect.close(on("CPU", run), on(DEFAULT, run), 1e-3)
  end)

  -- Between them, the sizes take each size of tile and the library, with and without whole quads.
  local function check_products(sizes)
    for _, size in ipairs(sizes) do
      local function run()
        local model, rows, depth, columns = dgl.model(), table.unpack(size)
        local W, b, X = model:parameter { rows, depth }, model:parameter(rows), model:lookup(columns, depth)
        local ys = {}
        for j = 1, columns do
          ys[j] = W * X[j * 7 % columns + 1] + b
        end
        local y = dgl.concatenate_cols(ys)
        dgl.sum_elems(dgl.cmult(y, dgl.random_normal(y:shape()))):backward()
        return { y:value():flat(), W:gradient():flat(), X:gradient():flat() }
      end
      local expected, found = on("CPU", run), on(DEFAULT, run)
      for i in ipairs(expected) do
        expect.close(expected[i], found[i], 1e-4)
      end
    end
  end

  it(
    "agrees with the CPU on products and their gradients",
    function()
      check_products { { 5, 3, 2 }, { 16, 300, 16 }, { 13, 299, 3 }, { 64, 40, 32 }, { 33, 70, 31 }, { 150, 90, 81 } }
    end
  )

  it(
    "does so at sizes that fill a GPU #slow",
    function() check_products { { 1024, 256, 64 }, { 383, 257, 401 }, { 1000, 130, 500 }, { 3001, 700, 900 } } end
  )

  it("sums the squares of many parameters, large and small", function()
    local function run()
      local model, terms = dgl.model(), {}
      for i = 1, 40 do
        terms[i] = model:parameter(i % 8 == 0 and 30001 or i):square():sum_elems()
      end
      dgl.sum(terms):backward()
      return { model:gradient_norm() }
    end
    expect.close(on("CPU", run), on(DEFAULT, run), 1e-5)
  end)

  local function train()
    local model = dgl.model()
    local embed, lstm = model:lookup(7, 5), dgl.nn.lstm(model, { input = 5, hidden = 18, dropout = 0.1 })
    local trainer = dgl.trainer.adam(model, { clip = 0.1 })
    for step = 1, 3 do
      dgl.graph()
      local losses = {}
      for s = 1, 20 do
        local outputs = lstm:transduce { embed[s % 7 + 1], embed[1], embed[step] }
        losses[s] = dgl.pickneglogsoftmax(outputs[3], s % 18 + 1)
      end
      dgl.sum(losses):backward()
      trainer:update()
    end
    return embed:value():flat()
  end

  it("trains as the CPU does, and gives the same bits twice", function()
    local first = on(DEFAULT, train)
    expect.close(on("CPU", train), first, 1e-4)
    assert.same(first, on(DEFAULT, train))
  end)

  it("stays close to float32 in the other precisions", function()
    local function product()
      local a = dgl.random_uniform({ 512, 512 }, -1, 1)
      return (a * a):pick(1, 2):value():flat()
    end
    local exact = on("CPU", product)
    for precision, tolerance in pairs { float32 = 1e-4, tf32 = 0.05, bf16 = 0.4 } do
      dgl.configure { precision = precision }
      expect.close(exact, on(DEFAULT, product), tolerance)
    end
  end)

  it("shares a graph with the CPU through to_device, and only so", function()
    local model = dgl.model()
    local here, there = model:parameter(2, { init = { 1, 2 }, device = "CPU" }), model:parameter(2, { init = { 3, 4 } })
    expect.error("the operands are on CPU and " .. DEFAULT, function() local _ = here + there end)
    expect.error("the operands are on " .. DEFAULT .. " and CPU", function() dgl.sum { there, here } end)
    local terms = {}
    for i = 1, 3 do
      terms[i] = dgl.cmult(here:to_device(DEFAULT) * i, there):to_device("CPU"):sum_elems()
    end
    local loss = dgl.sum(terms)
    loss:backward()
    assert.same({ 66, "CPU" }, { loss:scalar(), loss:device() })
    assert.same({ { 18, 24 }, { 6, 12 } }, { here:gradient():flat(), there:gradient():flat() })
    assert.near(math.sqrt(1080), model:gradient_norm(), 1e-4)
  end)

  it("runs out of memory with an error that can be caught", function()
    local parts = {}
    for i = 1, 200 do
      parts[i] = dgl.random_normal { 40000, 50000 }
    end
    expect.error("out of memory", function() dgl.sum(parts):sum_elems():scalar() end)
    dgl.graph()
    assert.equal(4, dgl.ones(4):sum_elems():scalar())
  end)
end)
