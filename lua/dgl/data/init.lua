---Readers of corpora. A format is a function from a source of lines to an iterator over the file's items.
local open = require "dgl.data.source"
---@class dgl.data
local data = {}

---@generic T
---@param what string
---@param path string
---@param format fun(source: dgl.data.Source): fun(): T?
---@return T[]
local function read_all(what, path, format)
  local source <close> = open(what, path)
  local items = {}
  for item in format(source) do
    items[#items + 1] = item
  end
  return items
end

---@param source dgl.data.Source
local function sentences(source)
  return function() return source:tokens() end
end

---Reads a sentence a line.
---@param path string
---@return string[][]
function data.sentences(path) return read_all("data.sentences", path, sentences) end

---Reads a sentence a line, each token written `word|tag`. The word may contain `|`.
---@param path string
---@return dgl.data.Tagged[]
function data.tagged(path) return read_all("data.tagged", path, require "dgl.data.tagged") end

---Reads bracketed trees: `(label word)` or `(label child child ...)`.
---@param path string
---@return dgl.data.Tree[]
function data.trees(path) return read_all("data.trees", path, require "dgl.data.trees") end

data.batches = require "dgl.data.batches"

return data
