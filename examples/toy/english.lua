-- A small grammar of English, so that the examples run without a corpus. A verb agrees with its subject, even across a
-- phrase about another noun, which is something for a model to learn.
local english = {}

local function words(text)
  local list = {}
  for word in text:gmatch "%S+" do
    list[#list + 1] = word
  end
  return list
end

local NOUNS = words "cat dog bird farmer teacher sailor painter doctor student pilot robot king"
local ADJECTIVES = words "old young small clever tired happy quiet hungry"
local PREPOSITIONS = words "near behind beside with"
local TRANSITIVE, INTRANSITIVE = words "see like follow help find greet", words "sleep sing wait laugh swim"
local SINGULAR, PLURAL = words "the this every one", words "the these some two"

local function any(list) return list[math.random(#list)] end
local function chance(p) return math.random() < p end

local function add_noun_phrase(sentence, plural)
  table.insert(sentence, any(plural and PLURAL or SINGULAR))
  if chance(0.4) then table.insert(sentence, any(ADJECTIVES)) end
  table.insert(sentence, any(NOUNS) .. (plural and "s" or ""))
  if chance(0.25) then
    table.insert(sentence, any(PREPOSITIONS))
    add_noun_phrase(sentence, chance(0.5))
  end
end

---@param count integer
---@return string[][]
function english.sentences(count)
  local sentences = {}
  for i = 1, count do
    local sentence, plural, transitive = {}, chance(0.5), chance(0.6)
    add_noun_phrase(sentence, plural)
    table.insert(sentence, any(transitive and TRANSITIVE or INTRANSITIVE) .. (plural and "" or "s"))
    if transitive then add_noun_phrase(sentence, chance(0.5)) end
    sentences[i] = sentence
  end
  return sentences
end

local TAGS = {}
for tag, lists in pairs {
  NOUN = { NOUNS },
  ADJ = { ADJECTIVES },
  ADP = { PREPOSITIONS },
  VERB = { TRANSITIVE, INTRANSITIVE },
  DET = { SINGULAR, PLURAL },
} do
  for _, list in ipairs(lists) do
    for _, word in ipairs(list) do
      TAGS[word], TAGS[word .. "s"] = tag, tag
    end
  end
end

---Sentences with their parts of speech.
---@param count integer
---@return { words: string[], tags: string[] }[]
function english.tagged(count)
  local tagged = {}
  for i, sentence in ipairs(english.sentences(count)) do
    tagged[i] = { words = sentence, tags = {} }
    for j, word in ipairs(sentence) do
      tagged[i].tags[j] = TAGS[word]
    end
  end
  return tagged
end

return english
