local files = require "spec.support.files"
local open_terminal = require "spec.support.terminal"
local process = require "spec.support.process"

local function answers(lines, words)
  local run = process.run_dgl(words or {}, { input = table.concat(lines, "\n") })
  assert.same({ "", 0 }, { run.err, run.status })
  return run.out
end

describe("the REPL #process", function()
  it("has dgl loaded, prints results and waits for unfinished input", function()
    local lines = { "x = dgl.input(2)", "(x + x):scalar(), nil", "for i = 1, 2 do", "print(i)", "end", "1 +", "4 -- 5" }
    assert.equal("4.0\tnil\n1\n2\n5\n", answers(lines))
  end)

  it("goes on after an error, and fails at the end if its input was piped", function()
    local run = process.run_dgl({}, { input = "error 'oops'\nx = = 1\nx = 'open\n7\nif x then" })
    assert.same({ "7\n", 1 }, { run.out, run.status })
    assert.matches("^dgl: stdin:1: oops\ndgl: [^\n]*unexpected symbol.*unfinished string.*'end' expected", run.err)
  end)

  it("gives a traceback for an error inside a function", function()
    local run = process.run_dgl({}, { input = "function f() error 'oops' end\nf() f()" })
    assert.matches("oops\nstack traceback:.*in function 'f'", run.err)
  end)

  it(
    "keeps locals as a file would",
    function()
      assert.equal(
        "12\t2\t3\tnil\t6\tnil\n",
        answers {
          "local x, print = 1",
          "local function first() return x end",
          "x = x + 1",
          "local x = x + 10",
          "local N <const> = 3",
          "do local inner = 1 end",
          "local function factorial(n)",
          "  return n < 2 and 1 or n * factorial(n - 1)",
          "end",
          "x, first(), N, inner, factorial(N), print or _G.x",
        }
      )
    end
  )

  it("shows the shapes and values of expressions and parameters, abridging large ones", function()
    assert.equal("expression {2}: {2, 4}\n", answers { "dgl.input { 1, 2 } * 2" })
    assert.equal("parameter /b {2}: {1, 1}\n", answers { "dgl.model():parameter(2, { name = 'b', init = 1 })" })
    assert.equal("expression {999}: {0, 0, 0, ..., 0, 0, 0}\n", answers { "dgl.zeros { 999 }" })
    assert.equal("stale expression\n", answers { "x = dgl.input(1)", "g = dgl.graph()", "x" })
  end)

  it("shows a model or a layer as a table of its parameters", function()
    local lines = {
      "m = dgl.model()",
      "E = m:lookup(1000, 8, { name = 'E' })",
      "m:parameter(2, { name = 'b' }):set_updated(false)",
      "m",
    }
    local expected = {
      "model / with 2 parameters",
      "  /E     {8, 1000}  8,000  lookup",
      "  /b     {2}            2  frozen",
      "  total             8,002\n",
    }
    assert.equal(table.concat(expected, "\n"), answers(lines))
    assert.matches("^linear layer: .*total +9\n", answers { "dgl.nn.linear(dgl.model(), { input = 2, output = 3 })" })
  end)

  it("shows tables, even long and circular ones", function()
    local lines = { "t = { 1, 'a', x = dgl.input(1), [true] = {} }", "t.t = t", "t" }
    assert.equal('{ 1, "a", [true] = {}, t = {...}, x = expression {1} }\n', answers(lines))
    assert.matches("^{ 97, .*, %.%.%. %(60 more%) }\n$", answers { "{ ('a'):rep(100):byte(1, -1) }" })
  end)

  it("explains operations, methods, layers and the script's own functions", function()
    local folder <close> = files.temporary_folder()
    local script = folder:write("s.lua", "-- Twice x.\nfunction double(x) return 2 * x end")
    assert.equal("double(x)\n  Twice x.\n", answers({ "?double" }, { "-i", script }))
    for topic, pattern in pairs {
      [""] = "Ctrl%-D",
      ["tanh"] = "^dgl.tanh%(x%)\n",
      ["x:tanh"] = "^dgl.tanh%(x%)\n",
      ["x:backward"] = "^Expression:backward%(options%)\n  Adds",
      ["dgl.graph"] = "Ends the current graph.*inference",
      ["trainer.adam"] = "^dgl.trainer.adam%(model, options%)",
      ["dgl.nn.lstm"] = "hidden.*forget_bias",
    } do
      assert.matches(pattern, answers { "x = dgl.input(1)", "?" .. topic })
    end
    assert.equal("dgl: there is no help on 'a.b'\n", process.run_dgl({}, { input = "?a.b" }).err)
  end)

  it("opens inside a script, where it reads and assigns the locals", function()
    local script = [[
      local outer, shared = "outer", 1
      local function f(argument)
        local own = shared
        local function bump() own = own + 1 end
        dgl.repl()
        print(argument, own, shared)
      end
      local function caller() local hidden = 1; f "argument" end
      caller()]]
    local lines = { "outer, argument, hidden", "argument, shared = nil, 5", "bump()", "own", "own = own + 0.0" }
    assert.equal("outer\targument\tnil\n2\nnil\t2.0\t5\n", answers(lines, { "-e", script }))
  end)

  it("gives up on piped input at Ctrl-C", function()
    local input = 'io.popen("kill -INT $PPID"):close()\nprint "went on"'
    local run = process.run({ "env", "--default-signal=INT", process.dgl }, { input = input })
    assert.same({ "", true }, { run.out, run.status ~= 0 })
  end)
end)

