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

---A vector of `n` that is 1 at `i` and 0 elsewhere.
---@param n integer
---@param i integer|integer[]
---@return dgl.Expression
function dgl.one_hot(n, i) end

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

---The smaller of x and y, elementwise. A tie gives its gradient to y.
---@param x dgl.Operand|number
---@param y dgl.Operand|number
---@return dgl.Expression
function dgl.min(x, y) end

---The smaller of x and y, elementwise. A tie gives its gradient to y.
---@param y dgl.Operand|number
---@return dgl.Expression
function Operand:min(y) end

---The larger of x and y, elementwise. A tie gives its gradient to y.
---@param x dgl.Operand|number
---@param y dgl.Operand|number
---@return dgl.Expression
function dgl.max(x, y) end

---The larger of x and y, elementwise. A tie gives its gradient to y.
---@param y dgl.Operand|number
---@return dgl.Expression
function Operand:max(y) end

---xʸ elementwise, the same as `x ^ y`. A negative x needs a whole y. Where x = 0 and y > 0, the gradient of y is 0.
---@param x dgl.Operand|number
---@param y dgl.Operand
---@return dgl.Expression
function dgl.pow(x, y) end

---xʸ elementwise, the same as `x ^ y`. A negative x needs a whole y. Where x = 0 and y > 0, the gradient of y is 0.
---@param y dgl.Operand
---@return dgl.Expression
function Operand:pow(y) end

---a where `mask` is not 0, else b; all three broadcast. The value not chosen has no effect, even a NaN, and `mask` gets no gradient.
---@param mask dgl.Operand
---@param a dgl.Operand|number
---@param b dgl.Operand|number
---@return dgl.Expression
function dgl.where(mask, a, b) end

---a where `mask` is not 0, else b; all three broadcast. The value not chosen has no effect, even a NaN, and `mask` gets no gradient.
---@param a dgl.Operand|number
---@param b dgl.Operand|number
---@return dgl.Expression
function Operand:where(a, b) end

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

---√x.
---@param x dgl.Operand
---@return dgl.Expression
function dgl.sqrt(x) end

---√x.
---@return dgl.Expression
function Operand:sqrt() end

---The absolute value. The slope at 0 is 0.
---@param x dgl.Operand
---@return dgl.Expression
function dgl.abs(x) end

---The absolute value. The slope at 0 is 0.
---@return dgl.Expression
function Operand:abs() end

---x³.
---@param x dgl.Operand
---@return dgl.Expression
function dgl.cube(x) end

---x³.
---@return dgl.Expression
function Operand:cube() end

---ln(1 + x), accurate near 0.
---@param x dgl.Operand
---@return dgl.Expression
function dgl.log1p(x) end

---ln(1 + x), accurate near 0.
---@return dgl.Expression
function Operand:log1p() end

---eˣ − 1, accurate near 0.
---@param x dgl.Operand
---@return dgl.Expression
function dgl.expm1(x) end

---eˣ − 1, accurate near 0.
---@return dgl.Expression
function Operand:expm1() end

---The logarithm of the absolute value of Γ(x).
---@param x dgl.Operand
---@return dgl.Expression
function dgl.lgamma(x) end

---The logarithm of the absolute value of Γ(x).
---@return dgl.Expression
function Operand:lgamma() end

---The error function.
---@param x dgl.Operand
---@return dgl.Expression
function dgl.erf(x) end

---The error function.
---@return dgl.Expression
function Operand:erf() end

---The sine of x radians.
---@param x dgl.Operand
---@return dgl.Expression
function dgl.sin(x) end

---The sine of x radians.
---@return dgl.Expression
function Operand:sin() end

---The cosine of x radians.
---@param x dgl.Operand
---@return dgl.Expression
function dgl.cos(x) end

---The cosine of x radians.
---@return dgl.Expression
function Operand:cos() end

---The tangent of x radians.
---@param x dgl.Operand
---@return dgl.Expression
function dgl.tan(x) end

---The tangent of x radians.
---@return dgl.Expression
function Operand:tan() end

---The inverse sine, for −1 ≤ x ≤ 1.
---@param x dgl.Operand
---@return dgl.Expression
function dgl.asin(x) end

---The inverse sine, for −1 ≤ x ≤ 1.
---@return dgl.Expression
function Operand:asin() end

---The inverse cosine, for −1 ≤ x ≤ 1.
---@param x dgl.Operand
---@return dgl.Expression
function dgl.acos(x) end

---The inverse cosine, for −1 ≤ x ≤ 1.
---@return dgl.Expression
function Operand:acos() end

---The inverse tangent.
---@param x dgl.Operand
---@return dgl.Expression
function dgl.atan(x) end

---The inverse tangent.
---@return dgl.Expression
function Operand:atan() end

---The hyperbolic sine.
---@param x dgl.Operand
---@return dgl.Expression
function dgl.sinh(x) end

---The hyperbolic sine.
---@return dgl.Expression
function Operand:sinh() end

---The hyperbolic cosine.
---@param x dgl.Operand
---@return dgl.Expression
function dgl.cosh(x) end

---The hyperbolic cosine.
---@return dgl.Expression
function Operand:cosh() end

---The inverse of `sinh`.
---@param x dgl.Operand
---@return dgl.Expression
function dgl.asinh(x) end

---The inverse of `sinh`.
---@return dgl.Expression
function Operand:asinh() end

---The inverse of `cosh`, for x ≥ 1.
---@param x dgl.Operand
---@return dgl.Expression
function dgl.acosh(x) end

---The inverse of `cosh`, for x ≥ 1.
---@return dgl.Expression
function Operand:acosh() end

---The inverse of `tanh`, for −1 < x < 1.
---@param x dgl.Operand
---@return dgl.Expression
function dgl.atanh(x) end

---The inverse of `tanh`, for −1 < x < 1.
---@return dgl.Expression
function Operand:atanh() end

---ln(1 + eˣ), without overflow.
---@param x dgl.Operand
---@return dgl.Expression
function dgl.softplus(x) end

---ln(1 + eˣ), without overflow.
---@return dgl.Expression
function Operand:softplus() end

---ln σ(x), accurate at both ends.
---@param x dgl.Operand
---@return dgl.Expression
function dgl.log_sigmoid(x) end

---ln σ(x), accurate at both ends.
---@return dgl.Expression
function Operand:log_sigmoid() end

---x / (1 + abs(x)).
---@param x dgl.Operand
---@return dgl.Expression
function dgl.softsign(x) end

---x / (1 + abs(x)).
---@return dgl.Expression
function Operand:softsign() end

