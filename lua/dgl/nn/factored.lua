---A distribution over words that is the product of the choices down a tree of clusters.
local check_self = require "dgl.check_self"
local clusters = require "dgl.nn.clusters"
local dgl = require "dgl.core"
local is_vocab = require "dgl.is_vocab"
local layer = require "dgl.nn.layer"
local options = require "dgl.nn.options"

local raise = dgl.internal.raise

---@class dgl.nn.FactoredSoftmax: dgl.nn.Layer
---@field root dgl.nn.Cluster
---@field package input integer
---@field package vocab dgl.Vocab
---@field package words integer[] the ids, depth first
---@field package cluster_of table<integer, dgl.nn.Cluster>
---@field package place_of table<integer, integer> within the cluster
local Factored = layer.class()

local factored = { Factored = Factored }

---The log probability of an outcome that is certain: a zero for each column of x.
---@param self dgl.nn.FactoredSoftmax
---@param x dgl.Operand
---@return dgl.Expression
function factored.certain(self, x)
  local shape = layer.checked_shape(self.what, "the input", x, self.input)
  shape[1] = 1
  return layer.on_device(dgl.zeros(shape), x:device())
end

local function word_loss(self, x, id)
  local cluster, place, loss = self.cluster_of[id], self.place_of[id], nil
  if not cluster then raise(("neg_log_softmax: no cluster holds the id %s"):format(options.show(id))) end
  repeat
    if cluster.choice then
      local term = cluster.choice:loss(x, place)
      loss = loss and loss + term or term
    end
    cluster, place = cluster.parent, cluster.place
  until not cluster
  return loss or factored.certain(self, x)
end

---−log p(id), from the choices on that word's path alone. A list of ids gives a batch of losses.
---@param x dgl.Operand
---@param id integer|integer[]
---@return dgl.Expression
function Factored:neg_log_softmax(x, id)
  check_self("neg_log_softmax", self, Factored)
  if type(id) ~= "table" then return word_loss(self, x, id) end
  options.check_list("neg_log_softmax", "the ids", id)
  if #id == 1 then return word_loss(self, x, id[1]) end
  local batch, losses = layer.checked_shape("neg_log_softmax", "the input", x, self.input).batch, {}
  if #id == 0 or batch > 1 and batch ~= #id then
    raise(("neg_log_softmax: %d ids do not fit a batch of %d"):format(#id, batch))
  end
  for i = 1, #id do
    losses[i] = word_loss(self, batch > 1 and dgl.pick_batch_elem(x, i) or x, id[i])
  end
  return dgl.concatenate_to_batch(losses)
end

-- Appends the log probabilities of the words under a cluster, whose own is `above`.
local function append_words(self, x, cluster, above, pieces)
  local here = above
  if cluster.choice then
    here = cluster.choice:log_distribution(x)
    if above then here = here + above end
  end
  if cluster.words[1] then pieces[#pieces + 1] = here or factored.certain(self, x) end
  for k, child in ipairs(cluster.children) do
    append_words(self, x, child, cluster.choice and here:pick_range(k, k) or here, pieces)
  end
  return pieces
end

---log p of every id of the vocabulary; −∞ for a word in no cluster.
---@param x dgl.Operand
---@return dgl.Expression
function Factored:full_log_distribution(x)
  check_self("full_log_distribution", self, Factored)
  local rows = {}
  for id = 1, #self.vocab do
    rows[id] = 1
  end
  for row, id in ipairs(self.words) do
    rows[id] = row
  end
  local by_id = dgl.concatenate(append_words(self, x, self.root, nil, {})):select_rows(rows)
  -- The words' probabilities already sum to 1, so the restriction only puts −∞ in the other rows.
  return #self.words == #rows and by_id or dgl.log_softmax(by_id, self.words)
end

Factored.full_logits = Factored.full_log_distribution

local function sample_word(cluster, x)
  local k = cluster.choice and cluster.choice:sample(x) or 1
  return cluster.words[k] or sample_word(cluster.children[k], x)
end

---@param x dgl.Operand
---@return any # an id drawn from p, or for a batch a list of them
function Factored:sample(x)
  check_self("sample", self, Factored)
  local shape = layer.checked_shape("sample", "the input", x, self.input)
  if (shape[2] or 1) > 1 then raise("sample: the input must be a vector, got " .. layer.shape_text(shape)) end
  if shape.batch == 1 then return sample_word(self.root, x) end
  local ids = {}
  for i = 1, shape.batch do
    ids[i] = sample_word(self.root, dgl.pick_batch_elem(x, i))
  end
  return ids
end

---@class dgl.nn.FactoredOptions
---@field input integer
---@field clusters string the path of the cluster file
---@field vocab dgl.Vocab gives the words their ids
---@field name? string

factored.options = {
  input = options.size(),
  clusters = options.required(options.string()),
  vocab = options.required(options.kind("a vocabulary", is_vocab)()),
}

---@generic T
---@param class T Factored, or a subclass
---@param model dgl.Model
---@param o table the options, as read
---@param parse fun(line: string): string[], string?
---@param make_choice fun(model: dgl.Model, outcomes: integer, is_root: boolean): dgl.nn.Choice?
---@return T
function factored.new(class, model, o, parse, make_choice)
  local root = clusters.read(o.what, o.clusters, o.vocab, parse)
  local words, cluster_of, place_of = {}, {}, {}
  local fields = { root = root, input = o.input, vocab = o.vocab }
  fields.words, fields.cluster_of, fields.place_of = words, cluster_of, place_of
  local self = layer.new(class, model, o, fields)
  local function visit(cluster)
    cluster.choice = make_choice(fields.model, #cluster.children + #cluster.words, cluster == root)
    for place, id in ipairs(cluster.words) do
      words[#words + 1], cluster_of[id], place_of[id] = id, cluster, place
    end
    for _, child in ipairs(cluster.children) do
      visit(child)
    end
  end
  visit(root)
  return self
end

return factored
