---`dgl vocab`: a corpus's vocabulary, and word classes of equal weight.
local internal = require("dgl.core").internal
local open = require("dgl.data.source").open
local options = require "dgl.nn.options"
local shared = require "dgl.tools.shared"

local BOUNDARY, UNKNOWN = "</s>", "<unk>"

---@class dgl.tools.VocabOptions
---@field vocab_size integer the most entries, `<unk>` included
---@field cutoff? integer words seen this often or less are dropped; by default 1
---@field classes? integer
---@field output_vocab? string
---@field output_word2class? string
---@field output_class2index? string
---@field output_clusters? string for `dgl.nn.class_factored_softmax`
---@field cntk? boolean CNTK's layout, which counts from 0
---@field report? fun(line: string)

---@class dgl.tools.Entry
---@field word string
---@field count integer
---@field class integer

local OPTIONS = {
  vocab_size = options.size(),
  cutoff = options.count(1),
  classes = options.count(0),
  output_vocab = shared.path(),
  output_word2class = shared.path(),
  output_class2index = shared.path(),
  output_clusters = shared.path(),
  cntk = options.boolean(false),
}

local function fail(format, ...) internal.raise("vocab: " .. format:format(...)) end

-- Each line counts one boundary, whether or not the text marks its sentences.
local function count_words(path)
  local source <close> = open("vocab", path)
  local counts, split = {}, internal.split
  for line in source.line, source do
    local tokens = split(line)
    local first, last = tokens[1] == BOUNDARY and 2 or 1, #tokens
    if last < first or tokens[last] ~= BOUNDARY then
      last = last + 1
      tokens[last] = BOUNDARY
    end
    for i = first, last do
      local word = tokens[i]
      counts[word] = (counts[word] or 0) + 1
    end
  end
  return counts
end

local function by_falling_count(a, b)
  return a.count > b.count or a.count == b.count and internal.precedes(a.word, b.word)
end

local function choose(counts, o, path)
  local unknown, entries, types = { word = UNKNOWN, count = 0, class = 1 }, {}, 0
  for word, count in pairs(counts) do
    types = types + 1
    if word ~= UNKNOWN and count > o.cutoff then
      entries[#entries + 1] = { word = word, count = count, class = 1 }
    else
      unknown.count = unknown.count + count
    end
  end
  local above = #entries + ((counts[UNKNOWN] or 0) > o.cutoff and 1 or 0)
  if above == 0 then fail("no word of %s is seen more often than the cutoff of %d", path, o.cutoff) end
  table.sort(entries, by_falling_count)
  while #entries >= o.vocab_size do
    unknown.count = unknown.count + table.remove(entries).count
  end
  local place = #entries + 1
  while place > 1 and by_falling_count(unknown, entries[place - 1]) do
    place = place - 1
  end
  table.insert(entries, place, unknown)
  if #entries < o.vocab_size then
    local warning = "warning: %d entries were asked for, but the text has %d words, and %d after the cutoff"
    o.report(warning:format(o.vocab_size, types, above))
  end
  return entries
end

-- Classes get equal shares of the square roots of the counts.
local function assign_classes(entries, classes)
  if classes > #entries then fail("%d classes are more than the %d entries", classes, #entries) end
  local total, so_far, class = 0, 0, 1
  for _, entry in ipairs(entries) do
    total = total + math.sqrt(entry.count)
  end
  for i, entry in ipairs(entries) do
    so_far = so_far + math.sqrt(entry.count)
    if i > 1 and class < classes and so_far * classes > class * total then class = class + 1 end
    entry.class = class
  end
end

-- For each output, the line of an entry, given its id and class as the file counts them.
local OUTPUTS = {
  {
    "output_vocab",
    function(entry, id, class, pad)
      return ("%s%d\t%s%d\t%s\t%d\n"):format(pad, id, pad, entry.count, entry.word, class)
    end,
  },
  { "output_word2class", function(_, _, class) return class .. "\n" end },
  { "output_class2index", function(_, id, _, _, starts_class) return starts_class and id .. "\n" or "" end },
  { "output_clusters", function(entry, _, class) return ("%d\t%s\t%d\n"):format(class, entry.word, entry.count) end },
}

local function text_of(entries, line_of, cntk)
  local lines, from = {}, cntk and 1 or 0
  for id, entry in ipairs(entries) do
    local starts_class = id == 1 or entries[id - 1].class ~= entry.class
    lines[id] = line_of(entry, id - from, entry.class - from, cntk and "     " or "", starts_class)
  end
  return table.concat(lines)
end

---@param path string
---@param given dgl.tools.VocabOptions
---@return dgl.tools.Entry[]
return function(path, given)
  local o, files = shared.read_options("vocab", given, OPTIONS), {}
  for i, output in ipairs(OUTPUTS) do
    if i > 1 and o[output[1]] and o.classes == 0 then fail("%s needs classes", output[1]) end
  end
  local entries = choose(count_words(path), o, path)
  assign_classes(entries, o.classes)
  for _, output in ipairs(OUTPUTS) do
    files[#files + 1] = o[output[1]] and { path = o[output[1]], text = text_of(entries, output[2], o.cntk) }
  end
  shared.write_all("vocab", files, path)
  o.report(("entries: %d%s"):format(#entries, o.classes > 0 and ", classes: " .. entries[#entries].class or ""))
  return entries
end