---x if x > 0, else `alpha` · x.
---@param x dgl.Operand
---@param alpha? number
---@return dgl.Expression
function dgl.leaky_relu(x, alpha) end

---x if x > 0, else `alpha` · x.
---@param alpha? number
---@return dgl.Expression
function Operand:leaky_relu(alpha) end

---x if x > 0, else `alpha` · (eˣ − 1).
---@param x dgl.Operand
---@param alpha? number
---@return dgl.Expression
function dgl.elu(x, alpha) end

---x if x > 0, else `alpha` · (eˣ − 1).
---@param alpha? number
---@return dgl.Expression
function Operand:elu(alpha) end

---1.050701 · elu(x, 1.673263), the self-normalising unit.
---@param x dgl.Operand
---@return dgl.Expression
function dgl.selu(x) end

---1.050701 · elu(x, 1.673263), the self-normalising unit.
---@return dgl.Expression
function Operand:selu() end

---x · σ(`beta` · x).
---@param x dgl.Operand
---@param beta? number
---@return dgl.Expression
function dgl.silu(x, beta) end

---x · σ(`beta` · x).
---@param beta? number
---@return dgl.Expression
function Operand:silu(beta) end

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

---xʸ elementwise. Small whole powers are as quick as products.
---@param x dgl.Operand
---@param y number
---@return dgl.Expression
function dgl.pow(x, y) end

---xʸ elementwise. Small whole powers are as quick as products.
---@param y number
---@return dgl.Expression
function Operand:pow(y) end

---x with the vector b added to each column.
---@param x dgl.Operand
---@param b dgl.Operand
---@return dgl.Expression
function dgl.colwise_add(x, b) end

---x with the vector b added to each column.
---@param b dgl.Operand
---@return dgl.Expression
function Operand:colwise_add(b) end

---x · (1 + erf(x / √2)) / 2. With "tanh", x · (1 + tanh(√(2 / π) · (x + 0.044715 x³))) / 2.
---@param x dgl.Operand
---@param approximation? "none"|"tanh"
---@return dgl.Expression
function dgl.gelu(x, approximation) end

---x · (1 + erf(x / √2)) / 2. With "tanh", x · (1 + tanh(√(2 / π) · (x + 0.044715 x³))) / 2.
---@param approximation? "none"|"tanh"
---@return dgl.Expression
function Operand:gelu(approximation) end

---min(max(x, `low`), `high`). The gradient passes where `low` ≤ x ≤ `high`.
---@param x dgl.Operand
---@param low number
---@param high number
---@return dgl.Expression
function dgl.clamp(x, low, high) end

---min(max(x, `low`), `high`). The gradient passes where `low` ≤ x ≤ `high`.
---@param low number
---@param high number
---@return dgl.Expression
function Operand:clamp(low, high) end

---The nearest whole number, halves away from 0. No gradient flows back, unless `mode` is "straight_through_gradient", which passes it unchanged.
---@param x dgl.Operand
---@param mode? "zero_gradient"|"straight_through_gradient"
---@return dgl.Expression
function dgl.round(x, mode) end

---The nearest whole number, halves away from 0. No gradient flows back, unless `mode` is "straight_through_gradient", which passes it unchanged.
---@param mode? "zero_gradient"|"straight_through_gradient"
---@return dgl.Expression
function Operand:round(mode) end

---The nearest whole number that is not below x. No gradient flows back, unless `mode` is "straight_through_gradient", which passes it unchanged.
---@param x dgl.Operand
---@param mode? "zero_gradient"|"straight_through_gradient"
---@return dgl.Expression
function dgl.ceil(x, mode) end

---The nearest whole number that is not below x. No gradient flows back, unless `mode` is "straight_through_gradient", which passes it unchanged.
---@param mode? "zero_gradient"|"straight_through_gradient"
---@return dgl.Expression
function Operand:ceil(mode) end

---The nearest whole number that is not above x. No gradient flows back, unless `mode` is "straight_through_gradient", which passes it unchanged.
---@param x dgl.Operand
---@param mode? "zero_gradient"|"straight_through_gradient"
---@return dgl.Expression
function dgl.floor(x, mode) end

---The nearest whole number that is not above x. No gradient flows back, unless `mode` is "straight_through_gradient", which passes it unchanged.
---@param mode? "zero_gradient"|"straight_through_gradient"
---@return dgl.Expression
function Operand:floor(mode) end

---b + W1 x1 + W2 x2 + … from `{ b, W1, x1, W2, x2, ... }`. A vector b is added to every column.
---@param xs dgl.Operand[]
---@return dgl.Expression
function dgl.affine_transform(xs) end

---x1 + x2 + …, all of one shape.
---@param xs dgl.Operand[]
---@return dgl.Expression
function dgl.sum(xs) end

---The mean of expressions of one shape.
---@param xs dgl.Operand[]
---@return dgl.Expression
function dgl.average(xs) end

---ln(exp x1 + exp x2 + …) elementwise, all of one shape, without overflow.
---@param xs dgl.Operand[]
---@return dgl.Expression
function dgl.logsumexp(xs) end

---The smallest of a list, elementwise. A tie gives its gradient to the later.
---@param xs dgl.Operand[]
---@return dgl.Expression
function dgl.min(xs) end

---The largest of a list, elementwise. A tie gives its gradient to the later.
---@param xs dgl.Operand[]
---@return dgl.Expression
function dgl.max(xs) end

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

---The mean of the elements.
---@param x dgl.Operand
---@return dgl.Expression
function dgl.mean_elems(x) end

---The mean of the elements.
---@return dgl.Expression
function Operand:mean_elems() end

---The mean of xʳ, for r ≥ 1. It is not centred.
---@param x dgl.Operand
---@param r integer
---@return dgl.Expression
function dgl.moment_elems(x, r) end

---The mean of xʳ, for r ≥ 1. It is not centred.
---@param r integer
---@return dgl.Expression
function Operand:moment_elems(r) end

---The standard deviation of the elements, dividing by N and not N − 1.
---@param x dgl.Operand
---@return dgl.Expression
function dgl.std_elems(x) end

---The standard deviation of the elements, dividing by N and not N − 1.
---@return dgl.Expression
function Operand:std_elems() end

---The sum over the batch.
---@param x dgl.Operand
---@return dgl.Expression
function dgl.sum_batches(x) end

---The sum over the batch.
---@return dgl.Expression
function Operand:sum_batches() end

---The mean over the batch.
---@param x dgl.Operand
---@return dgl.Expression
function dgl.mean_batches(x) end

---The mean over the batch.
---@return dgl.Expression
function Operand:mean_batches() end

