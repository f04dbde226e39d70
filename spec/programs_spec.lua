-- Random programs over the whole operation table. DGL_TEST_PROGRAMS says how many, and DGL_TEST_SEED the first.
local dgl = require "dgl"
local expect = require "spec.support.expect"
local files = require "spec.support.files"
local help = require "dgl.help"
local internal = require("dgl.core").internal
local programs = require "spec.support.programs"
local svd = require "dgl.tools.svd"

local RUNS = tonumber(os.getenv "DGL_TEST_PROGRAMS") or 150
local FIRST = tonumber(os.getenv "DGL_TEST_SEED") or 1

-- Checks one seed in `share` of the runs, and reports all that fail.
local function for_seeds(share, check)
  local failures = {}
  for seed = FIRST, FIRST + RUNS // share - 1 do
    local passed, problem = pcall(check, seed)
    if not passed then failures[#failures + 1] = ("seed %d: %s"):format(seed, problem) end
  end
  assert(#failures == 0, table.concat(failures, "\n"))
end

local function length_of(seed) return 1 + seed * 37 % 100 end

-- The parameters, with factors in place of those that have them.
local function pieces(model)
  local list = {}
  for _, p in ipairs(model:parameters()) do
    local B, C
    if p.factors then
      B, C = p:factors()
    end
    list[#list + 1] = B or p
    list[#list + 1] = C
  end
  return list
end

local function results_of(loss, model)
  local seen = { loss:value() }
  for i, p in ipairs(model:parameters()) do
    seen[i + 1] = p:gradient()
  end
  return seen
end

local function digress(run, draw, pool)
  local branch = run:branch(draw(1000), pool)
  for _ = 1, draw(6) do
    branch:move()
  end
  return branch:loss_of(branch:move())
end

-- Under so low a limit, starting or reverting a graph forgets the kinds of nodes, and the templates that last.
local function prune_kinds(action)
  dgl.configure { memory_limit = 1e-6 }
  pcall(action)
  dgl.configure { memory_limit = 0 }
end

-- What a script may do in mid-graph. Each takes the graph `g`, its `options`, the `model`, the `run` so far, one of its
-- expressions `e`, a `draw`, and `see` for what it reads.
local EVENTS = {
  function(s) s.see(s.e:value()) end,
  function(s) s.see(s.e:value()) end,
  function(s) s.see(s.g:forward(s.e)) end,
  function(s) s.g:checkpoint() end,
  function(s)
    s.g:checkpoint()
    local loss = digress(s.run, s.draw, { s.e, table.unpack(s.run.pool) })
    if s.draw(2) == 1 then loss:backward() end
    if s.draw(4) > 1 then s.see(loss:value()) end
    s.g:revert()
  end,
  function(s)
    s.g:checkpoint()
    prune_kinds(function() s.g:revert() end)
  end,
  function(s)
    local _ <close> = dgl.graph { nested = true, autobatch = s.options.autobatch }
    digress(s.run, s.draw, { s.run:branch(1, {}):input(8, 1, 1) }):backward()
    s.see(s.e:value())
  end,
  function(s)
    s.run:branch(1, {}):loss_of(s.e):backward { full = true }
    if s.draw(2) == 1 then s.see(s.run.pool[s.draw(#s.run.pool)]:gradient()) end
  end,
  function(s)
    local list = pieces(s.model)
    local p = list[s.draw(#list)]
    p:set_updated(not p:is_updated())
  end,
  function(s)
    local list = pieces(s.model)
    s.e:value()
    list[s.draw(#list)]:set(s.draw(5) / 50)
    s.see(s.e:value())
    s.g:invalidate()
  end,
  function(s)
    local loss = s.run:branch(1, {}):loss_of(s.e)
    internal.fail_allocation(s.draw(s.draw(400)) * (s.draw(2) == 1 and 1 or -1))
    local done, problem = pcall(loss.backward, loss)
    internal.fail_allocation(0)
    assert(done or problem:find "out of memory", problem)
    s.model:zero_gradients()
    s.see(loss:value())
  end,
}

-- Loads the model's own values, with its 8 × 8 matrices in factors.
local function factor(model)
  local found = false
  for _, p in ipairs(model:parameters()) do
    found = found or p:name():find "^/8x8%-.p$"
  end
  if not found then return end
  local folder <close> = files.temporary_folder()
  local plain, small = folder.path .. "/plain", folder.path .. "/small"
  model:save(plain)
  svd(plain, { name_regex = "8x8-.p", keep_ratio = 0.5, aligned_size = 1, output = small })
  model:load(small)
end

-- Everything that a script can see of a program. Some are recorded twice in a graph, with a change in between.
local function observe(seed, planned)
  local model, record = programs.new(seed, length_of(seed), { no_blocks = not planned })
  local seen, options = {}, { autobatch = planned }
  local function see(tensor) seen[#seen + 1] = tensor end
  local draw = programs.generator(-seed)
  if seed % 4 == 0 then factor(model) end
  local g = dgl.graph(options)
  local script = { g = g, options = options, model = model, draw = draw, see = see }
  local function pause(e, run)
    script.e, script.run = e, run
    EVENTS[draw(#EVENTS)](script)
  end
  for round = 1, seed % 5 == 0 and 2 or 1 do
    local loss, nodes = record(pause)
    loss:backward { full = true }
    see(loss:value())
    for _, p in ipairs(pieces(model)) do
      see(p:gradient())
    end
    if seed % 20 == 10 and round == 1 then
      factor(model)
    elseif draw(3) == 1 then
      dgl.trainer.sgd(model, { learning_rate = 0.02 }):update()
    end
    if draw(3) == 1 then model:parameters()[1]:value() end
    for i = #nodes, 1, -1 do
      see(nodes[i]:gradient())
      see(nodes[i]:value())
    end
  end
  return seen
end

describe("random programs", function()
  local settings = dgl.configure()
  after_each(function() dgl.configure { instruction_set = settings.instruction_set, threads = settings.threads } end)

  it("draw every row of the operation table within a thousand seeds", function()
    local missing = {}
    for _, operation in ipairs(internal.operations()) do
      missing[operation.row] = help.signature(operation)
    end
    for seed = 1, 1000 do
      local _, record = programs.new(seed, length_of(seed), { no_blocks = true })
      local g = dgl.graph()
      record()
      for _, node in ipairs(internal.nodes(g, "spec")) do
        if not node.hidden then missing[node.row] = nil end
      end
      if not next(missing) then break end
    end
    assert.same({}, missing)
  end)

  local function compare_all(want, got, tolerance)
    assert.equal(#want, #got)
    for i = 1, #want do
      expect.agree(want[i], got[i], tolerance, "result " .. i)
    end
  end

  it("give the plainest run's values and gradients at every node, when planned, on each instruction set", function()
    local sets = settings.instruction_sets
    for_seeds(1, function(seed)
      dgl.configure { instruction_set = "baseline" }
      local plain = observe(seed, false)
      dgl.configure { instruction_set = sets[seed // 20 % #sets + 1] }
      compare_all(plain, observe(seed, true), 2e-4)
    end)
  end)

  it("give unbatched values and gradients in graphs of 1 to 300 nodes that are thick with lists", function()
    local function run(seed, autobatch)
      local draw, model, seen = programs.generator(seed), dgl.model(), {}
      local W, E = model:parameter({ 3, 3 }, { init = 0.25 }), model:lookup(3, 3, { init = 0 })
      E:set { 0.5, -1, 0.25, 1, 0, -0.5, 0.75, 0.5, -0.25 }
      dgl.graph { autobatch = autobatch }
      local nodes = { E[1] }
      local function any() return nodes[draw(2) == 1 and draw(#nodes) or #nodes + 1 - draw(math.min(#nodes, 3))] end
      local function several()
        local list = {}
        for i = 1, draw(6) do
          list[i] = draw(4) == 1 and list[1] or any()
        end
        return list
      end
      local makers = {
        function() return E[draw(3)] end,
        function() return W * any() end,
        function() return any():tanh() end,
        function() return dgl.average(several()) end,
        function() return dgl.sum(several()):sin() end,
        function() return dgl.concatenate_cols(several()):mean_dim(2) end,
        function() return dgl.cmult(any(), any():logistic()) end,
      }
      for _ = 2, draw(300) do
        nodes[#nodes + 1] = makers[draw(#makers)]()
        if draw(30) == 1 then seen[#seen + 1] = any():value() end
      end
      local loss = dgl.sum(several()):sum_elems()
      loss:backward()
      for _, result in ipairs { dgl.concatenate(nodes):value(), W:gradient(), E:gradient(), any():gradient() } do
        seen[#seen + 1] = result
      end
      return seen
    end
    for_seeds(1, function(seed) compare_all(run(seed, false), run(seed, true), 2e-4) end)
  end)

  it("give the same bits on any number of threads, on a batch that is worth sharing #cpu #threads", function()
    for_seeds(15, function(seed)
      local model, record = programs.new(seed, 1 + seed * 37 % 40)
      local function pass(threads)
        dgl.configure { threads = threads }
        dgl.graph()
        dgl.seed(seed)
        model:zero_gradients()
        local loss = record(nil, dgl.random_normal { 1, batch = 1001 })
        loss:backward()
        return results_of(loss, model)
      end
      compare_all(pass(1), pass(2 + seed % 3), 0)
    end)
  end)

  it("give the same bits whether their blocks are traced or recalled from an earlier graph #cpu", function()
    for_seeds(3, function(seed)
      local model, record = programs.new(seed, 1 + seed * 37 % 40, { subprograms = true })
      local function pass()
        dgl.graph()
        dgl.seed(seed)
        model:zero_gradients()
        local loss = record(nil, dgl.input(0.5))
        loss:backward()
        return results_of(loss, model)
      end
      prune_kinds(dgl.graph)
      compare_all(pass(), pass(), 0)
    end)
  end)

  it("give the plainest run's values in an inference graph", function()
    for_seeds(2, function(seed)
      local function values(planned)
        local _, record = programs.new(seed, length_of(seed), { no_blocks = not planned })
        dgl.graph { inference = true, autobatch = planned }
        local seen = {}
        local loss, nodes = record(function(e) seen[#seen + 1] = e:value() end)
        seen[#seen + 1] = loss:value()
        for i = #nodes, 1, -1 do
          seen[#seen + 1] = nodes[i]:value()
        end
        return seen
      end
      compare_all(values(false), values(true), 2e-4)
    end)
  end)

  -- The losses of several runs of a program, which `run` makes from its `record`, and the gradients of their sum.
  local function compare(seed, steady, plain, other)
    local model, record = programs.new(seed, 1 + seed * 37 % 60, { steady = steady })
    local seen = {}
    for k, run in ipairs { plain, other } do
      dgl.graph()
      dgl.seed(seed)
      model:zero_gradients()
      local losses = run(record)
      dgl.sum(losses):backward()
      seen[k] = results_of(dgl.concatenate(losses), model)
    end
    compare_all(seen[1], seen[2], 2e-4)
  end

  local function loop(list, f)
    local results = {}
    for i, item in ipairs(list) do
      results[i] = f(item, i)
    end
    return results
  end

  it("give the same losses and gradients under dgl.map as in a loop", function()
    -- What is read steers the loss, and calls differ in when they read.
    local function through(map, reads)
      return function(record)
        local function call(start)
          local read = 0
          local function pause(e) read = read + (reads and start ~= 0.5 and e:value():flat()[1] or 0) end
          local loss = record(pause, dgl.input(start))
          return loss * math.cos(read) + (reads and record(pause, dgl.input(math.sin(loss:scalar()))) or 0)
        end
        return map({ { 0.25 }, { 0.5, -1, 0.25 } }, function(starts) return dgl.sum(map(starts, call)) end)
      end
    end
    for_seeds(2, function(seed)
      local reads = seed % 4 > 0 -- without reads, even dropout is the same
      compare(seed, reads, through(loop, reads), through(dgl.map, reads))
    end)
  end)

  it("give the same losses and gradients as a block, dropout included", function()
    local function through(wrap)
      return function(record)
        local f = wrap(function(first) return (record(nil, first)) end)
        return { f(dgl.input(0.5)), f(f(dgl.input(-1)):tanh()) }
      end
    end
    -- dgl.block would call so large a function as it is, and it is the replay that is in question.
    for_seeds(1, function(seed)
      compare(seed, false, through(function(f) return f end), through(seed % 10 == 0 and dgl.block or internal.block))
    end)
  end)

  it("have the gradients that finite differences give", function()
    local STEPS = { 4e-3, 1e-3, 16e-3 } -- a steep program needs a short one, and a large loss a long one
    for_seeds(2, function(seed)
      local model, record = programs.new(seed, 2 + seed % 20, { honest = true })
      local g = dgl.graph()
      local loss = record()
      loss:backward()
      for _, p in ipairs(model:parameters()) do
        local values, gradient = p:value():flat(), p:gradient():flat()
        local i = seed * 7 % #values + 1
        local function loss_with(value)
          values[i] = value
          p:set(values)
          return g:forward(loss):get(1)
        end
        local middle = values[i]
        local slope, tolerance
        for _, step in ipairs(STEPS) do
          slope = (loss_with(middle + step) - loss_with(middle - step)) / (2 * step)
          tolerance = 5e-3 * math.max(1, math.abs(slope))
          if math.abs(slope - gradient[i]) <= tolerance then break end
        end
        loss_with(middle)
        assert.near(slope, gradient[i], tolerance, p:name())
      end
    end)
  end)
end)
