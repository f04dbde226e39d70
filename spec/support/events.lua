-- Reads TensorBoard's event files.
local dir = require "pl.dir"
local utils = require "pl.utils"

local function fields_of(message)
  local fields, at = {}, 1
  local function take(format)
    local value
    value, at = string.unpack(format, message, at)
    return value
  end
  local function varint()
    local byte = take "B"
    return byte < 128 and byte or byte - 128 + 128 * varint()
  end
  while at <= #message do
    local key = varint()
    local wire = key % 8
    fields[key // 8] = wire == 0 and varint() or take(wire == 2 and "c" .. varint() or wire == 1 and "<d" or "<f")
  end
  return fields
end

-- For each tag, the { step, value } that TensorBoard would show for the folder.
return function(folder)
  local curves, paths = {}, dir.getfiles(folder, "*tfevents*")
  table.sort(paths)
  for _, path in ipairs(paths) do
    local bytes, at = assert(utils.readfile(path, true)), 1
    while at <= #bytes do
      local length = string.unpack("<I8", bytes, at)
      local event = fields_of(bytes:sub(at + 12, at + 11 + length))
      at = at + 16 + length
      if event[5] then
        local point = fields_of(fields_of(event[5])[1])
        curves[point[1]] = curves[point[1]] or {}
        table.insert(curves[point[1]], { event[2], point[2] })
      end
      for _, curve in pairs(event[7] and curves or {}) do
        while curve[1] and curve[#curve][1] >= event[2] do
          table.remove(curve)
        end
      end
    end
  end
  return curves
end
