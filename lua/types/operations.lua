---@meta
-- `make reference` writes this file from the rows in src/ops/.

---@class dgl
local dgl = {}

---@class dgl.Operand
local Operand = {}

---All 0.
---@param shape integer|dgl.Shape
---@return dgl.Expression
function dgl.zeros(shape) end

---All 1.
---@param shape integer|dgl.Shape
---@return dgl.Expression
function dgl.ones(shape) end

---All `value`.
---@param shape integer|dgl.Shape
---@param value number
---@return dgl.Expression
function dgl.constant(shape, value) end

---Independent normal draws.
---@param shape integer|dgl.Shape
---@param mean? number
---@param stddev? number
---@return dgl.Expression
function dgl.random_normal(shape, mean, stddev) end

---`scale` with probability `p`, else 0.
---@param shape integer|dgl.Shape
---@param p number
---@param scale? number
---@return dgl.Expression
function dgl.random_bernoulli(shape, p, scale) end

---Uniform draws from `left` up to, but never, `right`.
---@param shape integer|dgl.Shape
---@param left number
---@param right number
---@return dgl.Expression
function dgl.random_uniform(shape, left, right) end

---mu − beta · ln(−ln u), with u uniform between 0 and 1.
---@param shape integer|dgl.Shape
---@param mu? number
---@param beta? number
---@return dgl.Expression
function dgl.random_gumbel(shape, mu, beta) end

---The elementwise product.
---@param x dgl.Operand|number
---@param y dgl.Operand|number
---@return dgl.Expression
function dgl.cmult(x, y) end

---The elementwise product.
---@param y dgl.Operand|number
---@return dgl.Expression
function Operand:cmult(y) end

---The elementwise quotient, the same as `x / y`.
---@param x dgl.Operand|number
---@param y dgl.Operand|number
---@return dgl.Expression
function dgl.cdiv(x, y) end

---The elementwise quotient, the same as `x / y`.
---@param y dgl.Operand|number
---@return dgl.Expression
function Operand:cdiv(y) end

---xʸ elementwise, the same as `x ^ y`. A negative x needs a whole y.
---@param x dgl.Operand|number
---@param y dgl.Operand|number
---@return dgl.Expression
function dgl.pow(x, y) end

---xʸ elementwise, the same as `x ^ y`. A negative x needs a whole y.
---@param y dgl.Operand|number
---@return dgl.Expression
function Operand:pow(y) end

---x².
---@param x dgl.Operand
---@return dgl.Expression
function dgl.square(x) end

---x².
---@return dgl.Expression
function Operand:square() end

---eˣ.
---@param x dgl.Operand
---@return dgl.Expression
function dgl.exp(x) end

---eˣ.
---@return dgl.Expression
function Operand:exp() end

---The natural logarithm.
---@param x dgl.Operand
---@return dgl.Expression
function dgl.log(x) end

---The natural logarithm.
---@return dgl.Expression
function Operand:log() end

---The hyperbolic tangent.
---@param x dgl.Operand
---@return dgl.Expression
function dgl.tanh(x) end

---The hyperbolic tangent.
---@return dgl.Expression
function Operand:tanh() end

---σ(x) = 1 / (1 + e⁻ˣ).
---@param x dgl.Operand
---@return dgl.Expression
function dgl.logistic(x) end

---σ(x) = 1 / (1 + e⁻ˣ).
---@return dgl.Expression
function Operand:logistic() end

---max(x, 0). The slope at 0 is 0.
---@param x dgl.Operand
---@return dgl.Expression
function dgl.rectify(x) end

---max(x, 0). The slope at 0 is 0.
---@return dgl.Expression
function Operand:rectify() end

---Another name for `logistic`.
---@param x dgl.Operand
---@return dgl.Expression
function dgl.sigmoid(x) end

---Another name for `logistic`.
---@return dgl.Expression
function Operand:sigmoid() end

---Another name for `rectify`.
---@param x dgl.Operand
---@return dgl.Expression
function dgl.relu(x) end

---Another name for `rectify`.
---@return dgl.Expression
function Operand:relu() end

---b + W1 x1 + W2 x2 + … from `{ b, W1, x1, W2, x2, ... }`. A vector b is added to every column.
---@param xs dgl.Operand[]
---@return dgl.Expression
function dgl.affine_transform(xs) end

---x1 + x2 + …, all of one shape.
---@param xs dgl.Operand[]
---@return dgl.Expression
function dgl.sum(xs) end

