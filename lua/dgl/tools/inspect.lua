---`dgl inspect`: what a model file holds, or what this machine offers.
local core = require "dgl.core"
local records = require "dgl.files.records"
local shape_text = require("dgl.inspect.nodes").shape_text

local function machine()
  local settings = core.configure()
  local gpus, why_none = core.internal.count_gpus()
  return table.concat({
    ("instruction set  %s (of %s)"):format(settings.instruction_set, table.concat(settings.instruction_sets, ", ")),
    "threads          " .. settings.threads,
    "BLAS             dgl's own kernels for products; for LAPACK, " .. core.internal.describe_blas(),
    ("GPUs             %s"):format(gpus or why_none),
    ("devices in use   %s (default %s, %s)"):format(
      table.concat(core.devices(), ", "),
      settings.device,
      settings.precision
    ),
  }, "\n")
end

local function size_of(p) return math.tointeger(records.count(p:shape())) end

local function statistics(p)
  local x = p:const()
  local flat = x:reshape(size_of(p))
  local each = core.concatenate { x:mean_elems(), x:std_elems(), flat:min_dim(), flat:max_dim() }
  return ("%11.4g %11.4g %11.4g %11.4g"):format(table.unpack(each:value():flat()))
end

---@param path? string
---@return string
return function(path)
  if path == nil then return machine() end
  local model, rows, widths = core.load(path, { device = "CPU" }), { { "name", "shape" } }, { 4, 5 }
  for i, p in ipairs(model:parameters()) do
    local _ <close> = core.graph { nested = true, inference = true }
    local B, C = p:factors()
    local size = B and C and size_of(B) + size_of(C) or size_of(p)
    local kind = B and " rank " .. B:shape()[2] or p:is_lookup() and " lookup" or ""
    rows[i + 1] = { p:name():gsub("%c", "?"), shape_text(p:shape()) .. kind, ("%11d %s"):format(size, statistics(p)) }
    widths = { math.max(widths[1], #rows[i + 1][1]), math.max(widths[2], #rows[i + 1][2]) }
  end
  rows[1][3] = ("%11s %11s %11s %11s %11s"):format("values", "mean", "deviation", "least", "most")
  for i, row in ipairs(rows) do
    rows[i] = row[1] .. (" "):rep(widths[1] - #row[1] + 2) .. row[2] .. (" "):rep(widths[2] - #row[2] + 1) .. row[3]
  end
  local total = ("%d parameters, %d values, %.2f MB"):format(#rows - 1, model:count(), model:count() * 4 / 2 ^ 20)
  return table.concat(rows, "\n") .. "\n" .. total
end
