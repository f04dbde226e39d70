local dgl = require "dgl"
local expect = require "spec.support.expect"
local linear = require "spec.support.linear"

-- Element e of x's batch, counted from 0, starts after this many floats.
local function start(x, e, size) return x:shape().batch > 1 and e * size or 0 end

local function conv2d_case(x, f, b, stride, valid)
  local H, W, C = table.unpack(x:shape())
  local h, w, _, K = table.unpack(f:shape())
  local rows, top = linear.slide(H, h, stride[1], valid)
  local columns, left = linear.slide(W, w, stride[2], valid)
  local y = dgl.conv2d(x, f, b, stride, valid)
  assert.same({ rows, columns, K }, { table.unpack(y:shape()) })
  local function terms(add)
    for o = 0, rows * columns * K * y:shape().batch - 1 do
      local i, j, k, e = o % rows, o // rows % columns, o // (rows * columns) % K, o // (rows * columns * K)
      local image, filter = start(x, e, H * W * C), start(f, e, h * w * C * K) + k * h * w * C
      add(o + 1, b, start(b, e, K) + k + 1)
      for t = 0, h * w * C - 1 do
        local p, q = i * stride[1] + t % h - top, j * stride[2] + t // h % w - left
        if p >= 0 and p < H and q >= 0 and q < W then
          add(o + 1, x, image + p + (q + t // (h * w) * W) * H + 1, f, filter + t + 1)
        end
      end
    end
  end
  return { y, terms }
end

local function conv1d_case(x, f, stride, valid)
  local C, w, K = table.unpack(f:shape())
  local T = x:shape()[2]
  local places, before = linear.slide(T, w, stride, valid)
  local function terms(add)
    for o = 0, K * places - 1 do
      for t = 0, C * w - 1 do
        local at = (o // K * stride - before) * C + t
        if at >= 0 and at < C * T then add(o + 1, x, at + 1, f, o % K * C * w + t + 1) end
      end
    end
  end
  return { dgl.conv1d(x, f, stride, valid), terms }
end

describe("convolutions", function()
  before_each(function()
    math.randomseed(1)
    dgl.graph()
  end)

  it("conv2d follows its formula for any sizes, strides, padding and batches", function()
    local random = math.random
    for n = 1, 40 do
      dgl.graph()
      local valid, H, W, C, K = n % 3 == 0, random(6), random(6), random(3) + (n % 4 == 0 and 7 or 0), random(3)
      local x = linear.input { H, W, C, batch = random(2) }
      local f = linear.input { random(valid and H or 8), random(valid and W or 8), C, K, batch = random(2) }
      linear.check { conv2d_case(x, f, linear.input { K, batch = random(2) }, { random(4), random(4) }, valid) }
    end
  end)

  it("conv1d is right when sequences of many lengths and their filters are shared in any way", function()
    for _, valid in ipairs { true, false } do
      for stride = 1, 4 do
        dgl.graph()
        local filters, cases = { linear.input { 2, 3, 4 }, (linear.input { 2, 3, 4 }) }, {}
        for length = valid and 3 or 1, 7 do
          local x = linear.input { 2, length }
          cases[#cases + 1] = conv1d_case(x, filters[length % 2 + 1], stride, valid)
          if stride > 2 then cases[#cases + 1] = conv1d_case(x, filters[1], stride, valid) end
        end
        linear.check(cases)
      end
    end
  end)

  it("kmh_ngram is right for many lengths at once", function()
    local cases = {}
    for length = 3, 6 do
      local x = linear.input { 2, length }
      local function terms(add)
        for t = 0, 6 * (length - 2) - 1 do
          add(t // 3 + 1, x, t // 3 + t % 3 * 2 + 1)
        end
      end
      cases[#cases + 1] = { dgl.kmh_ngram(x, 3), terms }
    end
    linear.check(cases)
  end)

  it("name the shapes at fault", function()
    local x, f = dgl.zeros { 4, 5, 2 }, dgl.zeros { 3, 3, 2, 6 }
    local wide, text = dgl.zeros { 3, 6, 2 }, dgl.zeros { 3, 5 }
    expect.error("conv2d: stride must be two numbers", function() dgl.conv2d(x, f, 1) end)
    expect.error("got {3, 5} and {3, 3, 2, 6}", function() dgl.conv2d(text, f, { 1, 1 }) end)
    expect.error("needs a bias of {6}, got {3, 5}", function() dgl.conv2d(x, f, text, { 1, 1 }) end)
    expect.error("conv2d: a filter of 6 columns does not fit in {4, 5, 2}", function() x:conv2d(wide, { 1, 1 }) end)
    expect.error("filter1d_narrow: a filter of 6 columns", function() dgl.filter1d_narrow(text, wide) end)
    expect.error("conv1d: the stride must be at least 1, got 0", function() dgl.conv1d(text, wide, 0) end)
    expect.error("kmh_ngram: a window of 6 columns does not fit in {3, 5}", function() dgl.kmh_ngram(text, 6) end)
  end)
end)