---Joined in order along dimension `d`, which may be new.
---@param xs dgl.Operand[]
---@param d? integer
---@return dgl.Expression
function dgl.concatenate(xs, d) end

---Joined side by side: `concatenate(xs, 2)`.
---@param xs dgl.Operand[]
---@return dgl.Expression
function dgl.concatenate_cols(xs) end

---Joined in order along the batch.
---@param xs dgl.Operand[]
---@return dgl.Expression
function dgl.concatenate_to_batch(xs) end

---The sum of the elements.
---@param x dgl.Operand
---@return dgl.Expression
function dgl.sum_elems(x) end

---The sum of the elements.
---@return dgl.Expression
function Operand:sum_elems() end

---The sum over the batch.
---@param x dgl.Operand
---@return dgl.Expression
function dgl.sum_batches(x) end

---The sum over the batch.
---@return dgl.Expression
function Operand:sum_batches() end

---The sum over `dims`, which are dropped, and over the batch if `batch` is true.
---@param x dgl.Operand
---@param dims integer|integer[]
---@param batch? boolean
---@return dgl.Expression
function dgl.sum_dim(x, dims, batch) end

---The sum over `dims`, which are dropped, and over the batch if `batch` is true.
---@param dims integer|integer[]
---@param batch? boolean
---@return dgl.Expression
function Operand:sum_dim(dims, batch) end

---exp x / Σ exp x along dimension `d`.
---@param x dgl.Operand
---@param d? integer
---@return dgl.Expression
function dgl.softmax(x, d) end

---exp x / Σ exp x along dimension `d`.
---@param d? integer
---@return dgl.Expression
function Operand:softmax(d) end

---x − ln Σ exp x along dimension 1.
---@param x dgl.Operand
---@return dgl.Expression
function dgl.log_softmax(x) end

---x − ln Σ exp x along dimension 1.
---@return dgl.Expression
function Operand:log_softmax() end

---ln Σ exp x − x[i]: the loss of class `i`.
---@param x dgl.Operand
---@param i integer|integer[]
---@return dgl.Expression
function dgl.pickneglogsoftmax(x, i) end

---ln Σ exp x − x[i]: the loss of class `i`.
---@param i integer|integer[]
---@return dgl.Expression
function Operand:pickneglogsoftmax(i) end

---The slice at `i` along dimension `d`, which is dropped.
---@param x dgl.Operand
---@param i integer|integer[]
---@param d? integer
---@return dgl.Expression
function dgl.pick(x, i, d) end

---The slice at `i` along dimension `d`, which is dropped.
---@param i integer|integer[]
---@param d? integer
---@return dgl.Expression
function Operand:pick(i, d) end

---The same flat data in another shape. A shape of the size of one batch element keeps the batch.
---@param x dgl.Operand
---@param shape integer|dgl.Shape
---@return dgl.Expression
function dgl.reshape(x, shape) end

---The same flat data in another shape. A shape of the size of one batch element keeps the batch.
---@param shape integer|dgl.Shape
---@return dgl.Expression
function Operand:reshape(shape) end

---The slices `first` to `last`, both included, along dimension `d`.
---@param x dgl.Operand
---@param first integer
---@param last integer
---@param d? integer
---@return dgl.Expression
function dgl.pick_range(x, first, last, d) end

---The slices `first` to `last`, both included, along dimension `d`.
---@param first integer
---@param last integer
---@param d? integer
---@return dgl.Expression
function Operand:pick_range(first, last, d) end

---Dimension i of the result is dimension `dims[i]` of x; by default `{2, 1}`.
---@param x dgl.Operand
---@param dims? integer|integer[]
---@return dgl.Expression
function dgl.transpose(x, dims) end

---Dimension i of the result is dimension `dims[i]` of x; by default `{2, 1}`.
---@param dims? integer|integer[]
---@return dgl.Expression
function Operand:transpose(dims) end

---Each element is 0 with probability `p`, and else divided by 1 − p. In an inference graph, x.
---@param x dgl.Operand
---@param p number
---@return dgl.Expression
function dgl.dropout(x, p) end

---Each element is 0 with probability `p`, and else divided by 1 − p. In an inference graph, x.
---@param p number
---@return dgl.Expression
function Operand:dropout(p) end

---x, held on `device`, such as "CPU" or "GPU:0". The gradient travels back.
---@param x dgl.Operand
---@param device string
---@return dgl.Expression
function dgl.to_device(x, device) end

---x, held on `device`, such as "CPU" or "GPU:0". The gradient travels back.
---@param device string
---@return dgl.Expression
function Operand:to_device(device) end