---The mean of xʳ over the batch, for r ≥ 1.
---@param x dgl.Operand
---@param r integer
---@return dgl.Expression
function dgl.moment_batches(x, r) end

---The mean of xʳ over the batch, for r ≥ 1.
---@param r integer
---@return dgl.Expression
function Operand:moment_batches(r) end

---The standard deviation over the batch, dividing by N and not N − 1.
---@param x dgl.Operand
---@return dgl.Expression
function dgl.std_batches(x) end

---The standard deviation over the batch, dividing by N and not N − 1.
---@return dgl.Expression
function Operand:std_batches() end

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

---The mean over `dims`, which are dropped, and over the batch if `batch` is true. An `n` above 0 replaces the number of values, which suits inputs padded with zeros.
---@param x dgl.Operand
---@param dims integer|integer[]
---@param batch? boolean
---@param n? integer
---@return dgl.Expression
function dgl.mean_dim(x, dims, batch, n) end

---The mean over `dims`, which are dropped, and over the batch if `batch` is true. An `n` above 0 replaces the number of values, which suits inputs padded with zeros.
---@param dims integer|integer[]
---@param batch? boolean
---@param n? integer
---@return dgl.Expression
function Operand:mean_dim(dims, batch, n) end

---The mean of xʳ over `dims`, which are dropped, and over the batch if `batch` is true. An `n` above 0 replaces the number of values, which suits inputs padded with zeros.
---@param x dgl.Operand
---@param dims integer|integer[]
---@param r integer
---@param batch? boolean
---@param n? integer
---@return dgl.Expression
function dgl.moment_dim(x, dims, r, batch, n) end

---The mean of xʳ over `dims`, which are dropped, and over the batch if `batch` is true. An `n` above 0 replaces the number of values, which suits inputs padded with zeros.
---@param dims integer|integer[]
---@param r integer
---@param batch? boolean
---@param n? integer
---@return dgl.Expression
function Operand:moment_dim(dims, r, batch, n) end

---The standard deviation over `dims`, which are dropped, and over the batch if `batch` is true. An `n` above 0 replaces the number of values, which suits inputs padded with zeros.
---@param x dgl.Operand
---@param dims integer|integer[]
---@param batch? boolean
---@param n? integer
---@return dgl.Expression
function dgl.std_dim(x, dims, batch, n) end

---The standard deviation over `dims`, which are dropped, and over the batch if `batch` is true. An `n` above 0 replaces the number of values, which suits inputs padded with zeros.
---@param dims integer|integer[]
---@param batch? boolean
---@param n? integer
---@return dgl.Expression
function Operand:std_dim(dims, batch, n) end

---The mean of the columns: `mean_dim(x, 2)`.
---@param x dgl.Operand
---@return dgl.Expression
function dgl.average_cols(x) end

---The mean of the columns: `mean_dim(x, 2)`.
---@return dgl.Expression
function Operand:average_cols() end

---The largest along dimension `d`, which is dropped. A tie gives its gradient to the first.
---@param x dgl.Operand
---@param d? integer
---@return dgl.Expression
function dgl.max_dim(x, d) end

---The largest along dimension `d`, which is dropped. A tie gives its gradient to the first.
---@param d? integer
---@return dgl.Expression
function Operand:max_dim(d) end

---The smallest along dimension `d`, which is dropped. A tie gives its gradient to the first.
---@param x dgl.Operand
---@param d? integer
---@return dgl.Expression
function dgl.min_dim(x, d) end

---The smallest along dimension `d`, which is dropped. A tie gives its gradient to the first.
---@param d? integer
---@return dgl.Expression
function Operand:min_dim(d) end

---ln Σ exp x along dimension `d`, which is dropped. If every term is −∞, so is the result, with a gradient of 0.
---@param x dgl.Operand
---@param d? integer
---@return dgl.Expression
function dgl.logsumexp_dim(x, d) end

---ln Σ exp x along dimension `d`, which is dropped. If every term is −∞, so is the result, with a gradient of 0.
---@param d? integer
---@return dgl.Expression
function Operand:logsumexp_dim(d) end

---The running sum along dimension `d`: y[k] = x[1] + … + x[k].
---@param x dgl.Operand
---@param d? integer
---@return dgl.Expression
function dgl.cumsum(x, d) end

---The running sum along dimension `d`: y[k] = x[1] + … + x[k].
---@param d? integer
---@return dgl.Expression
function Operand:cumsum(d) end

---Σ x².
---@param x dgl.Operand
---@return dgl.Expression
function dgl.squared_norm(x) end

---Σ x².
---@return dgl.Expression
function Operand:squared_norm() end

---√(Σ x²), even where the squares would overflow. The gradient at 0 is 0.
---@param x dgl.Operand
---@return dgl.Expression
function dgl.l2_norm(x) end

---√(Σ x²), even where the squares would overflow. The gradient at 0 is 0.
---@return dgl.Expression
function Operand:l2_norm() end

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

---The same for a vector, over the distinct indices in `restriction` alone. The other elements give −∞ and get no gradient.
---@param x dgl.Operand
---@param restriction integer[]|integer[][]
---@return dgl.Expression
function dgl.log_softmax(x, restriction) end

---The same for a vector, over the distinct indices in `restriction` alone. The other elements give −∞ and get no gradient.
---@param restriction integer[]|integer[][]
---@return dgl.Expression
function Operand:log_softmax(restriction) end

---max(x − τ, 0) for a vector x, with τ such that the sum is 1.
---@param x dgl.Operand
---@return dgl.Expression
function dgl.sparsemax(x) end

---max(x − τ, 0) for a vector x, with τ such that the sum is 1.
---@return dgl.Expression
function Operand:sparsemax() end

---min(c · exp x, u) for vectors x and u, with c such that the sum is 1. The bounds u must sum to at least 1, or the result is NaN.
---@param x dgl.Operand
---@param u dgl.Operand
---@return dgl.Expression
function dgl.constrained_softmax(x, u) end

---min(c · exp x, u) for vectors x and u, with c such that the sum is 1. The bounds u must sum to at least 1, or the result is NaN.
---@param u dgl.Operand
---@return dgl.Expression
function Operand:constrained_softmax(u) end

---ln Σ exp x − x[i]: the loss of class `i`.
---@param x dgl.Operand
---@param i integer|integer[]
---@return dgl.Expression
function dgl.pickneglogsoftmax(x, i) end

---ln Σ exp x − x[i]: the loss of class `i`.
---@param i integer|integer[]
---@return dgl.Expression
function Operand:pickneglogsoftmax(i) end

