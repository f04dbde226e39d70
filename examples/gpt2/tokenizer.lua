-- GPT-2's tokenizer, from a tokenizer.json. Text is cut into words, and a word's bytes are merged pair by pair, in the
-- order in which the merges were learned. Ids count from 1, so each is one more than in the file.
local dgl = require "dgl"
local rex = require "rex_pcre2"

-- PCRE2's own \s differs from Unicode's white space.
local WORD = rex.new(
  ([['s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|[\s]+(?![^\s])|[\s]+]]):gsub(
    "\\s",
    [[\t-\r\x85\p{Z}]]
  ),
  rex.flags().UTF
)

-- In the file, each byte is written as a visible character: itself if it is one in Latin-1, or else one from 256 on.
local CHARACTER_OF, BYTE_OF, spare = {}, {}, 256
for byte = 0, 255 do
  local code = byte
  if byte <= 32 or byte >= 127 and byte <= 160 or byte == 173 then
    code, spare = spare, spare + 1
  end
  CHARACTER_OF[string.char(byte)], BYTE_OF[utf8.char(code)] = utf8.char(code), string.char(byte)
end

local Tokenizer = { CHARACTER_OF = CHARACTER_OF }
Tokenizer.__index = Tokenizer

local function is_gpt2(file)
  local cutting, model = file.pre_tokenizer or {}, file.model or {}
  local plain = cutting.type == "ByteLevel" and cutting.use_regex ~= false and not cutting.add_prefix_space
  for _, token in ipairs(file.added_tokens or {}) do
    plain = plain and not (token.lstrip or token.rstrip or token.single_word)
  end
  return plain and model.merges and not (file.normalizer or model.ignore_merges)
end

---`file` is as in tokenizer.json.
function Tokenizer.new(file)
  if not is_gpt2(file) then error("the tokenizer is not of GPT-2's kind", 0) end
  local self = setmetatable({ ids = {}, texts = {}, ranks = {}, added = file.added_tokens or {} }, Tokenizer)
  for token, id in pairs(file.model.vocab) do
    self.ids[token], self.texts[id + 1] = id + 1, token:gsub(utf8.charpattern, BYTE_OF)
  end
  for rank, merge in ipairs(file.model.merges) do -- "a b" in older files, and ["a", "b"] in newer
    self.ranks[type(merge) == "table" and table.concat(merge, " ") or merge] = rank
  end
  for _, token in ipairs(self.added) do
    self.texts[token.id + 1] = token.content
  end
  table.sort(self.added, function(a, b) return #a.content > #b.content end)
  return self
end

function Tokenizer.load(folder) return Tokenizer.new(dgl.data.json(folder .. "/tokenizer.json")) end

local function add_word(self, word, ids)
  local parts = {}
  for i = 1, #word do
    parts[i] = CHARACTER_OF[word:sub(i, i)]
  end
  while true do
    local best, at = math.huge, nil
    for i = 1, #parts - 1 do
      local rank = self.ranks[parts[i] .. " " .. parts[i + 1]]
      if rank and rank < best then
        best, at = rank, i
      end
    end
    if not at then break end
    parts[at] = parts[at] .. table.remove(parts, at + 1)
  end
  for _, part in ipairs(parts) do
    ids[#ids + 1] = self.ids[part] or error(("the tokenizer cannot spell %q"):format(word), 0)
  end
end

---The first added token, such as <|endoftext|>, from `start` on, and its place. Of two there, the longer wins.
local function next_added(self, text, start)
  local first, place = nil, #text + 1
  for _, token in ipairs(self.added) do
    local at = text:find(token.content, start, true)
    if at and at < place then
      first, place = token, at
    end
  end
  return first, place
end

function Tokenizer:encode(text)
  if not utf8.len(text) then error("the text is not UTF-8", 0) end
  local ids, start = {}, 1
  while start <= #text do
    local token, place = next_added(self, text, start)
    for word in rex.gmatch(text:sub(start, place - 1), WORD, nil, rex.flags().NO_UTF_CHECK) do
      add_word(self, word, ids)
    end
    if not token then break end
    ids[#ids + 1], start = token.id + 1, place + #token.content
  end
  return ids
end

---A token's bytes, which may be only part of a character. A model may have spare ids, which have none.
function Tokenizer:text(id) return self.texts[id] or "" end

return Tokenizer
