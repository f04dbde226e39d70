-- Checks an operation whose results are sums of products of its operands' elements against a plain list of the terms.
local dgl = require "dgl"
local expect = require "spec.support.expect"

local linear = {}

---An input of small whole numbers, whose sums are exact, and its flat values.
function linear.input(shape)
  local flat = dgl.tensor(0, shape):flat()
  for i = 1, #flat do
    flat[i] = math.random(-4, 4)
  end
  return dgl.input(flat, shape), flat
end

---`cases` holds `{ y, terms }`. `terms(add)` calls `add(o, x, i, f, j)` to say that element o of y holds x[i] · f[j],
---where f and j may be left out. All cases share one loss, so that they batch. Compares values and gradients.
function linear.check(cases)
  local losses, weights = {}, {}
  for n, case in ipairs(cases) do
    local weight
    weight, weights[n] = linear.input(case[1]:shape())
    losses[n] = dgl.sum_batches(dgl.sum_elems(dgl.cmult(case[1], weight)))
  end
  dgl.sum(losses):backward { full = true }

  local function zeros(x) return dgl.tensor(0, x:shape()):flat() end
  local values = setmetatable({}, { __index = function(t, x) return rawset(t, x, x:value():flat())[x] end })
  local slopes = setmetatable({}, { __index = function(t, x) return rawset(t, x, zeros(x))[x] end })
  local function same(want, got)
    for i, value in ipairs(got:flat()) do
      if value ~= want[i] then expect.close(want, got) end
    end
  end
  for n, case in ipairs(cases) do
    local y = zeros(case[1])
    case[2](function(o, x, i, f, j)
      local factor = f and values[f][j] or 1
      y[o] = y[o] + values[x][i] * factor
      slopes[x][i] = slopes[x][i] + weights[n][o] * factor
      if f then slopes[f][j] = slopes[f][j] + weights[n][o] * values[x][i] end
    end)
    same(y, case[1]:value())
  end
  for x, slope in pairs(slopes) do
    same(slope, x:gradient())
  end
end

---The places where a window stops along a dimension, and the padding before it.
function linear.slide(size, window, stride, valid)
  if valid then return (size - window) // stride + 1, 0 end
  local places = math.ceil(size / stride)
  return places, math.max(0, (places - 1) * stride + window - size) // 2
end

return linear
