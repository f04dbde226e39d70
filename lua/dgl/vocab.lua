---A two-way map between words and ids.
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

---A new word gets the next id; once the vocabulary is frozen, it gets the unknown word's.
---@param word string
---@return integer
function Vocab:id(word)
  local id = self.ids[word]
  if id then return id end
  if type(word) ~= "string" then raise("vocab:id: a word must be a string, got " .. type(word)) end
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
  return self.words[id]
    or raise(("vocab:word: expected an id from 1 to %d, got %s"):format(#self, math.type(id) and id or type(id)))
end

---@param word string
---@return boolean
function Vocab:has(word) return self.ids[word] ~= nil end

---As `id`, and counts the word, or each word of a list.
---@param words string|string[]
---@param count? integer by default 1
---@return integer? id of a single word
function Vocab:add(words, count)
  count = check_count("vocab:add", "the count", count or 1)
  local id
  for _, word in ipairs(type(words) == "table" and words or { words or false }) do
    id = self:id(word --[[@as string]])
    self.counts[id] = (self.counts[id] or 0) + count
  end
  return type(words) == "string" and id or nil
end

---@param word string
---@return integer count how often it was added
function Vocab:count(word) return self.counts[self.ids[word]] or 0 end

---A new vocabulary of the most frequent words, in that order. Words of equal count keep their order.
---@param options? { min_count?: integer, size?: integer }
---@return dgl.Vocab
function Vocab:cut(options)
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
function Vocab:save(path) require("dgl.data.vocab_file").write(path, self.words, self.counts) end

---Stops adding words. The word `unknown` is added now if it is new; without it, a new word is an error.
---@param options? { unknown?: string }
---@return dgl.Vocab self
function Vocab:freeze(options)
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
  local counts = next(self.counts) and table.move(self.counts, 1, #self, 1, {})
  return {
    words = table.move(self.words, 1, #self, 1, {}),
    counts = counts,
    frozen = self.frozen,
    unknown = self.unknown,
  }
end

---Becomes what `state` gave.
---@param state { words: string[], counts?: table<integer, integer>, frozen: boolean, unknown?: integer }
function Vocab:restore(state)
  if type(state) ~= "table" or type(state.words) ~= "table" then
    raise "vocab:restore: expected a vocabulary's state"
  end
  self.ids, self.words, self.frozen, self.unknown = {}, {}, state.frozen, state.unknown
  self.counts = table.move(state.counts or {}, 1, #state.words, 1, {})
  for id, word in ipairs(state.words) do
    self.ids[word], self.words[id] = id, word
  end
end

function Vocab:__len() return #self.words end

---@return dgl.Vocab
return function(...)
  if ... ~= nil then raise "vocab: takes no arguments" end
  return new()
end
