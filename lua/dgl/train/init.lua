---The training loop. Between two updates a checkpoint holds all of its position, so it can stop and resume at any one.
local batches = require "dgl.data.batches"
local core = require "dgl.core"
local folder = require "dgl.train.folder"
local in_memory = require "dgl.train.memory"
local new_bar = require "dgl.progress"
local options = require "dgl.nn.options"
local read_options = require "dgl.train.options"
local scalars = require "dgl.scalars"
local team = require "dgl.train.team"
local raise = core.internal.raise

-- Only the `dgl` command takes signals.
local host = package.preload["dgl.host"] and require "dgl.host"

local UPDATES_PER_POINT <const> = 50

---@class dgl.train.Result
---@field history { loss: number, score?: number }[] for each epoch
---@field best_epoch? integer
---@field best? number its score
---@field updates integer

---@class dgl.train.Progress: dgl.train.Result
---@field epoch? { loss: number, count: number, units: number, trained?: boolean } the sums of the one that has begun
---@field recent { loss: number, count: number } since the last point of the curve

---@class dgl.train.Loop
---@field o table the options, as read
---@field run { batches: dgl.Batches, progress: dgl.train.Progress, [string]: any } the fields of a checkpoint
---@field store dgl.train.Folder
---@field team dgl.train.Team
---@field log? dgl.Scalars
---@field units number in an epoch
local Loop = {}
Loop.__index = Loop

function Loop:say(format, ...)
  if self.o.quiet or core.internal.ranks.is_silent() then return end
  print(format:format(...))
  io.stdout:flush()
end

function Loop:plot(tag, value)
  if self.log then self.log:add(tag, value, self.run.progress.updates) end
end

local AMOUNT = options.required(options.amount())

function Loop:units_in(examples)
  local units, size = 0, self.o.size
  for i = 1, #examples do
    units = units + options.check("train", "the result of size", AMOUNT, size(examples[i]))
  end
  return units
end

local function checked(name, loss)
  if getmetatable(loss) == "dgl.Tensor" then
    raise(("train: %s must return an expression, got a tensor, from which nothing can be learned"):format(name))
  end
  return core.internal.is_operand(loss) and loss
    or raise(("train: %s must return an expression, got %s"):format(name, options.show(loss)))
end

---@return dgl.Expression loss
---@return number? count
function Loop:loss_of(batch)
  if self.o.batch_loss then
    local loss, count = self.o.batch_loss(batch)
    return core.sum { checked("batch_loss", loss) },
      options.check("train", "the count of batch_loss", options.amount(), count)
  end
  local losses, loss = {}, self.o.loss
  for i = 1, #batch do
    losses[i] = checked("loss", loss(batch[i]))
  end
  return core.sum(losses)
end

local function mean(sums) return sums.count > 0 and sums.loss / sums.count or 0 end

