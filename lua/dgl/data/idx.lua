---IDX, the format of MNIST: two zero bytes, the type, the rank, the sizes and the values, big-endian and row by row.
local unpack_rows = require("dgl.core").internal.files.unpack_rows

local FORMATS = { [8] = "B", [9] = "b", [11] = "h", [12] = "i4", [13] = "f", [14] = "d" }
local HIGHEST_RANK <const> = 8 -- a tensor's, and one for the list

---@param source dgl.data.Source
---@return fun(): any
local function items_of(source)
  local function take(count)
    local bytes = source:bytes(count)
    if #bytes < count then source:fail "the file is cut short" end
    return bytes
  end

  local zeros, type_code, rank = string.unpack(">I2BB", take(4))
  local format, shape = FORMATS[type_code], {}
  if zeros ~= 0 or not format or rank < 1 or rank > HIGHEST_RANK then source:fail "it is not an IDX file" end
  local left, item_bytes, big_endian = string.unpack(">I4", take(4)), format:packsize(), ">" .. format
  for d = 1, rank - 1 do
    shape[d] = string.unpack(">I4", take(4))
    if shape[d] == 0 then source:fail "its items are empty" end
    item_bytes = math.min(item_bytes, 0x7fffffff) * shape[d] -- too many for the source long before it could wrap round
  end

  return function()
    if left == 0 then return source:bytes(1) ~= "" and source:fail "it is longer than its header says" or nil end
    left = left - 1
    if rank == 1 then return (big_endian:unpack(take(item_bytes))) end
    return unpack_rows(take(item_bytes), format, shape) or source:fail "a value is too large for a float32"
  end
end

---The header waits for the first call, by when the loop has the file to close after an error.
---@param source dgl.data.Source
---@return fun(): number|dgl.Tensor|nil
return function(source)
  local next_item
  return function()
    next_item = next_item or items_of(source)
    return next_item()
  end
end
