-- libdgl, through examples/embed/predict.c.
local files = require "spec.support.files"
local path = require "pl.path"
local process = require "spec.support.process"

describe("a program that embeds dgl #process", function()
  local folder, model, trained
  setup(function()
    folder = files.temporary_folder()
    model = folder.path .. "/xor.safetensors"
    trained = process.run_dgl { "--seed", "1", "examples/xor.lua", model }
  end)
  teardown(function() folder:remove() end)

  -- With no Lua files within reach.
  local function predict(script, ...)
    return process.run { "env", "LUA_PATH=", "LUA_CPATH=", path.dirname(process.dgl) .. "/predict", script, ... }
  end

  local function script(code) return folder:write("script.lua", 'local dgl = require "dgl"\n' .. code) end

  local function fails(message, run)
    assert.same({ "", 1 }, { run.out, run.status })
    assert.matches("^predict: [^\n]*" .. message .. "[^\n]*\n$", run.err)
  end

  it("predicts from several threads what examples/xor.lua learned", function()
    assert.equal("0 xor 0 = 0.00\n0 xor 1 = 1.00\n1 xor 0 = 1.00\n1 xor 1 = 0.00\n", trained.out)
    local inputs = {}
    for i = 0, 399 do
      inputs[i + 1] = ("%d %d"):format(i // 2 % 2, i % 2)
    end
    local want = { out = ("0.00\n1.00\n1.00\n0.00\n"):rep(100), err = "", status = 0 }
    assert.same(want, predict("examples/embed/xor.lua", model, table.unpack(inputs)))
  end)

  local function states(...) return process.run { path.dirname(process.dgl) .. "/states", ... } end

  it(
    "trains to the same bits in several states at once, which move from thread to thread",
    function() assert.same({ out = "", err = "", status = 0 }, states("threads", "spec/states/train.lua")) end
  )

  it("can require it again after running out of memory", function()
    local use = script [[
      local p = dgl.model():parameter(2, { init = 1 })
      return tostring((p:tanh() + dgl.tensor({ 1, 2 }):exp()):square():value()) .. tostring(p:shape())]]
    assert.same({ out = "", err = "", status = 0 }, states("memory", use, "47"))
  end)

  it("gets every failure as a Lua error", function()
    fails("xor.lua:5: load: .*No such file", predict("examples/embed/xor.lua", folder.path .. "/none", "0 1"))
    fails("cannot multiply {8, 2} by {3}", predict("examples/embed/xor.lua", model, "0 1 1"))
    fails("dgl_pushtensor: ", predict("examples/embed/xor.lua", model, ""))
    fails("expected a tensor", predict(script "return function() return dgl.model() end", model, "1"))
    fails("no command line", predict(script 'arg = { [0] = "x", "--help" } dgl.flags.parse("x", {})', model, "1"))
  end)

  it("trains, saves and inverts without printing, taking signals or starting threads of OpenBLAS", function()
    local code = [[
      local function status(field)
        local file <close> = io.open "/proc/thread-self/status"
        return file:read("a"):match(field .. ":%s*(%S+)")
      end
      local function settings()
        return status "SigCgt" .. status "SigIgn" .. status "SigBlk" .. status "Cpus_allowed"
      end
      local place = ...
      dgl.configure { threads = 1 }
      return function(x)
        local model, before = dgl.model(), settings()
        local w = model:parameter(1)
        local function loss()
          assert(settings() == before, "the signals or the affinity changed")
          return (dgl.inverse(dgl.input(x)) - w):square()
        end
        local trainer = dgl.trainer.sgd(model, { learning_rate = 0.5 })
        local folder = place .. x:get(1)
        dgl.train { model = model, trainer = trainer, data = { 1 }, loss = loss, epochs = 2, folder = folder }
        assert(tonumber(status "Threads") <= 5, "more threads than the program's own")
        return w:value()
      end
    ]]
    local run = predict(script(code), folder.path .. "/run", "1", "2", "4", "5")
    assert.same({ out = "1.00\n0.50\n0.25\n0.20\n", err = "", status = 0 }, run)
  end)
end)
