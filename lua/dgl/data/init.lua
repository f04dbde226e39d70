---Readers of corpora. A format is a function from a source of lines to an iterator over the file's items.
local open = require("dgl.data.source").open
local raise = require("dgl.core").internal.raise

---Each reader gives a list. Its namesake in `stream` gives an iterator, which closes the file when the loop ends.
---@class dgl.data
---@field sentences fun(path: string): string[][] a sentence a line
---@field tagged fun(path: string): dgl.data.Tagged[] a sentence a line, each token written `word|tag`
---@field trees fun(path: string): dgl.data.Tree[] `(label word)` or `(label child child ...)`
---@field conllu fun(path: string): dgl.data.Sentence[]
---@field pairs fun(path: string, options?: { columns?: string[] }): table[] columns separated by tabs
---@field vectors fun(path: string): dgl.data.Vector[] GloVe, word2vec (text or binary) or fastText
---@field idx fun(path: string): (number|dgl.Tensor)[] MNIST's labels or images
---@field stream table<string, fun(path: string, options?: table): (fun(): any), nil, nil, dgl.data.Source>
local data = {}
data.stream = {}

---@param source dgl.data.Source
local function sentences(source)
  return function() return source:tokens() end
end

local FORMATS = {
  sentences = sentences,
  tagged = require "dgl.data.tagged",
  trees = require "dgl.data.trees",
  conllu = require("dgl.data.conllu").read,
  pairs = require "dgl.data.pairs",
  vectors = require("dgl.data.vectors").read,
  idx = require "dgl.data.idx",
}

for name, format in pairs(FORMATS) do
  local function stream(path, options)
    if options ~= nil and name ~= "pairs" then raise(("data.%s: takes no options"):format(name)) end
    local source = open("data." .. name, path)
    return format(source, options), nil, nil, source
  end
  data.stream[name] = stream
  data[name] = function(path, options)
    local items = {}
    for item in stream(path, options) do
      items[#items + 1] = item
    end
    return items
  end
end

data.json = require "dgl.data.json"
data.vocab = require("dgl.data.vocab_file").read
data.write_conllu = require("dgl.data.conllu").write
data.fill_lookup = require("dgl.data.vectors").fill_lookup

data.batches = require "dgl.data.batches"

return data
