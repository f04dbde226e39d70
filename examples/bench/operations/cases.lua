-- The arguments that each operation is timed on. "max#2" is the second row named max.
local cases = {}

-- Operands, with values from `low` to `high`. All the instances of a small case share a weight, and their indices.
local function X(shape, low, high) return { role = "input", shape = shape, low = low or -2, high = high or 2 } end
local function W(shape) return { role = "weight", shape = shape, low = -0.1, high = 0.1 } end
local function list(...) return { role = "list", items = { ... } } end
local function index(i) return { role = "indices", values = i } end

local function several(count, operand)
  local operands = list()
  for i = 1, count do
    operands.items[i] = operand
  end
  return operands
end

---`count` indices from `low` to `high` in a scattered order, distinct if there is room.
local function indices(count, high, low)
  local values = {}
  for i = 1, count do
    values[i] = i * 7919 % (high - (low or 1) + 1) + (low or 1)
  end
  return index(values)
end

local function has_gradient(name)
  local without = " zeros ones constant one_hot round ceil floor nobackprop argmax crf_decode "
  return not (name:find "^random_" or without:find(" " .. name .. " ", 1, true))
end

-- What the operators call has no public row.
local OPERATORS = {
  add = function(x, y) return x + y end,
  subtract = function(x, y) return x - y end,
  negate = function(x) return -x end,
  scale = function(x, k) return x * k end,
  matmul = function(x, y) return x * y end,
}

