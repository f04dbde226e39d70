-- Generates text with GPT-2, from a folder as Hugging Face publishes it.
local Network = require "gpt2.network"
local Tokenizer = require "gpt2.tokenizer"
local dgl = require "dgl"

local options = dgl.flags.parse("Continues a text with GPT-2, or by default with a tiny one that it first trains.", {
  { "model", nil, "A folder with config.json, model.safetensors and tokenizer.json." },
  { "prompt", "", "The text to continue." },
  { "tokens", 50, "The most tokens to add." },
  { "temperature", 1.0, "Lower is more predictable, and 0 takes the likeliest token." },
  { "top-k", 50, "Draw from this many of the likeliest tokens." },
})

local network, tokenizer
if options.model then
  network, tokenizer = Network.load(options.model), Tokenizer.load(options.model)
else
  network, tokenizer = require "toy.gpt2"()
end
local config = network.config

local ids = options.prompt == "" and { config.bos_token_id + 1 } or tokenizer:encode(options.prompt)
if #ids > config.n_positions then
  error(("the prompt has %d tokens, but the model reads at most %d"):format(#ids, config.n_positions), 0)
end

local function draw(logits)
  if options.temperature == 0 then return logits:value():argmax() end
  local best, scores = logits:value():topk(math.min(options.top_k, config.vocab_size))
  return best[(dgl.input(scores) + options.temperature * dgl.random_gumbel(#best)):value():argmax()]
end

io.write(options.prompt)
local left = options.tokens
network:generate(ids, function(logits)
  local id = draw(logits)
  if id == config.eos_token_id + 1 then return nil end
  io.write(tokenizer:text(id)):flush()
  left = left - 1
  return left > 0 and id or nil
end)
print()
