-- GPT-2's network, with the names and shapes that its parameters have in Hugging Face's files.
local dgl = require "dgl"

local Network = {}
Network.__index = Network

-- What config.json must say, if it says anything, to mean this network.
local FIXED = {
  model_type = "gpt2",
  activation_function = "gelu_new",
  scale_attn_weights = true,
  scale_attn_by_inverse_layer_idx = false,
  tie_word_embeddings = true,
}

---`config` is as in config.json, and `init` initialises the matrices.
function Network.new(config, init)
  for key, value in pairs(FIXED) do
    if config[key] ~= nil and config[key] ~= value then
      error(("this is not GPT-2: its %s is %s, and not %s"):format(key, config[key], value), 0)
    end
  end
  for key in ("n_embd n_head n_layer n_positions vocab_size layer_norm_epsilon"):gmatch "%S+" do
    if not config[key] then error("config.json lacks " .. key, 0) end
  end
  local model, size = dgl.model(), config.n_embd

  local function linear(name, input, output)
    local W = model:parameter({ input, output }, { name = name .. ".weight", init = init })
    local b = model:parameter(output, { name = name .. ".bias", init = 0 })
    return function(x) return W:transpose() * x + b end
  end

  local function norm(name)
    local g = model:parameter(size, { name = name .. ".weight", init = 1 })
    local b = model:parameter(size, { name = name .. ".bias", init = 0 })
    return function(x) return dgl.layer_norm(x, g, b, { eps = config.layer_norm_epsilon }) end
  end

  local self = setmetatable({ model = model, config = config, blocks = {}, last_norm = norm "ln_f" }, Network)
  self.words = model:lookup(config.vocab_size, size, { name = "wte.weight", init = init })
  self.positions = model:lookup(config.n_positions, size, { name = "wpe.weight", init = init })
  for i = 1, config.n_layer do
    local name, inner = ("h.%d."):format(i - 1), config.n_inner or 4 * size
    self.blocks[i] = {
      attention_norm = norm(name .. "ln_1"),
      project = linear(name .. "attn.c_attn", size, 3 * size),
      join = linear(name .. "attn.c_proj", size, size),
      mlp_norm = norm(name .. "ln_2"),
      widen = linear(name .. "mlp.c_fc", size, inner),
      narrow = linear(name .. "mlp.c_proj", inner, size),
    }
  end
  return self
end

function Network.load(folder)
  local self, path = Network.new(dgl.data.json(folder .. "/config.json"), 0), folder .. "/model.safetensors"
  local contents = dgl.contents(path)
  local prefix = contents["/transformer.wte.weight"] and "/transformer." or "/"
  if contents[("%sh.%d.ln_1.weight"):format(prefix, #self.blocks)] then
    error(("%s has more layers than the %d of config.json"):format(path, #self.blocks), 0)
  end
  for _, p in ipairs(self.model:parameters()) do
    p:load(path, prefix .. p:name():sub(2))
  end
  return self
end

local function joined(earlier, last)
  if not earlier then return last end
  local list = table.move(earlier, 1, #earlier, 1, {})
  list[#list + 1] = last
  return dgl.concatenate_cols(list)
end

---Returns the last layer, with a column for each id, and each block's keys and values for these ids. To go on after
---earlier ids, `past` gives their number as `length`, and for each block, lists of their `keys` and `values`.
function Network:read(ids, past)
  local size, columns, new = self.config.n_embd, {}, {}
  for i, id in ipairs(ids) do
    columns[i] = self.words[id] + self.positions[(past and past.length or 0) + i]
  end
  local x = dgl.concatenate_cols(columns)
  for i, block in ipairs(self.blocks) do
    local all, earlier = block.project(block.attention_norm(x)), past and past[i] or {}
    new[i] = { keys = all:pick_range(size + 1, 2 * size), values = all:pick_range(2 * size + 1, 3 * size) }
    local keys, values = joined(earlier.keys, new[i].keys), joined(earlier.values, new[i].values)
    x = x
      + block.join(dgl.attention(all:pick_range(1, size), keys, values, { heads = self.config.n_head, causal = true }))
    x = x + block.narrow(block.widen(block.mlp_norm(x)):gelu "tanh")
  end
  return self.last_norm(x), new
end

---The scores of the next token, for each column of x.
function Network:logits(x) return self.words:transpose() * x end

---Goes on from `ids` until `choose(logits)` returns no id, or the network's positions run out.
function Network:generate(ids, choose)
  local g <close> = dgl.graph { inference = true, nested = true }
  local past = { length = 0 }
  while ids[1] and past.length + #ids <= self.config.n_positions do
    g:checkpoint()
    local x, new = self:read(ids, past)
    past.length, ids = past.length + #ids, { choose(self:logits(x:pick(#ids, 2))) }
    -- Of each step, only its keys and values stay in the graph.
    for _, block in ipairs(new) do
      block.keys, block.values = block.keys:value(), block.values:value()
    end
    g:revert()
    for i, block in ipairs(new) do
      past[i] = past[i] or { keys = {}, values = {} }
      table.insert(past[i].keys, dgl.input(block.keys))
      table.insert(past[i].values, dgl.input(block.values))
    end
  end
end

return Network
