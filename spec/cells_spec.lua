-- What planning does to a block: stacked products, two results from one pass, and work that all calls share.
local dgl = require "dgl"
local expect = require "spec.support.expect"

local RUNS = tonumber(os.getenv "DGL_TEST_PROGRAMS") or 150

-- A gated cell from x, h and c to a new h and c, of a form that the seed decides.
local function random_cell(model, size)
  local function matrix()
    local W = model:parameter { size, size }
    W:set_updated(math.random(8) > 1)
    return W
  end
  local function vector() return model:parameter(size, { init = dgl.init.uniform(1) }) end
  local shared, usual = matrix(), math.random(7)
  local function gate()
    local W, U, b, form = math.random(4) == 1 and shared or matrix(), matrix(), vector(), usual
    if math.random(4) == 1 then form = math.random(7) end
    return ({
      function(x, h) return W * x + U * h + b end,
      function(x, h) return dgl.affine_transform { b, W, x, U, h } end,
      function(x) return W * x + b end,
      function(x, h, c) return W * x + b + U * h + dgl.cmult(c, b) end,
      function(x, h) return W * x + (b:tanh() + U:const() * h) end,
      function(_, h) return dgl.cmult(W, U) * h end,
      function(_, h) return W * h end,
    })[form]
  end
  local i, f, o, u, ending = gate(), gate(), gate(), gate(), math.random(5)
  return function(x, h, c)
    local written = i(x, h, c)
    c = dgl.cmult(written:logistic(), u(x, h, c):tanh()) + dgl.cmult(f(x, h, c):logistic(), c)
    if ending == 1 then return dgl.cmult(o(x, h, c):logistic(), c:softmax()) + c, c end
    if ending == 2 then return dgl.cmult(o(x, h, c):tanh(), c:nobackprop()), c end
    if ending == 3 then return dgl.tanh(c + written), c:dropout(0.2) end
    return dgl.cmult(o(x, h, c):logistic(), c:tanh()), c
  end
end

