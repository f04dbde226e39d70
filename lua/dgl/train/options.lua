---The options of `dgl.train`.
local flags = require "dgl.flags"
local options = require "dgl.nn.options"
local raise = require("dgl.core").internal.raise
local shared = require "dgl.tools.shared"

---@class dgl.train.Options
---@field model dgl.Model
---@field trainer dgl.Trainer
---@field data any[] the training examples
---@field loss? fun(example: any): dgl.Expression
---@field batch_loss? fun(batch: any[]): dgl.Expression, number? in place of `loss`; the count makes the shown mean
---@field epochs? integer
---@field batch? integer examples in an update; 1 by default
---@field shuffle? boolean true by default
---@field evaluate? fun(): number, table<string, number>? the dev score, and further ones to show
---@field metric? string the score's name
---@field mode? "min"|"max" whether a lower score is better, as by default, or a higher one
---@field patience? integer stop after this many epochs in a row without a better score
---@field schedule? dgl.Schedule stepped after each update, or if it is a `plateau`, after each score
---@field before_epoch? fun(epoch: integer)
---@field size? fun(example: any): number how many units an example holds; 1 by default
---@field unit? string "examples" by default
---@field folder? string for the best model, the checkpoint and the curves
---@field save_every? number seconds between checkpoints within an epoch; 60 by default
---@field keep? table<string, any> vocabularies and other constants, saved with the best model
---@field state? table<string, any> whatever else changes as the run goes on, restored in place on resuming
---@field flags? table from `dgl.flags.training`: gives `epochs`, `batch`, `patience` and `folder`, and is saved
---@field quiet? boolean print nothing

local function of_type(name)
  return options.kind("a " .. name, function(x) return type(x) == name end)
end

local function of_class(expected, class)
  return options.required(options.kind(expected, function(x) return getmetatable(x) == class end)())
end

local callback = of_type "function"

local DESCRIBED = {
  model = of_class("a model", "dgl.Model"),
  trainer = of_class("a trainer", "dgl.Trainer"),
  data = options.required(options.examples()),
  loss = callback(),
  batch_loss = callback(),
  epochs = options.count(),
  batch = options.optional_size(),
  shuffle = options.boolean(true),
  evaluate = callback(),
  metric = options.string "score",
  mode = options.choice { "min", "max" },
  patience = options.optional_size(),
  schedule = options.kind("a schedule", function(x) return type(x) == "table" and x.step and x.state end)(),
  before_epoch = callback(),
  size = callback(function() return 1 end),
  unit = options.string "examples",
  folder = shared.path(),
  save_every = options.amount(60),
  keep = of_type "table"(),
  state = of_type "table"(),
  flags = options.kind("what dgl.flags.training gave", function(x) return flags.settings(x) ~= nil end)(),
  quiet = options.boolean(package.loaded["dgl.embedded"] == true),
}

---@param given dgl.train.Options
---@return table
return function(given)
  local o = options.fill("train", given, DESCRIBED)
  local line = o.flags or {}
  o.epochs = options.check("train", "epochs", options.required(options.count()), o.epochs or line.epochs)
  o.batch, o.patience, o.folder = o.batch or line.batch or 1, o.patience or line.patience, o.folder or line.save
  o.settings, o.keep, o.state = flags.settings(line) or {}, o.keep or {}, o.state or {}
  if (o.loss == nil) == (o.batch_loss == nil) then raise "train: give either loss or batch_loss" end
  o.on_plateau = o.schedule and o.schedule:state().kind == "plateau"
  if o.on_plateau and o.schedule:state().mode ~= o.mode then
    raise(('train: mode is "%s", but the plateau schedule has "%s"'):format(o.mode, o.schedule:state().mode))
  end
  if not o.evaluate and (o.patience or o.on_plateau) then
    raise(("train: %s needs evaluate"):format(o.patience and "patience" or "a plateau schedule"))
  end
  return o
end