describe("the REPL on a terminal #process", function()
  it("edits lines of any characters, prompts for more, and leaves at Ctrl-D", function()
    local terminal <close> = open_terminal {}
    terminal:type("'né'\1#\n", "\n3\n.-> ")
    terminal:type("if true then\n", ">> ")
    terminal:type("\tprint(6 * 7) end\n", "\n42\n.-> ")
    terminal:type("\4", "\n")
    assert.equal(0, terminal:close())
  end)

  it("completes globals, locals, fields and methods", function()
    local terminal <close> = open_terminal {}
    terminal:type("local vector = dgl.inp\t { 3, 4 }\n", "\n.-> ")
    terminal:type("tostr\t(vec\t:squared_n\t():scalar())\n", "\n25.0\n.-> ")
    terminal:type("dgl.nn.l\t", "linear +lstm\n.-> dgl.nn.l")
    terminal:type("\21", "")
  end)

  it("keeps its history between runs", function()
    local folder <close> = files.temporary_folder()
    for _, keys in ipairs { "6 * 7\n", "\27[A\n" } do
      local terminal <close> = open_terminal({}, folder.path .. "/history")
      terminal:type(keys, "\n42\n.-> ")
    end
  end)

  it("cancels a line, an unfinished input and a computation at Ctrl-C, and goes on", function()
    local terminal <close> = open_terminal {}
    terminal:type("local x = 42\n", "\n.-> ")
    terminal:type("x = 1", "x = 1")
    terminal:type("\3", "\n.-> ")
    terminal:type("do x = 2\n", ">> ")
    terminal:type("\3", "\n.-> ")
    terminal:type("print(x + 1) while true do end\n", "\n43\n")
    terminal:type("\3", "interrupted\n.-> ")
    terminal:type("x\n", "\n42\n.-> ")
    assert.equal(0, terminal:close())
  end)

  it("returns to the script at Ctrl-D, each time", function()
    local terminal <close> = open_terminal { "-e", "for i = 1, 2 do local x = 0 dgl.repl() print('x is ' .. x) end" }
    for i = 1, 2 do
      terminal:type("x = 10 * i\n", "\n.-> ")
      terminal:type("\4", "x is " .. 10 * i .. (i == 1 and ".-> " or ""))
    end
  end)
end)
