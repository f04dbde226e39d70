/* The rows of device/functions.def, and broadcasting. */
#include "ops/elementwise.h"

#include "device/special.h"
#include "ops/bands.h"

/* Shorter items cost more to list than to compute. */
enum { SHORTEST_COLUMN = 8 };

int32_t dgl_elementwise_columns(const dgl_shape *shape) {
  return shape->dim[0] >= SHORTEST_COLUMN ? dgl_shape_span(shape, 1, shape->rank) : 1;
}

/* Widens y until x broadcasts to it. */
static bool widen(dgl_shape *y, const dgl_shape *x) {
  for (int d = 0; d < x->rank; d++) {
    if (x->dim[d] != y->dim[d] && x->dim[d] != 1 && y->dim[d] != 1) return false;
    dgl_shape_set(y, d, DGL_MAX(x->dim[d], y->dim[d]));
  }
  return true;
}

/* An operand that is one column of the result is read in place. Any other is first repeated in memory. */
static bool is_one_column(const dgl_shape *x, const dgl_shape *y) {
  return x->dim[0] == y->dim[0] && dgl_shape_true_rank(x) == 1 && dgl_elementwise_columns(y) > 1;
}

dgl_status dgl_elementwise_shape(dgl_form *f) {
  for (int k = 1; k < f->inputs; k++) {
    dgl_shape before = f->y;
    if (!widen(&f->y, &f->x[k]))
      return dgl_reject(f, "%s and %s do not broadcast", dgl_shape_text(&before).s, dgl_shape_text(&f->x[k]).s);
  }
  DGL_TRY(dgl_shape_check(f->env, &f->y));
  f->columns = dgl_elementwise_columns(&f->y);
  for (int k = 0; k < f->inputs; k++) {
    if (is_one_column(&f->x[k], &f->y))
      f->shared |= 1U << k;
    else if (!dgl_shape_fits(&f->x[k], &f->y))
      f->expand = true;
  }
  return dgl_use_function(f, f->op->function, f->attr[0], f->attr[1]);
}

static dgl_id broadcast(dgl_builder *b, dgl_id x, dgl_shape y) {
  return dgl_shape_fits(b->shape(b, x), &y) ? x : dgl_make_shaped(b, "broadcast", y, x);
}

/* Repeating each of a few numbers in memory would cost as much as the arithmetic, so a large result does without
 * fusion instead. Gives node 0 if operand k is not such numbers. */
static dgl_id with_numbers(dgl_builder *b, const dgl_request *r, dgl_shape y, int k) {
  enum { SHORTEST_RUN = 32, SMALLEST_RESULT = 16384 };
  dgl_function function = r->op->function;
  bool commutes = function == DGL_FN_add || function == DGL_FN_cmult;
  if (!commutes && (k == 0 || (function != DGL_FN_subtract && function != DGL_FN_cdiv))) return 0;
  dgl_shape x = dgl_shape_of(b, r->x[1 - k]), given = dgl_shape_of(b, r->x[k]), numbers = y;
  int leading = 0;
  while (leading < y.rank && given.dim[leading] == 1) numbers.dim[leading++] = 1;
  if (dgl_shape_span(&y, 0, leading) < SHORTEST_RUN ||
      (int64_t)dgl_shape_size(&y) * DGL_MAX(x.batch, given.batch) < SMALLEST_RESULT)
    return 0;
  dgl_id runs = leading == 1 && is_one_column(&x, &y) ? r->x[1 - k] : broadcast(b, r->x[1 - k], y);
  return dgl_make(b, "with_numbers", runs, broadcast(b, r->x[k], numbers), function);
}

dgl_id dgl_elementwise_expand(dgl_builder *b, const dgl_request *r) {
  dgl_shape y = dgl_shape_of(b, r->x[0]);
  for (int k = 1; k < r->inputs; k++) widen(&y, b->shape(b, r->x[k]));
  y.batch = 1;
  dgl_id x[3];
  for (int k = 1; k >= 0 && r->inputs == 2; k--) {
    dgl_id made = with_numbers(b, r, y, k);
    if (made) return made;
  }
  for (int k = 0; k < r->inputs; k++)
    x[k] = is_one_column(b->shape(b, r->x[k]), &y) ? r->x[k] : broadcast(b, r->x[k], y);
  dgl_request widened = *r;
  widened.x = x;
  return b->add(b, &widened);
}

static dgl_status broadcast_shape(dgl_form *f) {
  f->y = dgl_shape_from_attrs(f->attr);
  return DGL_OK;
}

static dgl_walk_command broadcast_walk(const dgl_form *f) { return dgl_plain_walk(&f->y, &f->x[0], &f->y, false); }

/* ---- with_numbers. An item is a run of x, or all of an x that is one column, and the number that goes with it. ----
 */

static dgl_status numbers_shape(dgl_form *f) {
  widen(&f->y, &f->x[1]);
  f->columns = dgl_shape_size(&f->x[1]);
  f->shared = !dgl_shape_fits(&f->x[0], &f->y);
  return DGL_OK;
}

static dgl_row_command numbers_command(const dgl_call *c, dgl_row_kernel kernel) {
  return (dgl_row_command){(int32_t)kernel, .work = c->y.size, .n = {c->y.size, (int32_t)c->form->attr[0]}};
}

