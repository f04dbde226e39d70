-- examples/gpt2.lua against Hugging Face's libraries, on a tiny model. gpt2/make.py tells how to use a real one.
local dgl = require "dgl"
local files = require "spec.support.files"
local process = require "spec.support.process"
local utils = require "pl.utils"

local FOLDER = os.getenv "DGL_TEST_GPT2" or "spec/gpt2"
local Network, Tokenizer = dofile "examples/gpt2/network.lua", dofile "examples/gpt2/tokenizer.lua"
local expected, tokenizer = dgl.data.json(FOLDER .. "/expected.json"), Tokenizer.load(FOLDER)

local function from_one(ids, count)
  local ours = {}
  for i = 1, count or #ids do
    ours[i] = ids[i] + 1
  end
  return ours
end

local function text_of(ids)
  local pieces = {}
  for i, id in ipairs(ids) do
    pieces[i] = tokenizer:text(id)
  end
  return table.concat(pieces)
end

describe("GPT-2's tokenizer", function()
  it("gives the reference's ids, and the text back", function()
    for _, case in ipairs(expected.texts) do
      local ids = tokenizer:encode(case.text)
      assert.same(from_one(case.ids), ids, case.text)
      assert.equal(case.text, text_of(ids))
    end
  end)

  it("refuses text that is not UTF-8, and files that it would misread", function()
    assert.error_matches(function() tokenizer:encode "caf\xe9" end, "not UTF%-8")
    local file = dgl.data.json(FOLDER .. "/tokenizer.json")
    file.normalizer = { type = "NFC" }
    assert.error_matches(function() Tokenizer.new(file) end, "not of GPT%-2's kind")
  end)
end)

describe("GPT-2's network", function()
  local network = Network.load(FOLDER)

  local function assert_logits(case, logits)
    local worst = 0
    for i, value in ipairs(logits:value():flat()) do
      local difference = math.abs(value - case.values[i])
      worst = difference <= worst and worst or difference == difference and difference or math.huge
    end
    assert.is_true(worst < 1e-3, ("off by %g after %d tokens"):format(worst, case.length))
  end

  it("gives PyTorch's logits for a whole text", function()
    dgl.graph { inference = true }
    local x = network:read(from_one(expected.ids))
    for _, case in ipairs(expected.logits) do
      assert_logits(case, network:logits(x:pick(case.length, 2)))
    end
    dgl.graph()
  end)

  it("gives them token by token too, until the positions run out", function()
    local ids, length, next_case = from_one(expected.ids), 0, 1
    network:generate({ ids[1] }, function(logits)
      length = length + 1
      if expected.logits[next_case].length == length then
        assert_logits(expected.logits[next_case], logits)
        next_case = next_case + 1
      end
      return ids[length + 1] or 1
    end)
    assert.equal(#expected.logits + 1, next_case)
  end)

  it("refuses a variant that it would compute wrongly", function()
    assert.error_matches(function() Network.new { activation_function = "relu" } end, "activation_function is relu")
    assert.error_matches(function() Network.new {} end, "config.json lacks n_embd")
    local folder <close> = files.temporary_folder()
    folder:write("config.json", (utils.readfile("spec/gpt2/config.json"):gsub('"n_layer": 2', '"n_layer": 1')))
    folder:write("model.safetensors", utils.readfile("spec/gpt2/model.safetensors", true))
    assert.error_matches(function() Network.load(folder.path) end, "more layers than the 1 of config.json")
  end)
end)

describe("examples/gpt2.lua #process", function()
  local prompt = text_of(from_one(expected.ids, 4))
  local function run(...) return process.run_dgl { "--seed", "1", "examples/gpt2.lua", ... } end

  it("continues a prompt as PyTorch does", function()
    local want = prompt .. text_of(from_one(expected.greedy)) .. "\n"
    assert.equal(want, run("--model", FOLDER, "--prompt", prompt, "--tokens=20", "--temperature=0").out)
    assert.equal(want, run("--model", FOLDER, "--prompt", prompt, "--tokens=20", "--top-k=1").out)
    assert.not_equal(want, run("--model", FOLDER, "--prompt", prompt, "--tokens=20").out)
  end)

  it("names a file that is missing, and a prompt that is too long", function()
    local folder <close> = files.temporary_folder()
    folder:write("config.json", utils.readfile(FOLDER .. "/config.json"))
    assert.matches("model.safetensors: No such file", run("--model", folder.path).err)
    assert.matches("tokens, but the model reads at most", run("--model", FOLDER, "--prompt", ("a "):rep(2000)).err)
  end)

  it("by default trains a tiny model, which learns its language #slow #learns", function()
    local out = run("--prompt", "this old", "--temperature=0").out
    assert.is_true(tonumber(out:match "epoch 4: loss (%S+)") < 1.7, out)
    assert.matches("\nthis old %l+[ %l.]*\n$", out)
  end)
end)
