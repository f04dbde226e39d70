---The flags of the `dgl` command, one row each, and the reading of a command line.
local dgl = require "dgl"
local flags = {}

---@class dgl.cli.Flag
---@field name string as typed; one that starts with `--` and takes a value also has DyNet's spellings
---@field help string
---@field value? string the value's name in the help, if it takes one
---@field read? fun(text: string): any, string? the value, or nil and what was expected
---@field once? boolean it may not be repeated
---@field excludes? string a flag that may not be given with it
---@field apply? fun(value: any) called once, with the last value given

---@param least integer
---@param most? integer
local function integer(least, most)
  local expected = most and ("a whole number from %d to %d"):format(least, most)
    or ("a whole number, %d or more"):format(least)
  return function(text)
    local n = text:match "^[+-]?%d+$" and math.tointeger(tonumber(text))
    if n and n >= least and n <= (most or n) then return n end
    return nil, expected
  end
end

local function fraction(text)
  local x = tonumber(text)
  if x and x >= 0 and x < 1 then return x end
  return nil, "a number, at least 0 and below 1"
end

---One size, or the sum of DyNet's four pools.
local function megabytes(text)
  local total, count = 0, 0
  for part in (text .. ","):gmatch "(.-)," do
    local size = tonumber(part)
    if not (size and size >= 1 and size < math.huge) then return nil, "megabytes, 1 or more" end
    total, count = total + size, count + 1
  end
  return (count == 1 or count == 4) and total or nil, "one number, or four with commas between"
end

local function precision(text)
  return (text == "float32" or text == "tf32" or text == "bf16") and text or nil, "float32, tf32 or bf16"
end

