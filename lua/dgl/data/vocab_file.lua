---Vocabulary files: `id count word class` on each line, or just a word.
local internal = require("dgl.core").internal
local open = require("dgl.data.source").open
local whole = internal.whole_number

local vocab_file = {}

---@return string? word, integer? id, integer? count
local function entry_of(columns)
  local id, count, word, class = table.unpack(columns, 1, 4)
  if #columns ~= 4 or not (whole(id) and whole(count) and whole(class)) then -- spaces may stand for the tabs
    id, count, word = table.concat(columns, " "):match "^(%d+) (%d+) (.+) %d+$"
  end
  id, count = id and whole(id), count and whole(count)
  if id and count then return word, id, count end
end

---Ids may count from 0, as CNTK's do.
---@param path string
---@return dgl.Vocab
function vocab_file.read(path)
  local source <close> = open("data.vocab", path)
  local words, counts, lines, first_id = {}, {}, {}, nil
  for columns in source.columns, source do
    local word, id, count = entry_of(columns)
    if #words == 0 then first_id = id and math.min(id, 1) end
    if first_id and id ~= first_id + #words then
      source:fail(("expected the id %d, a count, a word and a class"):format(first_id + #words))
    end
    if not first_id and #columns > 1 then source:fail "expected one word, or an id, a count, a word and a class" end
    word = first_id and word or columns[1]
    if lines[word] then source:fail(('"%s" is also on line %d'):format(word, lines[word])) end
    words[#words + 1], counts[#words + 1], lines[word] = word, first_id and count or 0, source.number
  end
  local vocab = require "dgl.vocab"()
  vocab:restore { words = words, counts = counts, frozen = false }
  return vocab
end

---@param path string
---@param words string[]
---@param counts table<integer, integer>
function vocab_file.write(path, words, counts)
  require "dgl.files.output"("vocab:save", path, function(output)
    for id, word in ipairs(words) do
      if not utf8.len(word) or word:find "[\0\r\n]" or internal.split_columns(word)[1] ~= word then
        output:fail("word %d, %q, would not read back from text; a checkpoint can hold any word", id, word)
      end
      output:write(("%d\t%d\t%s\t1\n"):format(id, counts[id] or 0, word))
    end
  end)
end

return vocab_file
