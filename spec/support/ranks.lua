-- What each rank does for spec/distributed_spec.lua. It leaves its results in the folder that it is given.
local dgl = require "dgl"
local network = require "spec.support.network"
local path = require "pl.path"
local distributed = dgl.distributed

dgl.configure { device = os.getenv "DGL_TEST_DEVICE" }
local folder, cores = arg[1], dgl.configure().threads
local rank, size = distributed.rank(), distributed.size()

local function report(name, list)
  local file <close> = assert(io.open(("%s/%s.%d"):format(folder, name, rank), "w"))
  file:write(require("dgl.files.values").encode("report", list))
end

local function one_weight(options, weights)
  local model = dgl.model()
  local w = model:parameter(weights or 1, { init = 0 })
  return w, dgl.trainer.sgd(model, options or { learning_rate = 1, distributed = true }), model
end

local function step(trainer, loss_of, ...)
  dgl.graph()
  loss_of(...):backward()
  trainer:update()
end

local shard = table.concat(distributed.shard(network.range(5)))
report("seat", { rank, size, distributed.local_rank(), shard, dgl.configure().threads, cores })

local whole, half = distributed.sum(math.maxinteger // 4 + rank, rank / 2)
report("sums", { whole, half, distributed.sum({ rank })[1] })

-- 13 data leave the last step to the first rank alone. The others start from other values.
for _, kind in ipairs { "adam", "momentum" } do
  local function run(suffix, is_distributed, train)
    dgl.seed(is_distributed and rank or 1)
    local model, loss_of = network.new()
    local trainer = dgl.trainer[kind](model, { clip = 2, distributed = is_distributed })
    for _ = 1, 2 do
      train(trainer, loss_of)
    end
    report(kind .. suffix, network.numbers(model, trainer))
    report(kind .. "_status" .. suffix, { trainer:status() })
  end
  if rank == 1 then
    run("_alone", false, function(trainer, loss_of)
      for batch in dgl.data.batches(network.range(13), { size = size, shuffle = false }):each() do
        step(trainer, function() return dgl.sum(dgl.map(batch, loss_of)) end)
      end
    end)
  end
  run("", true, function(trainer, loss_of)
    for _, datum in ipairs(distributed.shard(network.range(13))) do
      step(trainer, loss_of, datum)
    end
    if kind == "adam" then return distributed.sum(0) end
    distributed.wait()
  end)
end

do
  local model, before = dgl.model(), distributed.bytes_summed()
  local E = model:lookup(1000, 8)
  model:parameter(100) -- without a gradient
  step(dgl.trainer.adam(model, { distributed = true }), function() return dgl.dot_product(E[rank], E[1000]) end)
  report("bytes", { distributed.bytes_summed() - before })
end

do
  local w, trainer = one_weight { learning_rate = rank, distributed = true }
  local values = {}
  step(trainer, function() return w * 1 end)
  values[1] = w:value():get(1)
  w:set(7 * rank)
  step(trainer, function() return w * 1 end)
  values[2] = w:value():get(1)
  if rank == 2 then step(trainer, function() return w * 1 end) end
  values[4] = trainer.learning_rate
  trainer = nil -- luacheck: ignore 311
  collectgarbage()
  distributed.wait()
  values[3] = w:value():get(1)
  report("following", values)
end

do
  local batches = dgl.data.batches(distributed.shard { 1, 2, 3, 4, 5, 6, 7 }, { shuffle = false })
  batches:next()
  dgl.checkpoint.save(folder .. "/position", { batches = batches })
  batches:next()
  distributed.wait()
  dgl.checkpoint.load(folder .. "/position", { batches = batches })
  report("resumed", batches:next())
end

do
  dgl.seed(5)
  local first = dgl.random_normal(1):scalar()
  dgl.checkpoint.save(folder .. "/random", {})
  distributed.wait()
  dgl.checkpoint.load(folder .. "/random", {})
  report("draws", { first, dgl.random_normal(1):scalar(), dgl.seed() })
end

do
  local _, _, model = one_weight()
  local own, shown = ("%s/own%d"):format(folder, rank), false
  model:save(own .. ".model")
  dgl.checkpoint.save(own .. ".run", { model = model })
  dgl.vocab():save(own .. ".vocab")
  dgl.scalars(own .. ".curves"):close()
  dgl.progress(1, { file = { write = function() shown = true end, flush = function() end } }):finish()
  local function exists(ending) return path.exists(own .. ending) ~= false end
  report("written", { exists ".model", exists ".run", exists ".vocab", exists ".curves", shown })
end

do
  local errors = {}
  local function fails(action, ...) errors[#errors + 1] = select(2, pcall(action, ...)) or "" end
  fails(one_weight, nil, rank)
  fails(dgl.trainer[rank == 1 and "sgd" or "adam"], dgl.model(), { distributed = true })
  fails(rank == 1 and one_weight or distributed.wait)
  fails(distributed.sum, network.range(rank))
  local w, trainer, model = one_weight()
  local _, other = one_weight()
  fails(step, trainer, function() return w * (rank == size and 1e30 or 0) * 1e30 end)
  model:zero_gradients()
  fails(trainer.update, rank == 1 and trainer or other)
  trainer:update()
  if rank == 1 then trainer:restart() end
  fails(trainer.update, trainer)
  fails(dgl.parallel.train, { trainer = other, train = { 1 }, learn = print })
  fails(dgl.train, { model = model, trainer = other, data = distributed.shard { 1, 2, 3 }, loss = print, epochs = 1 })
  report("errors", errors)
end

-- The last batch of an epoch has one example, and the ranks' seeds and scores differ.
do
  local function run(name, is_distributed, epochs)
    dgl.seed(is_distributed and rank or 1)
    local model, loss_of = network.new()
    local result = dgl.train {
      model = model,
      trainer = dgl.trainer.adam(model, { learning_rate = 0.01, distributed = is_distributed }),
      data = network.range(9),
      batch = 4,
      loss = loss_of,
      epochs = epochs,
      evaluate = function() return loss_of(rank):scalar() end,
      folder = is_distributed and folder .. "/run" or nil,
      quiet = not is_distributed,
    }
    local numbers = network.numbers(model)
    table.move({ result.history[1].loss, result.best, result.updates }, 1, 3, #numbers + 1, numbers)
    report(name, numbers)
  end
  if rank == 1 then run("loop_alone", false, 3) end
  run("loop", true, 2)
  run("loop", true, 3)
end

-- Rank r makes r updates, and the first leaves without closing its Lua state.
local w, trainer = one_weight()
for _ = 1, rank do
  step(trainer, function() return w * 1 end)
end
if rank == size then report("last", { w:value():get(1), distributed.sum(1) }) end
if rank == 1 then os.exit(0) end
