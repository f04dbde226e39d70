---Word vectors: a word and its numbers on each line (GloVe), perhaps after a header `count size` (word2vec, fastText),
---or with the numbers as float32 (binary word2vec).
local internal = require("dgl.core").internal
local is_vocab = require "dgl.is_vocab"
local open = require("dgl.data.source").open
local options = require "dgl.nn.options"

local vectors = {}

---@class dgl.data.Vector
---@field word string
---@field vector dgl.Tensor

local LONGEST, LONGEST_WORD, USUAL_WORD = 1000000, 10000, 64

local function is_number(token) return internal.parse_vector("word " .. token, 1) ~= nil end

-- Some of GloVe's words hold spaces. One whose last part is a number could as well be a vector that is too long.
---@param source dgl.data.Source
local function unusual_line(source, line, size)
  local tokens = internal.split(line)
  local parts = #tokens - size
  if parts < 1 or parts > 1 and is_number(tokens[parts]) then
    source:fail(("expected a word and %d numbers, got %d"):format(size, #tokens - 1))
  end
  for i = parts + 1, #tokens do
    if not is_number(tokens[i]) then source:fail(('"%s" is not a finite number'):format(tokens[i])) end
  end
  local _, vector = internal.parse_vector(table.concat(tokens, " ", parts), size)
  return table.concat(tokens, " ", 1, parts), vector
end

---@param source dgl.data.Source
local function text_entry(source, size, line)
  line = line or source:filled_line()
  if not line then return nil end
  local word, vector = internal.parse_vector(line, size)
  if word then return word, vector end
  return unusual_line(source, line, size)
end

-- word2vec itself ends each entry with a newline, and other writers do not.
---@param source dgl.data.Source
local function binary_entry(source, size)
  local start = source:peek(USUAL_WORD)
  if not start:find(" ", 1, true) then start = source:peek(LONGEST_WORD) end
  local word, after = start:match "^\n*([^ ]*)()"
  if word == "" and after > #start and #start < LONGEST_WORD then return nil end
  if after > #start then source:fail "an entry's word does not end" end
  source.number = source.number + 1
  local vector, finite = internal.files.unpack_tensor(source:bytes(after + 4 * size), after + 1, size)
  if not vector then source:fail(('the file ends inside the vector of "%s"'):format(word)) end
  if not finite or word == "" or word:find "[\0\t\r\n]" then source:fail "the binary entry is damaged" end
  return word, vector
end

-- Float32s are all but never a run of digits, points, signs and blanks.
---@param source dgl.data.Source
local function is_binary(source, size)
  local start = source:peek(LONGEST_WORD + 4 * size)
  local space = start:find(" ", 1, true)
  local data = start:sub((space or #start) + 1, (space or #start) + 4 * size)
  local _, bad_at = utf8.len(data)
  if start:find "^\xFF\xFE" or internal.parse_vector(start:match "[^\r\n]+" or "", size) then return false end
  return data:find "[\0-\8\11\12\14-\31]" ~= nil or bad_at ~= nil and bad_at <= math.max(#data - 4, 1)
end

---@param source dgl.data.Source
---@return fun(): dgl.data.Vector?
function vectors.read(source)
  local entry, size, count, read = text_entry, nil, nil, 0
  return function()
    local line = not size and source:filled_line() or nil
    if line then
      local tokens = internal.split(line)
      size = #tokens - 1
      if line:find "^[ \t]*%d+[ \t]+%d+[ \t]*$" then
        count, size, line = tonumber(tokens[1]), tonumber(tokens[2]), nil
      end
      if size < 1 or size > LONGEST then source:fail(("a vector must have from 1 to %d numbers"):format(LONGEST)) end
      entry = count and is_binary(source, size) and binary_entry or text_entry
    end
    local word, vector = entry(source, size, line)
    read = read + (word and 1 or 0)
    if count and (read > count or not word and read < count) then
      source:fail(("the header promises %.0f vectors, but there are %s"):format(count, word and "more" or read))
    end
    return word and { word = word, vector = vector }
  end
end

---@class dgl.data.Coverage
---@field found integer how many of the vocabulary's words have a vector
---@field total integer
---@field coverage number from 0 to 1
---@field missing string[] the words whose entries were left as they were

local function check_fill(lookup, vocab)
  local problem
  if getmetatable(lookup) ~= "dgl.Parameter" or not lookup:is_lookup() or #lookup:shape() ~= 2 then
    problem = "the first argument must be a lookup of vectors"
  elseif not is_vocab(vocab) then
    problem = "the second argument must be a vocabulary"
  elseif #vocab > lookup:shape()[2] then
    problem = ("the vocabulary has %d words, but %s has %d entries"):format(#vocab, lookup:name(), lookup:shape()[2])
  end
  if problem then internal.raise("data.fill_lookup: " .. problem) end
end

---Sets the entries of the vocabulary's words from a file, or after an error, none. A word's first vector counts.
---@param lookup dgl.Lookup
---@param vocab dgl.Vocab
---@param path string
---@param given? { lowercase?: boolean } `lowercase`: a word without a vector takes that of its ASCII lower case
---@return dgl.data.Coverage
function vectors.fill_lookup(lookup, vocab, path, given)
  local lowercase = options.fill("data.fill_lookup", given, { lowercase = options.boolean() }).lowercase
  check_fill(lookup, vocab)
  local function second_choice(word)
    return lowercase and word:gsub("[A-Z]", function(c) return string.char(c:byte() + 32) end) or word
  end
  local wanted, size = {}, lookup:shape()[1]
  for id = 1, #vocab do
    wanted[vocab:word(id)], wanted[second_choice(vocab:word(id))] = false, false
  end
  local source <close> = open("data.fill_lookup", path)
  for item in vectors.read(source) do
    if item.vector:size() ~= size then
      source:fail(
        ("the vectors have %d numbers, but the entries of %s have %d"):format(item.vector:size(), lookup:name(), size)
      )
    end
    if wanted[item.word] == false then wanted[item.word] = item.vector end
  end
  local missing = {}
  for id = 1, #vocab do
    local word = vocab:word(id)
    local vector = wanted[word] or wanted[second_choice(word)]
    if vector then lookup:set_entry(id, vector) end
    missing[#missing + 1] = not vector and word or nil
  end
  return { found = #vocab - #missing, total = #vocab, coverage = 1 - #missing / math.max(#vocab, 1), missing = missing }
end

return vectors
