---Training in forked workers that update shared parameters without waiting for one another. This is the parent's side.
local core = require "dgl.core"
local messages = require "dgl.parallel.messages"
local options = require "dgl.nn.options"
local worker = require "dgl.parallel.worker"
local internal = core.internal

local WHAT = "parallel.train"

---@class dgl.parallel
local parallel = {}

---@class dgl.parallel.Options
---@field workers? integer as many as dgl has threads by default
---@field trainer dgl.Trainer
---@field train any[]
---@field dev? any[]
---@field epochs? number without end by default
---@field dev_every? integer training data between evaluations; by default an epoch
---@field report_every? integer data between the first worker's lines; by default it writes none
---@field learn fun(datum: any, training: boolean): number|dgl.Expression runs in a worker, and returns the loss
---@field save? fun() runs in the parent after the best dev loss so far, or without `dev` after each chunk
---@field monitor? fun(report: dgl.parallel.Report): boolean? runs in the parent after each chunk; false stops training
---@field log? file* for progress lines; standard error by default, unless dgl is embedded

---@class dgl.parallel.Report
---@field epochs number done so far, as a fraction
---@field loss number summed over the last chunk
---@field seconds number that the chunk took
---@field dev_loss? number
---@field best_dev_loss? number

local callable = options.kind("a function", function(value)
  local meta = getmetatable(value)
  return type(value) == "function" or type(meta) == "table" and meta.__call ~= nil
end)
local trainer = options.kind("a trainer", function(value) return getmetatable(value) == "dgl.Trainer" end)
local epochs = options.kind(
  "a whole number from 0",
  function(value) return value == math.huge or options.count().accepts(value) end
)

---@param given any
---@return dgl.parallel.Job
local function read_job(given)
  return options.fill(WHAT, given, {
    workers = options.size(core.configure().threads),
    trainer = options.required(trainer()),
    train = options.required(options.examples()),
    dev = options.examples(),
    epochs = epochs(math.huge),
    dev_every = options.count(0),
    report_every = options.count(0),
    learn = options.required(callable()),
    save = callable(),
    monitor = callable(),
    log = options.output(package.loaded["dgl.embedded"] and { write = function() end } or io.stderr),
  })
end

---Lets the workers share out some data, and returns the summed loss. The first worker borrows the parent's random
---streams, so that a single worker draws what a plain loop would.
---@param job dgl.parallel.Job
---@param crew dgl.Crew
---@param round dgl.parallel.Round
---@return number
local function run_round(job, crew, round)
  crew:hand_over()
  round.random = internal.files.random_state(WHAT)
  for number = 1, job.workers do
    crew:send(messages.pack_round(round), number)
  end
  local total, busy = 0, job.workers
  while busy > 0 do
    local message, number = crew:receive()
    if message then
      local kind, loss, text = messages.unpack_reply(message)
      if kind == messages.FAILED then internal.raise(("%s: worker %d failed: %s"):format(WHAT, number, text)) end
      if kind == messages.REPORT then
        job.log:write(("%s loss: %g\n"):format(round.training and "train" or "dev", loss))
      else
        total, busy = total + loss, busy - 1
        if number == 1 then internal.files.set_random_state(WHAT, text) end
      end
    end
  end
  crew:take_back()
  return total
end

---@param job dgl.parallel.Job
---@param crew dgl.Crew
---@param report dgl.parallel.Report
---@return boolean is_best
local function evaluate(job, crew, report)
  local loss, best =
    run_round(job, crew, { training = false, epoch = 0, first = 1, last = #job.dev }), report.best_dev_loss
  local is_best = not best or loss < best or (best ~= best and loss == loss) -- any number beats NaN
  job.log:write(("%g\tdev loss = %g%s\n"):format(report.epochs, loss, is_best and " (New best!)" or ""))
  report.dev_loss, report.best_dev_loss = loss, is_best and loss or best
  return is_best
end

---@param job dgl.parallel.Job
---@return dgl.parallel.Report?
local function run(job)
  local count, report = #job.train, nil
  local chunk = job.dev_every > 0 and math.min(job.dev_every, count) or count
  -- A second call, or a resumed run, goes on to new orders.
  local earlier_epochs = internal.files.trainer_settings(WHAT, job.trainer).t // count
  local key = job.workers > 1 and internal.random_key() or 0
  local crew <close> = internal.new_crew()
  core.graph()
  crew:start(job.trainer, job.workers, function(_, number) worker.run(job, crew, number, key) end)
  for epoch = 1, job.epochs do
    for first = 1, count, chunk do
      local last, started = math.min(first + chunk - 1, count), core.clock()
      local loss = run_round(job, crew, { training = true, epoch = earlier_epochs + epoch, first = first, last = last })
      local best = report and report.best_dev_loss
      report =
        { epochs = epoch - 1 + last / count, loss = loss, seconds = core.clock() - started, best_dev_loss = best }
      job.log:write(("%g\tloss = %g (%.1fs)\n"):format(report.epochs, loss, report.seconds))
      if (not job.dev or evaluate(job, crew, report)) and job.save then job.save() end
      if job.monitor and job.monitor(report) == false then return report end
      core.graph()
    end
  end
  return report
end

---Trains in forked processes that share the trainer and its parameters. On return they are gone, and the model and the
---trainer hold the result. It ends the current graph.
---@param given dgl.parallel.Options
---@return dgl.parallel.Report? last nil if there were no epochs
function parallel.train(given)
  local job = read_job(given)
  return job.epochs > 0 and run(job) or nil
end

---The number of the worker that is running, from 1; nil in the parent.
---@return integer?
function parallel.worker() return worker.number end

return parallel
