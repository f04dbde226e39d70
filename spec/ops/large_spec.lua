-- Large shapes, and thin ones with many columns, take ways of their own that random programs are too small to reach.
local dgl = require "dgl"
local expect = require "spec.support.expect"

local settings = dgl.configure {}

---The result of `f` and the gradient of each operand, which is random, or `{ shape, low, high }`.
local function observe(f, operands)
  dgl.graph()
  dgl.seed(1)
  local xs, losses = {}, {}
  for i, shape in ipairs(operands) do
    local given = type(shape[1]) == "table" and shape or { shape, -2, 2 }
    xs[i] = dgl.input(dgl.random_uniform(table.unpack(given)):value())
  end
  for i = 1, 2 do -- the second use of an operand adds to the first's gradient
    local y = f(table.unpack(xs))
    losses[i] = y:cmult(dgl.input(dgl.random_uniform(y:shape(), -1, 1):value())):sum_elems():sum_batches()
    xs.y = y
  end
  dgl.sum(losses):backward { full = true }
  local results = { xs.y:value() }
  for i, x in ipairs(xs) do
    results[i + 1] = x:gradient()
  end
  return results
end

local function largest_size(x) return x:abs():reshape({ x:value():size(), batch = 1 }):max_dim():scalar() end

---`plain` must do the same as `f` by other means.
local function agree(f, plain, ...)
  local want, got = observe(plain, { ... }), observe(f, { ... })
  dgl.graph { inference = true }
  for i, tensor in ipairs(want) do
    local difference = largest_size(dgl.input(got[i]) - dgl.input(tensor):reshape(got[i]:shape()))
    assert.is_true(
      difference <= 1e-5 * largest_size(dgl.input(tensor)),
      ("result %d is off by %g"):format(i, difference)
    )
  end
end

local function turned(f)
  return function(x) return f(x:transpose()):transpose() end
end

local function eye(n) return dgl.model():parameter({ n, n }, { init = dgl.init.identity() }):value() end

describe("large operands", function()
  after_each(function() dgl.configure { threads = settings.threads, instruction_set = settings.instruction_set } end)

  it("give the same along rows as along the columns of their transpose", function()
    for _, shape in ipairs { { 2100, 3, batch = 2 }, { 17, 21 } } do
      for _, name in ipairs { "softmax", "cumsum", "max_dim", "min_dim", "logsumexp_dim", "sum_dim" } do
        agree(function(x) return dgl[name](x, 2) end, turned(function(x) return dgl[name](x, 1) end), shape)
      end
      agree(function(x) return x:kmax_pooling(1) end, turned(function(x) return x:kmax_pooling(1, 1) end), shape)
    end
  end)

  it("meet a few numbers as they would meet those repeated", function()
    local function repeated(f)
      return function(x, y) return f(dgl.where(dgl.ones(y:shape()), x, x), dgl.where(dgl.ones(x:shape()), y, y)) end
    end
    local shapes = {
      { { 70, 240 }, { 1, 240 } },
      { { 70, 240 }, { 1 } },
      { { 70 }, { 1, 240 } },
      { { 30, 40, 5, batch = 3 }, { 1, 1, 5 } },
      { { 70, 20, 4 }, { 1, 20, batch = 3 } },
    }
    for k, f in ipairs { function(x, y) return x + y end, function(x, y) return x - y end, dgl.cmult, dgl.cdiv } do
      for i, pair in ipairs(shapes) do
        local many, few = { pair[1], 1, 2 }, { pair[2], 1, 2 }
        agree(f, repeated(f), many, few)
        if i == k then agree(f, repeated(f), few, many) end
      end
    end
  end)

  it("give the same product by a matrix of a few elements as by one padded with zeros", function()
    for _, w in ipairs { { 1, 5 }, { 3, 4, batch = 2 }, { 5, 2 } } do
      local function padded(a, x, b) return (dgl.concatenate { a, dgl.zeros { 16, w[2] } } * x):pick_range(1, w[1]) + b end
      agree(function(a, x, b) return dgl.affine_transform { b, a, x } end, padded, w, { w[2], 307 }, { w[1] })
    end
  end)

  it("give a squared norm that is the sum of the squares", function()
    agree(dgl.squared_norm, function(x) return x:square():sum_elems() end, { 2100, batch = 3 })
  end)

  it("are joined, picked from and summed in windows when they are thin", function()
    local function joined(x, y, z) return dgl.concatenate { x, y, z, x, y } end
    local function side_by_side(x, y, z) return dgl.concatenate_cols { x, y, z, x, y } end
    local function plain(x, y, z) return side_by_side(x:transpose(), y:transpose(), z:transpose()):transpose() end
    agree(joined, plain, { 1, 307 }, { 3, 307, batch = 2 }, { 2, 307 })
    agree(function(x) return x:select_rows { 3, 1, 3 } end, turned(function(x) return x:select_cols { 3, 1, 3 } end), {
      4,
      307,
      batch = 2,
    })
    local function windows(x) return x:pick_range(1, 305, 2) + x:pick_range(2, 306, 2) + x:pick_range(3, 307, 2) end
    agree(function(x) return x:kmh_ngram(3) end, windows, { 3, 307, batch = 2 })
  end)

  it("are convolved round a circle as a circulant matrix would", function()
    for _, n in ipairs { 33, 289, 512, 513 } do
      for name, sign in pairs { circ_conv = -1, circ_corr = 1 } do
        local function plain(u, v)
          local twice, columns = dgl.concatenate { v, v }, {}
          for i = 0, n - 1 do
            columns[i + 1] = twice:pick_range(sign * i % n + 1, sign * i % n + n)
          end
          return dgl.concatenate_cols(columns) * u
        end
        agree(dgl[name], plain, { n, batch = 2 }, { n })
      end
    end
  end)

  it("are inverted on both sides of the size at which LAPACK takes over", function()
    for _, n in ipairs { 7, 8, 9 } do
      local reversed = {}
      for i = 1, n do
        reversed[i] = n + 1 - i
      end
      local x = dgl.random_uniform({ n, n }, -1, 1) + dgl.select_rows(eye(n), reversed) * n
      expect.agree(eye(n), (x * x:inverse()):value(), 1e-6, "x times its inverse")
      local square = x * x:transpose()
      assert.near(square:logdet():scalar(), -square:inverse():logdet():scalar(), 1e-4)
    end
  end)

  it("give the same bits on any number of threads, and the same values on each instruction set #cpu", function()
    local function all(x, y, u)
      local across = x:softmax(2) + x:max_dim(2) + x:sum_dim(2) + x:cumsum(2)
      return (across:cmult(y) / x:squared_norm()):transpose():sum_dim(2) + u:circ_conv(u):sum_dim(1, true) * 1e-6
    end
    local operands = { { 9001, 11 }, { 1, 11 }, { 400, batch = 40 } }
    dgl.configure { threads = 1 }
    local alone = observe(all, operands)
    dgl.configure { threads = 3 }
    for i, tensor in ipairs(observe(all, operands)) do
      assert.equal(0, largest_size(dgl.input(tensor) - dgl.input(alone[i])))
    end
    for _, set in ipairs(settings.instruction_sets) do
      dgl.configure { instruction_set = set }
      expect.agree(alone[1], observe(all, operands)[1], 1e-5, set)
    end
  end)
end)
