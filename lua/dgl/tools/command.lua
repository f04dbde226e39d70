---The command lines of the tools. Each flag becomes the option of the same name, which the tool then checks.
local argparse = require "argparse"
local shared = require "dgl.tools.shared"
local tools = require "dgl.tools"

-- A flag is its name, its value's name ("" for none, and N or X for a number), and its help. A "!" before the name
-- makes it required, and a "*" lets it repeat.
local COMMANDS = {
  vocab = {
    about = "Writes a corpus's vocabulary, and word classes of equal weight.",
    input = "INPUT",
    { "!vocab-size", "N", "The most entries, <unk> included." },
    { "cutoff", "N", "Drop words seen this often or less (default 1)." },
    { "classes", "N", "How many classes (default 0: none)." },
    { "!output-vocab", "FILE", "Id, count, word and class of each entry." },
    { "output-word2class", "FILE", "The class of each entry." },
    { "output-class2index", "FILE", "The first id of each class." },
    { "output-clusters", "FILE", "The classes, for dgl.nn.class_factored_softmax." },
    { "cntk", "", "Use CNTK's layout, which counts from 0." },
  },
  labels = {
    about = "Writes each distinct label, in order of first appearance.",
    input = "INPUT",
    { "*column", "N", "The token of each line that is the label; -1 is the last (default 1)." },
    { "tagged", "", "Every token is word|label instead." },
    { "!*output", "FILE", "One for each column. A file that exists is left alone." },
    { "trace-level", "N", "1 reports what was read, and 2 also the time." },
  },
  svd = {
    about = "Replaces matrices by products of low rank.",
    input = "MODEL",
    { "name-regex", "RE", "Which parameters: a POSIX extended regex for the whole name." },
    { "keep-ratio", "X", "The share of the singular values' sum to keep (default 0.4)." },
    { "config", "FILE", "Lines of REGEX RATIO, in place of those two." },
    { "aligned-size", "N", "Round the rank up to a multiple of this (default 8)." },
    { "output", "FILE", "The compressed model. Without it, only report." },
  },
  plot = {
    about = "Draws the graph in a model file, or else its parameters.",
    input = "MODEL",
    { "output-dot", "FILE", "The Graphviz text (default MODEL.dot)." },
    { "output", "FILE", "Also render a picture, in the format of this extension." },
    { "render-cmd", "CMD", "The renderer, with <IN> and <OUT> (default: dot -TEXTENSION <IN> -o<OUT>)." },
    { "fold", "", "Draw repeated steps once." },
  },
  inspect = { about = "Lists a model file's parameters; with no file, what this machine offers.", input = "[MODEL]" },
  convert = {
    about = "Converts between DyNet's text format and safetensors.",
    input = "MODEL",
    { "!output", "FILE", "The new file." },
    { "format", "FORMAT", "safetensors or dynet (default: by the extension .safetensors, else the other one)." },
  },
}

local function parser_of(name)
  local command = COMMANDS[name]
  local parser = argparse("dgl " .. name, command.about)
  parser:argument("input"):argname(command.input:match "%u+"):args(command.input:find "%[" and "?" or 1)
  for _, flag in ipairs(command) do
    local marks, spelling = flag[1]:match "^([!*]*)(.*)"
    local option = flag[2] == "" and parser:flag("--" .. spelling, flag[3])
      or parser:option("--" .. spelling, flag[3]):argname(flag[2])
    option:count((marks:find "!" and "1" or "0") .. (marks:find "*" and "+" or "-1"))
    -- What is no number is passed on as it is, for the tool to refuse.
    if flag[2]:find "^[NX]$" then
      option:convert(function(text) return not text:find "[xX]" and tonumber(text) or text end)
    end
  end
  return parser
end

-- argparse would take the -1 of `--column -1` for a flag.
local function with_negatives_joined(arguments)
  local joined = {}
  for _, word in ipairs(arguments) do
    local is_value = word:find "^%-[%d.]" and (joined[#joined] or ""):find "^%-%-[^=]+$"
    joined[#joined + (is_value and 0 or 1)] = is_value and joined[#joined] .. "=" .. word or word
  end
  return joined
end

local function report(line) io.stderr:write(line, "\n") end

local function run(name, arguments)
  local parsed, options = parser_of(name):pparse(with_negatives_joined(arguments))
  if not parsed then error(("%s: %s; see dgl %s --help"):format(name, options, name), 0) end
  local input = options.input
  if name == "inspect" then return print(tools.inspect(input)) end
  options.input, options.report = nil, report
  for option, value in pairs(options) do
    if type(value) == "table" then options[option] = value[2] and value or value[1] end
  end
  if name == "svd" and options.output then shared.make_folder_of(name, options.output) end
  tools[name](input, options)
end

-- A tool's message that starts with an option's name gets the flag's spelling.
local function as_typed(name, message)
  for _, flag in ipairs(COMMANDS[name]) do
    local spelling = flag[1]:match "%a.*"
    message = message:gsub("^(%a+: )" .. spelling:gsub("-", "_") .. " ", "%1--" .. spelling .. " ")
  end
  return message
end

---@param name string
---@param arguments string[]
---@return boolean succeeded
return function(name, arguments)
  local succeeded, problem = pcall(run, name, arguments)
  if not succeeded then report("dgl: " .. as_typed(name, tostring(problem))) end
  return succeeded
end
