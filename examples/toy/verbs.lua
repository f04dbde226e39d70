-- Made-up verbs with the endings of English, so that a model must learn to copy a stem that it has never seen.
local verbs = {}

local CONSONANTS, VOWELS = "bdklmnprst", "aiou"
local ENDINGS = { { "V;NFIN", "" }, { "V;PRS;3;SG", "s" }, { "V;PST", "ed" }, { "V.PTCP;PRS", "ing" } }

local function any(letters)
  local i = math.random(#letters)
  return letters:sub(i, i)
end

---@param count integer
---@return { lemma: string, form: string, tags: string }[]
function verbs.forms(count)
  local items = {}
  for i = 1, count do
    local stem, silent = any(CONSONANTS) .. any(VOWELS) .. any(CONSONANTS), math.random(2) == 1 and "e" or ""
    local tags, ending = table.unpack(ENDINGS[math.random(#ENDINGS)])
    local link = silent -- hopes and hops, but hoped and hopped
    if ending:find "^[ei]" then link = silent == "" and stem:sub(-1) or "" end
    items[i] = { lemma = stem .. silent, form = stem .. link .. ending, tags = tags }
  end
  return items
end

return verbs
