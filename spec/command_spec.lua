local files = require "spec.support.files"
local path = require "pl.path"
local process = require "spec.support.process"

local function output(words, options)
  local run = process.run_dgl(words, options)
  assert.same({ "", 0 }, { run.err, run.status })
  return run.out
end

describe("the dgl command #process", function()
  local folder
  before_each(function() folder = files.temporary_folder() end)
  after_each(function() folder:remove() end)

  it("gives a script its arguments as lua does, without DyNet's flags", function()
    folder:write("s.lua", 'print(table.concat(arg, " ", -2), require("dgl").seed(), ...)')
    local words = { "--threads", "1", "s.lua", "a", "--dynet-seed", "7", "--seed", "", "b" }
    assert.equal("--threads 1 s.lua a --seed  b\t7\ta\t--seed\t\tb\n", output(words, { folder = folder.path }))
  end)

  it("runs a script whose name starts with a dash after --", function()
    folder:write("-s.lua", "#!/usr/bin/env dgl\nprint(arg[0])")
    assert.equal("-s.lua\n", output({ "--", "-s.lua" }, { folder = folder.path }))
  end)

  it("prints Lua's warnings only while a script has them on", function()
    local code = 'warn "a" warn "@on" warn("b", "c") warn "@other" warn "d" warn "@off" warn "e"'
    assert.equal("Lua warning: bc\nLua warning: d\n", process.run_dgl({ "-e", code }).err)
  end)

  it("finds modules beside the script", function()
    folder:write("near.lua", "return 1")
    folder:write("package_near/init.lua", "return 2")
    assert.equal("3\n", output { folder:write("s.lua", 'print(require "near" + require "package_near")') })
  end)

  it("works when copied away from its sources", function()
    process.run { "cp", process.dgl, folder.path }
    local code = "print(dgl.nn.lstm(dgl.model(), { input = 2, hidden = 3 }):start():step(dgl.input { 1, 2 }) ~= nil)"
    assert.equal("true\n", process.run({ "./dgl", "-e", code }, { folder = folder.path }).out)
  end)

  it("runs each -e in order, then the script", function()
    assert.equal("2\n", output { "-e", "x = 1", "-e", "x = x + 1", folder:write("s.lua", "print(x)") })
    assert.equal("", output({ "-e", "" }, { input = "print 'no REPL'" }))
  end)

  it("requires each -l in its turn among the -e", function()
    folder:write("m.lua", "return (x or 0) + 1")
    local words = { "-ex = 1", "-l", "m", "-ln=dgl.nn", "-e", "print(m, n == dgl.nn)" }
    assert.equal("2\ttrue\n", output(words, { folder = folder.path }))
    local run = process.run_dgl { "-l", "no_such_module", "-e", "print 'ran'" }
    assert.same({ "", 1 }, { run.out, run.status })
    assert.matches("^dgl: module 'no_such_module' not found", run.err)
  end)

  it(
    "starts the REPL after the script with -i",
    function() assert.equal("42\n", output({ "-i", folder:write("s.lua", "x = 6") }, { input = "x * 7" })) end
  )

  it(
    "reads the script - from standard input",
    function() assert.equal("-\ta\t-i\n", output({ "-", "a", "-i" }, { input = "print(arg[0], ...)" })) end
  )

  it("hands a tool its arguments, and runs a script of the same name by its path", function()
    local tool =
      'package.loaded["dgl.tools.command"] = function(name, a) print(name, #a, a[1]) return name == "svd" end'
    assert.equal("svd\t1\t--help\n", output { "-e", tool, "svd", "--dynet-seed=1", "--help" })
    assert.equal(1, process.run_dgl({ "-e", tool, "plot" }).status)
    folder:write("vocab", "print 'mine'")
    assert.equal("mine\n", output({ "./vocab" }, { folder = folder.path }))
  end)

  it("takes --mem as a hint, and never as a limit", function()
    local code = "print(dgl.model():parameter { 1000, 1000 }:shape())"
    assert.equal("{1000, 1000}\n", output { "--dynet_mem=100,50,200,10", "--mem", "1", "-e", code })
  end)

  it("repeats a run from the seed that it drew", function()
    local show = "print(dgl.seed(), math.random(1000000), dgl.random_normal(1):scalar())"
    local first = output { "-e", show }
    assert.equal(first, output { "--seed", first:match "%d+", "-e", show })
    assert.are_not.equal(first, output { "-e", show })
  end)

  it("applies the flags for profiling, precision and devices", function()
    local show = "local c = dgl.configure() print(c.profiling, c.precision, c.device)"
    assert.equal("2\tbf16\tCPU\n", output { "--profiling=3", "--precision=bf16", "--devices=CPU", "-e", show })
    assert.equal("0\tfloat32\tCPU\n", output { "--dynet-gpus", "0", "-e", show })
  end)

  it("reports an error with the script's traceback, and fails", function()
    folder:write("s.lua", 'local function f()\n  error "oops"\nend\nf()')
    local run = process.run_dgl({ "s.lua" }, { folder = folder.path })
    assert.equal(1, run.status)
    assert.matches("^dgl: s.lua:2: oops\nstack traceback:\n.*s.lua:4: in main chunk\n$", run.err)
  end)

  it("passes on a script's exit status", function() assert.equal(3, process.run_dgl({ "-e", "os.exit(3)" }).status) end)

  it("shows its help and version", function()
    assert.matches("^usage: dgl .*%-%-weight%-decay X.*\n  convert ", output { "--help" })
    assert.matches("^dgl %d+%.%d+%.%d+ %(Lua 5%.4", output { "--version" })
  end)

  it("configures the engine from flags in every spelling, the last one winning", function()
    local show = "local c = dgl.configure() print(dgl.seed(), c.threads, c.autobatch, c.weight_decay)"
    for _, flags in ipairs {
      { "--seed", "4294967295", "--threads", "2", "--autobatch", "0", "--weight-decay", "0.25" },
      { "--seed=1", "--dynet_seed=4294967295", "--threads=2", "--dynet-autobatch=0", "--dynet_weight_decay", "25e-2" },
    } do
      assert.equal("4294967295\t2\tfalse\t0.25\n", output { "-e", show, table.unpack(flags) })
    end
  end)

  it("refuses a wrong command line in one line, running nothing", function()
    for message, words in pairs {
      ["unknown flag --sed; see dgl --help"] = { "--sed", "1" },
      ["unknown flag --dynet-seeds; see dgl --help"] = { "s.lua", "--dynet-seeds=1" },
      ["--seed needs a value"] = { "--seed", "--threads", "1" },
      ["--threads needs a value"] = { "--threads=", "1" },
      ["--autobatch needs a value"] = { "--autobatch" },
      ["-l needs a value"] = { "-l" },
      ["--mem expects one number, or four with commas between, got '1,2'"] = { "--mem", "1,2" },
      ["--dynet-mem expects megabytes, 1 or more, got '1,1,0,1'"] = { "--dynet-mem=1,1,0,1" },
      ["--mem expects megabytes, 1 or more, got '12x'"] = { "--mem=12x" },
      ["--profiling expects a whole number, 0 or more, got '-1'"] = { "--profiling", "-1" },
      ["--gpus is given twice"] = { "--gpus=0", "--dynet-gpus=0" },
      ["--gpus cannot be given with --devices"] = { "--devices=CPU", "--gpus=0" },
      ["--devices expects each device once, got 'CPU,CPU'"] = { "--devices=CPU,CPU" },
      ["--devices expects CPU and GPU:0 to GPU:255, with commas between, got 'CPU:0'"] = { "--devices=CPU:0" },
      ["--help takes no value"] = { "--help=1" },
      ["--seed expects a whole number from 0 to 4294967295, got '-1'"] = { "--seed", "-1" },
      ["--seed expects a whole number from 0 to 4294967295, got '4294967296'"] = { "--seed=4294967296" },
      ["--threads expects a whole number, 0 or more, got '12x'"] = { "--threads", "12x" },
      ["--weight-decay expects a number, at least 0 and below 1, got '1'"] = { "--weight-decay", "1" },
    } do
      local run = process.run_dgl { "-e", "print 'ran'", table.unpack(words) }
      assert.same({ out = "", err = "dgl: " .. message .. "\n", status = 1 }, run)
    end
  end)

  it("names a script that is missing or does not compile", function()
    local missing, broken = process.run_dgl { "missing.lua" }, process.run_dgl { folder:write("s.lua", "\nx = = 1") }
    assert.same({ 1, 1 }, { missing.status, broken.status })
    assert.matches("^dgl: cannot open missing.lua[^\n]*\n$", missing.err)
    assert.matches("s.lua:2: unexpected symbol", broken.err)
  end)
end)

