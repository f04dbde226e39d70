---`dgl labels`: each distinct label of a file, in order of first appearance.
local core = require "dgl.core"
local open = require("dgl.data.source").open
local options = require "dgl.nn.options"
local shared = require "dgl.tools.shared"

---@class dgl.tools.LabelOptions
---@field output string|string[] one for each column
---@field column? integer|integer[] the token of each line; -1 is the last. By default 1
---@field tagged? boolean every token is `word|label` instead
---@field trace_level? integer
---@field report? fun(line: string)

local function as_list(value) return type(value) == "table" and value or { value } end

local function one_or_more(expected, accepts)
  return options.kind(expected, function(value)
    for _, each in ipairs(as_list(value)) do
      if not accepts(each) then return false end
    end
    return as_list(value)[1] ~= nil and core.internal.is_list(as_list(value))
  end)
end

local OPTIONS = {
  output = options.required(one_or_more("a path", shared.path().accepts)()),
  column = one_or_more(
    "a whole number other than 0",
    function(x) return type(x) == "number" and x ~= 0 and math.tointeger(x) end
  )(),
  tagged = options.boolean(false),
  trace_level = options.count(0),
}

local function fail(format, ...) core.internal.raise("labels: " .. format:format(...)) end

local function note(set, label)
  set.read = set.read + 1
  if not set.seen[label] then
    set.seen[label], set.labels[#set.labels + 1] = true, label
  end
end

local function read_labels(path, sets, tagged)
  local source <close> = open("labels", path)
  if tagged then
    for sentence in require "dgl.data.tagged"(source) do
      for _, tag in ipairs(sentence.tags) do
        note(sets[1], tag)
      end
    end
    return
  end
  for tokens in source.tokens, source do
    for _, set in ipairs(sets) do
      local label = tokens[set.column > 0 and set.column or #tokens + 1 + set.column]
      note(set, label or source:fail(("there is no column %d: the line has %d"):format(set.column, #tokens)))
    end
  end
end

---@param path string
---@param given dgl.tools.LabelOptions
return function(path, given)
  local o, started, sets = shared.read_options("labels", given, OPTIONS), core.clock(), {}
  options.check("labels", "the input", options.required(shared.path()), path)
  local outputs, columns = as_list(o.output), as_list(o.column or 1)
  if o.tagged and o.column then fail "tagged and column cannot be given together" end
  if #outputs ~= #columns then fail("there are %d outputs for %d sets of labels", #outputs, #columns) end
  for k, output in ipairs(outputs) do
    if shared.exists(output) then
      o.report(output .. " already exists, and is left as it is")
    else
      sets[#sets + 1] = { path = output, column = columns[k], labels = {}, seen = {}, read = 0 }
    end
  end
  if not sets[1] then return end
  read_labels(path, sets, o.tagged)
  if sets[1].read == 0 then fail("%s has no labels", path) end
  for _, set in ipairs(sets) do
    set.text = table.concat(set.labels, "\n") .. "\n"
  end
  shared.write_all("labels", sets, path)
  for _, set in ipairs(o.trace_level > 0 and sets or {}) do
    o.report(("read %d labels and produced %s"):format(set.read, set.path))
  end
  if o.trace_level > 1 then o.report(("took %.3f seconds"):format(core.clock() - started)) end
end
