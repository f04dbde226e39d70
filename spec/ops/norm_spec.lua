local dgl = require "dgl"
local expect = require "spec.support.expect"
local slopes = require "spec.support.slopes"

local function wavy(shape, phase)
  local values = {}
  for i = 1, dgl.tensor(0, shape):size() do
    values[i] = math.sin(i * i + phase)
  end
  return dgl.tensor(values, shape)
end

describe("normalisation", function()
  before_each(function() dgl.graph() end)

  it("follows PyTorch's formula along a dimension, given options", function()
    for d, n in ipairs { 37, 3 } do
      local along, across = d == 1 and { 37, 1 } or { 1, 3 }, d == 1 and { 1, 3 } or { 37, 1 }
      local function plain(x, g, b)
        local centred = x - x:mean_dim(d):reshape(across)
        local root = (centred:moment_dim(d, 2):reshape(across) + 0.01):sqrt()
        return (dgl.cmult(centred / root, g:reshape(along)) + b:reshape(along)):sin()
      end
      local function fused(x, g, b) return x:layer_norm(g, b, { dim = d, eps = 0.01 }):sin() end
      local x, g, b = wavy({ 37, 3, batch = 2 }, 0), wavy({ n }, 1), wavy({ n, batch = 2 }, 2)
      local want, got = { slopes(plain, x, g, b) }, { slopes(fused, x, g, b) }
      for i = 1, 4 do
        expect.close(want[i], got[i], 1e-4)
      end
    end
  end)

  it("maps equal values to the bias, with a finite gradient", function()
    local y, dx = slopes(dgl.layer_norm, { 0.1, 0.1, 0.1 }, { 2, 2, 2 }, { 1, 2, 3 })
    assert.same({ { 1, 2, 3 }, { 0, 0, 0 } }, { y, dx })
  end)

  it("loses nothing to a large mean", function()
    local y = slopes(dgl.layer_norm, { 1e6, 1e6, 1e6 + 1 }, { 1 }, { 0 })
    expect.close({ -math.sqrt(0.5), -math.sqrt(0.5), math.sqrt(2) }, y)
  end)

  it("names the argument at fault", function()
    local x, v = dgl.zeros { 3, 2 }, dgl.zeros(3)
    expect.error("rms_norm: g must be {3} to fit dimension 1 of {3, 2}, got {3, 2}", function() x:rms_norm(x) end)
    expect.error("layer_norm: eps must be finite and at least 0", function() x:layer_norm(v, v, { eps = -1 }) end)
    expect.error("weight_norm: g must be {1}, got {3}", function() x:weight_norm(v) end)
  end)
end)
