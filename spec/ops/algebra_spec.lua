local dgl = require "dgl"
local expect = require "spec.support.expect"

local function is_nan(x) return x ~= x end

describe("linear algebra", function()
  before_each(function() dgl.graph() end)

  it("gives no finite answer for a singular matrix, even where rounding hides the zero pivot", function()
    for _, rows in ipairs { { { 0 } }, { { 1, 2 }, { 2, 4 } }, { { 1, 2, 3 }, { 4, 5, 6 }, { 7, 8, 9 } } } do
      local x = dgl.input(rows)
      assert.is_true(is_nan(x:inverse():value():get(1, 1)))
      assert.equal(-math.huge, x:logdet():scalar())
      x:logdet():backward { full = true }
      assert.is_true(is_nan(x:gradient():get(1, 1)))
    end
  end)

  it("keeps a singular or infinite matrix from spoiling the rest of its batch", function()
    local y = dgl.input({ 0, math.huge, 4 }, { 1, 1, batch = 3 }):inverse():value():flat()
    assert.same({ true, true, 0.25 }, { is_nan(y[1]), is_nan(y[2]), y[3] })
  end)

  it("does not take a badly scaled matrix for a singular one", function()
    local x = dgl.input { { 2 ^ -60, 1 }, { 0, 2 ^ 60 } }
    assert.same({ 2 ^ 60, 0, -1, 2 ^ -60 }, x:inverse():value():flat())
    assert.near(0, x:logdet():scalar(), 1e-6)
  end)

  it("logdet passes the range of the determinant, and is NaN for a negative one", function()
    assert.near(60 * math.log(10), dgl.input({ { 0, -1e30 }, { 1e30, 0 } }):logdet():scalar(), 1e-4)
    assert.is_true(is_nan(dgl.input({ { 0, 1 }, { 1, 0 } }):logdet():scalar()))
  end)

  it("names the shapes at fault", function()
    local x, v = dgl.zeros { 2, 3, 4 }, dgl.zeros(4)
    expect.error("inverse: expected a square matrix, got {4}", function() v:inverse() end)
    expect.error("logdet: expected a square matrix, got {2, 3, 4}", function() x:logdet() end)
    expect.error("contract3d_1d: with x of {2, 3, 4}, b must be {2, 3}, got {4}", function() x:contract3d_1d(v, v) end)
    expect.error("z must be {3}, got {4}", function() x:contract3d_1d_1d(v, v) end)
    expect.error("circ_conv: expected two vectors of one shape, got {4} and {2, 3, 4}", function() v:circ_conv(x) end)
    expect.error("trace_of_product: expected two matrices", function() x:trace_of_product(x) end)
  end)
end)