---−Σ q ⊙ log_softmax(x) for a vector x of n scores, where q = (1 − smoothing) · t + smoothing / n and t is one-hot at `target`. Without smoothing it is `pickneglogsoftmax`.
---@param x dgl.Operand
---@param target integer|integer[]
---@param options? { smoothing?: number }
---@return dgl.Expression
function dgl.cross_entropy(x, target, options) end

---−Σ q ⊙ log_softmax(x) for a vector x of n scores, where q = (1 − smoothing) · t + smoothing / n and t is one-hot at `target`. Without smoothing it is `pickneglogsoftmax`.
---@param target integer|integer[]
---@param options? { smoothing?: number }
---@return dgl.Expression
function Operand:cross_entropy(target, options) end

---The same with the vector `target` as t. It need not sum to 1, and gets a gradient.
---@param x dgl.Operand
---@param target dgl.Operand
---@param options? { smoothing?: number }
---@return dgl.Expression
function dgl.cross_entropy(x, target, options) end

---The same with the vector `target` as t. It need not sum to 1, and gets a gradient.
---@param target dgl.Operand
---@param options? { smoothing?: number }
---@return dgl.Expression
function Operand:cross_entropy(target, options) end

---(p − q) · x + (Σ q² − Σ p²) / 2, where p = sparsemax(x) and q is uniform on the distinct indices in `support`. The gradient is p − q.
---@param x dgl.Operand
---@param support integer[]|integer[][]
---@return dgl.Expression
function dgl.sparsemax_loss(x, support) end

---(p − q) · x + (Σ q² − Σ p²) / 2, where p = sparsemax(x) and q is uniform on the distinct indices in `support`. The gradient is p − q.
---@param support integer[]|integer[][]
---@return dgl.Expression
function Operand:sparsemax_loss(support) end

---Σ max(0, x[j] − x[i] + m) over j ≠ i. A term that is exactly 0 passes no gradient.
---@param x dgl.Operand
---@param i integer|integer[]
---@param m? number
---@return dgl.Expression
function dgl.hinge(x, i, m) end

---Σ max(0, x[j] − x[i] + m) over j ≠ i. A term that is exactly 0 passes no gradient.
---@param i integer|integer[]
---@param m? number
---@return dgl.Expression
function Operand:hinge(i, m) end

---A vector with the `hinge` of each column of a matrix, or of each row if `d` is 2. `indices` has the right class of each.
---@param x dgl.Operand
---@param indices integer[]|integer[][]
---@param d? integer
---@param m? number
---@return dgl.Expression
function dgl.hinge_dim(x, indices, d, m) end

---A vector with the `hinge` of each column of a matrix, or of each row if `d` is 2. `indices` has the right class of each.
---@param indices integer[]|integer[][]
---@param d? integer
---@param m? number
---@return dgl.Expression
function Operand:hinge_dim(indices, d, m) end

---exp x − count · x + ln(count!), for a scalar x that is the logarithm of the rate. `count` may be 0.
---@param x dgl.Operand
---@param count integer|integer[]
---@return dgl.Expression
function dgl.poisson_loss(x, count) end

---exp x − count · x + ln(count!), for a scalar x that is the logarithm of the rate. `count` may be 0.
---@param count integer|integer[]
---@return dgl.Expression
function Operand:poisson_loss(count) end

---Σ x ⊙ y over all elements, for equal shapes.
---@param x dgl.Operand
---@param y dgl.Operand
---@return dgl.Expression
function dgl.dot_product(x, y) end

---Σ x ⊙ y over all elements, for equal shapes.
---@param y dgl.Operand
---@return dgl.Expression
function Operand:dot_product(y) end

---Σ (x − y)², for equal shapes.
---@param x dgl.Operand
---@param y dgl.Operand
---@return dgl.Expression
function dgl.squared_distance(x, y) end

---Σ (x − y)², for equal shapes.
---@param y dgl.Operand
---@return dgl.Expression
function Operand:squared_distance(y) end

---Σ abs(x − y), for equal shapes.
---@param x dgl.Operand
---@param y dgl.Operand
---@return dgl.Expression
function dgl.l1_distance(x, y) end

---Σ abs(x − y), for equal shapes.
---@param y dgl.Operand
---@return dgl.Expression
function Operand:l1_distance(y) end

---Σ h(abs(x − y)) for equal shapes, where h(t) is t² / 2 if t < c, else c · (t − c / 2).
---@param x dgl.Operand
---@param y dgl.Operand
---@param c? number
---@return dgl.Expression
function dgl.huber_distance(x, y, c) end

---Σ h(abs(x − y)) for equal shapes, where h(t) is t² / 2 if t < c, else c · (t − c / 2).
---@param y dgl.Operand
---@param c? number
---@return dgl.Expression
function Operand:huber_distance(y, c) end

---−Σ (y ln x + (1 − y) ln(1 − x)) for probabilities x and targets y of equal shapes. Each logarithm stops at −87.34, so the loss is finite at 0 and 1.
---@param x dgl.Operand
---@param y dgl.Operand
---@return dgl.Expression
function dgl.binary_log_loss(x, y) end

---−Σ (y ln x + (1 − y) ln(1 − x)) for probabilities x and targets y of equal shapes. Each logarithm stops at −87.34, so the loss is finite at 0 and 1.
---@param y dgl.Operand
---@return dgl.Expression
function Operand:binary_log_loss(y) end

---Σ (softplus(x) − x ⊙ y): `binary_log_loss(σ(x), y)`, accurate for logits of any size.
---@param x dgl.Operand
---@param y dgl.Operand
---@return dgl.Expression
function dgl.binary_cross_entropy_with_logits(x, y) end

---Σ (softplus(x) − x ⊙ y): `binary_log_loss(σ(x), y)`, accurate for logits of any size.
---@param y dgl.Operand
---@return dgl.Expression
function Operand:binary_cross_entropy_with_logits(y) end

---max(0, m − x + y) elementwise, with broadcasting. It is not summed.
---@param x dgl.Operand
---@param y dgl.Operand
---@param m? number
---@return dgl.Expression
function dgl.pairwise_rank_loss(x, y, m) end

---max(0, m − x + y) elementwise, with broadcasting. It is not summed.
---@param y dgl.Operand
---@param m? number
---@return dgl.Expression
function Operand:pairwise_rank_loss(y, m) end

---x, through which no gradient flows back.
---@param x dgl.Operand
---@return dgl.Expression
function dgl.nobackprop(x) end

---x, through which no gradient flows back.
---@return dgl.Expression
function Operand:nobackprop() end