-- Everything that a script can see of some sequences, which begin alike and end in different ways.
local function observe(seed, wrap)
  math.randomseed(seed)
  dgl.seed(seed)
  local model, size = dgl.model(), ({ 1, 5, 8, 19 })[math.random(4)]
  local embed, step = model:lookup(2, size), wrap(random_cell(model, size))
  if seed % 5 == 0 then
    local inner = step
    step = wrap(function(x, h, c) return inner(x, inner(x, h, c)) end)
  end
  local g = dgl.graph()
  local start, nodes, terms, seen = model:parameter(size), {}, {}, {}
  for s = 1, math.random(5) do
    local h, c = start, start
    for _ = 1, math.random(4) do
      h, c = step(embed[math.random(6) == 1 and { 1, 2 } or math.random(2)], h, c)
      table.move({ h, c }, 1, 2, #nodes + 1, nodes)
      if math.random(15) == 1 then seen[#seen + 1] = nodes[math.random(#nodes)]:value() end
    end
    terms[s] = ({ h, c, h + c })[math.random(3)]:square():sum_elems():sum_batches()
  end
  local loss = dgl.sum(terms)
  if seed % 7 == 0 then g:forward(loss) end
  loss:backward { full = true }
  for _, p in ipairs(model:parameters()) do
    seen[#seen + 1] = p:gradient()
  end
  if seed % 3 == 0 then dgl.trainer.sgd(model):update() end
  for n = #nodes, 1, -1 do
    seen[#seen + 1] = nodes[n]:gradient()
    seen[#seen + 1] = nodes[n]:value()
  end
  seen[#seen + 1] = g:forward(loss)
  return seen
end

local function steps_of(g)
  local steps = {}
  for nodes, count, name in g:profile():gmatch "(%d+) +(%d+) [^\n]*%%  ([^\n]+)" do
    steps[#steps + 1] = ("%s %d/%d"):format(name, nodes, count)
  end
  return table.concat(steps, "\n")
end

describe("a cell as a block", function()
  it("has the plain function's values and gradients, whatever its form", function()
    for seed = 1, RUNS do
      local plain, planned = observe(seed, function(cell) return cell end), observe(seed, dgl.block)
      assert.equal(#plain, #planned)
      for n = 1, #plain do
        local got = planned[n]:flat()
        for k, want in ipairs(plain[n]:flat()) do
          local close = math.abs(want - got[k]) <= 2e-4 * math.max(1, math.abs(want))
          if not close then error(("seed %d, result %d: expected %.7g, got %.7g"):format(seed, n, want, got[k])) end
        end
      end
    end
  end)

  it("runs as one product for each input and one elementwise pass", function()
    local model, p = dgl.model(), {}
    for _, name in ipairs { "Wi", "Wf", "Wo", "Ui", "Uf", "Uo" } do
      p[name] = model:parameter({ 4, 4 }, { name = name })
    end
    local cell = dgl.block(function(x, h, c)
      c = dgl.cmult(dgl.logistic(p.Wf * x + p.Uf * h), c) + dgl.tanh(p.Wi * x + p.Ui * h)
      return dgl.cmult(dgl.logistic(p.Wo * x + p.Uo * h), c), c
    end)
    local g = dgl.graph()
    local h, c = dgl.input(1, 4), dgl.input(2, 4)
    for t = 1, 5 do
      h, c = cell(dgl.input(t, 4), h, c)
    end
    h:value()
    local steps = steps_of(g)
    for _, step in ipairs { "matmul /Wf 5/1", "matmul /Uf 5/5", "logistic+cmult+tanh+add 5/5", "total 15/11" } do
      assert.matches(step, steps, 1, true)
    end
  end)

  it("computes once what depends on parameters alone", function()
    local W = dgl.model():parameter({ 2, 2 }, { init = 3 })
    local cell = dgl.block(function(x) return W:square() * x end)
    local g = dgl.graph()
    expect.close({ 324, 324 }, cell(cell(dgl.input { 1, 1 })):value())
    assert.matches("square 1/1", steps_of(g), 1, true)
  end)

  it("of a library layer follows its parameters from graph to graph", function()
    local model = dgl.model()
    for _, layer in ipairs { dgl.nn.lstm, dgl.nn.gru, dgl.nn.coupled_lstm } do
      local rnn = layer(model, { input = 3, hidden = 4, layers = 2 })
      local function pass(options)
        dgl.graph(options)
        model:zero_gradients()
        local outputs = rnn:transduce { dgl.input(1, 3), dgl.tensor(2, 3), dgl.input(3, 3), dgl.input(4, 3) }
        local loss = dgl.sum(outputs):sum_elems()
        loss:backward()
        return { loss:scalar(), model:gradient_norm() }
      end
      for i, p in ipairs(rnn:parameters()) do
        p:set(dgl.tensor(i / 10, p:shape()))
        p:set_updated(i % 2 == 0)
        expect.close(pass { immediate = true }, pass(), 1e-4)
      end
    end
  end)

  it("gives room to each second result of a step, though they were written differently", function()
    local function block_with(activation)
      return dgl.block(function(x)
        local c = activation(x)
        return c * 2, c
      end)
    end
    dgl.graph()
    local one = block_with(dgl.relu)(dgl.input(1, 23))
    local many, c = block_with(dgl.rectify)(dgl.input(3, { 23, batch = 4 }))
    local total = one:sum_elems() + many:sum_elems():sum_batches()
    assert.equal(23 * (2 + 4 * 6), total:scalar())
    assert.same(dgl.tensor(3, { 23, batch = 4 }):flat(), c:value():flat())
  end)

  it("keeps the slope of a result that is not used out of the gradients", function()
    local p = dgl.model():parameter(1, { init = 0 })
    local cell = dgl.block(function(x)
      local c = x * 2
      return c:sqrt(), c
    end)
    dgl.graph()
    local _, c = cell(p)
    dgl.sum({ c }):backward()
    assert.same({ 2 }, p:gradient():flat())
  end)
end)
