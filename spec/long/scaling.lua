-- Does each piece of work at one size and at ten times that, and prints how its CPU time and peak memory grow.
--   build/dgl spec/long/scaling.lua [NAME]
-- It fails if either grows more than MOST times. Each size runs in a process of its own.
package.path = "./?.lua;" .. package.path
local dgl = require "dgl"
local files = require "spec.support.files"
local process = require "spec.support.process"

local MOST = 30 -- linear work falls out of the caches, and quadratic work gives 100

local function list(n, make)
  local made = {}
  for i = 1, n do
    made[i] = make(i)
  end
  return made
end

local model = dgl.model()
local w, W = model:parameter(4), model:parameter { 4, 4 }
local trainer, g = dgl.trainer.adam(model), dgl.graph()

local function learn(losses)
  dgl.sum(losses):sum_elems():backward()
  trainer:update()
  dgl.graph()
end

local function chain(n, step)
  local h = w
  for i = 1, n do
    h = step(h, i)
  end
  return h
end

local function parameters(n)
  return list(n, function() return model:parameter(4, { name = "p" }) end)
end

-- A name, the smaller size, and the work.
local CASES = {
  {
    "nodes of a chain",
    1e5,
    function(n)
      learn { chain(n, function(h) return dgl.tanh(W * h) end) }
    end,
  },
  {
    "nodes side by side",
    1e5,
    function(n)
      learn(list(n, function(i) return dgl.tanh(W * dgl.input(i, 4)) end))
    end,
  },
  {
    "terms of a sum",
    2e5,
    function(n)
      learn(list(n, function() return w end))
    end,
  },
  {
    "terms of a concatenation",
    1e5,
    function(n)
      learn { dgl.concatenate(list(n, function() return w:tanh() end)) }
    end,
  },
  {
    "terms of a maximum",
    2e4,
    function(n)
      learn { dgl.max(list(n, function(i) return w + i % 7 end)) }
    end,
  },
  {
    "terms of a logsumexp",
    2e4,
    function(n)
      learn { dgl.logsumexp(list(n, function(i) return w + i % 7 end)) }
    end,
  },
  {
    "terms of a batch",
    1e5,
    function(n)
      learn { dgl.concatenate_to_batch(list(n, function() return w end)):sum_batches() }
    end,
  },
  {
    "windows on one node",
    2e4,
    function(n)
      local x = model:parameter(4 * n):tanh()
      learn(list(n, function(i) return x:pick_range(4 * i - 3, 4 * i) end))
    end,
  },
  {
    "picks from one node",
    2e4,
    function(n)
      local x = model:parameter(n):tanh()
      learn(list(n, function(i) return x[i] end))
    end,
  },
  {
    "distinct shapes",
    1e4,
    function(n)
      learn(list(n, function(i) return (dgl.zeros { i % 4 + 1, 1, 1 } * w[1]:reshape { 1 } + i):sum_elems() end))
      for i = 1, n do
        dgl.zeros { i, 2 }:tanh()
      end
    end,
  },
  {
    "distinct constants in a chain",
    2e4,
    function(n)
      learn { chain(n, function(h, i) return (W * h + 1 / i):tanh() end) }
    end,
  },
  { "parameters, trained", 1e4, function(n) learn(parameters(n)) end },
  {
    "parameters, set and frozen beside a graph",
    1e4,
    function(n)
      chain(n, function(h) return h:tanh() end):value()
      for _, p in ipairs(parameters(n)) do
        p:set(1)
        p:set_updated(false)
      end
    end,
  },
  {
    "parameters, with their state read",
    1e4,
    function(n)
      for _, p in ipairs(parameters(n)) do
        trainer:state(p)
      end
    end,
  },
  {
    "parameters, saved and loaded",
    3e3,
    function(n)
      local folder <close>, all = files.temporary_folder(), parameters(n)
      learn(all)
      dgl.checkpoint.save(folder.path .. "/run", { model = model, trainer = trainer })
      dgl.checkpoint.load(folder.path .. "/run", { model = model, trainer = trainer })
      dgl.load(folder.path .. "/run")
    end,
  },
  {
    "collections",
    1e4,
    function(n)
      list(n, function() return model:sub("layer"):parameter(1) end)
    end,
  },
  {
    "lookup rows",
    1e5,
    function(n)
      local E = model:lookup(n, 4)
      for i = 1, n do
        E:set_entry(i, i)
      end
      learn(list(n, function(i) return E[i] end))
    end,
  },
  {
    "updates of a lookup that is as large",
    1e4,
    function(n)
      local E = model:lookup(n, 4)
      for i = 1, n do
        learn { E[i] }
      end
    end,
  },
  {
    "reads",
    1e5,
    function(n)
      learn { chain(n, function(h) return dgl.tanh(W * h) * (h[1]:scalar() > 0 and 1 or 2) end) }
    end,
  },
  {
    "reads of fused nodes",
    2e4,
    function(n)
      local inner = list(n, function(i) return dgl.input(i, 4):tanh() end)
      dgl.sum(list(n, function(i) return dgl.cmult(inner[i], w) end)):sum_elems():backward { full = true }
      for _, e in ipairs(inner) do
        e:value()
        e:gradient()
      end
    end,
  },
  {
    "sizes of a growing graph",
    2e4,
    function(n)
      chain(n, function(h) return g:size() and h:tanh() end)
    end,
  },
  {
    "backward passes, each after its nodes",
    1e4,
    function(n)
      local shared = w:tanh()
      for i = 1, n do
        dgl.dot_product(shared, W * dgl.input(i, 4)):backward()
      end
    end,
  },
  {
    "backward passes, after all nodes",
    1e4,
    function(n)
      for _, loss in ipairs(list(n, function(i) return (W * dgl.input(i, 4)):squared_norm() end)) do
        loss:backward()
      end
    end,
  },
  {
    "reverts",
    5e4,
    function(n)
      chain(n, function(h)
        g:checkpoint()
        dgl.tanh(W * h):value()
        g:revert()
        return h:tanh()
      end)
    end,
  },
  {
    "checkpoints",
    2e4,
    function(n)
      chain(n, function(h)
        g:checkpoint()
        h:tanh():value()
        return h:logistic()
      end)
      list(n, function() return g:revert() end)
    end,
  },
  {
    "nested graphs",
    2e4,
    function(n)
      chain(n, function(h)
        do
          local _ <close> = dgl.graph { nested = true }
          dgl.tanh(W * w):value()
        end
        return W * h
      end)
    end,
  },
  {
    "items of a map",
    1e4,
    function(n)
      learn(dgl.map(list(n, tonumber), function(i) return w * ((W * dgl.input(i, 4)):value():argmax()) end))
    end,
  },
  {
    "reads in one call of a long map",
    1e4,
    function(n)
      dgl.map(list(n, tonumber), function(i)
        return list(i == 1 and n or 1, function() return w:tanh():value() end)
      end)
    end,
  },
  {
    "inputs of a block",
    1e4,
    function(n)
      learn { dgl.block(function(all) return dgl.sum(all) end)(list(n, function(i) return w + i % 7 end)) }
    end,
  },
  {
    "nodes of a block",
    2e4,
    function(n)
      learn {
        dgl.block(function(x)
          return chain(n, function(h) return dgl.tanh(W * h + x) end)
        end)(w:tanh()),
      }
    end,
  },
  {
    "traces of a block",
    1e4,
    function(n)
      learn { chain(n, dgl.block(function(h, i) return dgl.tanh(W * h) / i end)) }
    end,
  },
  {
    "steps of an LSTM",
    2e4,
    function(n)
      learn(dgl.nn.lstm(model, { input = 4, hidden = 4, dropout = 0.1 }):transduce(list(n, function() return w end)))
    end,
  },
}

if arg[2] then
  local case = CASES[tonumber(arg[1])]
  local started, before = os.clock(), dgl.memory().peak
  case[3](math.tointeger(case[2] * arg[2]))
  return print(os.clock() - started, dgl.memory().peak - before + collectgarbage "count" / 1024)
end

local function measure(number, times)
  local run = process.run_dgl { "--threads", "1", arg[0], tostring(number), tostring(times) }
  local seconds, megabytes = run.out:match "(%S+)%s+(%S+)"
  return assert(tonumber(seconds), run.err), tonumber(megabytes)
end

local passed = true
for number, case in ipairs(CASES) do
  if case[1]:find(arg[1] or "", 1, true) then
    local seconds, megabytes = measure(number, 1)
    local more_seconds, more_megabytes = measure(number, 10)
    local time, memory = more_seconds / seconds, more_megabytes / megabytes
    local line = "%-46s %7d: %6.3f s, x%5.1f; %5.1f MB, x%4.1f"
    print(line:format(case[1], case[2], seconds, time, megabytes, memory))
    passed = passed and time <= MOST and memory <= MOST
  end
end
os.exit(passed)
