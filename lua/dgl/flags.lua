---A script's command line, from a list of its flags. A flag's default says what it takes.
local checkpoint = require "dgl.checkpoint"
local core = require "dgl.core"
local folder = require "dgl.train.folder"
local options = require "dgl.nn.options"
local shared = require "dgl.tools.shared"

---A name, a default and a line of help.
---@class dgl.flags.Flag
---@field [1] string
---@field [2] any an integer, a float, false for a switch, a string, or nil
---@field [3]? string
---@field takes? "size"|"count"|"amount"|"rate"|"number"|"text"|"file"|string[] if not what the default suggests
---@field needs? string another flag, without which this one is an error
---@field free? boolean it has no bearing on the trained model

---@class dgl.flags
local flags = {}

local NUMBERS = {
  size = options.optional_size(),
  count = options.count(),
  amount = options.amount(),
  rate = options.rate(),
  number = options.number(),
}
local SUGGESTED = { integer = "size", float = "amount" }

local function field_of(name) return (name:gsub("-", "_")) end

local function converter(name, takes)
  if takes == "file" then -- so that a slip in the path of the test data shows before the training, not after it
    return function(path) return shared.exists(path) and path or nil, ("--%s: there is no %s"):format(name, path) end
  end
  local kind = type(takes) == "table" and options.choice(takes) or NUMBERS[takes]
  if not kind then core.internal.raise(("flags: --%s cannot take %s"):format(name, options.show(takes))) end
  return function(text)
    local value = text
    if NUMBERS[takes] then value = not text:find "[xX]" and tonumber(text) end
    if not kind.accepts(value) then return nil, ("--%s must be %s, got '%s'"):format(name, kind.expected, text) end
    return (takes == "size" or takes == "count") and math.tointeger(value) or value
  end
end

---@param flag dgl.flags.Flag
local function declare(parser, flag)
  local name, default, help = flag[1], flag[2], flag[3] or ""
  if default == false then return parser:flag("--" .. name, help) end
  local option = parser:option("--" .. name, default and ("%s (default: %s)"):format(help, default) or help)
  local takes = flag.takes or SUGGESTED[default and math.type(default)] or "text"
  if takes ~= "text" then option:convert(converter(name, takes)) end
  if type(takes) == "table" then option:argname(table.concat(takes, "|")) end
end

local function are_words(list)
  for _, word in ipairs(type(list) == "table" and list or {}) do
    if type(word) ~= "string" then return false end
  end
  return core.internal.is_list(list) and #list > 0
end

local FIELDS = {
  takes = options.kind("a word or a list of words", function(x) return type(x) == "string" or are_words(x) end)(),
  needs = options.string(),
  free = options.boolean(),
}

local function check_flags(list)
  options.check_list("flags", "the flags", list)
  for i, flag in ipairs(list) do
    local name = type(flag) == "table" and flag[1]
    if type(name) ~= "string" or not name:find "^%w[%w_-]*$" or type(flag[3] or "") ~= "string" then
      core.internal.raise(("flags: flag %d must be a list of a name, a default and a line of help"):format(i))
    end
    local named = {}
    for key, value in pairs(flag) do
      if key ~= 1 and key ~= 2 and key ~= 3 then named[key] = value or nil end -- false undoes a shared one
    end
    options.fill("flags: --" .. name, named, FIELDS)
  end
  return list
end

---@return table given the flags that are on the line
---@return table parser
local function read_line(about, list)
  if type(about) ~= "string" or type(list) ~= "table" then
    core.internal.raise "flags: expected a description of the script, and a list of flags"
  end
  if type(arg) ~= "table" then core.internal.raise "flags: there is no table `arg` to read them from" end
  if package.loaded["dgl.embedded"] then core.internal.raise "flags: an embedded script has no command line" end
  local parser = require "argparse"((arg[0] or "script"):match "[^/]*$", about)
  for _, flag in ipairs(check_flags(list)) do
    declare(parser, flag)
  end
  local given = parser:parse()
  for _, flag in ipairs(list) do
    if given[field_of(flag[1])] and flag.needs and not given[field_of(flag.needs)] then
      parser:error(("--%s needs --%s"):format(flag[1], flag.needs))
    end
  end
  return given, parser
end

local function fill(given, list, saved)
  for _, flag in ipairs(list) do
    local field = field_of(flag[1])
    if given[field] == nil then given[field] = saved[field] end
    if given[field] == nil then given[field] = flag[2] end
  end
  return given
end

---Reads `arg`. On a mistake or `--help`, it prints the usage and ends the script.
---@param about string
---@param list dgl.flags.Flag[]
---@return table<string, any> values by name, with `_` for `-`
function flags.parse(about, list) return fill(read_line(about, list), list, {}) end

local TRAINING = {
  { "train", nil, "Training data. Without it, the script makes up its own.", takes = "file", needs = "dev" },
  { "dev", nil, "Held-out data, which chooses the best epoch.", takes = "file", needs = "train" },
  { "test", nil, "Data to score the best model on.", takes = "file" },
  { "save", nil, "A folder for the best model, the checkpoint and the curves. A run that it holds is resumed." },
  { "load", nil, "Do not train, but use the best model of this folder." },
  { "epochs", 10, "Passes over the training data.", takes = "count", free = true },
  { "patience", nil, "Stop after this many epochs without a better dev score.", takes = "size", free = true },
  { "batch", 16, "Examples in an update." },
  { "rate", 0.001, "The learning rate.", takes = "amount" },
}

---The script's entry for one of those flags changes only what it gives.
local function with_training_flags(own)
  local list, named = {}, {}
  for _, source in ipairs { TRAINING, own } do
    for _, flag in ipairs(source) do
      if not named[flag[1]] then
        named[flag[1]] = {}
        list[#list + 1] = named[flag[1]]
      end
      for key, value in pairs(flag) do
        named[flag[1]][key] = value
      end
    end
  end
  return list
end

local settings_of = setmetatable({}, { __mode = "k" })

---As `parse`, with the flags that all training scripts share.
---@param about string
---@param own? dgl.flags.Flag[]
---@return table<string, any> values for the option `flags` of `dgl.train`; `load` is the path of a model file
---@return table<string, any>? kept with `--load`, the option `keep` of the run that saved the model
function flags.training(about, own)
  local list = with_training_flags(check_flags(own or {}))
  local given, parser = read_line(about, list)
  local saved = {}
  if given.load then
    if given.train or given.save then parser:error "--load does not train. To resume a run, repeat its command" end
    if shared.exists(given.load .. "/.") then given.load = folder.best_path(given.load) end
    saved = checkpoint.load(given.load)
    if not saved.keep then parser:error(given.load .. " was not saved by dgl.train") end
  end
  -- With the first run's seed, data that the script draws or splits at random comes out the same again.
  local resumed = given.save and folder.peek(given.save)
  core.seed(resumed and resumed.seed or core.seed())

  local values, settings = fill(given, list, saved.settings or {}), {}
  for _, flag in ipairs(list) do
    local is_path = flag.takes == "file" or flag[2] == nil and not flag.takes
    if not (flag.free or is_path) then settings[field_of(flag[1])] = values[field_of(flag[1])] end
  end
  settings_of[values] = settings
  return values, saved.keep
end

---Those of the values from `training` that are saved with a model, and that a resumed run must repeat.
---@param values any
---@return table<string, any>?
function flags.settings(values) return settings_of[values] end

return flags