static dgl_status numbers_forward(const dgl_call *c) {
  return dgl_run_bands(c, numbers_command(c, DGL_ROW_with_number), 1 << 1, (dgl_operand[]){c->x[0], c->x[1], c->y}, 3);
}

static dgl_status numbers_backward(const dgl_call *c) {
  const dgl_operand operand[] = {c->x[0], c->x[1], c->y, c->dy, c->dx[0], c->dx[1]};
  return dgl_sum_bands(c, numbers_command(c, DGL_ROW_with_number_slope), 1 << 1, operand, DGL_LENGTH(operand));
}

/* ---- Functions with a rule of their own ---- */

static dgl_status clamp_shape(dgl_form *f) {
  if (f->attr[0] > f->attr[1])
    return dgl_reject(f, "low must not be above high, got %g and %g", f->attr[0], f->attr[1]);
  return dgl_elementwise_shape(f);
}

static dgl_status unary_shape(dgl_form *f, dgl_function function, double k0) {
  f->columns = dgl_elementwise_columns(&f->y);
  return dgl_use_function(f, function, k0, 0);
}

static dgl_status gelu_shape(dgl_form *f) {
  return unary_shape(f, f->attr[0] != 0 ? DGL_FN_gelu_tanh : DGL_FN_gelu_erf, 0);
}

/* The slope takes one power less, which must be in range too. */
static dgl_status power_shape(dgl_form *f) {
  double n = f->attr[0];
  bool whole = n == floor(n) && fabs(n) < DGL_LARGEST_WHOLE_POWER;
  if (fabs(n) == 0.5) return unary_shape(f, n > 0 ? DGL_FN_half_power : DGL_FN_minus_half_power, 0);
  return unary_shape(f, n == 2 ? DGL_FN_square : whole ? DGL_FN_whole_power : DGL_FN_real_power, n);
}

static dgl_status stepped_shape(dgl_form *f) {
  f->expand = f->attr[0] != 0;
  return dgl_elementwise_shape(f);
}

dgl_id dgl_straight_through_expand(dgl_builder *b, const dgl_request *r) {
  return dgl_make(b, "straight_through", r->x[0], dgl_make(b, r->op->name, r->x[0]));
}

static dgl_id colwise_add_expand(dgl_builder *b, const dgl_request *r) {
  dgl_shape x = dgl_shape_of(b, r->x[0]), bias = dgl_shape_of(b, r->x[1]), column = dgl_vector_shape(x.dim[0]);
  if (!dgl_shape_fits(&bias, &column))
    return dgl_refuse(b, "%s is not a column of %s", dgl_shape_text(&bias).s, dgl_shape_text(&x).s);
  return dgl_make(b, "add", r->x[0], r->x[1]);
}

#define FUNCTION_ROW(title, formula, arguments, text)                                                                  \
  {.name = (title), .args = (arguments), .help = (text), DGL_FORMULA_ROW(formula, dgl_elementwise_shape)},
#define ROUNDING(formula)                                                                                              \
  DGL_STEPPED_ROW, .flags = DGL_ELEMENTWISE, .function = DGL_FN_##formula, .shape = stepped_shape

/* clang-format off */
const dgl_op dgl_elementwise_ops[] = {
#define DGL_FUNCTION(name, arguments, value, slope_a, slope_b, slope_c, help) FUNCTION_ROW(#name, name, arguments, help)
#include "device/functions.def"
  FUNCTION_ROW("sigmoid", logistic, "x:expr", "Another name for `logistic`.")
  FUNCTION_ROW("relu", rectify, "x:expr", "Another name for `rectify`.")
  {.name = "pow", .args = "x:expr y:number", .help = "xʸ elementwise. Small whole powers are as quick as products.",
   .flags = DGL_ELEMENTWISE, .shape = power_shape},
  {.name = "power", .args = "x:expr y:number", .flags = DGL_ELEMENTWISE, .shape = power_shape},
  {.name = "colwise_add", .args = "x:expr b:expr", .help = "x with the vector b added to each column.",
   .expand = colwise_add_expand},
  {.name = "gelu", .args = "x:expr approximation:none|tanh=none",
   .help = "x · (1 + erf(x / √2)) / 2. With \"tanh\", x · (1 + tanh(√(2 / π) · (x + 0.044715 x³))) / 2.",
   .flags = DGL_ELEMENTWISE, .shape = gelu_shape},
  {.name = "clamp", .args = "x:expr low:number high:number",
   .help = "min(max(x, `low`), `high`). The gradient passes where `low` ≤ x ≤ `high`.", DGL_FORMULA_ROW(clamped, clamp_shape)},
  {.name = "round", .help = "The nearest whole number, halves away from 0." DGL_MODE_HELP, ROUNDING(rounded)},
  {.name = "ceil", .help = "The nearest whole number that is not below x." DGL_MODE_HELP, ROUNDING(rounded_up)},
  {.name = "floor", .help = "The nearest whole number that is not above x." DGL_MODE_HELP, ROUNDING(rounded_down)},
  {.name = "with_numbers", .args = "x:expr numbers:expr function:int",
   .shape = numbers_shape, .forward = numbers_forward, .backward = numbers_backward},
  {.name = "broadcast", .args = "x:expr shape:shape",
   .shape = broadcast_shape, .walk = broadcast_walk, .forward = dgl_walk_forward, .backward = dgl_walk_backward},
  {0},
};
/* clang-format on */
