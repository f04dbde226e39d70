/* Reductions over elements, dimensions and the batch. */
#include "ops/bands.h"
#include "ops/builder.h"

/* What is reduced is a set: a bit for each dimension, and then one for the batch. */
enum { ALL_DIMENSIONS = (1 << DGL_MAX_RANK) - 1, THE_BATCH = 1 << DGL_MAX_RANK };

static dgl_shape without(dgl_shape shape, int32_t set) {
  for (int d = DGL_MAX_RANK - 1; d >= 0; d--)
    if (set >> d & 1) dgl_shape_drop(&shape, d);
  if (set & THE_BATCH) shape.batch = 1;
  return shape;
}

/* The same elements as `without`, with each dimension left in its place. */
static dgl_shape flattened(dgl_shape shape, int32_t set) {
  for (int d = 0; d < DGL_MAX_RANK; d++)
    if (set >> d & 1) shape.dim[d] = 1;
  if (set & THE_BATCH) shape.batch = 1;
  return shape;
}

/* If the dimensions of the set are neighbours, each item is n[1] slices of n[0] elements that reduce to one slice, and
 * the later dimensions are columns. */
static void cut_into_slices(dgl_form *f, int32_t set) {
  int first = 0, end = DGL_MAX_RANK;
  while (end > 0 && !(set >> (end - 1) & 1)) end--;
  while (first < end && !(set >> first & 1)) first++;
  if (set == (1 << end) - (1 << first)) dgl_cut_into_slices(f, first, end);
}

/* ---- Sums, divided by n[3]. n[2] is the set. ---- */

static dgl_status sum_shape(dgl_form *f, int32_t set, int32_t divisor) {
  f->y = without(f->y, set);
  f->n[2] = set;
  f->n[3] = divisor;
  cut_into_slices(f, set);
  return DGL_OK;
}

static dgl_status sum_elems_shape(dgl_form *f) { return sum_shape(f, ALL_DIMENSIONS, 1); }
static dgl_status sum_batches_shape(dgl_form *f) { return sum_shape(f, THE_BATCH, 1); }
static dgl_status sum_over_shape(dgl_form *f) { return sum_shape(f, (int32_t)f->attr[0], (int32_t)f->attr[1]); }

static dgl_walk_command sum_walk(const dgl_form *f) {
  dgl_shape x = f->columns ? dgl_matrix_shape(f->n[0], f->n[1]) : f->x[0];
  dgl_shape y = f->columns ? dgl_vector_shape(f->n[0]) : flattened(x, f->n[2]);
  dgl_walk_command walk = dgl_plain_walk(&x, &x, &y, f->n[2] & THE_BATCH);
  walk.scale = (float)(1.0 / f->n[3]);
  return walk;
}

/* ---- Kernels along one dimension, and the deviation, whose sizes are the form's ---- */

static dgl_status along_shape(dgl_form *f, int32_t saved_slices) {
  int32_t set = 1 << ((int)f->attr[0] - 1);
  cut_into_slices(f, set);
  if (f->n[0] > INT32_MAX / saved_slices) return dgl_reject(f, "%s is too large", dgl_shape_text(&f->y).s);
  f->y = without(f->y, set);
  f->saved = saved_slices * f->n[0];
  return DGL_OK;
}

static dgl_status extreme_shape(dgl_form *f) { return along_shape(f, 1); }
static dgl_status max_forward(const dgl_call *c) {
  return dgl_over_slices(c, extreme, 1, c->x[0], c->y, {.at = c->saved});
}
static dgl_status min_forward(const dgl_call *c) {
  return dgl_over_slices(c, extreme, -1, c->x[0], c->y, {.at = c->saved});
}
static dgl_status extreme_backward(const dgl_call *c) {
  return dgl_over_slices(c, extreme_slope, 0, {.at = c->saved}, c->dy, c->dx[0]);
}