---x, with its gradient negated.
---@param x dgl.Operand
---@return dgl.Expression
function dgl.flip_gradient(x) end

---x, with its gradient negated.
---@return dgl.Expression
function Operand:flip_gradient() end

---x, with its gradient multiplied by `factor`.
---@param x dgl.Operand
---@param factor? number
---@return dgl.Expression
function dgl.scale_gradient(x, factor) end

---x, with its gradient multiplied by `factor`.
---@param factor? number
---@return dgl.Expression
function Operand:scale_gradient(factor) end

---1 at the first of the largest along dimension 1, and 0 elsewhere. No gradient flows back, unless `mode` is "straight_through_gradient", which passes it unchanged.
---@param x dgl.Operand
---@param mode? "zero_gradient"|"straight_through_gradient"
---@return dgl.Expression
function dgl.argmax(x, mode) end

---1 at the first of the largest along dimension 1, and 0 elsewhere. No gradient flows back, unless `mode` is "straight_through_gradient", which passes it unchanged.
---@param mode? "zero_gradient"|"straight_through_gradient"
---@return dgl.Expression
function Operand:argmax(mode) end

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

---The listed rows, in that order. They may repeat.
---@param x dgl.Operand
---@param rows integer[]|integer[][]
---@return dgl.Expression
function dgl.select_rows(x, rows) end

---The listed rows, in that order. They may repeat.
---@param rows integer[]|integer[][]
---@return dgl.Expression
function Operand:select_rows(rows) end

---The listed columns, in that order. They may repeat.
---@param x dgl.Operand
---@param cols integer[]|integer[][]
---@return dgl.Expression
function dgl.select_cols(x, cols) end

---The listed columns, in that order. They may repeat.
---@param cols integer[]|integer[][]
---@return dgl.Expression
function Operand:select_cols(cols) end

---Batch element `i`, with a batch of 1.
---@param x dgl.Operand
---@param i integer|integer[]
---@return dgl.Expression
function dgl.pick_batch_elem(x, i) end

---Batch element `i`, with a batch of 1.
---@param i integer|integer[]
---@return dgl.Expression
function Operand:pick_batch_elem(i) end

---A batch of the listed batch elements, in that order. They may repeat.
---@param x dgl.Operand
---@param indices integer[]|integer[][]
---@return dgl.Expression
function dgl.pick_batch_elems(x, indices) end

---A batch of the listed batch elements, in that order. They may repeat.
---@param indices integer[]|integer[][]
---@return dgl.Expression
function Operand:pick_batch_elems(indices) end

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

---Along each dimension d, the slices `from[d]`, `from[d]` + `strides[d]`, … up to and including `to[d]`. A missing entry means stride 1, from 1, to the end. A `batch` field selects along the batch: `{1, 2, batch = 2}`.
---@param x dgl.Operand
---@param strides integer|integer[]
---@param from? integer|integer[]
---@param to? integer|integer[]
---@return dgl.Expression
function dgl.strided_select(x, strides, from, to) end

---Along each dimension d, the slices `from[d]`, `from[d]` + `strides[d]`, … up to and including `to[d]`. A missing entry means stride 1, from 1, to the end. A `batch` field selects along the batch: `{1, 2, batch = 2}`.
---@param strides integer|integer[]
---@param from? integer|integer[]
---@param to? integer|integer[]
---@return dgl.Expression
function Operand:strided_select(strides, from, to) end

---Each element is 0 with probability `p`, and else divided by 1 − p. In an inference graph, x.
---@param x dgl.Operand
---@param p number
---@return dgl.Expression
function dgl.dropout(x, p) end

---Each element is 0 with probability `p`, and else divided by 1 − p. In an inference graph, x.
---@param p number
---@return dgl.Expression
function Operand:dropout(p) end

---`dropout` with one draw shared along dimension `d`, so that `d` = 1 drops whole columns. Batch elements draw apart.
---@param x dgl.Operand
---@param d integer
---@param p number
---@return dgl.Expression
function dgl.dropout_dim(x, d, p) end

---`dropout` with one draw shared along dimension `d`, so that `d` = 1 drops whole columns. Batch elements draw apart.
---@param d integer
---@param p number
---@return dgl.Expression
function Operand:dropout_dim(d, p) end

---`dropout` with one draw for each batch element.
---@param x dgl.Operand
---@param p number
---@return dgl.Expression
function dgl.dropout_batch(x, p) end

---`dropout` with one draw for each batch element.
---@param p number
---@return dgl.Expression
function Operand:dropout_batch(p) end

---`dropout` with one draw for all of x, batch included.
---@param x dgl.Operand
---@param p number
---@return dgl.Expression
function dgl.block_dropout(x, p) end

---`dropout` with one draw for all of x, batch included.
---@param p number
---@return dgl.Expression
function Operand:block_dropout(p) end

---x plus an independent normal draw of mean 0 for each element. In an inference graph, x.
---@param x dgl.Operand
---@param stddev number
---@return dgl.Expression
function dgl.noise(x, stddev) end

---x plus an independent normal draw of mean 0 for each element. In an inference graph, x.
---@param stddev number
---@return dgl.Expression
function Operand:noise(stddev) end

---Slides the K filters `{h, w, C, K}`, unflipped, over the image `{H, W, C}` and adds the bias `{K}`, which gives `{H′, W′, K}`. `stride` is `{rows, columns}`. If `valid`, H′ is ⌊(H − h) / stride⌋ + 1; otherwise it is ⌈H / stride⌉, and x is padded with zeros evenly, an odd one going last.
---@param x dgl.Operand
---@param f dgl.Operand
---@param b? dgl.Operand
---@param stride integer|integer[]
---@param valid? boolean
---@return dgl.Expression
function dgl.conv2d(x, f, b, stride, valid) end

---Slides the K filters `{h, w, C, K}`, unflipped, over the image `{H, W, C}` and adds the bias `{K}`, which gives `{H′, W′, K}`. `stride` is `{rows, columns}`. If `valid`, H′ is ⌊(H − h) / stride⌋ + 1; otherwise it is ⌈H / stride⌉, and x is padded with zeros evenly, an odd one going last.
---@param f dgl.Operand
---@param b? dgl.Operand
---@param stride integer|integer[]
---@param valid? boolean
---@return dgl.Expression
function Operand:conv2d(f, b, stride, valid) end

