---A worker's side of `dgl.parallel.train`.
local core = require "dgl.core"
local messages = require "dgl.parallel.messages"
local show = require("dgl.nn.options").show
local internal = core.internal

local WHAT = "parallel.train"
local GRAPH_OPTIONS = { [true] = {}, [false] = { inference = true } }

---The options, with their defaults filled in.
---@class dgl.parallel.Job: dgl.parallel.Options
---@field workers integer
---@field epochs number
---@field dev_every integer
---@field report_every integer
---@field log file*

---@class dgl.parallel.worker
---@field number? integer set only in a worker's own process
---@field has_others? boolean the same
local worker = {}

---@param value any
local function is_expression(value) return type(value) == "userdata" and value.backward ~= nil end

---@param job dgl.parallel.Job
---@param datum any
---@param training boolean
---@return number loss
local function learn(job, datum, training)
  local passes = internal.backward_passes()
  local loss = job.learn(datum, training)
  if type(loss) == "number" then return loss end
  if not is_expression(loss) then
    error(("learn must return the loss, as a number or an expression, but returned %s"):format(show(loss)), 0)
  end
  local value = loss:scalar()
  if training and internal.backward_passes() == passes then loss:backward() end
  return value
end

---Returns a function that takes each loss, and sends the parent the sum of every so many.
---@param crew dgl.Crew
---@param every integer 0 for never
---@return fun(loss: number)
local function reporter(crew, every)
  local total, count = 0, 0
  return function(loss)
    total, count = total + loss, count + 1
    if count ~= every then return end
    crew:send(messages.pack_reply(messages.REPORT, total, ""))
    total, count = 0, 0
  end
end

---@param job dgl.parallel.Job
---@param crew dgl.Crew
---@param round dgl.parallel.Round
---@param order integer[]
---@param report fun(loss: number)
---@return number loss summed over the data that this worker took
local function take_part(job, crew, round, order, report)
  local training, total = round.training, 0
  while true do
    core.graph(GRAPH_OPTIONS[training]) -- ends the last datum's graph, so that its step is cheap to apply now
    local place = round.first - 1 + crew:next()
    if place > round.last then return total end
    local loss = learn(job, (training and job.train or job.dev)[training and order[place] or place], training)
    if training then
      crew:update()
    else
      crew:forget_gradients()
    end
    total = total + loss
    report(loss)
  end
end

---@param job dgl.parallel.Job
---@param crew dgl.Crew
local function serve(job, crew)
  local is_first, seed = worker.number == 1, core.seed()
  local every = is_first and job.report_every or 0
  local report_training, order, epoch = reporter(crew, every), {}, 0
  while true do
    local round = messages.unpack_round(assert(crew:receive()))
    if is_first then internal.files.set_random_state(WHAT, round.random) end
    if round.training and round.epoch ~= epoch then
      order, epoch = internal.files.permutation(#job.train, seed, round.epoch), round.epoch
    end
    local loss = take_part(job, crew, round, order, round.training and report_training or reporter(crew, every))
    crew:send(messages.pack_reply(messages.DONE, loss, internal.files.random_state(WHAT)))
  end
end

---The frames below `learn` are the parent's.
local function with_traceback(problem)
  local frames = debug.traceback("", 2):gsub("\n\t[^\n]*dgl/parallel/worker%.lua.*", "")
  return tostring(problem) .. frames:gsub("stack traceback", "the worker's %0", 1)
end

---Serves the parent until it has no more to do, or an error occurs.
---@param job dgl.parallel.Job
---@param crew dgl.Crew
---@param number integer
---@param key integer random, and the same for all workers
function worker.run(job, crew, number, key)
  worker.number, worker.has_others = number, job.workers > 1
  math.randomseed(key, number)
  internal.jump_random(math.random(0))
  local _, problem = xpcall(serve, with_traceback, job, crew)
  crew:send(messages.pack_reply(messages.FAILED, 0, tostring(problem)))
end

return worker
