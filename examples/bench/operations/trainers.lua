-- A timing of each trainer's update, with clipping and weight decay: dense, and sparse in tables of several sizes.
local dgl = require "dgl"

local DECAY = 1e-6
local WIDTH, USED = 8, 512 -- the size of a lookup's entries, and how many of them an update steps

local names = {}
for name in pairs(dgl.trainer) do
  names[#names + 1] = name
end
table.sort(names)

---Positive values suit every trainer. The update is put off until the next graph, so that is timed too.
local function updates(name, model, loss, clock)
  local trainer = dgl.trainer[name](model, { clip = 1 })
  return function()
    dgl.graph()
    loss():backward()
    local began = clock()
    trainer:update()
    dgl.graph()
    return clock() - began
  end
end

---@return Timing
local function dense(name, count, shape)
  local function start(clock)
    local model = dgl.model { weight_decay = DECAY }
    for _ = 1, count do
      model:parameter(shape, { init = dgl.init.uniform(0.1, 1) })
    end
    return updates(name, model, function()
      local terms = model:parameters()
      for i, p in ipairs(terms) do
        terms[i] = dgl.squared_norm(p)
      end
      return dgl.sum(terms)
    end, clock)
  end
  local label = ("%d × {%s}"):format(count, table.concat(shape, ","))
  local peer = { count = count, shape = shape, decay = DECAY }
  return { name = name, label = label, kind = "trainer", peer = peer, start = start }
end

---Each update steps the same entries, spread over the table, so that the caches serve tables of all sizes alike.
---@return Timing
local function sparse(name, entries)
  local function start(clock)
    local model = dgl.model { weight_decay = DECAY }
    local lookup, ids = model:lookup(entries, WIDTH, { init = 1 / WIDTH }), {}
    for i = 1, USED do
      ids[i] = i * 104729 % entries + 1
    end
    local round = updates(name, model, function() return lookup[ids]:squared_norm():sum_batches() end, clock)
    round() -- makes the trainer's state
    return round
  end
  local label = ("%d of %d entries"):format(USED, entries)
  return { name = name, label = label, kind = "sparse", peer = {}, start = start }
end

local timings = {}
for _, name in ipairs(names) do
  timings[#timings + 1] = dense(name, 1, { 701, 733 })
  timings[#timings + 1] = dense(name, 200, { 32, 12 })
  for _, entries in ipairs { 10000, 300000, 10000000 } do
    timings[#timings + 1] = sparse(name, entries)
  end
end
return timings