---Slides the K filters `{h, w, C, K}`, unflipped, over the image `{H, W, C}` and adds the bias `{K}`, which gives `{H′, W′, K}`. `stride` is `{rows, columns}`. If `valid`, H′ is ⌊(H − h) / stride⌋ + 1; otherwise it is ⌈H / stride⌉, and x is padded with zeros evenly, an odd one going last.
---@param x dgl.Operand
---@param f dgl.Operand
---@param stride integer|integer[]
---@param valid? boolean
---@return dgl.Expression
function dgl.conv2d(x, f, stride, valid) end

---Slides the K filters `{h, w, C, K}`, unflipped, over the image `{H, W, C}` and adds the bias `{K}`, which gives `{H′, W′, K}`. `stride` is `{rows, columns}`. If `valid`, H′ is ⌊(H − h) / stride⌋ + 1; otherwise it is ⌈H / stride⌉, and x is padded with zeros evenly, an odd one going last.
---@param f dgl.Operand
---@param stride integer|integer[]
---@param valid? boolean
---@return dgl.Expression
function Operand:conv2d(f, stride, valid) end

---Slides the K filters `{C, w, K}`, unflipped, along the columns of `{C, T}` and adds the bias `{K}`, which gives `{K, T′}`. T′ and the padding are as for `conv2d`.
---@param x dgl.Operand
---@param f dgl.Operand
---@param b? dgl.Operand
---@param stride? integer
---@param valid? boolean
---@return dgl.Expression
function dgl.conv1d(x, f, b, stride, valid) end

---Slides the K filters `{C, w, K}`, unflipped, along the columns of `{C, T}` and adds the bias `{K}`, which gives `{K, T′}`. T′ and the padding are as for `conv2d`.
---@param f dgl.Operand
---@param b? dgl.Operand
---@param stride? integer
---@param valid? boolean
---@return dgl.Expression
function Operand:conv1d(f, b, stride, valid) end

---Slides the K filters `{C, w, K}`, unflipped, along the columns of `{C, T}` and adds the bias `{K}`, which gives `{K, T′}`. T′ and the padding are as for `conv2d`.
---@param x dgl.Operand
---@param f dgl.Operand
---@param stride? integer
---@param valid? boolean
---@return dgl.Expression
function dgl.conv1d(x, f, stride, valid) end

---Slides the K filters `{C, w, K}`, unflipped, along the columns of `{C, T}` and adds the bias `{K}`, which gives `{K, T′}`. T′ and the padding are as for `conv2d`.
---@param f dgl.Operand
---@param stride? integer
---@param valid? boolean
---@return dgl.Expression
function Operand:conv1d(f, stride, valid) end

---`conv1d(x, f)`: `{C, T}` and the filters `{C, w, K}` give `{K, T − w + 1}`.
---@param x dgl.Operand
---@param f dgl.Operand
---@return dgl.Expression
function dgl.filter1d_narrow(x, f) end

---`conv1d(x, f)`: `{C, T}` and the filters `{C, w, K}` give `{K, T − w + 1}`.
---@param f dgl.Operand
---@return dgl.Expression
function Operand:filter1d_narrow(f) end

---Column j is the sum of the columns j to j + `n` − 1 of a matrix.
---@param x dgl.Operand
---@param n integer
---@return dgl.Expression
function dgl.kmh_ngram(x, n) end

---Column j is the sum of the columns j to j + `n` − 1 of a matrix.
---@param n integer
---@return dgl.Expression
function Operand:kmh_ngram(n) end

---The largest of each window of `{H, W, C}`, channel by channel; a tie goes to the lowest row, then column. `window` and `stride` are `{rows, columns}`. Sizes are as for `conv2d`, and padded cells are ignored.
---@param x dgl.Operand
---@param window integer|integer[]
---@param stride integer|integer[]
---@param valid? boolean
---@return dgl.Expression
function dgl.maxpooling2d(x, window, stride, valid) end

---The largest of each window of `{H, W, C}`, channel by channel; a tie goes to the lowest row, then column. `window` and `stride` are `{rows, columns}`. Sizes are as for `conv2d`, and padded cells are ignored.
---@param window integer|integer[]
---@param stride integer|integer[]
---@param valid? boolean
---@return dgl.Expression
function Operand:maxpooling2d(window, stride, valid) end

---The mean of each window, over the cells that lie inside x. The arguments are those of `maxpooling2d`.
---@param x dgl.Operand
---@param window integer|integer[]
---@param stride integer|integer[]
---@param valid? boolean
---@return dgl.Expression
function dgl.avgpooling2d(x, window, stride, valid) end

---The mean of each window, over the cells that lie inside x. The arguments are those of `maxpooling2d`.
---@param window integer|integer[]
---@param stride integer|integer[]
---@param valid? boolean
---@return dgl.Expression
function Operand:avgpooling2d(window, stride, valid) end

---The `k` largest along dimension `d`, in the order they had in x. A tie goes to the lowest index.
---@param x dgl.Operand
---@param k integer
---@param d? integer
---@return dgl.Expression
function dgl.kmax_pooling(x, k, d) end

---The `k` largest along dimension `d`, in the order they had in x. A tie goes to the lowest index.
---@param k integer
---@param d? integer
---@return dgl.Expression
function Operand:kmax_pooling(k, d) end

---For each column, its `k` largest, largest first, and below them their indices: 2k rows. A tie goes to the lowest index, and a NaN counts as the largest.
---@param x dgl.Operand
---@param k integer
---@return dgl.Expression
function dgl.top_k(x, k) end

---For each column, its `k` largest, largest first, and below them their indices: 2k rows. A tie goes to the lowest index, and a NaN counts as the largest.
---@param k integer
---@return dgl.Expression
function Operand:top_k(k) end

---Each run of `n` neighbouring rows, summed. `n` must divide the rows.
---@param x dgl.Operand
---@param n? integer
---@return dgl.Expression
function dgl.fold_rows(x, n) end

---Each run of `n` neighbouring rows, summed. `n` must divide the rows.
---@param n? integer
---@return dgl.Expression
function Operand:fold_rows(n) end

---b[i,j] + Σ x[i,j,k] · y[k]: `{I, J, K}` and `{K}` give `{I, J}`.
---@param x dgl.Operand
---@param y dgl.Operand
---@param b? dgl.Operand
---@return dgl.Expression
function dgl.contract3d_1d(x, y, b) end

---b[i,j] + Σ x[i,j,k] · y[k]: `{I, J, K}` and `{K}` give `{I, J}`.
---@param y dgl.Operand
---@param b? dgl.Operand
---@return dgl.Expression
function Operand:contract3d_1d(y, b) end

