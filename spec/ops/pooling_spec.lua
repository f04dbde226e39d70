local dgl = require "dgl"
local expect = require "spec.support.expect"
local linear = require "spec.support.linear"

describe("pooling", function()
  before_each(function()
    math.randomseed(1)
    dgl.graph()
  end)

  it("maxpooling2d ignores padding and gives a tie to the lowest row, then column", function()
    local random = math.random
    for n = 1, 40 do
      dgl.graph()
      local valid, H, W = n % 3 == 0, random(9), random(9)
      local window, stride = { random(valid and H or 5), random(valid and W or 5) }, { random(4), random(4) }
      local rows, top = linear.slide(H, window[1], stride[1], valid)
      local columns, left = linear.slide(W, window[2], stride[2], valid)
      local x, flat = linear.input { H, W }
      local function terms(add)
        for o = 0, rows * columns - 1 do
          local i, j, best = o % rows * stride[1] - top, o // rows * stride[2] - left, nil
          for p = math.max(i, 0), math.min(i + window[1], H) - 1 do
            for q = math.max(j, 0), math.min(j + window[2], W) - 1 do
              if not best or flat[p + q * H + 1] > flat[best] then best = p + q * H + 1 end
            end
          end
          add(o + 1, x, best)
        end
      end
      linear.check { { dgl.maxpooling2d(x, window, stride, valid), terms } }
    end
  end)

  for _, name in ipairs { "maxpooling2d", "avgpooling2d" } do
    it(name .. " treats many channels as it treats each alone", function()
      local random = math.random
      for n = 1, 24 do
        dgl.graph()
        local valid, H, W, C = n % 3 == 0, random(7), random(7), ({ 6, 13, 32, 45 })[n % 4 + 1]
        local window, stride = { random(valid and H or 4), random(valid and W or 4) }, { random(3), random(3) }
        local image = dgl.random_uniform({ H, W, C, batch = random(2) }, -3, 3):round():value() -- with ties
        local whole, apart, planes = dgl.input(image), dgl.input(image), {}
        for c = 1, C do
          planes[c] = dgl[name](apart:pick_range(c, c, 3), window, stride, valid)
        end
        local got, want = dgl[name](whole, window, stride, valid), dgl.concatenate(planes, 3)
        local weights = dgl.random_normal(want:shape())
        dgl.cmult(got + want, weights):sum_elems():sum_batches():backward { full = true }
        assert.same(want:shape(), got:shape())
        expect.agree(want:value(), got:value(), 1e-6, "the value")
        expect.agree(apart:gradient(), whole:gradient(), 1e-6, "the gradient")
      end
    end)
  end

  it("kmax_pooling keeps the order and gives a tie to the lowest index, for many lengths at once", function()
    for _, k in ipairs { 1, 2, 7 } do
      dgl.graph()
      local cases = {}
      for length = k, k + 20, 5 do
        local x, flat = linear.input { 3, length }
        local function terms(add)
          for row = 1, 3 do
            local cells = {}
            for t = 1, length do
              cells[t] = row + 3 * (t - 1)
            end
            table.sort(cells, function(a, b) return flat[a] > flat[b] or flat[a] == flat[b] and a < b end)
            cells = { table.unpack(cells, 1, k) }
            table.sort(cells)
            for j, cell in ipairs(cells) do
              add(row + 3 * (j - 1), x, cell)
            end
          end
        end
        for _ = 1, k == 2 and 2 or 1 do
          cases[#cases + 1] = { dgl.kmax_pooling(x, k), terms }
        end
      end
      linear.check(cases)
    end
  end)

  it("never loses a NaN, and finds a maximum of −∞", function()
    local x, low = dgl.input { { 1, 0 / 0, 3 } }, dgl.constant({ 1, 3 }, -math.huge)
    for _, y in ipairs { x:maxpooling2d({ 1, 3 }, { 1, 1 }):scalar(), x:kmax_pooling(1):scalar() } do
      assert.is_true(y ~= y)
    end
    assert.equal(-math.huge, low:maxpooling2d({ 5, 5 }, { 3, 3 }, false):scalar())
  end)

  it("takes a padded window far larger than the image", function()
    local x = dgl.input { { 1, 2 }, { 3, 6 } }
    expect.close({ 3, 3, 3, 3 }, x:avgpooling2d({ 1e9, 1e9 }, { 1, 1 }, false):value())
  end)

  it("names the shapes at fault", function()
    local x = dgl.zeros { 4, 5 }
    expect.error("a window of 5 rows does not fit in {4, 5}", function() x:maxpooling2d({ 5, 1 }, { 1, 1 }) end)
    expect.error("avgpooling2d: window must be two numbers", function() x:avgpooling2d(2, { 1, 1 }) end)
    expect.error("cannot take the 6 largest along dimension 2 of {4, 5}", function() x:kmax_pooling(6) end)
    expect.error("fold_rows: cannot cut the rows of {4, 5} into runs of 3", function() x:fold_rows(3) end)
  end)
end)
