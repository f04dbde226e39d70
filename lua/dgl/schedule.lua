---Learning-rate schedules. The rate is a function of the schedule's state, which holds nothing but plain values.
local check_self = require "dgl.check_self"
local options = require "dgl.nn.options"
local raise = require("dgl.core").internal.raise
local worker = require "dgl.parallel.worker"

---For each kind, the rate after `t` steps past the warm-up.
---@type table<string, fun(s: table, t: integer): number>
local RATES = {}

function RATES.warmup(s) return s.peak end

function RATES.step(s, t) return s.peak * s.factor ^ (t // s.every) end

function RATES.cosine(s, t)
  local done = math.min(t / (s.steps - s.warmup), 1)
  return s.minimum + (s.peak - s.minimum) * (1 + math.cos(math.pi * done)) / 2
end

function RATES.plateau(s) return math.max(s.peak * s.factor ^ s.cuts, s.minimum) end

local OPTIONS = {
  warmup = { steps = options.size() },
  step = { every = options.size(), factor = options.fraction(0.1), warmup = options.count(0) },
  cosine = { steps = options.size(), minimum = options.amount(0), warmup = options.count(0) },
  plateau = {
    factor = options.fraction(0.5),
    patience = options.count(0),
    threshold = options.amount(0),
    minimum = options.amount(0),
    mode = options.choice { "min", "max" },
  },
}

-- What a state may hold besides.
local PROGRESS = {
  kind = options.string(),
  peak = options.amount(),
  count = options.count(),
  warmup = options.count(),
  cuts = options.count(),
  waited = options.count(),
  best = options.number(),
}

---@class dgl.Schedule
---@field package trainer dgl.Trainer
---@field package worker? integer the forked worker that made it
---@field package now table the options, and the progress made
local Schedule = {}
Schedule.__index = Schedule

local function copy(state)
  local copied = {}
  for key, value in pairs(state) do
    copied[key] = value
  end
  return copied
end

local function set_rate(self)
  local s = self.now
  local rate = s.count < s.warmup and s.peak * (s.count + 1) / s.warmup or RATES[s.kind](s, s.count - s.warmup)
  self.trainer.learning_rate = rate
  return rate
end

local function observe(s, score)
  options.check("schedule:step", "the score", options.required(options.number()), score)
  if s.mode == "max" then score = -score end
  if not s.best or score < s.best - s.threshold * math.abs(s.best) then
    s.best, s.waited = score, 0
  elseif s.waited < s.patience then
    s.waited = s.waited + 1
  else
    s.cuts, s.waited = s.cuts + 1, 0
  end
end

---Moves on by one step, and sets the trainer's learning rate.
---@param score? number the latest result, which only `plateau` takes
---@return number rate
function Schedule:step(score)
  check_self("schedule:step", self, Schedule)
  if worker.has_others and not self.worker then
    raise "schedule:step: each worker would count its own steps; step the schedule in monitor"
  end
  local s = self.now
  if s.kind == "plateau" then
    observe(s, score)
  elseif score ~= nil then
    raise(("schedule:step: a %s schedule takes no score"):format(s.kind))
  end
  s.count = s.count + 1
  return set_rate(self)
end

---A copy of all that the schedule knows, options included.
---@return table<string, number|string>
function Schedule:state()
  check_self("schedule:state", self, Schedule)
  return copy(self.now)
end

---Goes on from what `state` gave, and sets the trainer's learning rate.
---@param state table<string, number|string>
function Schedule:restore(state)
  check_self("schedule:restore", self, Schedule)
  local kind = self.now.kind
  if type(state) ~= "table" or state.kind ~= kind then
    raise(("schedule:restore: expected the state of a %s schedule"):format(kind))
  end
  for key, value in pairs(self.now) do
    if key ~= "best" and type(state[key]) ~= type(value) then
      raise(("schedule:restore: the state's %s must be a %s, got %s"):format(key, type(value), type(state[key])))
    end
  end
  self.now = options.fill("schedule:restore", state, OPTIONS[kind], PROGRESS)
  set_rate(self)
end

local function read(kind, trainer, given)
  local what = "schedule." .. kind
  if getmetatable(trainer) ~= "dgl.Trainer" then raise(what .. ": the first argument must be a trainer") end
  local s = options.fill(what, given, OPTIONS[kind])
  s.kind, s.peak, s.count, s.warmup = kind, trainer.learning_rate, 0, s.warmup or 0
  if s.minimum and s.minimum > s.peak then
    raise(("%s: the minimum, %g, is above the trainer's learning rate, %g"):format(what, s.minimum, s.peak))
  end
  return s
end

local function begin(trainer, state)
  local self = setmetatable({ trainer = trainer, now = state, worker = worker.number }, Schedule)
  set_rate(self)
  return self
end

---Each takes the trainer's learning rate as its peak, and at once sets the rate of the first update.
---@class dgl.schedule
local schedule = {}

---Climbs in a straight line, reaches the peak at update `steps`, and stays there.
---@param trainer dgl.Trainer
---@param given { steps: integer }
---@return dgl.Schedule
function schedule.warmup(trainer, given)
  local s = read("warmup", trainer, given)
  s.warmup = s.steps
  return begin(trainer, s)
end

---Multiplies the rate by `factor` after each `every` steps past the warm-up.
---@param trainer dgl.Trainer
---@param given { every: integer, factor?: number, warmup?: integer }
---@return dgl.Schedule
function schedule.step(trainer, given) return begin(trainer, read("step", trainer, given)) end

---Falls along half a cosine, and stays at `minimum` after `steps` steps, which include the warm-up.
---@param trainer dgl.Trainer
---@param given { steps: integer, minimum?: number, warmup?: integer }
---@return dgl.Schedule
function schedule.cosine(trainer, given)
  local s = read("cosine", trainer, given)
  if s.warmup >= s.steps then
    raise(("schedule.cosine: warmup, %d, must be less than steps, %d"):format(s.warmup, s.steps))
  end
  return begin(trainer, s)
end

---Multiplies the rate by `factor` once more than `patience` scores in a row have failed to beat the best.
---@param trainer dgl.Trainer
---@param given? { factor?: number, patience?: integer, threshold?: number, minimum?: number, mode?: "min"|"max" }
---@return dgl.Schedule
function schedule.plateau(trainer, given)
  local s = read("plateau", trainer, given)
  s.cuts, s.waited = 0, 0
  return begin(trainer, s)
end

return schedule
