---Vocabulary files: `id count word class` on each line, or just a word.
local source_of = require "dgl.data.source"

local vocab_file = {}

local function whole(text) return text:find "^%d+$" and math.tointeger(tonumber(text)) end

---@return string word, integer? id, integer? count
local function entry_of(columns)
  local id, count, word = table.concat(columns, " "):match "^(%d+) (%d+) (.+) %d+$"
  if id and whole(id) and whole(count) then return word, whole(id), whole(count) end
  return table.concat(columns, "\t")
end

---Ids may count from 0, as CNTK's do.
---@param path string
---@return dgl.Vocab
function vocab_file.read(path)
  local source <close> = source_of.open("data.vocab", path)
  local vocab, lines, first_id = require "dgl.vocab"(), {}, nil
  for columns in source.columns, source do
    local word, id, count = entry_of(columns)
    if #vocab == 0 then first_id = id and math.min(id, 1) end
    if first_id and id ~= first_id + #vocab then
      source:fail(("expected the id %d, a count, a word and a class"):format(first_id + #vocab))
    end
    if not first_id and #columns > 1 then source:fail "expected one word, or an id, a count, a word and a class" end
    word = first_id and word or columns[1]
    if lines[word] then source:fail(('"%s" is also on line %d'):format(word, lines[word])) end
    vocab:add(word, first_id and count or 0)
    lines[word] = source.number
  end
  return vocab
end

---@param path string
---@param words string[]
---@param counts table<integer, integer>
function vocab_file.write(path, words, counts)
  require "dgl.files.output"("vocab:save", path, function(output)
    for id, word in ipairs(words) do
      if not utf8.len(word) or word:find "[\0\r\n]" or source_of.columns_of(word)[1] ~= word then
        output:fail("word %d, %q, would not read back from text; a checkpoint can hold any word", id, word)
      end
      output:write(("%d\t%d\t%s\t1\n"):format(id, counts[id] or 0, word))
    end
  end)
end

return vocab_file
