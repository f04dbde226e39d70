---IDX, the format of MNIST: two zero bytes, the type, the rank, the sizes and the values, big-endian and row by row.
local core = require "dgl.core"

local FORMATS = { [8] = "B", [9] = "b", [11] = "h", [12] = "i4", [13] = "f", [14] = "d" }
local AT_ONCE <const> = 1024 -- so that a damaged size cannot ask for more memory than the file fills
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
  local format, sizes = FORMATS[type_code], {}
  if zeros ~= 0 or not format or rank < 1 or rank > HIGHEST_RANK then source:fail "it is not an IDX file" end
  for d = 1, rank do
    sizes[d] = string.unpack(">I4", take(4))
    if d > 1 and sizes[d] == 0 then source:fail "its items are empty" end
  end
  local width = format:packsize()

  local function numbers(count)
    local now = math.min(count, AT_ONCE)
    local list = { string.unpack(">" .. format:rep(now), take(now * width)) }
    list[now + 1] = nil -- the position
    return list
  end

  local function nested(d)
    local list = d == rank and numbers(sizes[d]) or {}
    while #list < sizes[d] do
      local more = d == rank and numbers(sizes[d] - #list) or { nested(d + 1) }
      table.move(more, 1, #more, #list + 1, list)
    end
    return list
  end

  local left = sizes[1]
  return function()
    if left == 0 then return source:bytes(1) ~= "" and source:fail "it is longer than its header says" or nil end
    left = left - 1
    return rank == 1 and numbers(1)[1] or core.tensor(nested(2))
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
