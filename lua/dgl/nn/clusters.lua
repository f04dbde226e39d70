---Reads a cluster file into a tree. Children and words are numbered in order of first appearance.
local open = require("dgl.data.source").open
local split = require("dgl.core").internal.split

local DEEPEST = 10000 -- the layers walk the tree by recursion

---@class dgl.nn.Cluster
---@field children dgl.nn.Cluster[]
---@field words integer[] ids; a cluster has words or children, never both
---@field parent? dgl.nn.Cluster
---@field place? integer among its parent's children
---@field line? integer the first that mentions it
---@field by_symbol table<string, dgl.nn.Cluster>
---@field choice? dgl.nn.Choice among its children or words, which the layer adds; nil if there is nothing to choose

local function new_cluster(parent, line)
  local cluster = { children = {}, words = {}, by_symbol = {}, parent = parent, line = line }
  if parent then
    cluster.place = #parent.children + 1
    parent.children[cluster.place] = cluster
  end
  return cluster
end

local function cluster_at(source, root, path)
  if #path > DEEPEST then source:fail(("the path has more than %d steps"):format(DEEPEST)) end
  local cluster = root
  for _, symbol in ipairs(path) do
    if cluster.words[1] then source:fail(("the path on line %d is a prefix of this one"):format(cluster.line)) end
    cluster.by_symbol[symbol] = cluster.by_symbol[symbol] or new_cluster(cluster, source.number)
    cluster = cluster.by_symbol[symbol]
  end
  if cluster.children[1] then source:fail(("the path is a prefix of the one on line %d"):format(cluster.line)) end
  return cluster
end

local clusters = {}

---A line `CLASS WORD`.
---@param line string
---@return string[] path
---@return string? word
function clusters.class_line(line)
  local tokens = split(line)
  return { tokens[1] }, tokens[2]
end

---A line `PATH<tab>WORD`.
---@param line string
---@return string[] path
---@return string? word
function clusters.path_line(line)
  local path, rest = line:match "^([^\t]*)\t?(.*)"
  return split(path), split(rest)[1]
end

---@param what string the constructor, for messages
---@param file string
---@param vocab dgl.Vocab
---@param parse fun(line: string): string[], string?
---@return dgl.nn.Cluster root
function clusters.read(what, file, vocab, parse)
  local source <close> = open(what, file)
  local root, entries, line_of = new_cluster(), {}, {}
  for line in source.line, source do
    if line:find "[^ \t]" then
      local path, word = parse(line)
      if not word then source:fail "the line has no word" end
      ---@cast word string
      if line_of[word] then source:fail(('"%s" is already listed on line %d'):format(word, line_of[word])) end
      root.line, line_of[word] = root.line or source.number, source.number
      local words = cluster_at(source, root, path).words
      words[#words + 1] = word
      entries[#entries + 1] = { words, #words }
    end
  end
  if not entries[1] then source:fail("the file lists no words", math.max(source.number, 1)) end

  -- Words become ids last, so that a faulty file leaves the vocabulary as it was.
  for _, entry in ipairs(entries) do
    local words, place = entry[1], entry[2]
    local word = words[place]
    local known, id = pcall(vocab.id, vocab, word)
    if not known or vocab:word(id) ~= word then
      source:fail(('"%s" is not in the frozen vocabulary'):format(word), line_of[word])
    end
    words[place] = id
  end
  return root
end

return clusters
