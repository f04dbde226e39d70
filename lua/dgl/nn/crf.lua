---A linear-chain conditional random field, with scores for the first and the last tag.
local check_self = require "dgl.check_self"
local dgl = require "dgl.core"
local layer = require "dgl.nn.layer"
local options = require "dgl.nn.options"

local raise = dgl.internal.raise

---A matrix {tags, positions}, or a list of its columns.
---@alias dgl.nn.Emissions dgl.Operand|dgl.Operand[]

---@class dgl.nn.Crf: dgl.nn.Layer
---@field transitions dgl.Parameter the row is the next tag, and the column the previous one
---@field first dgl.Parameter
---@field last dgl.Parameter
---@field package tags integer
local Crf = layer.class()

local function as_matrix(self, what, emissions)
  if type(emissions) == "table" then emissions = dgl.concatenate_cols(emissions) end
  local shape = layer.checked_shape(what, "the emissions", emissions, self.tags)
  return emissions, shape[2] or 1, shape.batch
end

-- A list of columns, since those batch whatever their number.
local function end_scores(self, columns, length)
  local zeros, list = layer.on_device(dgl.zeros(self.tags), self.first:device()), {}
  for t = 1, columns do
    list[t] = zeros
  end
  list[1] = self.first
  list[length] = length == 1 and self.first + self.last or self.last
  return dgl.concatenate_cols(list)
end

local function with_ends(self, emissions, columns, lengths)
  local ends = {}
  for i, length in ipairs(lengths) do
    ends[i] = end_scores(self, columns, length)
  end
  return emissions + (ends[2] and dgl.concatenate_to_batch(ends) or ends[1])
end

local function check_length(what, length, columns)
  if not options.size().accepts(length) or length > columns then
    raise(("%s: expected a length from 1 to %d, got %s"):format(what, columns, options.show(length)))
  end
  return length
end

---The negative log-likelihood of the tags. Columns past the last tag are padding.
---@param emissions dgl.nn.Emissions
---@param tags integer[]|integer[][] a list, or one for each batch element
---@return dgl.Expression
function Crf:loss(emissions, tags)
  check_self("crf:loss", self, Crf)
  local matrix, columns = as_matrix(self, "crf:loss", emissions)
  options.check_list("crf:loss", "the tags", tags)
  local lengths = {}
  for i, list in ipairs(type(tags[1]) == "table" and tags or { tags }) do
    options.check_list("crf:loss", "the tags of each batch element", list)
    lengths[i] = check_length("crf:loss", #list, columns)
  end
  return dgl.crf_loss(with_ends(self, matrix, columns, lengths), self.transitions, tags)
end

local function read_tags(path)
  local tags = path:value():flat()
  for t, tag in ipairs(tags) do
    tags[t] = math.tointeger(tag)
  end
  return tags
end

---The best tags, by Viterbi's algorithm.
---@param emissions dgl.nn.Emissions
---@param lengths? integer[] of each batch element, if there is padding
---@return table # a list of tags; for a batch, or with `lengths`, a list of such lists
function Crf:decode(emissions, lengths)
  check_self("crf:decode", self, Crf)
  local matrix, columns, batch = as_matrix(self, "crf:decode", emissions)
  if lengths ~= nil and (not dgl.internal.is_list(lengths) or #lengths ~= batch) then
    raise(("crf:decode: expected a list of %d lengths, one for each batch element"):format(batch))
  end
  local paths = {}
  for i = 1, batch do
    local own, length = batch > 1 and dgl.pick_batch_elem(matrix, i) or matrix, columns
    if lengths then
      length = check_length("crf:decode", lengths[i], columns)
      own = dgl.pick_range(own, 1, length, 2)
    end
    paths[i] = dgl.crf_decode(with_ends(self, own, length, { length }), self.transitions)
  end
  for i, path in ipairs(paths) do -- read only now, so that they run as one batch
    paths[i] = read_tags(path)
  end
  return (batch > 1 or lengths) and paths or paths[1]
end

---@class dgl.nn.CrfOptions
---@field tags integer how many there are
---@field name? string

---@param given dgl.nn.CrfOptions
---@return dgl.nn.Crf
return function(model, given)
  local o = options.read("crf", model, given, { tags = options.size() })
  local self = layer.new(Crf, model, o, { tags = o.tags })
  self.transitions = layer.matrix(self.model, "transitions", o.tags, o.tags)
  self.first = layer.vector(self.model, "first", o.tags)
  self.last = layer.vector(self.model, "last", o.tags)
  return self
end
