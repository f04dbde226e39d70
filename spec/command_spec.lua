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

  it("reports an error with the script's traceback, and fails", function()
    folder:write("s.lua", 'local function f()\n  error "oops"\nend\nf()')
    local run = process.run_dgl({ "s.lua" }, { folder = folder.path })
    assert.equal(1, run.status)
    assert.matches("^dgl: s.lua:2: oops\nstack traceback:\n.*s.lua:4: in main chunk\n$", run.err)
  end)

  it("passes on a script's exit status", function() assert.equal(3, process.run_dgl({ "-e", "os.exit(3)" }).status) end)

  it("shows its help and version", function()
    assert.matches("^usage: dgl .*%-%-weight%-decay X", output { "--help" })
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

describe("the REPL #process", function()
  it("has dgl loaded, prints results and waits for unfinished input", function()
    local input = "x = dgl.input(2)\n(x + x):scalar(), nil\nfor i = 1, 2 do\nprint(i)\nend\nmath.max(1,\n5)\n"
    assert.equal("4.0\tnil\n1\n2\n5\n", output({}, { input = input }))
  end)

  it("goes on after an error, and fails at the end if its input was piped", function()
    local run = process.run_dgl({}, { input = "error 'oops'\nx = = 1\n7\n" })
    assert.same({ "7\n", 1 }, { run.out, run.status })
    assert.matches("stdin:1: oops.*unexpected symbol", run.err)
  end)

  it(
    "greets and prompts on a terminal",
    function()
      assert.matches("dgl %d.*> .*42", process.run_dgl({}, { input = "6 * 7\nos.exit()\n", terminal = true }).out)
    end
  )
end)

describe("a stock lua5.4 #process #stock_lua", function()
  it("can require dgl, whose errors blame the script", function()
    local run = process.run {
      "env",
      "LUA_PATH=lua/?.lua;lua/?/init.lua",
      "LUA_CPATH=" .. path.dirname(process.dgl) .. "/lib/?.so",
      "lua5.4",
      "-e",
      'local dgl = require "dgl" print((2 * dgl.input(3)):scalar()) dgl.vocab():word(1)',
    }
    assert.equal("6.0\n", run.out)
    assert.matches("(command line):1: vocab:word", run.err, 1, true)
  end)
end)
