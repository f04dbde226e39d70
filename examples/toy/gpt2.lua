-- A tiny GPT-2, trained on the spot on generated English, so that examples/gpt2.lua runs without a download.
local Network = require "gpt2.network"
local Tokenizer = require "gpt2.tokenizer"
local dgl = require "dgl"
local english = require "toy.english"

local END = "<|endoftext|>"

---Every byte is a token, and merges build each word of the texts from the space before it.
local function tokenizer_for(texts)
  local vocab, merges, count = {}, {}, 256
  for byte = 0, 255 do
    vocab[Tokenizer.CHARACTER_OF[string.char(byte)]] = byte
  end
  for word in table.concat(texts):gmatch " (%a+)" do
    local start = Tokenizer.CHARACTER_OF[" "]
    for letter in word:gmatch "." do
      if not vocab[start .. letter] then
        vocab[start .. letter], merges[#merges + 1], count = count, { start, letter }, count + 1
      end
      start = start .. letter
    end
  end
  local file = { pre_tokenizer = { type = "ByteLevel" }, model = { vocab = vocab, merges = merges } }
  file.added_tokens = { { id = count, content = END } }
  return Tokenizer.new(file), count
end

return function()
  local texts, data = {}, {}
  for i, sentence in ipairs(english.sentences(2000)) do
    texts[i] = table.concat(sentence, " ") .. "."
  end
  local tokenizer, last = tokenizer_for(texts)
  local config = { n_embd = 32, n_head = 4, n_layer = 2, n_positions = 48, layer_norm_epsilon = 1e-5 }
  config.vocab_size, config.bos_token_id, config.eos_token_id = last + 1, last, last
  for _, text in ipairs(texts) do
    local ids = tokenizer:encode(END .. text .. END)
    data[#data + 1] = #ids <= config.n_positions and ids or nil
  end

  local network = Network.new(config, dgl.init.normal { variance = 0.01 })
  dgl.train {
    model = network.model,
    trainer = dgl.trainer.adam(network.model, { learning_rate = 0.005 }),
    data = data,
    epochs = 4,
    batch = 16,
    unit = "tokens",
    size = function(ids) return #ids - 1 end,
    loss = function(ids)
      local logits = network:logits((network:read { table.unpack(ids, 1, #ids - 1) }))
      local each = logits:reshape { config.vocab_size, batch = #ids - 1 }
      return dgl.pickneglogsoftmax(each, { table.unpack(ids, 2) }):sum_batches()
    end,
  }
  return network, tokenizer
end