---Gives each of the names its small case and its large ones, each a list of arguments.
local function add(names, ...)
  for name in names:gmatch "%S+" do
    for i, arguments in ipairs { ... } do
      local case = { name = name, kind = i == 1 and "small" or "large", arguments = arguments }
      case.call, case.forward_only = OPERATORS[name], not has_gradient(name)
      cases[#cases + 1] = case
    end
  end
end

-- The large shapes hold about half a million elements.
local SMALL, SMALL_MATRIX, SMALL_BATCH = { 64 }, { 32, 12 }, { 64, batch = 8 }
local ODD, TALL, WIDE, CUBE = { 701, 733 }, { 100003, 5 }, { 5, 100003 }, { 37, 45, 19, batch = 16 }
local LONG, BATCHED, SHORT = { 500009 }, { 1003, batch = 500 }, { 10, batch = 50000 }

---The same further arguments after an operand of each shape.
local function on(shapes, ...)
  local lists = {}
  for i, shape in ipairs(shapes) do
    lists[i] = { X(shape), ... }
  end
  return table.unpack(lists)
end

local function pairs_of(shapes, low, high)
  local lists = {}
  for i, shape in ipairs(shapes) do
    lists[i] = { X(shape, low, high), X(shape, low, high) }
  end
  return table.unpack(lists)
end

---Along each dimension of several shapes. `arrange` turns the operand and the dimension into arguments.
local function along(names, arrange)
  arrange = arrange or function(x, d) return { x, d } end
  local lists = { arrange(X(SMALL_MATRIX), 2) }
  for _, shape in ipairs { ODD, TALL, WIDE, CUBE } do
    for d = shape == CUBE and 2 or 1, #shape do
      lists[#lists + 1] = arrange(X(shape), d)
    end
  end
  add(names, table.unpack(lists))
end

-- Constants and random draws
add("zeros ones random_normal random_gumbel", { SMALL }, { ODD })
add("constant random_bernoulli", { SMALL, 0.3 }, { ODD, 0.3 })
add("random_uniform", { SMALL, 0, 1 }, { ODD, 0, 1 })
add("one_hot", { 64, index(3) }, { 1003, indices(500, 1003) })

-- Elementwise functions
local function unary(names, low, high, ...) add(names, { X(SMALL, low, high), ... }, { X(ODD, low, high), ... }) end
unary "square exp logistic rectify abs cube expm1 erf sin cos atan sinh cosh asinh softplus log_sigmoid softsign"
unary "leaky_relu elu selu silu sigmoid relu round ceil floor negate nobackprop flip_gradient"
unary("log sqrt log1p lgamma", 0.1, 10)
unary("tan asin acos atanh", -0.9, 0.9)
unary("acosh", 1.1, 10)
unary("clamp", -2, 2, -1, 1)
unary("scale scale_gradient", -2, 2, 0.5)
add("tanh", on { SMALL, ODD, WIDE, { 9, 50000 }, SHORT })
add("gelu", { X(SMALL), "none" }, { X(ODD), "none" }, { X(ODD), "tanh" })
add("pow#2", { X(SMALL), 3 }, { X(ODD), 3 }, { X(ODD, 0.1, 2), 0.5 }, { X(ODD, 0.1, 2), 1.7 })
add("subtract min max pairwise_rank_loss", pairs_of { SMALL, ODD })
add("cdiv pow", pairs_of({ SMALL, ODD }, 0.5, 2))
add(
  "add cmult",
  { X(SMALL), X(SMALL) },
  { X(ODD), X(ODD) },
  { X(ODD), X { 701, 1 } },
  { X(ODD), X { 1, 733 } },
  { X(ODD), X { 1, 1 } },
  { X(WIDE), X { 5, 1 } },
  { X(WIDE), X { 1, 100003 } },
  { X { 701, 1 }, X { 1, 733 } },
  { X(BATCHED), X { 1003 } },
  { X(CUBE), X { 1, 1, 19 } }
)
add("where", { X(SMALL), X(SMALL), X(SMALL) }, { X(ODD), X(ODD), X(ODD) })
add("colwise_add", { X(SMALL_MATRIX), W { 32 } }, { X(ODD), W { 701 } }, { X(WIDE), W { 5 } })

-- Products
add(
  "matmul",
  { W { 64, 64 }, X(SMALL) },
  { W { 501, 333 }, X { 333, 257 } },
  { W { 1003, 1501 }, X { 1501 } },
  { W { 5, 1003 }, X { 1003, 500 } },
  { W { 10007, 5 }, X { 5, 50 } },
  { W { 7, 5 }, X(WIDE) },
  { W { 1, 5 }, X(WIDE) },
  { X { 33, 10007 }, X { 10007, 17 } },
  { X { 37, 45, batch = 128 }, X { 45, 19, batch = 128 } },
  { X { 4, 4, batch = 20000 }, X { 4, 4, batch = 20000 } }
)
add(
  "affine_transform",
  { list(W { 64 }, W { 64, 64 }, X(SMALL), W { 64, 64 }, X(SMALL)) },
  { list(W { 501 }, W { 501, 333 }, X { 333, batch = 64 }, W { 501, 200 }, X { 200, batch = 64 }) }
)

-- Lists
local FEW, MANY = several(4, X { 351, 367 }), several(500, X { 1003 })
add("sum average logsumexp min#2 max#2", { several(4, X(SMALL)) }, { FEW }, { MANY })
add("concatenate", { several(2, X(SMALL)), 1 }, { FEW, 1 }, { FEW, 2 }, { MANY, 1 }, { several(5, X { 1, 100003 }), 1 })
add("concatenate_cols", { several(4, X(SMALL_MATRIX)) }, { FEW }, { several(500, X { 1003, 1 }) })
add("concatenate_to_batch", { several(4, X(SMALL)) }, { several(4, X { 1003, batch = 125 }) }, { MANY })

-- Reductions
add("sum_elems mean_elems std_elems squared_norm l2_norm", on { SMALL, ODD, BATCHED, SHORT })
add("moment_elems", on({ SMALL, ODD, SHORT }, 3))
add("sum_batches mean_batches std_batches", on { SMALL_BATCH, BATCHED, SHORT, { 100003, batch = 5 } })
add("moment_batches", on({ SMALL_BATCH, BATCHED, SHORT }, 2))
along "sum_dim std_dim max_dim logsumexp_dim cumsum"
add("mean_dim", { X(SMALL_MATRIX), 2 }, { X(ODD), 2 }, { X(CUBE), { 1, 3 } }, { X(CUBE), { 1, 2 }, true })
add("moment_dim", on({ SMALL_MATRIX, ODD, WIDE }, 2, 2))
add("min_dim", { X(SMALL_MATRIX), 2 }, { X(ODD), 1 }, { X(ODD), 2 })
add("average_cols", on { SMALL_MATRIX, ODD, WIDE })

-- Probabilities and losses
along "softmax"
add("log_softmax argmax", on { SMALL, ODD, TALL, WIDE })
add("log_softmax#2 sparsemax_loss", { X(SMALL), indices(8, 64) }, { X(BATCHED), indices(100, 1003) })
add("sparsemax", { X(SMALL) }, { X(LONG) }, { X(BATCHED) }, { X(BATCHED, -0.01, 0.01) }, { X(SHORT) })
add("constrained_softmax", { X(SMALL), X(SMALL, 0.02, 0.06) }, { X(BATCHED), X(BATCHED, 0.001, 0.004) })
local CLASSES = {
  { X(SMALL), index(3) },
  { X { 50021, batch = 10 }, indices(10, 50021) },
  { X(BATCHED), indices(500, 1003) },
  { X(SHORT), indices(50000, 10) },
}
add("pickneglogsoftmax hinge", table.unpack(CLASSES))
add("cross_entropy", CLASSES[1], { X(BATCHED), indices(500, 1003), { smoothing = 0.1 } })
add("cross_entropy#2", pairs_of({ SMALL, BATCHED, SHORT }, 0, 1))
add("hinge_dim", { X(SMALL_MATRIX), indices(12, 32), 1 }, { X(ODD), indices(733, 701), 1 }, {
  X(ODD),
  indices(701, 733),
  2,
})
add("poisson_loss", { X { 1 }, index(3) }, { X { 1, batch = 50000 }, indices(50000, 30) })
add("dot_product squared_distance l1_distance huber_distance", pairs_of { SMALL, LONG, SHORT })
add("binary_log_loss binary_cross_entropy_with_logits", pairs_of({ SMALL, BATCHED }, 0.05, 0.95))

-- Selecting and rearranging
add("pick", { X(SMALL), index(3), 1 }, { X(ODD), index(3), 1 }, { X(WIDE), index(3), 1 }, { X(TALL), index(3), 2 }, {
  X(SHORT),
  indices(50000, 10),
  1,
})
add("select_rows", { X(SMALL_MATRIX), indices(8, 32) }, { X(ODD), indices(500, 701) }, {
  X(TALL),
  indices(50000, 100003),
}, { X(WIDE), indices(3, 5) })
add("select_cols", { X(SMALL_MATRIX), indices(8, 12) }, { X(ODD), indices(500, 733) }, { X(TALL), indices(3, 5) }, {
  X(WIDE),
  indices(50000, 100003),
})
add("pick_batch_elem", { X(SMALL_BATCH), index(3) }, { X { 100003, batch = 5 }, index(3) })
add("pick_batch_elems", { X(SMALL_BATCH), indices(4, 8) }, { X(BATCHED), indices(400, 500) }, {
  X(SHORT),
  indices(40000, 50000),
})
add("reshape", { X(SMALL), { 8, 8 } }, { X(ODD), { 733, 701 } }, { X(ODD), { 701, batch = 733 } })
along("pick_range", function(x, d) return { x, 2, x.shape[d] - 1, d } end)
add("transpose", on({ SMALL_MATRIX, ODD, { 1024, 512 }, TALL, WIDE, { 2, 250007 }, { 250007, 2 } }, { 2, 1 }))
for _, order in ipairs { { 2, 1, 3 }, { 1, 3, 2 }, { 3, 1, 2 }, { 3, 2, 1 } } do
  cases[#cases + 1] = { name = "transpose", kind = "large", arguments = { X(CUBE), order } }
end
add("strided_select", { X(SMALL_MATRIX), { 2, 2 } }, { X(ODD), { 2, 1 } }, { X(ODD), { 1, 2 } }, { X(WIDE), { 2, 3 } })
add("to_device", { X(SMALL), "CPU" }, { X(ODD), "CPU" })

-- Noise
add("dropout noise", on({ SMALL, ODD }, 0.3))
add("dropout_dim", { X(SMALL_MATRIX), 1, 0.3 }, { X(ODD), 1, 0.3 }, { X(ODD), 2, 0.3 })
add("dropout_batch block_dropout", on({ SMALL_BATCH, BATCHED }, 0.3))

-- Convolution and pooling
local function convolution(image, filter, stride, valid)
  return { X(image), W(filter), W { filter[#filter] }, stride, valid }
end
add(
  "conv2d",
  convolution({ 8, 8, 4 }, { 3, 3, 4, 8 }, { 1, 1 }, true),
  convolution({ 28, 28, 1, batch = 32 }, { 5, 5, 1, 32 }, { 1, 1 }, false),
  convolution({ 14, 14, 32, batch = 8 }, { 5, 5, 32, 64 }, { 1, 1 }, false),
  convolution({ 57, 43, 24, batch = 2 }, { 3, 3, 24, 40 }, { 1, 1 }, true),
  convolution({ 129, 131, 3, batch = 2 }, { 7, 7, 3, 32 }, { 2, 2 }, false),
  convolution({ 7, 7, 256, batch = 4 }, { 3, 3, 256, 128 }, { 1, 1 }, false),
  convolution({ 28, 28, 96, batch = 4 }, { 1, 1, 96, 48 }, { 1, 1 }, true),
  convolution({ 301, 303, 3 }, { 3, 3, 3, 3 }, { 1, 1 }, true)
)
add(
  "conv1d",
  convolution({ 32, 12 }, { 32, 3, 16 }, 1, true),
  convolution({ 128, 41, batch = 32 }, { 128, 3, 100 }, 1, false),
  convolution({ 1, 16000, batch = 4 }, { 1, 31, 24 }, 4, true),
  convolution({ 5, 20011 }, { 5, 7, 9 }, 1, false)
)
add("filter1d_narrow", { X(SMALL_MATRIX), W { 32, 3, 16 } }, { X { 75, 1003 }, W { 75, 5, 67 } })
add("kmh_ngram", on({ SMALL_MATRIX, ODD, TALL, WIDE }, 3))
add(
  "maxpooling2d avgpooling2d",
  { X { 8, 8, 4 }, { 2, 2 }, { 2, 2 }, true },
  { X { 28, 28, 32, batch = 16 }, { 2, 2 }, { 2, 2 }, true },
  { X { 113, 111, 37 }, { 3, 3 }, { 2, 2 }, false },
  { X { 301, 303, 3 }, { 3, 3 }, { 1, 1 }, true },
  { X { 7, 7, 512, batch = 16 }, { 7, 7 }, { 1, 1 }, true },
  { X { 1, 1003, 500 }, { 1, 4 }, { 1, 4 }, true }
)
add(
  "kmax_pooling",
  { X(SMALL_MATRIX), 3, 2 },
  { X(ODD), 1, 2 },
  { X(ODD), 8, 2 },
  { X(ODD), 8, 1 },
  { X(ODD), 300, 1 },
  { X(WIDE), 2, 1 },
  { X(WIDE), 100, 2 }
)
local UNTIED = X { 60013, 8 } -- no longer than the run of values, since PyTorch breaks ties as it likes
add("top_k", { X(SMALL), 4 }, { X(ODD), 5 }, { X(ODD), 300 }, { UNTIED, 50 }, { UNTIED, 10000 }, { X(WIDE), 2 })
add("fold_rows", { X(SMALL_MATRIX), 2 }, { X { 700, 733 }, 2 }, { X { 700, 733 }, 35 }, { X(WIDE), 5 })

-- Tensors and linear algebra
add("contract3d_1d", { W { 8, 8, 64 }, X(SMALL) }, { W { 75, 81, 83 }, X { 83 } }, {
  W { 37, 45, 83 },
  X { 83, batch = 64 },
})
add("contract3d_1d_1d", { W { 8, 8, 64 }, X(SMALL), X { 8 } }, { W { 75, 81, 83 }, X { 83 }, X { 81 } }, {
  W { 37, 45, 83 },
  X { 83, batch = 64 },
  X { 45, batch = 64 },
})
add("trace_of_product", pairs_of { SMALL_MATRIX, ODD })
add(
  "circ_conv circ_corr",
  pairs_of { SMALL, { 16384 }, { 10007 }, { 150, batch = 512 }, { 400, batch = 128 }, { 1000, batch = 64 } }
)
local function square(shape)
  local operand = X(shape, -1 / shape[1], 1 / shape[1])
  operand.diagonal = 1.5
  return { operand }
end
add(
  "inverse logdet",
  square { 8, 8 },
  square { 301, 301 },
  square { 40, 40, batch = 64 },
  square { 4, 4, batch = 4096 }
)

-- Normalisation
add("layer_norm", { X(SMALL), W(SMALL), W(SMALL) }, { X(BATCHED), W { 1003 }, W { 1003 } }, { X(ODD), W(ODD), W(ODD) })
along("layer_norm#2", function(x, d) return { x, W { x.shape[d] }, W { x.shape[d] }, { dim = d } } end)
add("rms_norm", { X(SMALL), W(SMALL) }, { X(ODD), W { 701 } }, { X(WIDE), W { 5 } })
add("weight_norm", { X(SMALL_MATRIX), X { 1 } }, { X(ODD), X { 1 } })

-- LSTM steps, attention and sequences
local function gates(x, size, batch, ...)
  local h = X { size, batch = batch }
  return { x, h, W { 4 * size, 2 * size }, W { 4 * size, size }, W { 4 * size }, ... }
end
local X_SMALL, X_LARGE, H_SMALL, H_LARGE = X { 64 }, X { 300, batch = 64 }, X { 32 }, X { 150, batch = 64 }
local XS_SMALL, XS_LARGE = several(2, H_SMALL), several(2, H_LARGE)
add("vanilla_lstm_gates", gates(X_SMALL, 32), gates(X_LARGE, 150, 64))
add("vanilla_lstm_gates#2", gates(XS_SMALL, 32, nil, X_SMALL, H_SMALL), gates(XS_LARGE, 150, 64, X_LARGE, H_LARGE))
add("vanilla_lstm_gates#3", gates(XS_SMALL, 32), gates(XS_LARGE, 150, 64))
add("vanilla_lstm_c vanilla_lstm_h", { X { 32 }, X { 128 } }, { X { 251, batch = 500 }, X { 1004, batch = 500 } })
local function attention(queries, keys, heads, causal)
  return { X(queries), X(keys), X(keys), { heads = heads, causal = causal } }
end
add(
  "attention",
  attention(SMALL_MATRIX, SMALL_MATRIX, 4, false),
  attention({ 256, 301 }, { 256, 301 }, 4, false),
  attention({ 128, 700 }, { 128, 700 }, 2, true),
  attention({ 96, 23, batch = 64 }, { 96, 29, batch = 64 }, 6, false),
  attention({ 256, 1, batch = 8 }, { 256, 301, batch = 8 }, 4, false)
)
local CHAINS = { { 9, 12 }, { 17, 41, batch = 32 }, { 201, 50 } }
local function chain(i, tagged)
  local tags, length = table.unpack(CHAINS[i])
  return { X(CHAINS[i]), W { tags, tags }, tagged and indices(length, tags) or nil }
end
add("crf_loss", chain(1, true), chain(2, true), chain(3, true))
add("crf_decode", chain(1), chain(2), chain(3))
add("ctc_loss", { X({ 9, 12 }, -4, -1), indices(4, 9, 2) }, { X({ 31, 201, batch = 8 }, -5, -2), indices(40, 31, 2) }, {
  X({ 5003, 101 }, -10, -7),
  indices(20, 5003, 2),
})

return cases
