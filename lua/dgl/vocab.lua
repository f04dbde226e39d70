---A two-way map between words and ids.
local internal = require("dgl.core").internal
local raise = internal.raise

---Ids count from 1, in the order in which words were first seen. `#vocab` is the number of words.
---@class dgl.Vocab
---@field private ids table<string, integer>
---@field private words string[]
---@field private frozen boolean
---@field private unknown? integer
---@operator len: integer
local Vocab = {}
Vocab.__index = Vocab
Vocab.__name = "dgl.vocab"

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
---@return { words: string[], frozen: boolean, unknown?: integer }
function Vocab:state()
  return { words = table.move(self.words, 1, #self, 1, {}), frozen = self.frozen, unknown = self.unknown }
end

---Becomes what `state` gave.
---@param state { words: string[], frozen: boolean, unknown?: integer }
function Vocab:restore(state)
  if type(state) ~= "table" or type(state.words) ~= "table" then
    raise "vocab:restore: expected a vocabulary's state"
  end
  self.ids, self.words, self.frozen, self.unknown = {}, {}, state.frozen, state.unknown
  for id, word in ipairs(state.words) do
    self.ids[word], self.words[id] = id, word
  end
end

function Vocab:__len() return #self.words end

---@return dgl.Vocab
return function(...)
  if ... ~= nil then raise "vocab: takes no arguments" end
  return setmetatable({ ids = {}, words = {}, frozen = false }, Vocab)
end
