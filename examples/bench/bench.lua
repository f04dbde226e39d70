-- Times one workload, and prints items per second and the mean loss per prediction. See README.md.
local dgl = require "dgl"

---@class Job
---@field data string the folder of the corpora
---@field count integer
---@field embed integer
---@field hidden integer

---Returns the losses of items `first` to `last`, one for each prediction.
---@alias Losses fun(first: integer, last: integer): dgl.Expression[]

local WORKLOADS = "rnnlm tagger tagger_char treelstm decode gru inflect crf parser transformer convnet embedding"

local function usage()
  io.stderr:write "usage: bench.lua DATA WORKLOAD train|infer BATCH COUNT EMBED HIDDEN\n"
  io.stderr:write("workloads: ", WORKLOADS, "\n")
  os.exit(2)
end

local function size(text) return text:find "^[1-9]%d*$" and math.tointeger(tonumber(text)) or usage() end

local function is_workload(name)
  return name:find "^%S+$" and (" " .. WORKLOADS .. " "):find(" " .. name .. " ", 1, true)
end

local data, workload, mode = ...
if #arg ~= 7 or not is_workload(workload) or (mode ~= "train" and mode ~= "infer") then usage() end
local batch, count = size(arg[4]), size(arg[5])

-- Some workloads time the networks of the examples.
package.path = ("%s;%s../?.lua"):format(package.path, arg[0]:match "^.*/" or "")

local model = dgl.model()
local losses_of = require(workload)(model, { data = data, count = count, embed = size(arg[6]), hidden = size(arg[7]) })
local trainer = mode == "train" and dgl.trainer.adam(model)
local graph_options = { inference = not trainer }

local function step(first)
  dgl.graph(graph_options)
  local losses = losses_of(first, math.min(first + batch - 1, count))
  local loss = dgl.sum(losses)
  local value = loss:scalar()
  if trainer then
    loss:backward()
    trainer:update()
  end
  return value, #losses
end

-- An update may be put off until the next graph begins, so begin one to count it on the right side of the clock.
-- Reading a value then waits for a GPU to finish it.
local function clock()
  dgl.graph()
  dgl.input(0):scalar()
  return dgl.clock()
end

step(1)
local total, predictions = 0, 0
local start = clock()
for first = 1, count, batch do
  local loss, made = step(first)
  total, predictions = total + loss, predictions + made
end
print(("%g %g"):format(count / (clock() - start), total / predictions))
