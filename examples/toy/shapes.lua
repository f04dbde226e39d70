-- Small noisy pictures of four shapes, each of any size and anywhere in the frame.
local dgl = require "dgl"

local shapes = {}

local SIDE = 16

-- Whether the pixel at (x, y) from the centre is part of a shape of radius r: a square, a diamond, a + and an ×.
local SHAPES = {
  function(x, y, r) return math.max(x, y) == r end,
  function(x, y, r) return x + y == r end,
  function(x, y, r) return x * y == 0 and x + y <= r end,
  function(x, y, r) return x == y and x <= r end,
}

local function draw(covers)
  local radius = math.random(3, 5)
  local row, column = math.random(1 + radius, SIDE - radius), math.random(1 + radius, SIDE - radius)
  local image = dgl.tensor(0, { SIDE, SIDE })
  for i = 1, SIDE do
    for j = 1, SIDE do
      image:set(i, j, math.random(0, 100) + (covers(math.abs(i - row), math.abs(j - column), radius) and 155 or 0))
    end
  end
  return image
end

---As in MNIST, pixels go from 0 to 255 and labels count from 0.
---@param count integer
---@return dgl.Tensor[] images
---@return integer[] labels
function shapes.pictures(count)
  local images, labels = {}, {}
  for i = 1, count do
    labels[i] = math.random(#SHAPES) - 1
    images[i] = draw(SHAPES[labels[i] + 1])
  end
  return images, labels
end

return shapes
