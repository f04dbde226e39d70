-- The limits of docs/reliability.md. Each is tried in a process that has little memory and time.
local process = require "spec.support.process"

describe("a limit #process #cpu", function()
  local function refuses(code, text)
    local script = [[
      dgl = require "dgl"
      dgl.configure { threads = 1, memory_limit = 100 }
      model, big = dgl.model(), dgl.zeros(2 ^ 30)
      local done, problem = pcall(function() %s end)
      io.write(tostring(done), " ", problem, " ", collectgarbage "count" < 20000 and dgl.input(2):square():scalar())]]
    local run = process.run { "prlimit", "--cpu=10", process.dgl, "-e", script:format(code) }
    assert.matches("^false %(command line%):4: .* 4$", run.out .. run.err)
    assert.matches(text, run.out, 1, true)
  end

  it("on dimensions is refused at once", function()
    refuses("dgl.zeros { 1, 1, 1, 1, 1, 1, 1, 1 }", "at most 7 dimensions")
    refuses("dgl.tensor { { { { { { { { 1 } } } } } } } }", "nested more than 7 deep")
  end)

  it("on elements is refused at once, however they multiply", function()
    for _, code in ipairs {
      "dgl.tensor(0, { 65536, 32768 })",
      "model:lookup(65536, 32768)",
      "dgl.concatenate { big, big, big, big }",
      "dgl.concatenate_to_batch { big, big }",
      "return big * big:transpose()",
      "return big + dgl.zeros { 1, batch = 4 }",
      "local row = {} for i = 1, 65536 do row[i] = 0 end local all = {} for i = 1, 65536 do all[i] = row end dgl.input(all)",
    } do
      refuses(code, "2147483647")
    end
  end)

  it("on nesting is refused at once", function()
    refuses("for _ = 1, 1001 do dgl.graph { nested = true } end", "graphs nest at most 1000 deep")
    refuses("for _ = 1, 1001 do model = model:sub() end", "collections nest at most 1000 deep")
    refuses("local t = {} t[1] = t dgl.block(function() end)(t)", "more than 16 deep")
    refuses("local function f() return dgl.map({ 1 }, f)[1] end f()", "C stack overflow")
  end)

  it("on threads is refused", function() refuses("dgl.configure { threads = 257 }", "from 0 to 256") end)
end)