---@return number units
function Loop:update(batch)
  local o, progress, units = self.o, self.run.progress, self:units_in(batch)
  core.graph()
  local share, rate = self.team.shard(batch), o.trainer.learning_rate
  local loss, value, count = nil, 0, 0
  if #share > 0 then
    local own_count
    loss, own_count = self:loss_of(share)
    value, count = loss:scalar(), own_count or (#share == #batch and units or self:units_in(share))
  end
  value, count = self.team.sum(value, count)
  if value ~= value or math.abs(value) == math.huge then
    raise(
      ("train: the loss of update %d is %s; dgl.graph { check_validity = true } finds the cause"):format(
        progress.updates + 1,
        value
      )
    )
  end
  if loss then loss:backward() end
  o.trainer:update()
  core.graph() -- so that whatever reads a parameter next does not pay for the old graph
  if o.schedule and not o.on_plateau then o.schedule:step() end

  progress.updates, progress.epoch.units = progress.updates + 1, progress.epoch.units + units
  for _, sums in ipairs { progress.epoch, progress.recent } do
    sums.loss, sums.count = sums.loss + value, sums.count + count
  end
  if progress.updates % UPDATES_PER_POINT == 0 then
    self:plot("train/loss", mean(progress.recent))
    self:plot("train/learning_rate", rate)
    progress.recent = { loss = 0, count = 0 }
  end
  return units
end

---Trains to the end of the epoch, or until a signal comes.
function Loop:run_batches(hold)
  local o, progress, saved_at = self.o, self.run.progress, core.clock()
  local epoch = assert(progress.epoch)
  local style = { label = "epoch " .. #progress.history + 1, unit = o.unit, done = epoch.units }
  local bar <close> = not o.quiet and new_bar(self.units, style)
  for batch in self.run.batches:each() do
    local units = self:update(batch)
    if bar then bar:advance(units, ("loss %.4g"):format(mean(epoch))) end
    if hold and self.team.sum(hold:pending() and 1 or 0) > 0 then return end
    if core.clock() - saved_at >= o.save_every then
      self.store:save()
      saved_at = core.clock()
    end
  end
  epoch.trained = true
end

---The checkpoint comes before the evaluation, which a signal may therefore cut short.
function Loop:train_and_save()
  local hold <close> = self.o.folder and host and host.hold_signals()
  self:run_batches(hold)
  self.store:save()
  if hold and hold:pending() then
    self:say("stopped after update %d, and saved in %s", self.run.progress.updates, self.o.folder)
  end
  self.team.wait() -- a rank that a signal ends takes the first with it, which must have saved by then
end

---@return number score
---@return string text
function Loop:evaluate()
  core.graph { inference = true }
  local score, others = self.o.evaluate()
  core.graph()
  if type(score) ~= "number" or score ~= score then
    raise("train: evaluate must return a number, got " .. options.show(score))
  end
  score = self.team.first(score)
  local scores, names = { [self.o.metric] = score }, {}
  for name, value in pairs(type(others) == "table" and others or { others or nil }) do
    if type(name) ~= "string" or type(value) ~= "number" then
      raise "train: the second result of evaluate must be a table of numbers with names"
    end
    names[#names + 1], scores[name] = name, value
  end
  table.sort(names)
  table.insert(names, 1, self.o.metric)
  for i, name in ipairs(names) do
    self:plot("dev/" .. name, scores[name])
    names[i] = ("%s %.5g"):format(name, scores[name])
  end
  return score, ", dev " .. table.concat(names, ", ")
end

function Loop:end_epoch()
  local o, progress = self.o, self.run.progress
  local number, loss, score, text = #progress.history + 1, mean(progress.epoch), nil, ""
  self:plot("train/epoch_loss", loss)
  if o.evaluate then
    score, text = self:evaluate()
  end
  local best = progress.best
  local is_best = not (score and best) or (o.mode == "max" and score > best) or (o.mode == "min" and score < best)
  if is_best then
    self.store:save_best()
    progress.best, progress.best_epoch = score, number
  end
  progress.history[number], progress.epoch = { loss = loss, score = score }, nil
  if o.on_plateau then o.schedule:step(score) end
  self:say("epoch %d: loss %.4g%s%s", number, loss, text, score and is_best and " (best)" or "")
end

function Loop:is_finished()
  local o, progress = self.o, self.run.progress
  local done = #progress.history
  return done >= o.epochs or o.patience ~= nil and done - (progress.best_epoch or done) >= o.patience
end

function Loop:run_epochs()
  local o, progress = self.o, self.run.progress
  while not self:is_finished() do
    if not progress.epoch then
      if o.before_epoch then o.before_epoch(#progress.history + 1) end
      progress.epoch = { loss = 0, count = 0, units = 0 }
    end
    while not progress.epoch.trained do
      self:train_and_save()
    end
    self:end_epoch()
    if self:is_finished() then self.store:save() end
  end
end

---@param given dgl.train.Options
---@return dgl.train.Result
return function(given)
  local o = read_options(given)
  local ranks = team(o.trainer, o.data)
  local seed = ranks.first(core.seed())
  local run = {
    model = o.model,
    trainer = o.trainer,
    schedule = o.schedule,
    batches = batches(o.data, { size = o.batch, shuffle = o.shuffle, seed = seed }),
    progress = { history = {}, updates = 0, recent = { loss = 0, count = 0 } },
    keep = o.keep,
    settings = o.settings,
    seed = seed,
  }
  local on_disk <close> = o.folder and folder.new(o.folder, run, o.state, ranks.wait)
  local store = on_disk or in_memory(o.model)
  local loop = setmetatable({ o = o, run = run, store = store, team = ranks }, Loop)
  loop.units = loop:units_in(o.data)
  if store:open() then loop:say("resuming %s after update %d", o.folder, run.progress.updates) end
  local progress = run.progress
  local log <close> = o.folder and not loop:is_finished() and scalars(o.folder, { from = progress.updates + 1 })
  loop.log = log or nil
  loop:run_epochs()
  if progress.best then loop:say("best: epoch %d, dev %s %.5g", progress.best_epoch, o.metric, progress.best) end
  ranks.wait()
  if progress.best then store:restore_best() end
  return {
    history = progress.history,
    best = progress.best,
    best_epoch = progress.best_epoch,
    updates = progress.updates,
  }
end
