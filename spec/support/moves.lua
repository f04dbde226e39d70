-- The moves of random programs. Each takes a run (see programs.lua) and a matrix, and gives a matrix of modest size and
-- modest values. Together they use every row of the operation table.
local cases = require "spec.support.cases"
local dgl = require "dgl"

local SIZES = { 1, 3, 8, 9, 17 }
local ENTRIES = 3

local function rows(x) return x:shape()[1] end
local function columns(x) return x:shape()[2] or 1 end
local function batch(x) return x:shape().batch end
local function as_vector(r, x) return columns(x) == 1 and x or x:pick(r.draw(columns(x)), 2) end
local function as_column(r, x) return as_vector(r, x):reshape { rows(x) } end
local function as_matrix(x) return x:reshape { rows(x), x:shape()[2] and columns(x) * (x:shape()[3] or 1) } end
local function as_image(x) return x:reshape { rows(x), columns(x), 1 } end
local function narrow(x) return columns(x) > 3 and x:pick_range(1, 3, 2) or x end
local function weights(r, x, height) return r:parameter { height or r:choose(SIZES), rows(x) } end
local function square_matrix(r, x) return weights(r, x, rows(x)) end

-- Rounding must not decide a branch, so an operation with a kink gets a little of x on top of numbers far from it.
local function offset(x, number)
  local flat = {}
  for i = 1, rows(x) * columns(x) do
    flat[i] = number(i)
  end
  return x:tanh() * 0.1 + dgl.input(flat, { table.unpack(x:shape()) })
end

-- Far from every multiple of 0.5.
local function between(r, x)
  return offset(x, function() return r.draw(6) / 2 - 1.75 end)
end

