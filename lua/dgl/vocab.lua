---A two-way map between words and ids.
local check_list = require("dgl.nn.options").check_list
local check_self = require "dgl.check_self"
local internal = require("dgl.core").internal
local raise = internal.raise

---Ids count from 1, in the order in which words were first seen. `#vocab` is the number of words.
---@class dgl.Vocab
---@field private ids table<string, integer>
---@field private words string[]
---@field private counts table<integer, integer> by id
---@field private frozen boolean
---@field private unknown? integer
---@operator len: integer
local Vocab = {}
Vocab.__index = Vocab
Vocab.__name = "dgl.vocab"

---@return dgl.Vocab
local function new() return setmetatable({ ids = {}, words = {}, counts = {}, frozen = false }, Vocab) end

local function check_count(what, name, value)
  local count = type(value) == "number" and value >= 0 and math.tointeger(value)
  return count or raise(("%s: %s must be a whole number from 0, got %s"):format(what, name, value))
end

local function check_word(what, word)
  if type(word) ~= "string" then raise(("%s: a word must be a string, got %s"):format(what, type(word))) end
end

---A new word gets the next id; once the vocabulary is frozen, it gets the unknown word's.
---@param word string
---@return integer
function Vocab:id(word)
  if getmetatable(self) ~= Vocab then check_self("vocab:id", self, Vocab) end
  local id = self.ids[word]
  if id then return id end
  check_word("vocab:id", word)
  if self.frozen then
    return self.unknown
      or raise(('vocab:id: "%s" is not in the frozen vocabulary, which has no `unknown`'):format(word))
  end
  id = #self.words + 1
  self.ids[word], self.words[id] = id, word
  return id
end

---@param id integer
---@return string
function Vocab:word(id)
  check_self("vocab:word", self, Vocab)
  return self.words[id]
    or raise(("vocab:word: expected an id from 1 to %d, got %s"):format(#self, math.type(id) and id or type(id)))
end

---@param word string
---@return boolean
function Vocab:has(word)
  check_self("vocab:has", self, Vocab)
  check_word("vocab:has", word)
  return self.ids[word] ~= nil
end

---As `id`, and counts the word, or each word of a list.
---@param words string|string[]
---@param count? integer by default 1
---@return integer? id of a single word
function Vocab:add(words, count)
  check_self("vocab:add", self, Vocab)
  count = check_count("vocab:add", "the count", count or 1)
  if type(words) == "table" then check_list("vocab:add", "the words", words) end
  local id
  for _, word in ipairs(type(words) == "table" and words or { words or false }) do
    id = self:id(word --[[@as string]])
    self.counts[id] = (self.counts[id] or 0) + count
  end
  return type(words) == "string" and id or nil
end

---@param word string
---@return integer count how often it was added
function Vocab:count(word)
  check_self("vocab:count", self, Vocab)
  check_word("vocab:count", word)
  return self.counts[self.ids[word]] or 0
end

---A new vocabulary of the most frequent words, in that order. Words of equal count keep their order.
---@param options? { min_count?: integer, size?: integer }
---@return dgl.Vocab
function Vocab:cut(options)
  check_self("vocab:cut", self, Vocab)
  internal.check_options("vocab:cut", options, { "min_count", "size" })
  local least = check_count("vocab:cut", "min_count", options and options.min_count or 1)
  local size = check_count("vocab:cut", "size", options and options.size or #self)
  local kept, counts, cut = {}, self.counts, new()
  for id = 1, #self do
    kept[#kept + 1] = (counts[id] or 0) >= least and id or nil
  end
  table.sort(kept, function(a, b)
    local more = (counts[a] or 0) - (counts[b] or 0)
    return more > 0 or more == 0 and a < b
  end)
  for i = 1, math.min(size, #kept) do
    cut:add(self.words[kept[i]], counts[kept[i]] or 0)
  end
  return cut
end

---Writes the words and their counts for `dgl.data.vocab`, all or nothing.
---@param path string
function Vocab:save(path)
  check_self("vocab:save", self, Vocab)
  require("dgl.data.vocab_file").write(path, self.words, self.counts)
end

---Stops adding words. The word `unknown` is added now if it is new; without it, a new word is an error.
---@param options? { unknown?: string }
---@return dgl.Vocab self
function Vocab:freeze(options)
  check_self("vocab:freeze", self, Vocab)
  internal.check_options("vocab:freeze", options, { "unknown" })
  local unknown = options and options.unknown
  if unknown ~= nil then
    if type(unknown) ~= "string" then raise("vocab:freeze: unknown must be a string, got " .. type(unknown)) end
    -- Parameters may have been sized by now, so the vocabulary must not grow.
    if self.frozen and not self.ids[unknown] then
      raise(('vocab:freeze: the vocabulary is already frozen, and "%s" is not in it'):format(unknown))
    end
    self.unknown = self:id(unknown)
  end
  self.frozen = true
  return self
end

---A copy of all that it holds, as plain values.
---@return { words: string[], counts?: table<integer, integer>, frozen: boolean, unknown?: integer }
function Vocab:state()
  check_self("vocab:state", self, Vocab)
  local counts = next(self.counts) and table.move(self.counts, 1, #self, 1, {})
  return {
    words = table.move(self.words, 1, #self, 1, {}),
    counts = counts,
    frozen = self.frozen,
    unknown = self.unknown,
  }
end

-- The ids of a state's words, once all of it has been checked.
local function ids_of(state)
  local what, ids = "vocab:restore", {}
  if type(state) ~= "table" or type(state.counts or {}) ~= "table" or type(state.frozen or false) ~= "boolean" then
    raise(what .. ": expected a vocabulary's state")
  end
  check_list(what, "the words of a vocabulary's state", state.words)
  for id, word in ipairs(state.words) do
    check_word(what, word)
    if ids[word] then raise(('%s: "%s" has the ids %d and %d'):format(what, word, ids[word], id)) end
    ids[word] = id
  end
  for id, count in pairs(state.counts or {}) do
    check_count(what, "each count", count)
    if not ids[state.words[id]] then raise(("%s: no word has the id %s, which has a count"):format(what, id)) end
  end
  if state.unknown and not ids[state.words[state.unknown]] then
    raise(("%s: unknown must be an id from 1 to %d, got %s"):format(what, #state.words, state.unknown))
  end
  return ids
end

---Becomes what `state` gave.
---@param state { words: string[], counts?: table<integer, integer>, frozen: boolean, unknown?: integer }
function Vocab:restore(state)
  check_self("vocab:restore", self, Vocab)
  self.ids, self.frozen, self.unknown = ids_of(state), state.frozen, state.unknown
  self.words = table.move(state.words, 1, #state.words, 1, {})
  self.counts = table.move(state.counts or {}, 1, #state.words, 1, {})
end

function Vocab:__len() return #self.words end

---@return dgl.Vocab
return function(...)
  if ... ~= nil then raise "vocab: takes no arguments" end
  return new()
end
