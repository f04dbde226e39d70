-- Trains the language model and the tagger on threads, workers and ranks, and prints the table of docs/parallel.md.
local argparse = require "argparse"
local dgl = require "dgl"

local BATCH, DEV_SHARE = 16, 10 -- every tenth batch is held out
local WORKLOADS = {
  rnnlm = { count = 1600, epochs = 1, embed = 128, hidden = 256 },
  tagger = { count = 1696, epochs = 12, embed = 128, hidden = 50 },
}

local function count(text) return text:find "^[1-9]%d*$" and math.tointeger(tonumber(text)) or nil end

local parser = argparse("parallel.lua", "Measures how training scales. The machine must be idle.")
parser:argument("data", "The folder of the corpora, as for bench.lua.")
parser:option("--cores", "Threads, workers and ranks to compare with one.", "2", count)
parser:option("--rounds", "Runs of each, with seeds from 1. The best speed and the mean loss count.", "3", count)
parser:option("--count", "Sentences, in place of each workload's own number.", nil, count)
parser:option("--mpirun", "The launcher, with any flags that it needs.", "mpirun")
parser:option("--one", "Make one run: WORKLOAD, then threads, workers or ranks."):args(2)
local options = parser:parse()

-- One run

---Each returns once the trainer has had all the batches for so many epochs.
local ways = {}

function ways.threads(trainer, batches, epochs, loss_of)
  local order = dgl.data.batches(batches)
  for _ = 1, epochs * #batches do
    dgl.graph()
    local loss = loss_of(order:next()[1])
    loss:scalar()
    loss:backward()
    trainer:update()
  end
end

function ways.workers(trainer, batches, epochs, loss_of)
  local log = { write = function() end }
  dgl.parallel.train { trainer = trainer, train = batches, epochs = epochs, learn = loss_of, log = log }
end

function ways.ranks(trainer, batches, epochs, loss_of)
  ways.threads(trainer, dgl.distributed.shard(batches), epochs, loss_of)
  dgl.distributed.wait()
end

local function run(workload, way)
  local job, model = WORKLOADS[workload], dgl.model()
  job.data, job.count = options.data, options.count or job.count
  local losses_of = require(workload)(model, job)
  local function loss_of(first)
    local losses = losses_of(first, first + BATCH - 1)
    return dgl.sum(losses), #losses
  end
  local train, dev = {}, {}
  for i = 1, job.count // BATCH do
    table.insert(i % DEV_SHARE == DEV_SHARE // 2 and dev or train, (i - 1) * BATCH + 1)
  end
  local trainer = dgl.trainer.adam(model, { distributed = way == "ranks" })

  local start = dgl.clock()
  ways[way](trainer, train, job.epochs, loss_of)
  dgl.graph()
  local speed = job.epochs * #train * BATCH / (dgl.clock() - start)

  if dgl.distributed.rank() > 1 then return end
  local total, predictions = 0, 0
  for _, first in ipairs(dev) do
    dgl.graph { inference = true }
    local loss, made = loss_of(first)
    total, predictions = total + loss:scalar(), predictions + made
  end
  local updates = tonumber(trainer:status():match "updates=(%d+)")
  print(speed, total / predictions, dgl.distributed.bytes_summed() / updates)
end

if options.one then return run(table.unpack(options.one)) end

-- The table

local function quoted(word) return "'" .. word:gsub("'", [['\'']]) .. "'" end

local first = 0
while arg[first - 1] do
  first = first - 1
end

---@return number speed
---@return number loss
---@return number bytes
local function measure(workload, way, cores, seed)
  local launcher = way == "ranks" and ("%s -n %d "):format(options.mpirun, cores) or ""
  local threads, size = way == "ranks" and 1 or cores, options.count or WORKLOADS[workload].count
  local command = ("%s --seed %d --threads %d %s %s --count %d --one %s %s"):format(
    launcher .. quoted(arg[first]),
    seed,
    threads,
    quoted(arg[0]),
    quoted(options.data),
    size,
    workload,
    way
  )
  local output = assert(io.popen(command))
  local speed, loss, bytes = output:read("n", "n", "n")
  if not output:close() or not bytes then error("this failed: " .. command, 0) end
  return speed, loss, bytes
end

print "| Model | Run on | Sentences/s | Speed-up | Dev loss | MB summed in an update |\n|---|---|---|---|---|---|"
for _, workload in ipairs { "rnnlm", "tagger" } do
  local n = options.cores
  local rows = { { "workers", 1 }, { "workers", n }, { "threads", n }, { "ranks", n } }
  for seed = 1, options.rounds do -- in turns, so that a slow spell of the machine favours none
    for _, row in ipairs(rows) do
      local speed, loss, bytes = measure(workload, row[1], row[2], seed)
      row.speed, row.loss, row.bytes = math.max(row.speed or 0, speed), (row.loss or 0) + loss / options.rounds, bytes
    end
  end
  for _, row in ipairs(rows) do
    local name = row[2] == 1 and "1 " .. row[1]:sub(1, -2) or row[2] .. " " .. row[1]
    local speed_up, summed = row.speed / rows[1].speed, row.bytes > 0 and ("%.2f"):format(row.bytes / 1e6) or ""
    print(("| `%s` | %s | %.0f | %.2f | %.4g | %s |"):format(workload, name, row.speed, speed_up, row.loss, summed))
  end
end