-- Far from one another: each is near a different whole number.
local function apart(r, x)
  local count = rows(x) * columns(x)
  local start = r.draw(count)
  return offset(x, function(i) return (start + i * 7919) % count - count // 2 end)
end

local function spread(r, x) return apart(r, x) / (1 + rows(x) * columns(x) / 4) end
local function small(x) return x:tanh() * 0.04 end

local function gated(x, y, W)
  local gate = dgl.logistic(W * x)
  return dgl.cmult(gate, x) + dgl.cmult(1 - gate, y), gate
end

local function cell(x, c, W, U, b)
  local gate, written = dgl.logistic(W * x + U * c + b), dgl.tanh(U * x + W * c + b:tanh())
  c = dgl.cmult(gate, c - written) + written
  return dgl.cmult(gate, c:tanh()), c
end

local function lstm_step(r, x, gates_of)
  local h = r:parameter { 3 }
  local gates = gates_of(as_column(r, x), h, r:parameter { 12, rows(x) }, r:parameter { 12, 3 }, r:parameter { 12 })
  return dgl.vanilla_lstm_h(dgl.vanilla_lstm_c(h, gates), gates)
end

local function invertible(r, x)
  local part, identity = narrow(x), {}
  local size = columns(part)
  for i = 0, size * size - 1 do
    identity[i + 1] = i % (size + 1) == 0 and 1 or 0
  end
  return small(part:transpose() * r:like(part)) + dgl.input(identity, { size, size })
end

local function each_element(f, x, ...)
  local flat, others = x:flat(), { ... }
  for k, other in ipairs(others) do
    others[k] = other:flat()
  end
  for i, value in ipairs(flat) do
    flat[i] = f(value, others[1][i], others[2] and others[2][i])
  end
  return dgl.tensor(flat, x:shape())
end

local sine_times = dgl.define_op {
  name = "sine_times",
  shape = function(x) return x end,
  forward = function(x, y)
    return each_element(function(a, b) return math.sin(a) * b end, x, y)
  end,
  backward = function(xs, _, dy)
    return {
      each_element(function(a, b, d) return math.cos(a) * b * d end, xs[1], xs[2], dy),
      each_element(function(_, a, d) return math.sin(a) * d end, xs[2], xs[1], dy),
    }
  end,
}

-- What the planner has a rule for.
local PLANNED = {
  function(r) return r:parameter({ r:choose(SIZES) }, ENTRIES)[r.draw(ENTRIES)] end,
  function(r) return r:parameter({ 8 }, ENTRIES)[r.draw(ENTRIES)]:tanh() end,
  function(r) return r:parameter({ 8, 8 }) * r:parameter({ 8 }, ENTRIES)[r.draw(2)] + r:parameter { 8 } end,
  function(r) return r:parameter({ r:choose(SIZES) }, ENTRIES)[r:indices(ENTRIES, 3)] end,
  function(r) return r:parameter({ 8 }, ENTRIES):tanh() end,
  function(r) return r:input(r:choose(SIZES), r.draw(3), r:choose { 1, 1, 3 }) end,
  function(_, x) return x:tanh() end,
  function(_, x) return dgl.logistic(-x) end,
  function(_, x) return dgl.log(x:square() + 1) end,
  function(r, x) return x * (r.draw(3) / 3) + r.draw(2) / 4 end,
  function(r, x) return (x + r:like(x, true)) * 0.5 end,
  function(r, x) return r:like(x, true) - x end,
  function(r, x) return dgl.cmult(x:tanh(), r:like(x, true)) end,
  function(r, x) return x / (2 + r:like(x):tanh()) end,
  function(r, x) return weights(r, x) * x end,
  function(r, x) return weights(r, x, 9) * x + r:parameter { 9 } end,
  function(r, x) return weights(r, x, 8) * x + weights(r, x, 8) * r:like(x) + r:parameter { 8 } end,
  function(r, x) return dgl.affine_transform { r:like(x), square_matrix(r, x), x, square_matrix(r, x), x } end,
  function(r, x) return dgl.tanh(r:like(x):transpose() * x / rows(x)) end,
  function(r, x) return weights(r, x):tanh() * x end,
  function(r, x) return r:parameter({ rows(x), r:choose(SIZES) }):transpose() * x end,
  function(r, x) return r:parameter({ rows(x) }, ENTRIES):transpose() * x + r:parameter { ENTRIES } end,
  function(r, x) return square_matrix(r, x):transpose() * (square_matrix(r, x) * x) end,
  function(r, x) return dgl.cmult(dgl.tanh(weights(r, x, 8) * x), dgl.logistic(weights(r, x, 8) * x)) end,
  function(r, x) return dgl.sum(r:several(x)):tanh() end,
  function(r, x) return rows(x) < 10 and dgl.concatenate(r:several(x)) or x end,
  function(r, x) return columns(x) < 3 and dgl.concatenate_cols(r:several(x)) or x end,
  function(r, x)
    if columns(x) > 9 then return x end
    local column = x:pick(1, 2):tanh()
    for _ = columns(x), 8 + r.draw(3) do
      x = dgl.concatenate_cols { x, column }
    end
    local branches = dgl.concatenate_cols { x, column * 2 } + dgl.concatenate_cols { x, -column }
    return branches:pick_range(columns(x), columns(x) + 1, 2) + x:mean_dim(2)
  end,
  function(r, x) return x:pick_range(r.draw((rows(x) + 1) // 2), rows(x)) end,
  function(r, x)
    local length = r.draw(rows(x))
    return dgl.cmult(x:pick_range(1, length):tanh(), x:pick_range(rows(x) - length + 1, rows(x)))
  end,
  function(r, x) return x:pick(r:indices(rows(x), batch(x))) end,
  function(_, x) return x:reshape { columns(x), rows(x) } end,
  function(_, x) return x:transpose() end,
  function(r, x) return (r.draw(2) == 1 and x:transpose():tanh() or x:transpose()):transpose() end,
  function(r, x) return x:softmax(r.draw(2)) end,
  function(_, x) return x:log_softmax() * 0.3 end,
  function(r, x) return dgl.pickneglogsoftmax(as_vector(r, x), r.draw(rows(x))) * 0.3 end,
  function(r, x) return x:sum_dim(r.draw(2)):tanh() end,
  function(_, x) return x:sum_batches() * 0.4 end,
  function(r, x) return r:keep_one(r:block(gated)(x, r:like(x), square_matrix(r, x))) end,
  function(r, x)
    local W, U = square_matrix(r, x), square_matrix(r, x)
    return r:keep_one(r:block(cell)(x, r:like(x), W, U, r:parameter { rows(x) }))
  end,
  function(r, x) return r:keep_one(r:subprogram(x, r:like(x))) end,
  function(r, x) return r:keep_one(r:subprogram(r:subprogram(x, x))) end,
}

local OTHERS = {
  function(_, x) return x + dgl.zeros { rows(x) } + dgl.ones { rows(x) } end,
  function(r, x) return x - dgl.constant({ rows(x), columns(x) }, r.draw(2) / 4) end,
  function(r, x) return x + dgl.one_hot(rows(x), r:indices(rows(x), batch(x))) end,
  function(r, x) return dgl.cdiv(r:like(x, true), 2 + x:sin()) end,
  function(r, x) return dgl[r:choose { "min", "max" }](between(r, x), small(r:like(x, true))) end,
  function(r, x) return dgl[r:choose { "min", "max" }] { small(r:like(x)), between(r, x), small(x) - 0.5 } end,
  function(r, x) return dgl.pow(1 + x:logistic(), r:like(x, true):tanh()) end,
  function(r, x) return dgl.pow(1.2 - x:logistic(), r:choose { 2, 3, 0.5, 1.7 }) end,
  function(r, x) return dgl.where(between(r, x):floor(), x, r:like(x, true)) end,
  function(r, x) return dgl.colwise_add(x, r:parameter { rows(x) }) end,
  function(r, x) return x:gelu(r:choose { "none", "tanh" }) end,
  function(r, x) return between(r, x):clamp(-0.5, r.draw(2) / 2) end,
  function(r, x) return between(r, x):leaky_relu(r.draw(2) / 4) + between(r, x):elu(r.draw(2) / 4) end,
  function(r, x) return x:silu(r.draw(2)) end,
  function(_, x) return dgl.acosh(2 + x:tanh() * 0.5) end,
  function(r, x) return dgl[r:choose { "average", "logsumexp" }](r:several(x)) end,
  function(r, x) return batch(x) == 1 and dgl.concatenate_to_batch { x, r:like(x), x } or x end,
  function(_, x) return dgl.tanh(x:sum_elems() / rows(x)) + x:mean_elems() end,
  function(r, x) return x:tanh():moment_elems(r.draw(3)) + x:tanh():moment_batches(r.draw(3)) end,
  function(_, x) return x:mean_batches() end,
  function(r, x) return dgl.concatenate_to_batch({ x:tanh(), r:like(x):tanh() + 3 }):std_batches() end,
  function(r, x) return x:mean_dim(r:choose { 1, 2, { 1, 2 } }, r.draw(2) == 1) end,
  function(r, x) return x:tanh():moment_dim(r.draw(2), r.draw(3), r.draw(2) == 1) end,
  function(r, x) return rows(x) > 1 and spread(r, narrow(x)):std_dim(1) + spread(r, x):std_elems() or x end,
  function(_, x) return x:average_cols() end,
  function(r, x) return dgl[r:choose { "max_dim", "min_dim" }](spread(r, x), r.draw(2)) end,
  function(r, x) return x:logsumexp_dim(r.draw(2)) * 0.5 end,
  function(r, x) return dgl.tanh(x:cumsum(r.draw(2)) * 0.3) end,
  function(r, x) return dgl[r:choose { "squared_norm", "l2_norm" }](between(r, x)) / (rows(x) * columns(x)) end,
  function(r, x) return as_column(r, x):log_softmax({ 1, rows(x) > 1 and rows(x) or nil })[1] end,
  function(r, x) return apart(r, as_column(r, x)):sparsemax() + dgl.sparsemax(small(as_column(r, x)) / rows(x)) end,
  function(r, x)
    local bounds = { 2 }
    for i = 2, rows(x) do
      bounds[i] = r:choose { 2, 1e-3 }
    end
    return dgl.constrained_softmax(small(as_column(r, x)), dgl.input(bounds))
  end,
  function(r, x) return dgl.cross_entropy(as_column(r, x), r.draw(rows(x)), { smoothing = r.draw(2) / 8 }) * 0.3 end,
  function(r, x) return dgl.cross_entropy(as_column(r, x), as_column(r, r:like(x)):softmax()) * 0.3 end,
  function(r, x) return dgl.sparsemax_loss(as_column(r, x), { r.draw(rows(x)) }) * 0.5 end,
  function(r, x) return dgl.hinge(apart(r, as_column(r, x)), r.draw(rows(x)), 0.5) / rows(x) ^ 2 end,
  function(r, x) return dgl.hinge_dim(apart(r, x), r:indices(rows(x), columns(x)), 1, 0.5) / (rows(x) ^ 2 * columns(x)) end,
  function(r, x) return dgl.poisson_loss(x:mean_elems():tanh(), r.draw(3) - 1) end,
  function(r, x) return dgl.pairwise_rank_loss(between(r, x), small(r:like(x, true)), 0.5) end,
  function(r, x) return x:flip_gradient():scale_gradient(-0.5):scale_gradient(2) + r:input(1, 1, 1):nobackprop() end,
  function(r, x) return dgl.cmult(x, apart(r, x):argmax()) end,
  function(r, x) return x:select_rows(r:indices(rows(x), r:choose(SIZES))) end,
  function(r, x) return x:select_cols(r:indices(columns(x), r.draw(3))) end,
  function(r, x) return x:pick_batch_elem(r.draw(batch(x))) end,
  function(r, x) return x:pick_batch_elems(r:indices(batch(x), 1 + r.draw(2))) end,
  function(r, x) return x:pick_range(r.draw(columns(x)), columns(x), 2) end,
  function(r, x) return x:strided_select({ r.draw(3) }, { r.draw(rows(x)) }) end,
  function(r, x)
    local filters, bias = r:parameter { 2, 2, 1, 2 }, r:parameter { 2 }
    return as_matrix(dgl.conv2d(as_image(narrow(x)), filters, bias, { r.draw(2), r.draw(2) }, false))
  end,
  function(r, x) return dgl.conv1d(x, r:parameter { rows(x), 2, 3 }, r:parameter { 3 }, r.draw(2), false):tanh() end,
  function(r, x) return dgl.filter1d_narrow(x, r:parameter { rows(x), math.min(columns(x), 2), 3 }):tanh() end,
  function(r, x) return x:kmh_ngram(r.draw(math.min(columns(x), 3))) * 0.5 end,
  function(r, x) return as_matrix(dgl.maxpooling2d(as_image(spread(r, x)), { 2, 2 }, { r.draw(2), 1 }, false)) end,
  function(r, x) return as_matrix(dgl.avgpooling2d(as_image(x), { 3, 2 }, { r.draw(2), 2 }, false)) end,
  function(r, x) return spread(r, x):kmax_pooling(r.draw(rows(x)), 1) end,
  function(r, x) return spread(r, x):top_k(r.draw(math.min(rows(x), 4))):tanh() end,
  function(_, x) return x:fold_rows(rows(x) % 3 == 0 and 3 or rows(x) % 2 == 0 and 2 or 1) * 0.5 end,
  function(r, x) return dgl.contract3d_1d(r:parameter { 3, 2, rows(x) }, as_column(r, x), r:parameter { 3, 2 }):tanh() end,
  function(r, x) return dgl.contract3d_1d_1d(r:parameter { 8, 3, rows(x) }, as_column(r, x), r:parameter { 3 }):tanh() end,
  function(r, x) return dgl[r:choose { "circ_conv", "circ_corr" }](as_column(r, x), as_column(r, x):tanh()) / rows(x) end,
  function(r, x) return dgl[r:choose { "inverse", "logdet" }](invertible(r, x)) end,
  function(r, x) return rows(x) > 1 and dgl.layer_norm(apart(r, x), r:like(x):tanh(), r:parameter { rows(x) }) or x end,
  function(r, x) return dgl.layer_norm(x, r:parameter { rows(x) }, r:parameter { rows(x) }, { eps = 0.5 }) end,
  function(r, x) return dgl.rms_norm(x, r:parameter { rows(x) }, 0.5) end,
  function(r, x) return dgl.weight_norm(between(r, x), r:parameter { 1 }) end,
  function(r, x) return lstm_step(r, x, dgl.vanilla_lstm_gates) end,
  function(r, x)
    return lstm_step(r, x, function(v, ...) return dgl.vanilla_lstm_gates({ v }, ...) end)
  end,
  function(r, x)
    return lstm_step(
      r,
      x,
      function(v, h, Wx, Wh, b)
        return dgl.vanilla_lstm_gates({ v }, h, Wx, Wh, b, r:input(rows(v), 1, 1), r:input(3, 1, 1))
      end
    )
  end,
  function(r, x)
    local options = { heads = rows(x) % 3 == 0 and 3 or 1, causal = r.draw(2) == 1 }
    return dgl.attention(x, r:like(x), r:like(x), options)
  end,
  function(r, x) return dgl.crf_loss(narrow(x), square_matrix(r, x), r:indices(rows(x), math.min(columns(x), 3))) * 0.1 end,
  function(r, x) return dgl.crf_decode(apart(r, x), small(square_matrix(r, x))) / rows(x) end,
  function(r, x) return rows(x) > 1 and dgl.ctc_loss(narrow(x):log_softmax(), { 1 + r.draw(rows(x) - 1) }) * 0.1 or x end,
  function(r, x) return sine_times(x, r:like(x)) end,
  function(_, x) return x:to_device("CPU"):tanh():to_device(x:device()) end,
}

local function for_each(names, move)
  for name in names:gmatch "%S+" do
    OTHERS[#OTHERS + 1] = function(r, x) return move(dgl[name], r, x) end
  end
end

for_each("erf sin cos atan asinh softplus log_sigmoid softsign sigmoid", function(f, _, x) return f(x) end)
for_each("exp cube log1p expm1 tan asin acos sinh cosh atanh", function(f, _, x) return f(x:tanh() * 0.7) end)
for_each("sqrt lgamma", function(f, _, x) return f(0.5 + x:logistic()) end)
for_each("rectify relu abs selu", function(f, r, x) return f(between(r, x)) end)
for_each("round ceil floor", function(f, r, x) return x + f(between(r, x)) * 0.25 end)
for_each(
  "dot_product squared_distance l1_distance huber_distance binary_cross_entropy_with_logits trace_of_product",
  function(f, r, x) return f(between(r, x), small(r:like(x))) / (rows(x) * columns(x)) end
)
for_each(
  "binary_log_loss",
  function(f, r, x) return f(0.5 + small(x), r:like(x):logistic()) / (rows(x) * columns(x)) end
)

for _, case in ipairs(cases) do
  local function move(_, x)
    local env, nudge = { dgl = dgl }, small(x:mean_elems():mean_batches())
    for k, input in ipairs(case.inputs) do
      env[string.char(96 + k)] = dgl.input(input.data, { batch = input.batch, table.unpack(input.shape) }) + nudge
    end
    return as_matrix(assert(load("return " .. case.call, "=" .. case.name, "t", env))():mean_batches():tanh())
  end
  OTHERS[#OTHERS + 1] = case.smooth and move or nil
end

local RANDOM = {
  function(_, x) return x:dropout(0.25) end,
  function(r, x) return x:dropout_dim(r.draw(2), 0.25) end,
  function(r, x) return dgl[r:choose { "dropout_batch", "block_dropout", "noise" }](x, 0.25) end,
  function(_, x) return x + dgl.random_normal({ rows(x) }, 0, 0.3) + dgl.random_gumbel({ 1, batch = batch(x) }, 0, 0.2) end,
  function(_, x) return dgl.cmult(x, dgl.random_bernoulli(x:shape(), 0.7)) + dgl.random_uniform(1, -1, 1) end,
}

-- Their gradients are not the slopes of their values.
local STEERED = {
  function(r, x) return dgl.cmult(x:tanh(), r:like(x):nobackprop()) end,
  function(r, x) return dgl[r:choose { "round", "ceil", "floor" }](between(r, x), "straight_through_gradient") end,
  function(r, x) return apart(r, x):argmax "straight_through_gradient" end,
  function(r, x) return weights(r, x):const() * x end,
  function(r) return r:parameter({ 8, 8 }):const() end,
  function(r, x) return square_matrix(r, x):const():transpose() * x + square_matrix(r, x) * x end,
  function(r) return r:parameter({ 8 }, ENTRIES):const(r.draw(ENTRIES)) end,
}

return { planned = PLANNED, others = OTHERS, random = RANDOM, steered = STEERED }