static dgl_status logsumexp_shape(dgl_form *f) { return along_shape(f, 2); }
static dgl_status logsumexp_forward(const dgl_call *c) {
  return dgl_over_slices(c, logsumexp, 0, c->x[0], c->y, {.at = c->saved});
}
static dgl_status logsumexp_backward(const dgl_call *c) {
  return dgl_over_slices(c, logsumexp_slope, 0, c->x[0], {.at = c->saved}, c->dy, c->dx[0]);
}

static dgl_status cumsum_shape(dgl_form *f) {
  cut_into_slices(f, 1 << ((int)f->attr[0] - 1));
  return DGL_OK;
}

static dgl_status cumsum_forward(const dgl_call *c) { return dgl_over_slices(c, running_sum, 1, c->x[0], c->y); }

/* The kernel reads back its own sums, so it cannot add them to a gradient in place. */
static dgl_status cumsum_backward(const dgl_call *c) {
  if (!c->dx[0].add) return dgl_over_slices(c, running_sum, -1, c->dy, c->dx[0]);
  dgl_span sums = dgl_strided(dgl_temporary(c, (size_t)c->count * (size_t)c->dy.size), c->dy.size);
  if (!sums.base) return DGL_ENOMEM;
  DGL_TRY(dgl_over_slices(c, running_sum, -1, c->dy, {.at = sums}));
  return dgl_copy(c, c->count, c->dx[0], sums);
}

/* Over leading dimensions. n[2] is the divisor, or 0 for the norm. */
static dgl_status deviation_over(dgl_form *f, int32_t set, int32_t divisor) {
  cut_into_slices(f, set);
  f->y = without(f->y, set);
  f->n[2] = divisor;
  return DGL_OK;
}

static dgl_status l2_norm_shape(dgl_form *f) { return deviation_over(f, ALL_DIMENSIONS, 0); }
static dgl_status deviation_shape(dgl_form *f) { return deviation_over(f, (int32_t)f->attr[0], (int32_t)f->attr[1]); }
static dgl_status deviation_forward(const dgl_call *c) { return dgl_over_slices(c, deviation, 0, c->x[0], c->y); }
static dgl_status deviation_backward(const dgl_call *c) {
  return dgl_over_slices(c, deviation_slope, 0, c->x[0], c->y, c->dy, c->dx[0]);
}

static dgl_status squares_forward(const dgl_call *c) {
  dgl_row_command command = {DGL_ROW_squared_norm, .work = c->x[0].size, .n = {c->x[0].size}};
  return dgl_sum_bands(c, command, 0, (const dgl_operand[]){c->x[0], c->y}, 2);
}

static dgl_status squares_backward(const dgl_call *c) {
  dgl_row_command command = {DGL_ROW_squared_norm_slope, .work = c->x[0].size, .n = {c->x[0].size}};
  return dgl_run_bands(c, command, 1 << 1, (const dgl_operand[]){c->x[0], c->dy, c->dx[0]}, 3);
}

/* ---- Statistics, as compositions ---- */

typedef struct {
  dgl_id x;
  int32_t set;
  int32_t count, divisor; /* the values that go into one result, and the N of the formulas */
} sample;

static sample sample_of(const dgl_builder *b, dgl_id x, int32_t set) {
  dgl_shape all = dgl_shape_of(b, x), kept = flattened(all, set);
  int32_t count = dgl_shape_total(&all) / dgl_shape_total(&kept);
  return (sample){x, set, count, count};
}

static sample elements(const dgl_builder *b, const dgl_request *r) { return sample_of(b, r->x[0], ALL_DIMENSIONS); }
static sample batches(const dgl_builder *b, const dgl_request *r) { return sample_of(b, r->x[0], THE_BATCH); }