---b[i] + Σ x[i,j,k] · y[k] · z[j]: `{I, J, K}`, `{K}` and `{J}` give `{I}`.
---@param x dgl.Operand
---@param y dgl.Operand
---@param z dgl.Operand
---@param b? dgl.Operand
---@return dgl.Expression
function dgl.contract3d_1d_1d(x, y, z, b) end

---b[i] + Σ x[i,j,k] · y[k] · z[j]: `{I, J, K}`, `{K}` and `{J}` give `{I}`.
---@param y dgl.Operand
---@param z dgl.Operand
---@param b? dgl.Operand
---@return dgl.Expression
function Operand:contract3d_1d_1d(y, z, b) end

---trace(x yᵀ), which is Σ x ⊙ y, for matrices of one shape. Note the transpose.
---@param x dgl.Operand
---@param y dgl.Operand
---@return dgl.Expression
function dgl.trace_of_product(x, y) end

---trace(x yᵀ), which is Σ x ⊙ y, for matrices of one shape. Note the transpose.
---@param y dgl.Operand
---@return dgl.Expression
function Operand:trace_of_product(y) end

---The circular convolution of two vectors of n: y[k] = Σ u[i] · v[(k − i) mod n + 1]. A long one takes about n log n steps, by a Fourier transform in doubles.
---@param u dgl.Operand
---@param v dgl.Operand
---@return dgl.Expression
function dgl.circ_conv(u, v) end

---The circular convolution of two vectors of n: y[k] = Σ u[i] · v[(k − i) mod n + 1]. A long one takes about n log n steps, by a Fourier transform in doubles.
---@param v dgl.Operand
---@return dgl.Expression
function Operand:circ_conv(v) end

---The circular correlation of two vectors of n: y[k] = Σ u[i] · v[(k + i − 2) mod n + 1]. A long one takes about n log n steps, by a Fourier transform in doubles.
---@param u dgl.Operand
---@param v dgl.Operand
---@return dgl.Expression
function dgl.circ_corr(u, v) end

---The circular correlation of two vectors of n: y[k] = Σ u[i] · v[(k + i − 2) mod n + 1]. A long one takes about n log n steps, by a Fourier transform in doubles.
---@param v dgl.Operand
---@return dgl.Expression
function Operand:circ_corr(v) end

---The inverse of a square matrix; all NaN if it is singular. It runs on the CPU, and needs OpenBLAS.
---@param x dgl.Operand
---@return dgl.Expression
function dgl.inverse(x) end

---The inverse of a square matrix; all NaN if it is singular. It runs on the CPU, and needs OpenBLAS.
---@return dgl.Expression
function Operand:inverse() end

---ln det x for any square matrix, also where det x would overflow: −∞ if x is singular, and NaN if det x < 0. It runs on the CPU, and needs OpenBLAS.
---@param x dgl.Operand
---@return dgl.Expression
function dgl.logdet(x) end

---ln det x for any square matrix, also where det x would overflow: −∞ if x is singular, and NaN if det x < 0. It runs on the CPU, and needs OpenBLAS.
---@return dgl.Expression
function Operand:logdet() end

---g ⊙ (x − μ) / (s + 10⁻⁸) + b, as in DyNet: μ and s are the mean and standard deviation of a whole batch element, and g and b broadcast.
---@param x dgl.Operand
---@param g dgl.Operand
---@param b dgl.Operand
---@return dgl.Expression
function dgl.layer_norm(x, g, b) end

---g ⊙ (x − μ) / (s + 10⁻⁸) + b, as in DyNet: μ and s are the mean and standard deviation of a whole batch element, and g and b broadcast.
---@param g dgl.Operand
---@param b dgl.Operand
---@return dgl.Expression
function Operand:layer_norm(g, b) end

---With a table of options, g ⊙ (x − μ) / √(s² + `eps`) + b, as in PyTorch: μ and s are taken along `dim`, by default for each column on its own. g and b are vectors of that length.
---@param x dgl.Operand
---@param g dgl.Operand
---@param b dgl.Operand
---@param options? { dim?: integer, eps?: number }
---@return dgl.Expression
function dgl.layer_norm(x, g, b, options) end

---With a table of options, g ⊙ (x − μ) / √(s² + `eps`) + b, as in PyTorch: μ and s are taken along `dim`, by default for each column on its own. g and b are vectors of that length.
---@param g dgl.Operand
---@param b dgl.Operand
---@param options? { dim?: integer, eps?: number }
---@return dgl.Expression
function Operand:layer_norm(g, b, options) end

---g ⊙ x / √(mean(x²) + `eps`), for each column on its own. g is a vector of a column's length.
---@param x dgl.Operand
---@param g dgl.Operand
---@param eps? number
---@return dgl.Expression
function dgl.rms_norm(x, g, eps) end

---g ⊙ x / √(mean(x²) + `eps`), for each column on its own. g is a vector of a column's length.
---@param g dgl.Operand
---@param eps? number
---@return dgl.Expression
function Operand:rms_norm(g, eps) end

---g · w / √(Σ w²), over all of w, for a scalar g.
---@param w dgl.Operand
---@param g dgl.Operand
---@return dgl.Expression
function dgl.weight_norm(w, g) end

---g · w / √(Σ w²), over all of w, for a scalar g.
---@param g dgl.Operand
---@return dgl.Expression
function Operand:weight_norm(g) end

---The blocks σ(i), σ(f + 1), σ(o) and tanh(g) of Wx (x ⊙ `mask_x`) + Wh (h ⊙ `mask_h`) + b. The masks get no gradient. `weight_noise` is the standard deviation of noise added to Wx, Wh and b, except in an inference graph.
---@param x dgl.Operand
---@param h dgl.Operand
---@param Wx dgl.Operand
---@param Wh dgl.Operand
---@param b dgl.Operand
---@param mask_x? dgl.Operand
---@param mask_h? dgl.Operand
---@param weight_noise? number
---@return dgl.Expression
function dgl.vanilla_lstm_gates(x, h, Wx, Wh, b, mask_x, mask_h, weight_noise) end

---The blocks σ(i), σ(f + 1), σ(o) and tanh(g) of Wx (x ⊙ `mask_x`) + Wh (h ⊙ `mask_h`) + b. The masks get no gradient. `weight_noise` is the standard deviation of noise added to Wx, Wh and b, except in an inference graph.
---@param h dgl.Operand
---@param Wx dgl.Operand
---@param Wh dgl.Operand
---@param b dgl.Operand
---@param mask_x? dgl.Operand
---@param mask_h? dgl.Operand
---@param weight_noise? number
---@return dgl.Expression
function Operand:vanilla_lstm_gates(h, Wx, Wh, b, mask_x, mask_h, weight_noise) end