describe("Ctrl-C #process", function()
  -- A shell that started the specs in the background has them ignore the signal.
  local function interrupted(code)
    local press = 'function press() io.popen("kill -INT $PPID"):close() end'
    return process.run { "env", "--default-signal=INT", process.dgl, "-e", press, "-e", code }
  end

  it("stops a script with a traceback, closes what it holds, and fails", function()
    local run = interrupted [[
      local _ <close> = setmetatable({}, { __close = function() print "closed" end })
      local _ = io.popen "sleep 0.05; kill -INT $PPID"
      while true do end]]
    assert.same({ "closed\n", true }, { run.out, run.status ~= 0 })
    assert.matches("^dgl: %(command line%):%d: interrupted\nstack traceback:", run.err)
  end)

  it("reaches a coroutine", function()
    local run = interrupted "coroutine.wrap(function() coroutine.wrap(press)() print 'went on' end)()"
    assert.same({ "", true }, { run.out, run.status ~= 0 })
    assert.matches("interrupted", run.err)
  end)

  it("reaches a call of dgl.map, and leaves the graph free", function()
    local run = interrupted [[
      print(select(2, pcall(dgl.map, { 1, 2 }, function(i) dgl.input(i):scalar() press() print "went on" end)))
      dgl.graph()]]
    assert.same({ out = "(command line):1: interrupted\n", err = "", status = 0 }, run)
  end)

  it("can be caught, once", function()
    local run = interrupted "print(pcall(press)) print(dgl.input(2):square():scalar())"
    assert.same({ out = "false\t(command line):1: interrupted\n4.0\n", err = "", status = 0 }, run)
  end)

  for _, pass in ipairs { "forward", "backward" } do
    it("stops a " .. pass .. " pass between steps, changing no gradient, and the pass can be repeated", function()
      local run = interrupted(([[
        local calls = { forward = 0, backward = 0 }
        local function count(pass)
          calls[pass] = calls[pass] + 1
          if pass == %q and calls[pass] == 2 then press() end
        end
        local same = dgl.define_op {
          name = "same",
          shape = function(shape) return shape end,
          forward = function(x) count "forward" return x end,
          backward = function(_, _, dy) count "backward" return { dy } end,
        }
        local p = dgl.model():parameter(1, { init = 3 })
        local loss = same(same(same(same(p * 2)))) + p
        print(select(2, pcall(loss.backward, loss)):match "interrupted$", calls[%q], p:gradient():get(1))
        loss:backward()
        print(loss:scalar(), p:gradient():get(1))]]):format(pass, pass))
      assert.same({ out = "interrupted\t2\t0.0\n9.0\t3.0\n", err = "", status = 0 }, run)
    end)
  end

  it("waits until a model has been loaded", function()
    local run = interrupted [[
      local function filled(value)
        local model = dgl.model()
        for _ = 1, 3 do model:parameter(1, { init = value }) end
        return model
      end
      local path, model = os.tmpname(), filled(0)
      filled(1):save(path)
      local files = require("dgl.core").internal.files
      local load_records = files.load_records
      files.load_records = load("local press, f = ... return function(...) press() return f(...) end", "@dgl/x.lua")(
        load('io.popen("kill -INT $PPID"):close()', "@dgl/x.lua"), load_records)
      print((pcall(model.load, model, path)), model:parameters()[3]:value():get(1))
      os.remove(path)]]
    assert.same({ out = "false\t1.0\n", err = "", status = 0 }, run)
  end)
end)

describe("a stock lua5.4 #process #stock_lua", function()
  local function run_lua(code, options)
    local modules = "LUA_CPATH=" .. path.dirname(process.dgl) .. "/lib/?.so"
    return process.run({ "env", "LUA_PATH=lua/?.lua;lua/?/init.lua", modules, "lua5.4", "-e", code }, options)
  end

  it("can require dgl, whose errors blame the script", function()
    local run = run_lua 'local dgl = require "dgl" print((2 * dgl.input(3)):scalar()) dgl.vocab():word(1)'
    assert.equal("6.0\n", run.out)
    assert.matches("(command line):1: vocab:word", run.err, 1, true)
  end)

  it("can open the REPL", function()
    local run = run_lua('local x = 1 require("dgl").repl() print(x)', { input = "x = x + 1\ndgl.input(x)\n?nothing" })
    assert.same({ out = "expression {1}: {2}\n2\n", err = "dgl: there is no help on 'nothing'\n", status = 0 }, run)
  end)
end)