/* The attributes start with `dims`. */
static sample dimensions(dgl_builder *b, const dgl_request *r, double batch, double n) {
  dgl_shape dims = dgl_shape_from_attrs(r->attr);
  int32_t set = batch != 0 ? THE_BATCH : 0;
  if (dims.batch) (void)dgl_refuse(b, "dims has no field `batch`; give true as the argument `batch`");
  if (n < 0) (void)dgl_refuse(b, "n must be at least 0, got %.0f", n);
  for (int i = 0; i < dims.rank; i++) {
    int d = dims.dim[i];
    if (d > DGL_MAX_RANK)
      (void)dgl_refuse(b, "dimension %d is past the limit of %d", d, DGL_MAX_RANK);
    else if (set >> (d - 1) & 1)
      (void)dgl_refuse(b, "dimension %d is listed twice", d);
    else
      set |= 1 << (d - 1);
  }
  sample s = sample_of(b, r->x[0], set);
  if (n > 0) s.divisor = (int32_t)n;
  return s;
}

static dgl_id mean(dgl_builder *b, sample s) {
  return dgl_make(b, s.set & THE_BATCH ? "sum_over_batch" : "sum_over", s.x, s.set, s.divisor);
}

static dgl_id moment(dgl_builder *b, sample s, double r) {
  if (r < 1) return dgl_refuse(b, "r must be at least 1, got %.0f", r);
  s.x = dgl_make(b, "power", s.x, r);
  return mean(b, s);
}

static dgl_id centred(dgl_builder *b, sample s) {
  dgl_shape kept = flattened(dgl_shape_of(b, s.x), s.set);
  return dgl_make(b, "subtract", s.x, dgl_make_shaped(b, "reshape", kept, mean(b, s)));
}

static dgl_id deviation(dgl_builder *b, sample s) {
  bool leading = s.set < THE_BATCH && (s.set & (s.set + 1)) == 0;
  if (leading) return dgl_make(b, "deviation", s.x, s.set, s.divisor);
  s.x = centred(b, s);
  if (s.divisor == s.count) s.x = centred(b, s); /* removes the rounding error of the mean */
  return dgl_make(b, "root_of_variance", moment(b, s, 2));
}

static dgl_id mean_elems(dgl_builder *b, const dgl_request *r) { return mean(b, elements(b, r)); }
static dgl_id mean_batches(dgl_builder *b, const dgl_request *r) { return mean(b, batches(b, r)); }
static dgl_id moment_elems(dgl_builder *b, const dgl_request *r) { return moment(b, elements(b, r), r->attr[0]); }
static dgl_id moment_batches(dgl_builder *b, const dgl_request *r) { return moment(b, batches(b, r), r->attr[0]); }
static dgl_id std_elems(dgl_builder *b, const dgl_request *r) { return deviation(b, elements(b, r)); }
static dgl_id std_batches(dgl_builder *b, const dgl_request *r) { return deviation(b, batches(b, r)); }
static dgl_id average_cols(dgl_builder *b, const dgl_request *r) { return mean(b, sample_of(b, r->x[0], 1 << 1)); }

static dgl_id sum_dim(dgl_builder *b, const dgl_request *r) {
  return mean(b, dimensions(b, r, r->attr[DGL_SHAPE_ATTRS], 1));
}

static dgl_id mean_dim(dgl_builder *b, const dgl_request *r) {
  const double *rest = r->attr + DGL_SHAPE_ATTRS;
  return mean(b, dimensions(b, r, rest[0], rest[1]));
}

static dgl_id moment_dim(dgl_builder *b, const dgl_request *r) {
  const double *rest = r->attr + DGL_SHAPE_ATTRS;
  return moment(b, dimensions(b, r, rest[1], rest[2]), rest[0]);
}

static dgl_id std_dim(dgl_builder *b, const dgl_request *r) {
  const double *rest = r->attr + DGL_SHAPE_ATTRS;
  return deviation(b, dimensions(b, r, rest[0], rest[1]));
}

#define SUMS .walk = sum_walk, .forward = dgl_walk_forward, .backward = dgl_walk_backward
#define DEVIATES .forward = deviation_forward, .backward = deviation_backward
#define OVER_DIMS " over `dims`, which are dropped, and over the batch if `batch` is true."
#define WITH_N " An `n` above 0 replaces the number of values, which suits inputs padded with zeros."

