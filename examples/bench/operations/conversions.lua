-- A timing of each way between Lua's tables, tensors and graphs. These run on the host.
local dgl = require "dgl"

local CONVERSIONS = {
  { "tensor(flat)", function(given) return dgl.tensor(given.flat, given.shape) end },
  { "tensor(nested)", function(given) return dgl.tensor(given.nested) end },
  { "tensor(number)", function(given) return dgl.tensor(1, given.shape) end },
  { "flat", function(given) return given.tensor:flat() end },
  { "totable", function(given) return given.tensor:totable() end },
  { "clone", function(given) return given.tensor:clone() end },
  { "argmax", function(given) return given.tensor:argmax() end },
  { "topk", function(given) return given.tensor:topk(3) end },
  { "get", function(given) return given.tensor:get(2, 3) end },
  { "set", function(given) return given.tensor:set(2, 3, 0.5) end },
  { "input(flat)", function(given) return dgl.input(given.flat, given.shape) end },
  { "input(tensor)", function(given) return dgl.input(given.tensor) end },
  { "value", function(given) return given.expression:value() end },
}

---@return Timing
local function timing_of(name, convert, shape, times)
  local function start(clock)
    local tensor = dgl.random_uniform(shape, -1, 1):value()
    local given = { shape = shape, tensor = tensor, flat = tensor:flat(), nested = tensor:totable() }
    return function()
      dgl.graph()
      given.expression = dgl.input(tensor)
      collectgarbage()
      local began = clock()
      for _ = 1, times do
        convert(given)
      end
      return clock() - began
    end
  end
  local label = ("%d × {%s}"):format(times, table.concat(shape, ","))
  return { name = name, label = label, kind = "conversion", peer = { shape = shape, times = times }, start = start }
end

local timings = {}
for _, conversion in ipairs(CONVERSIONS) do
  local name, convert = table.unpack(conversion)
  timings[#timings + 1] = timing_of(name, convert, { 8, 4 }, 256)
  if name ~= "get" and name ~= "set" then timings[#timings + 1] = timing_of(name, convert, { 501, 433 }, 1) end
end
return timings