---The blocks σ(i), σ(f + 1), σ(o) and tanh(g) of Wx (x ⊙ `mask_x`) + Wh (h ⊙ `mask_h`) + b. The masks get no gradient. `weight_noise` is the standard deviation of noise added to Wx, Wh and b, except in an inference graph.
---@param x dgl.Operand
---@param h dgl.Operand
---@param Wx dgl.Operand
---@param Wh dgl.Operand
---@param b dgl.Operand
---@param weight_noise? number
---@return dgl.Expression
function dgl.vanilla_lstm_gates(x, h, Wx, Wh, b, weight_noise) end

---The blocks σ(i), σ(f + 1), σ(o) and tanh(g) of Wx (x ⊙ `mask_x`) + Wh (h ⊙ `mask_h`) + b. The masks get no gradient. `weight_noise` is the standard deviation of noise added to Wx, Wh and b, except in an inference graph.
---@param h dgl.Operand
---@param Wx dgl.Operand
---@param Wh dgl.Operand
---@param b dgl.Operand
---@param weight_noise? number
---@return dgl.Expression
function Operand:vanilla_lstm_gates(h, Wx, Wh, b, weight_noise) end

---The same for a list of vectors, joined end to end.
---@param xs dgl.Operand[]
---@param h dgl.Operand
---@param Wx dgl.Operand
---@param Wh dgl.Operand
---@param b dgl.Operand
---@param mask_x dgl.Operand
---@param mask_h dgl.Operand
---@param weight_noise? number
---@return dgl.Expression
function dgl.vanilla_lstm_gates(xs, h, Wx, Wh, b, mask_x, mask_h, weight_noise) end

---The same for a list, without masks.
---@param xs dgl.Operand[]
---@param h dgl.Operand
---@param Wx dgl.Operand
---@param Wh dgl.Operand
---@param b dgl.Operand
---@param weight_noise? number
---@return dgl.Expression
function dgl.vanilla_lstm_gates(xs, h, Wx, Wh, b, weight_noise) end

---The next cell, i ⊙ g + f ⊙ c, from `vanilla_lstm_gates`.
---@param c dgl.Operand
---@param gates dgl.Operand
---@return dgl.Expression
function dgl.vanilla_lstm_c(c, gates) end

---The next cell, i ⊙ g + f ⊙ c, from `vanilla_lstm_gates`.
---@param gates dgl.Operand
---@return dgl.Expression
function Operand:vanilla_lstm_c(gates) end

---The output, o ⊙ tanh(c), from the new cell and its gates.
---@param c dgl.Operand
---@param gates dgl.Operand
---@return dgl.Expression
function dgl.vanilla_lstm_h(c, gates) end

---The output, o ⊙ tanh(c), from the new cell and its gates.
---@param gates dgl.Operand
---@return dgl.Expression
function Operand:vanilla_lstm_h(gates) end

---v · softmax(kᵀ q / √(D / heads)) for each head, from q `{D, Tq}`, k `{D, Tk}` and v `{Dv, Tk}` to `{Dv, Tq}`; a head is a block of neighbouring rows. With `causal`, query i sees the keys up to i + Tk − Tq, and a 0 in `mask`, which broadcasts to `{Tk, Tq}`, hides a key. A query that sees no key gives zeros.
---@param q dgl.Operand
---@param k dgl.Operand
---@param v dgl.Operand
---@param options? { heads?: integer, causal?: boolean, mask?: dgl.Operand }
---@return dgl.Expression
function dgl.attention(q, k, v, options) end

---v · softmax(kᵀ q / √(D / heads)) for each head, from q `{D, Tq}`, k `{D, Tk}` and v `{Dv, Tk}` to `{Dv, Tq}`; a head is a block of neighbouring rows. With `causal`, query i sees the keys up to i + Tk − Tq, and a 0 in `mask`, which broadcasts to `{Tk, Tq}`, hides a key. A query that sees no key gives zeros.
---@param k dgl.Operand
---@param v dgl.Operand
---@param options? { heads?: integer, causal?: boolean, mask?: dgl.Operand }
---@return dgl.Expression
function Operand:attention(k, v, options) end

---The negative log-likelihood of `tags` in a linear-chain CRF, with emissions `{K, T}` and transitions `{K, K}` whose row is the next tag and column the previous. There are no start or end scores. Fewer than T tags use only that many columns, so a batch can hold padded sentences.
---@param emissions dgl.Operand
---@param transitions dgl.Operand
---@param tags integer[]|integer[][]
---@return dgl.Expression
function dgl.crf_loss(emissions, transitions, tags) end

---The negative log-likelihood of `tags` in a linear-chain CRF, with emissions `{K, T}` and transitions `{K, K}` whose row is the next tag and column the previous. There are no start or end scores. Fewer than T tags use only that many columns, so a batch can hold padded sentences.
---@param transitions dgl.Operand
---@param tags integer[]|integer[][]
---@return dgl.Expression
function Operand:crf_loss(transitions, tags) end

---The best tags under the scores of `crf_loss`, as a vector `{T}` of numbers from 1, by Viterbi's algorithm. Ties go to the lowest tag, from the last position back. It has no gradient.
---@param emissions dgl.Operand
---@param transitions dgl.Operand
---@return dgl.Expression
function dgl.crf_decode(emissions, transitions) end

---The best tags under the scores of `crf_loss`, as a vector `{T}` of numbers from 1, by Viterbi's algorithm. Ties go to the lowest tag, from the last position back. It has no gradient.
---@param transitions dgl.Operand
---@return dgl.Expression
function Operand:crf_decode(transitions) end

---−ln of the summed probability of the paths through log_probs `{K, T}` that spell `targets`, once runs of a label are merged and blanks removed. It is not divided by any length, and the columns need not be normalised.
---@param log_probs dgl.Operand
---@param targets integer[]|integer[][]
---@param blank? integer
---@return dgl.Expression
function dgl.ctc_loss(log_probs, targets, blank) end

---−ln of the summed probability of the paths through log_probs `{K, T}` that spell `targets`, once runs of a label are merged and blanks removed. It is not divided by any length, and the columns need not be normalised.
---@param targets integer[]|integer[][]
---@param blank? integer
---@return dgl.Expression
function Operand:ctc_loss(targets, blank) end

---x, held on `device`, such as "CPU" or "GPU:0". The gradient travels back.
---@param x dgl.Operand
---@param device string
---@return dgl.Expression
function dgl.to_device(x, device) end

---x, held on `device`, such as "CPU" or "GPU:0". The gradient travels back.
---@param device string
---@return dgl.Expression
function Operand:to_device(device) end