/* clang-format off */
const dgl_op dgl_reduce_ops[] = {
  {.name = "sum_over", .args = "x:expr set:int divisor:int", .shape = sum_over_shape, SUMS},
  {.name = "sum_over_batch", .args = "x:expr set:int divisor:int", .flags = DGL_WHOLE, .shape = sum_over_shape, SUMS},
  {.name = "deviation", .args = "x:expr set:int divisor:int", .shape = deviation_shape, DEVIATES},

  {.name = "sum_elems", .args = "x:expr", .help = "The sum of the elements.", .shape = sum_elems_shape, SUMS},
  {.name = "mean_elems", .args = "x:expr", .help = "The mean of the elements.", .expand = mean_elems},
  {.name = "moment_elems", .args = "x:expr r:int", .help = "The mean of xʳ, for r ≥ 1. It is not centred.", .expand = moment_elems},
  {.name = "std_elems", .args = "x:expr", .help = "The standard deviation of the elements, dividing by N and not N − 1.",
   .expand = std_elems},

  {.name = "sum_batches", .args = "x:expr", .help = "The sum over the batch.",
   .flags = DGL_WHOLE, .shape = sum_batches_shape, SUMS},
  {.name = "mean_batches", .args = "x:expr", .help = "The mean over the batch.", .expand = mean_batches},
  {.name = "moment_batches", .args = "x:expr r:int", .help = "The mean of xʳ over the batch, for r ≥ 1.", .expand = moment_batches},
  {.name = "std_batches", .args = "x:expr", .help = "The standard deviation over the batch, dividing by N and not N − 1.",
   .expand = std_batches},

  {.name = "sum_dim", .args = "x:expr dims:ints batch:bool=false", .help = "The sum" OVER_DIMS, .expand = sum_dim},
  {.name = "mean_dim", .args = "x:expr dims:ints batch:bool=false n:int=0", .help = "The mean" OVER_DIMS WITH_N, .expand = mean_dim},
  {.name = "moment_dim", .args = "x:expr dims:ints r:int batch:bool=false n:int=0",
   .help = "The mean of xʳ" OVER_DIMS WITH_N, .expand = moment_dim},
  {.name = "std_dim", .args = "x:expr dims:ints batch:bool=false n:int=0",
   .help = "The standard deviation" OVER_DIMS WITH_N, .expand = std_dim},
  {.name = "average_cols", .args = "x:expr", .help = "The mean of the columns: `mean_dim(x, 2)`.", .expand = average_cols},

  {.name = "max_dim", .args = "x:expr d:dim=1",
   .help = "The largest along dimension `d`, which is dropped. A tie gives its gradient to the first.",
   .shape = extreme_shape, .forward = max_forward, .backward = extreme_backward, .sparse = 1},
  {.name = "min_dim", .args = "x:expr d:dim=1",
   .help = "The smallest along dimension `d`, which is dropped. A tie gives its gradient to the first.",
   .shape = extreme_shape, .forward = min_forward, .backward = extreme_backward, .sparse = 1},
  {.name = "logsumexp_dim", .args = "x:expr d:dim=1",
   .help = "ln Σ exp x along dimension `d`, which is dropped. If every term is −∞, so is the result, with a gradient of 0.",
   .shape = logsumexp_shape, .forward = logsumexp_forward, .backward = logsumexp_backward},
  {.name = "cumsum", .args = "x:expr d:dim=1", .help = "The running sum along dimension `d`: y[k] = x[1] + … + x[k].",
   .shape = cumsum_shape, .forward = cumsum_forward, .backward = cumsum_backward},
  {.name = "squared_norm", .args = "x:expr", .help = "Σ x².",
   .shape = l2_norm_shape, .forward = squares_forward, .backward = squares_backward},
  {.name = "l2_norm", .args = "x:expr", .help = "√(Σ x²), even where the squares would overflow. The gradient at 0 is 0.",
   .shape = l2_norm_shape, DEVIATES},
  {0},
};
/* clang-format on */