---The GPUs of a list such as `CPU,GPU:0,GPU:2`.
local function gpu_list(text)
  local gpus, listed = {}, {}
  for name in (text .. ","):gmatch "(.-)," do
    local number = tonumber(name:match "^GPU:(%d+)$" or "")
    if name ~= "CPU" and not (number and number <= 255) then
      return nil, "CPU and GPU:0 to GPU:255, with commas between"
    end
    if listed[number or name] then return nil, "each device once" end
    listed[number or name], gpus[#gpus + 1] = true, number and "GPU:" .. number
  end
  return gpus
end

local function use_gpus(gpus)
  for _, name in ipairs(gpus) do
    dgl.configure { device = name }
  end
  dgl.configure { device = gpus[1] }
end

---@type dgl.cli.Flag[]
local rows = {
  { name = "-e", value = "CODE", help = "run CODE, with dgl loaded; may be repeated" },
  {
    name = "-l",
    value = "MODULE",
    help = "require MODULE into the global of that name; -l NAME=MODULE picks the name",
  },
  { name = "-i", help = "start the REPL after the script" },
  {
    name = "--seed",
    value = "N",
    help = "repeat a run; 0, the default, draws a seed from the system",
    read = integer(0, 0xffffffff),
    apply = dgl.seed,
  },
  {
    name = "--threads",
    value = "N",
    help = "compute on N threads; 0, the default, uses the cores available",
    read = integer(0),
    apply = function(n) dgl.configure { threads = n } end,
  },
  {
    name = "--autobatch",
    value = "N",
    help = "0 turns automatic batching off",
    read = integer(0),
    apply = function(n) dgl.configure { autobatch = n > 0 } end,
  },
  {
    name = "--weight-decay",
    value = "X",
    help = "the weight decay of new models; 0 by default",
    read = fraction,
    apply = function(x) dgl.configure { weight_decay = x } end,
  },
  {
    name = "--profiling",
    value = "N",
    help = "1 times each step for g:profile(); 2 also adds the profile when a graph is printed",
    read = integer(0),
    apply = function(n) dgl.configure { profiling = math.min(n, 2) } end,
  },
  { name = "--mem", value = "MB", help = "accepted for DyNet's sake; memory grows on demand", read = megabytes },
  {
    name = "--gpus",
    value = "N",
    help = "use the N GPUs that have the most free memory",
    read = integer(0),
    once = true,
    excludes = "--devices",
    apply = function(n) dgl.configure { gpus = n } end,
  },
  {
    name = "--devices",
    value = "LIST",
    help = "use these devices, such as CPU,GPU:0; the first GPU is the default",
    read = gpu_list,
    once = true,
    apply = use_gpus,
  },
  {
    name = "--precision",
    value = "P",
    help = "float32, the default; tf32 or bf16 round the inputs of large matrix products",
    read = precision,
    apply = function(name) dgl.configure { precision = name } end,
  },
  { name = "--help", help = "show this help" },
  { name = "--version", help = "show the version" },
}

local tools = {
  { name = "vocab", help = "count a corpus's words, and sort them into classes" },
  { name = "labels", help = "make a label map" },
  { name = "svd", help = "compress a model's matrices to a low rank" },
  { name = "plot", help = "draw with Graphviz" },
  { name = "inspect", help = "describe a model file, or this machine" },
  { name = "convert", help = "convert a model between DyNet's format and safetensors" },
}

---@param word string?
---@return string? name the word, if it names a tool
local function as_tool(word)
  for _, tool in ipairs(tools) do
    if tool.name == word then return word end
  end
end

local spellings = {} ---@type table<string, dgl.cli.Flag>
for _, row in ipairs(rows) do
  spellings[row.name] = row
  local name = row.value and row.name:match "^%-%-(.+)"
  if name then
    spellings["--dynet-" .. name] = row
    spellings["--dynet_" .. name:gsub("-", "_")] = row
  end
end

---Reads the flag at `words[i]`.
---@param words string[]
---@param i integer
---@param line dgl.cli.CommandLine gets the flag's value
---@return integer last the flag's last word
local function read_flag(words, i, line)
  local spelling, text = words[i]:match "^(%-%-[^=]+)=(.*)"
  if not spelling then
    spelling, text = words[i]:match "^(%-[el])(.+)"
  end
  spelling = spelling or words[i]
  local row = spellings[spelling] or error(("unknown flag %s; see dgl --help"):format(spelling), 0)
  local value, expected = true, nil ---@type any, string?
  if row.value then
    if not text and words[i + 1] and not words[i + 1]:find "^%-%-" then
      i = i + 1
      text = words[i]
    elseif not text or text == "" then
      error(spelling .. " needs a value", 0)
    end
    value = text
    if row.read then
      value, expected = row.read(text)
    end
    if value == nil then error(("%s expects %s, got '%s'"):format(spelling, expected, text), 0) end
  elseif text then
    error(spelling .. " takes no value", 0)
  end
  if row.once and line.given[row.name] then error(row.name .. " is given twice", 0) end
  line.given[row.name] = value
  table.insert(line.in_order, { name = row.name, value = value })
  return i
end

---@class dgl.cli.CommandLine
---@field given table<string, any> each flag's last value, by the flag's name
---@field in_order { name: string, value: any }[] every flag that was given
---@field script? string "-" is standard input
---@field tool? string the script, if it is a tool's name
---@field arg string[] as in `lua`: the script at 0, or the command if there is none

---Raises a message for the user, with no position, if the line is wrong.
---@param words string[] the command's name at 0, then its arguments
---@return dgl.cli.CommandLine
function flags.parse(words)
  local given, kept = {}, { [0] = words[0] }
  local line = { given = given, in_order = {}, arg = {} } ---@type dgl.cli.CommandLine
  local script_at, flags_ended = nil, false
  local i = 1
  while words[i] do
    local word, last = words[i], i
    if word:find "^%-%-dynet[-_]" then
      last = read_flag(words, i, line)
    else
      if word == "--" and not flags_ended then
        flags_ended = true
      elseif word:find "^%-." and not flags_ended then
        last = read_flag(words, i, line)
      elseif not script_at then
        script_at, flags_ended = #kept + 1, true
      end
      table.move(words, i, last, #kept + 1, kept)
    end
    i = last + 1
  end
  for _, row in ipairs(rows) do
    if given[row.name] and given[row.excludes] then
      error(("%s cannot be given with %s"):format(row.name, row.excludes), 0)
    end
  end
  line.script, line.tool = kept[script_at], as_tool(kept[script_at])
  table.move(kept, 0, #kept, -(script_at or 0), line.arg)
  return line
end

---Configures the engine.
---@param given table<string, any>
function flags.apply(given)
  for _, row in ipairs(rows) do
    if given[row.name] and row.apply then row.apply(given[row.name]) end
  end
end

local HELP = [=[
usage: dgl [flags] [script.lua [args]]
       dgl [flags] TOOL [args]

With no script and no -e, dgl starts a REPL. The script - is standard input.

Flags:
%s

DyNet's spellings (--dynet-seed 1, --dynet_seed=1) work anywhere on the line.

Tools:
%s]=]

---@param entries { name: string, value?: string, help: string }[]
local function listing(entries)
  local lines = {}
  for i, entry in ipairs(entries) do
    lines[i] = ("  %-18s %s"):format(entry.name .. " " .. (entry.value or ""), entry.help)
  end
  return table.concat(lines, "\n")
end

---@return string
function flags.help() return HELP:format(listing(rows), listing(tools)) end

return flags
