-- Parsed film reviews with a sentiment from 0 to 4 at each node. "not" and "very" change what follows them, and after
-- "but" only the second half counts, so a bag of words cannot get them right.
local reviews = {}

local NEUTRAL = 2
local ADJECTIVES = {
  [0] = { "awful", "dreadful" },
  { "dull", "slow" },
  { "long", "new" },
  { "good", "funny" },
  { "superb", "brilliant" },
}
local NOUNS = { "film", "plot", "cast", "music", "ending" }
local MODIFIED = { ["not"] = { [0] = 2, 3, 2, 1, 1 }, very = { [0] = 0, 0, 2, 4, 4 } }

local function any(list) return list[math.random(#list)] end
local function leaf(word, sentiment) return { label = tostring(sentiment or NEUTRAL), word = word } end
local function node(label, left, right) return { label = tostring(label), children = { left, right } } end

local function quality()
  local sentiment = math.random(0, 4)
  local phrase = leaf(any(ADJECTIVES[sentiment]), sentiment)
  for _, word in ipairs { "very", "not" } do
    if math.random() < 0.3 then
      sentiment = MODIFIED[word][sentiment]
      phrase = node(sentiment, leaf(word), phrase)
    end
  end
  return phrase
end

local function led_by(left, right) return node(right.label, left, right) end

local function clause() return led_by(node(NEUTRAL, leaf "the", leaf(any(NOUNS))), led_by(leaf "is", quality())) end

---@param count integer
---@return dgl.data.Tree[]
function reviews.trees(count)
  local trees = {}
  for i = 1, count do
    trees[i] = math.random() < 0.4 and led_by(clause(), led_by(leaf "but", clause())) or clause()
  end
  return trees
end

return reviews
