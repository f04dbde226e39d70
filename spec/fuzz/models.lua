-- The target for model files. An input's first byte says what the rest is, so that mutations get past the lengths and
-- the checksum to what lies behind them.
local dgl = require "dgl"
local files = require("dgl.core").internal.files
local judge = require "spec.fuzz.judge"
local resumable = require "spec.support.resumable"
local values = require "dgl.files.values"

local function start() return resumable.start { seed = 1, weight_decay = 0.01 } end

local function safetensors(header, data) return string.pack("<s8", header) .. data end

local function parts_of(bytes)
  local header, after = string.unpack("<s8", bytes)
  return header, bytes:sub(after)
end

local checkpoint = {} -- the parts of a good one

local function with_contents(contents)
  local header, start_of = files.from_json(checkpoint.header), #checkpoint.tensors
  header["#checkpoint"] = { dtype = "U8", shape = { #contents }, data_offsets = { start_of, start_of + #contents } }
  return safetensors(files.to_json(header), checkpoint.tensors .. contents)
end

local FORMS = {
  H = function(bytes) return safetensors(bytes:match "^([^\n]*)\n?(.*)") end, -- a header, a line feed and the data
  C = with_contents,
  V = function(bytes) -- the script's own values in a checkpoint
    local contents = values.decode(checkpoint.contents)
    contents.values = bytes
    return with_contents(values.encode("fuzz", contents))
  end,
}

-- Every checksum matches while this is open, but is still computed.
local function ignore_checksums()
  local digest = files.digest
  files.digest = function(...)
    local found, reason = digest(...)
    if not found then return nil, reason end
    return ("0"):rep(#found)
  end
  return setmetatable({}, { __close = function() files.digest = digest end })
end

local function seeds(path)
  local _ <close> = ignore_checksums()
  local run, list = resumable.train_to(start(), 2), {}
  local function add_safetensors() list[#list + 1] = "H" .. table.concat({ parts_of(judge.read(path)) }, "\n") end
  resumable.add_gradient(run)
  run.model:save(path, { format = "dynet" })
  list[1] = "=" .. judge.read(path)
  run.model:save(path, { graph = run.model:get "/W" * run.model:get("/E")[1] })
  list[2] = "=" .. judge.read(path)
  add_safetensors()
  dgl.tools.svd(path, { name_regex = "W", aligned_size = 1, output = path })
  add_safetensors()
  run.kept = { dgl.tensor { { 1, 2 } }, 0.5, true, words = run.vocab }
  dgl.checkpoint.save(path, run)
  add_safetensors()
  local header, data = parts_of(judge.read(path))
  local split = files.from_json(header)["#checkpoint"].data_offsets[1]
  checkpoint = { header = header, tensors = data:sub(1, split), contents = data:sub(split + 1) }
  list[#list + 1] = "C" .. checkpoint.contents
  list[#list + 1] = "V" .. values.decode(checkpoint.contents).values
  for dtype, width in pairs { F16 = 2, BF16 = 2, F64 = 8, I64 = 8 } do
    local tensor = '{"a/W":{"dtype":"%s","shape":[2,1],"data_offsets":[0,%d]}}\n'
    list[#list + 1] = "H" .. tensor:format(dtype, 2 * width) .. ("@"):rep(2 * width)
  end
  list[#list + 1] = "=#Parameter# /a/b {2} 9\r\n1 nan\r\n-inf 0x1p3\r\n\n#LookupParameter# /E {1,1} 0 ZERO_GRAD\n1\n"
  return list
end

local function state_of(run)
  local state = { run.trainer.learning_rate, #run.vocab, run.batches:epoch(), tostring(run.step) }
  for _, p in ipairs(run.model:parameters()) do
    state[#state + 1] = table.concat(p:value():flat(), " ") .. tostring(p:is_updated())
  end
  return table.concat(state, " ")
end

local run, before

local function try_into_run(culprit, load)
  run = run or start()
  before = before or state_of(run)
  if judge.attempt(culprit, load) then
    judge.attempt("", run.trainer.update, run.trainer) -- what was loaded must be safe to use
    state_of(run)
    run, before = nil, nil
  else
    assert(state_of(run) == before, "a failed load changed the run")
  end
end

local function try(bytes, path)
  local _ <close> = ignore_checksums()
  local form = bytes:sub(1, 1)
  judge.write(path, FORMS[form] and FORMS[form](bytes:sub(2)) or bytes:sub(2))
  if form ~= "C" and form ~= "V" then
    if not judge.attempt(path, dgl.contents, path) then return end
    judge.attempt(path, dgl.load, path)
    judge.attempt(path, dgl.tools.plot, path, { output_dot = path .. "/none" }) -- these stop short of writing
    judge.attempt(path, dgl.tools.svd, path, { name_regex = "a.*", output = path .. "/none" })
    try_into_run(path, function() run.model:load(path) end)
  end
  try_into_run("", function() dgl.checkpoint.load(path, run) end) -- an object's `restore` names only the cause
end

return { seeds = seeds, try = try }
