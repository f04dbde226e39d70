-- Trains for many minutes, and fails unless resident memory stays flat: build/dgl spec/long/soak.lua [MINUTES]
-- One model lives throughout. Others, of ever new sizes, come and go, and nothing calls the collector.
package.path = "./?.lua;" .. package.path
local dgl = require "dgl"
local files = require "spec.support.files"

local MINUTES = tonumber(arg[1]) or 20
local WORDS, TAGS = 500, 7
local ALLOWED_GROWTH = 1.05 -- of the peak in the last third over the peak in the middle one

local function resident_megabytes()
  local status <close> = assert(io.open "/proc/self/status")
  return tonumber(status:read("a"):match "VmRSS:%s*(%d+)") / 1024
end

local function sentences(count)
  local list = {}
  for i = 1, count do
    list[i] = {}
    for k = 1, math.random(2, 60) do
      list[i][k] = math.random(WORDS)
    end
  end
  return list
end

local function new_tagger(size)
  local model = dgl.model { weight_decay = 1e-6 }
  local embed, lstm = model:lookup(WORDS, size), dgl.nn.lstm(model, { input = size, hidden = size, dropout = 0.1 })
  local W, U = model:parameter { size, size }, model:parameter { size, size }
  local output = dgl.nn.linear(model, { input = size, output = TAGS })
  local gate = dgl.block(function(x, h, scale) return dgl.cmult(dgl.logistic(W * x + U * h), x) * scale end)
  local halve = dgl.define_op {
    name = "halve",
    shape = function(shape) return shape end,
    forward = function(x) return x:get(1) / 2 end,
    backward = function(_, _, dy) return { dy:get(1) / 2 } end,
  }
  local function loss(sentence)
    local inputs, losses = {}, {}
    for i, word in ipairs(sentence) do
      inputs[i] = embed[word]
    end
    local states = lstm:transduce(inputs)
    local keys = dgl.concatenate_cols(states)
    for i, h in ipairs(states) do
      local scores = output(gate(h, dgl.attention(h, keys, keys), 1 + #sentence / 100) + inputs[i])
      local is_wrong = i % 8 == 0 and scores:value():argmax() ~= sentence[i] % TAGS + 1
      losses[i] = dgl.cross_entropy(scores, sentence[i] % TAGS + 1) * (is_wrong and 2 or 1)
    end
    return halve(dgl.sum(losses) * (1 + math.random() / 10)) -- a constant that no earlier node has had
  end
  return { model = model, trainer = dgl.trainer.adam(model), loss = loss }
end

local updates = 0

local function train(tagger)
  local folder <close> = files.temporary_folder()
  local dev = sentences(16)
  local function score(sentence) return tagger.loss(sentence):scalar() end
  local result = dgl.train {
    model = tagger.model,
    trainer = tagger.trainer,
    data = sentences(64),
    batch = math.random(16),
    epochs = 2,
    batch_loss = function(batch) return dgl.sum(dgl.map(batch, tagger.loss)) end,
    evaluate = function() return dgl.input(dgl.infer(dev, score)):mean_elems():scalar() end,
    folder = folder.path,
    quiet = true,
  }
  dgl.load(folder.path .. "/best.safetensors")
  assert(not pcall(dgl.map, { { 1, 2 }, { 0 } }, tagger.loss))
  dgl.input(1) -- a graph that lives on beside those of dgl.infer
  dgl.infer(dev, score, { batch = 2 })
  updates = updates + result.updates
  return result.best
end

dgl.seed(1)
local lasting, started, peaks, next_report = new_tagger(48), dgl.clock(), { 0, 0, 0 }, 0
while true do
  local score = train(lasting)
  train(new_tagger(math.random(8, 96)))
  local minutes, resident = (dgl.clock() - started) / 60, resident_megabytes()
  local third = math.min(math.floor(3 * minutes / MINUTES) + 1, 3)
  peaks[third] = math.max(peaks[third], resident)
  if minutes >= next_report then
    local line = "%4.1f min: %d updates, dev loss %.3f, resident %.1f MB, engine %.1f MB, Lua %.1f MB"
    print(line:format(minutes, updates, score, resident, dgl.memory().used, collectgarbage "count" / 1024))
    io.stdout:flush()
    next_report = math.floor(minutes) + 1
  end
  if minutes >= MINUTES then break end
end
print(
  ("peaks of each third: %.1f, %.1f and %.1f MB, in %.0f s of CPU"):format(peaks[1], peaks[2], peaks[3], os.clock())
)
assert(peaks[3] <= ALLOWED_GROWTH * peaks[2], "resident memory has grown")
