---CoNLL-U, the format of Universal Dependencies.
local internal = require("dgl.core").internal
local whole = internal.whole_number

local conllu = {}

---The columns are as written, "_" included, but for `id` and `head`.
---@class dgl.data.Word
---@field id integer|string a word's is its position; a multiword token's is like "2-3", and an empty node's like "8.1"
---@field form string
---@field lemma? string
---@field upos? string
---@field xpos? string
---@field feats? string
---@field head? integer 0 is the root
---@field deprel? string
---@field deps? string
---@field misc? string

---A list of its syntactic words.
---@class dgl.data.Sentence
---@field [integer] dgl.data.Word
---@field comments? string[] with their "#"
---@field multiwords? dgl.data.Word[]
---@field empty_nodes? dgl.data.Word[]

local COMMENT = ("#"):byte()
local COLUMNS = { "id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc" }

---@param source dgl.data.Source
local function read_word(source, line)
  local c = internal.split_columns(line)
  if #c == 1 then c = internal.split(line) end -- typed with spaces, which is clear unless a column holds one
  if #c ~= #COLUMNS then source:fail(("expected %d columns with tabs between, got %d"):format(#COLUMNS, #c)) end
  local head = whole(c[7])
  if not head and c[7] ~= "_" then source:fail(('the head "%s" is not a number or _'):format(c[7])) end
  -- stylua: ignore
  return {
    id = whole(c[1]) or c[1], form = c[2], lemma = c[3], upos = c[4], xpos = c[5], feats = c[6], head = head,
    deprel = c[8], deps = c[9], misc = c[10],
  }
end

---@return dgl.data.Word[]? list of the sentence that the word continues
---@return integer? last the last word that it refers to
local function place_of(sentence, word)
  if word.id == #sentence + 1 then return sentence, word.head end
  local before, mark, after = tostring(word.id):match "^(%d+)([-.])(%d+)$"
  if not mark then return nil end
  local first, second = whole(before), whole(after)
  if mark == "-" and first == #sentence + 1 and second and second > first then return sentence.multiwords, second end
  if mark == "." and first == #sentence then return sentence.empty_nodes end
end

---@param source dgl.data.Source
---@return fun(): dgl.data.Sentence?
function conllu.read(source)
  return function()
    local sentence = { comments = {}, multiwords = {}, empty_nodes = {} }
    local furthest, furthest_line, started = 0, nil, false
    for line in source.line, source do
      local start = line:find "[^ \t]"
      if not start and sentence[1] then break end
      if start and line:byte(start) == COMMENT then
        if sentence[1] then source:fail "a comment inside a sentence; a blank line must end the sentence first" end
        table.insert(sentence.comments, line:match(".*[^ \t]", start))
      elseif start then
        local word = read_word(source, line)
        local list, last = place_of(sentence, word)
        if not list then source:fail(('expected word %d, got the id "%s"'):format(#sentence + 1, word.id)) end
        ---@cast list -nil
        list[#list + 1] = word
        if last and last > furthest then
          furthest, furthest_line = last, source.number
        end
      end
      started = started or start ~= nil
    end
    if started and not sentence[1] then source:fail "the file ends before the first word of a sentence" end
    if furthest > #sentence then
      source:fail(("refers to word %d, but the sentence has %d"):format(furthest, #sentence), furthest_line)
    end
    return sentence[1] and sentence
  end
end

---@param output dgl.files.Output
local function check_word(output, where, word)
  if type(word) ~= "table" then output:fail("%s holds a %s where a word belongs", where, type(word)) end
end

---@param output dgl.files.Output
local function write_word(output, where, word, id)
  check_word(output, where, word)
  local cells = {}
  for i, name in ipairs(COLUMNS) do
    local value = i == 1 and id or word[name]
    local text = value == nil and name ~= "form" and "_"
      or type(value) == "number" and math.tointeger(value)
      or name ~= "head" and value
    text = math.type(text) and tostring(text) or text
    if type(text) ~= "string" or text:find "[\0\t\r\n]" or not text:find(name == "head" and "^[%d_]" or "[^ ]") then
      output:fail("the %s of word %s of %s cannot stand in a column", name, id, where)
    end
    cells[i] = text
  end
  output:write(table.concat(cells, "\t"), "\n")
end

---@param output dgl.files.Output
local function list_in(output, where, sentence, field)
  local list = sentence[field] or {}
  if not internal.is_list(list) then output:fail("the %s of %s are not a list", field, where) end
  return list
end

---@param output dgl.files.Output
local function write_sentence(output, where, sentence)
  if not internal.is_list(sentence) or not sentence[1] then output:fail("%s is not a list of words", where) end
  for _, comment in ipairs(list_in(output, where, sentence, "comments")) do
    if type(comment) ~= "string" or comment:find "[\0\r\n]" then
      output:fail("a comment of %s is not one line", where)
    end
    output:write(comment:find "^#" and "" or "# ", comment, "\n")
  end
  local after = {} -- the lines that follow word i
  for _, kind in ipairs { { "empty_nodes", "^(%d+)%.%d+$", 0 }, { "multiwords", "^(%d+)%-%d+$", 1 } } do
    for _, word in ipairs(list_in(output, where, sentence, kind[1])) do
      check_word(output, where, word)
      local i = (whole(tostring(word.id):match(kind[2]) or "") or -1) - kind[3]
      if i < 0 or i + kind[3] > #sentence then output:fail('%s has no place for the id "%s"', where, word.id) end
      after[i] = after[i] or {}
      table.insert(after[i], word)
    end
  end
  for i = 0, #sentence do
    if i > 0 then write_word(output, where, sentence[i], i) end
    for _, word in ipairs(after[i] or {}) do
      write_word(output, where, word, word.id)
    end
  end
  output:write "\n"
end

---Replaces the file, all or nothing. Words are numbered by their positions.
---A missing column is "_", but each word needs a `form`.
---@param path string
---@param sentences dgl.data.Sentence[]
function conllu.write(path, sentences)
  require "dgl.files.output"("data.write_conllu", path, function(output)
    if not internal.is_list(sentences) then output:fail("expected a list of sentences, got %s", type(sentences)) end
    for i = 1, #sentences do
      write_sentence(output, "sentence " .. i, sentences[i])
    end
  end)
end

return conllu
