local dgl = require "dgl"
local expect = require "spec.support.expect"
local files = require "spec.support.files"
local utils = require "pl.utils"

describe("looking at a graph", function()
  local model, W, g
  before_each(function()
    model = dgl.model()
    W = model:parameter({ 2, 3 }, { name = 'W"\\', init = 1 })
    g = dgl.graph()
  end)
  after_each(function() dgl.configure { profiling = 0 } end)

  it("dot shows the operations that the script wrote, with names escaped", function()
    local E = model:lookup(4, 2, { name = "E" })
    local x = dgl.input { 1, 2, 3 }
    local _ = dgl.affine_transform { W * x + E[2], W, x } ^ 2
    assert.equal(
      [[
digraph G {
  rankdir=LR;
  nodesep=.05;
  N1 [label="v1 = input {3}"];
  N2 [label="v2 = parameter(/W\"\\) {2,3}"];
  N3 [label="v3 = v2 * v1 {2}"];
  N2 -> N3;
  N1 -> N3;
  N4 [label="v4 = lookup(/E) {2}"];
  N5 [label="v5 = v3 + v4 {2}"];
  N3 -> N5;
  N4 -> N5;
  N6 [label="v6 = affine_transform(v5, v2, v1) {2}"];
  N5 -> N6;
  N2 -> N6;
  N1 -> N6;
  N7 [label="v7 = pow(v6) {2}"];
  N6 -> N7;
}
]],
      g:dot()
    )
    dgl.configure { profiling = 1 }
    assert.matches("input {3} (0.01 KiB)", g:dot(), 1, true)
  end)

  it("plot draws a picture, whatever its name #process #cpu", function()
    local folder <close> = files.temporary_folder()
    local _ = dgl.tanh(W * dgl.input { 1, 2, 3 })
    local path = folder.path .. "/a b;$(c).svg"
    g:plot(path)
    assert.matches("/W&quot;\\ {2,3}", utils.readfile(path), 1, true)
    assert.matches("rankdir=BT", utils.readfile(path .. ".dot"))
    expect.error("No such file", function() g:plot(folder.path .. "/absent/g.png") end)
  end)

  it("dump writes every node, batches and the last included", function()
    local folder <close> = files.temporary_folder()
    local function dumped(options)
      options.file = folder.path .. "/dump"
      g:dump(options)
      return utils.readfile(options.file)
    end
    assert.equal("(Computation graph is empty)\n", dumped {})
    local x = dgl.input({ 1, 0 }, { 1, batch = 2 })
    local loss = dgl.log(x)
    assert.equal("Node 1\nValue: \n1\n\n0\nNode 2\nValue: \n0\n\n-inf\n", dumped { gradients = false })
    assert.equal("Node 1\nGradient: (not computed)\nNode 2\nGradient: (not computed)\n", dumped { values = false })
    loss:sum_batches():backward { full = true }
    assert.matches("Node 1\nValue: valid\nGradient: invalid\n", dumped { nan_check_only = true })
    expect.error("No space left", function() g:dump { file = "/dev/full" } end)
  end)

  it("profile shows that projections and the output layer are each one step", function()
    local lstm, O = dgl.nn.lstm(model, { input = 3, hidden = 3, layers = 2 }), model:parameter({ 5, 3 }, { name = "O" })
    for length = 1, 4 do
      local state = lstm:start()
      for i = 1, length do
        state = state:step(dgl.input { i, length, 0 })
        dgl.pickneglogsoftmax(O * state:output(), i)
      end
    end
    local profile = g:profile()
    for _, name in ipairs { "matmul /lstm/Wx", "matmul /lstm/Wx_1", "matmul /O", "pickneglogsoftmax" } do
      assert.matches("\n +10 +1 +10.0 [^\n]*%%  " .. name .. "\n", profile)
    end
    assert.matches("\n +6 +3 +2.0 [^\n]*%%  matmul /lstm/Wh\n", profile)
    assert.matches("KiB reserved", profile)
  end)

  it("profile shows that a tied softmax does not copy its table", function()
    local embed = model:lookup(5, 3, { name = "E" })
    local softmax = dgl.nn.standard_softmax(model, { input = 3, classes = 5, weights = embed })
    dgl.sum { softmax:neg_log_softmax(embed[1], 2), softmax:neg_log_softmax(embed[2], 3) }
    local profile = g:profile()
    assert.matches("\n +2 +1 +2.0 [^\n]*%%  transposed_matmul /E\n", profile)
    assert.not_matches("transpose\n", profile)
  end)

  it("profile shows what failed to batch, and times when asked", function()
    dgl.configure { profiling = 2 }
    local x = dgl.random_normal(50000)
    for i = 1, 3 do
      local _ = x:tanh() * i
    end
    assert.is_true(tonumber(g:profile():match "\n +3 +3 +1.0 [^\n]*%% +([%d.]+) +0.000  tanh%+scale") > 0)
    assert.matches("^graph of 7 nodes\n.*mean batch", tostring(g))
  end)
end)

describe("check_validity", function()
  local function here(lines_ago) return ("inspect_spec.lua:%d"):format(debug.getinfo(2, "l").currentline - lines_ago) end
  before_each(function() dgl.graph { check_validity = true } end)

  it("names the operation and the line that made the first NaN, and the graph goes on", function()
    local x = dgl.input { -1, 1 }
    local loss = (x:log() + 1):sum_elems()
    local line = here(1)
    expect.error("NaN in the value of log {2}, made at spec/" .. line, function() loss:scalar() end)
    assert.equal(0, x:sum_elems():scalar())
  end)

  it("does the same going backward, and leaves the parameters' gradients alone", function()
    local p = dgl.model():parameter(1, { init = 0 })
    local loss = p ^ 0.5 + p
    local line = here(1)
    expect.error(
      "infinity in the gradient that flows back from pow {1}, made at spec/" .. line,
      function() loss:backward() end
    )
    assert.same({ 0 }, p:gradient():flat())
  end)

  it("names a parameter, and sees inside a layer", function()
    local model = dgl.model()
    local lstm = dgl.nn.lstm(model, { input = 1, hidden = 1 })
    model:get("/lstm/b"):set { 0, 0 / 0, 0, 0 }
    expect.error("NaN in the value of parameter /lstm/b", function() lstm:transduce({ dgl.input(1) })[1]:value() end)
  end)

  it("accepts -inf as probability 0, and nowhere else", function()
    local masked = dgl.input { 0, 0 } + dgl.input { -math.huge, 0 }
    assert.same({ 0, 1 }, masked:log_softmax():exp():value():flat())
    assert.same({ -math.huge, 0 }, dgl.zeros(2):log_softmax({ 2 }):value():flat())
    expect.error("infinity in the value of log", function() dgl.log(dgl.input(0)):value() end)
  end)

  it("with immediate, stops at the very call", function()
    dgl.graph { check_validity = true, immediate = true }
    local x = dgl.input(0)
    expect.error("infinity in the value of cdiv", function() local _ = 1 / x end)
  end)
end)
