local dgl = require "dgl"

-- A build with DGL_EMULATE_AVX512 has such a set on any machine.
local BF16 = table.concat(dgl.configure().instruction_sets, " "):match "%S*bf16"

local function rounded(x)
  local bits = ("I4"):unpack(("f"):pack(x))
  return (("f"):unpack(("I4"):pack((bits + 0x7fff + bits // 0x10000 % 2) // 0x10000 * 0x10000)))
end

local function random(shape, round)
  local flat = dgl.random_uniform(shape, -1, 1):value():flat()
  for i, x in ipairs(flat) do
    flat[i] = round and rounded(x) or x
  end
  return dgl.tensor(flat, shape)
end

-- A product, the gradient of its columns and that of its weight; three times, so that the weight is packed.
local function products(rows, depth, columns, round)
  dgl.seed(rows)
  local model, results = dgl.model(), {}
  local W = model:parameter({ rows, depth }, { init = random({ rows, depth }, round) })
  for _ = 1, 3 do
    dgl.graph()
    local x = dgl.input(random({ depth, columns }, round))
    local y = W * x + random { rows }
    dgl.cmult(y, random({ rows, columns }, round)):sum_elems():backward { full = true }
    results = { y:value(), x:gradient(), W:gradient() }
  end
  return results
end

local function distance(a, b)
  local most = 0
  b = b:flat()
  for i, x in ipairs(a:flat()) do
    most = math.max(math.abs(x - b[i]), most)
  end
  return most
end

describe("precision bf16 #cpu", function()
  local settings = dgl.configure()
  after_each(function() dgl.configure { precision = "float32", instruction_set = settings.instruction_set } end)

  it("changes nothing on a processor without bf16 dot products", function()
    dgl.configure { instruction_set = "baseline" }
    local exact = products(100, 100, 40)
    dgl.configure { precision = "bf16" }
    for i, result in ipairs(products(100, 100, 40)) do
      assert.equal(0, distance(exact[i], result))
    end
  end)

  if not BF16 then return end

  it("gives the float32 products of the rounded inputs", function()
    dgl.configure { instruction_set = BF16 }
    for _, size in ipairs { { 257, 33, 37 }, { 130, 301, 71 }, { 70, 515, 129 } } do
      dgl.configure { precision = "float32" }
      local want, exact = products(size[1], size[2], size[3], true), products(table.unpack(size))
      dgl.configure { precision = "bf16" }
      for i, got in ipairs(products(table.unpack(size))) do
        assert.is_true(distance(want[i], got) < 1e-4, ("result %d of %s"):format(i, table.concat(size, " x ")))
        assert.is_true(distance(exact[i], got) > 1e-3)
      end
    end
  end)

  it("keeps a NaN, whatever its bits", function()
    dgl.configure { instruction_set = BF16, precision = "bf16" }
    dgl.graph()
    local W, x = dgl.model():parameter { 200, 100 }, dgl.tensor(1, 100)
    x:set(7, (("f"):unpack(("I4"):pack(0x7fffffff))))
    local y = (W * x):value():get(3)
    assert.is_true(y ~= y)
  end)
end)
