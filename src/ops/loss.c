/* Losses of a vector of scores against a class, a distribution or a count. */
#include "ops/builder.h"
#include "ops/expect.h"
#include "ops/ragged.h"

/* A kernel over `size` scores, whose number is the row's smoothing or margin. */
static dgl_row_command with_number(dgl_row_kernel kernel, int32_t size, double number) {
  return (dgl_row_command){.kernel = kernel, .n = {size}, .k = {(float)number}};
}

/* The number is the first attribute, which reads as 0 in a row that has none. */
#define run(c, name, ...)                                                                                              \
  dgl_run_rows(c, with_number(DGL_ROW_##name, (c)->x[0].size, (c)->form->attr[0]), (const dgl_operand[]){__VA_ARGS__}, \
               DGL_LENGTH(((const dgl_operand[]){__VA_ARGS__})))

static dgl_status class_shape(dgl_form *f) {
  f->y = dgl_vector_shape(1);
  f->index_limit = f->x[0].dim[0];
  return dgl_expect_vector(f);
}

/* ---- Cross entropy and the sparsemax loss, which save two numbers each ---- */

static dgl_status normalised_shape(dgl_form *f) {
  f->saved = 2;
  return class_shape(f);
}

static dgl_status cross_entropy_shape(dgl_form *f) {
  if (f->attr[0] < 0 || f->attr[0] > 1) return dgl_reject(f, "smoothing must be from 0 to 1, got %g", f->attr[0]);
  if (f->inputs > 1) DGL_TRY(dgl_expect_vectors(f));
  return normalised_shape(f);
}

static dgl_status pick_forward(const dgl_call *c) { return run(c, pick_loss, c->x[0], c->y, {.at = c->saved}); }
static dgl_status pick_backward(const dgl_call *c) {
  return run(c, pick_loss_slope, c->x[0], {.at = c->saved}, c->dy, c->dx[0]);
}

static dgl_status soft_forward(const dgl_call *c) {
  return run(c, soft_loss, c->x[0], c->x[1], c->y, {.at = c->saved});
}
static dgl_status soft_backward(const dgl_call *c) {
  return run(c, soft_loss_slope, c->x[0], c->x[1], {.at = c->saved}, c->dy, c->dx[0], c->dx[1]);
}

static dgl_status sparse_forward(const dgl_call *c) { return run(c, sparsemax_loss, c->x[0], c->y, {.at = c->saved}); }
static dgl_status sparse_backward(const dgl_call *c) {
  return run(c, sparsemax_loss_slope, c->x[0], {.at = c->saved}, c->dy, c->dx[0]);
}

/* ---- Hinges. hinge_dim runs the same kernels on the columns of all its items. ---- */

static dgl_status hinge_forward(const dgl_call *c) { return run(c, hinge, c->x[0], c->y); }
static dgl_status hinge_backward(const dgl_call *c) { return run(c, hinge_slope, c->x[0], c->dy, c->dx[0]); }

enum { DIMENSION, MARGIN };

static dgl_status hinge_dim_shape(dgl_form *f) {
  int d = (int)f->attr[DIMENSION];
  DGL_TRY(dgl_expect_matrix(f, 0, "x"));
  if (d > 2) return dgl_reject(f, "d must be 1 or 2, got %d", d);
  f->index_limit = f->n[0] = f->x[0].dim[d - 1];
  f->y = dgl_vector_shape(f->x[0].dim[2 - d]);
  f->expand = d == 2;
  if (f->indices == f->y.dim[0]) return DGL_OK;
  return dgl_reject(f, "expected an index for each %s of %s, got %d", d == 1 ? "column" : "row",
                    dgl_shape_text(&f->x[0]).s, f->indices);
}

static dgl_id hinge_dim_expand(dgl_builder *b, const dgl_request *r) {
  return dgl_make_indexed(b, "hinge_dim", &r->indices, dgl_swap_with_first(b, r->x[0], 2), 1, r->attr[MARGIN]);
}

/* The operands are x, one number for each of its columns, and dx if that exists. */
static dgl_status over_columns(const dgl_call *c, dgl_row_kernel kernel, dgl_span numbers, dgl_span dx) {
  int32_t rows = c->form->n[0];
  dgl_span x = c->x[0].at;
  dgl_call columns = *c;
  columns.count = c->first[c->count];
  dgl_row_command command = with_number(kernel, rows, c->form->attr[MARGIN]);
  DGL_TRY(dgl_one_index_each(c, columns.count, c->index, &command));
  DGL_TRY(dgl_list_columns(c, 0, rows, &x));
  DGL_TRY(dgl_list_columns(c, 0, 1, &numbers));
  if (dgl_span_exists(&dx)) DGL_TRY(dgl_list_columns(c, 0, rows, &dx));
  return dgl_run_rows(&columns, command, (dgl_operand[]){{x}, {numbers}, {dx, .add = true}}, 3);
}

static dgl_status hinge_dim_forward(const dgl_call *c) {
  return over_columns(c, DGL_ROW_hinge, c->y.at, (dgl_span){0});
}

static dgl_status hinge_dim_backward(const dgl_call *c) {
  dgl_span dx;
  DGL_TRY(dgl_open_gradient(c, 0, &dx));
  DGL_TRY(over_columns(c, DGL_ROW_hinge_slope, c->dy.at, dx));
  return dgl_close_gradient(c, 0, dx);
}

/* ---- Poisson ---- */

/* Counts travel as indices, so that they split no batch. Those count from 1, and so arrive one too low. */
static dgl_id poisson_expand(dgl_builder *b, const dgl_request *r) {
  dgl_indices counts = r->indices;
  int32_t *count = dgl_arena_array(b->scratch, int32_t, counts.lists);
  if (!count) {
    b->status = DGL_ENOMEM;
    return 0;
  }
  for (int32_t i = 0; i < counts.lists; i++) {
    count[i] = counts.at[i] + 1;
    if (count[i] < 0 || count[i] == INT32_MAX)
      return dgl_refuse(b, "count must be from 0 to %d, got %d", INT32_MAX - 1, count[i]);
  }
  counts.at = count;
  return dgl_make_indexed(b, "poisson", &counts, r->x[0]);
}

static dgl_status poisson_shape(dgl_form *f) {
  f->y = dgl_vector_shape(1);
  f->index_limit = INT32_MAX;
  f->saved = 1;
  if (dgl_shape_size(&f->x[0]) == 1) return DGL_OK;
  return dgl_reject(f, "expected a scalar, got %s", dgl_shape_text(&f->x[0]).s);
}

static dgl_status poisson_forward(const dgl_call *c) { return run(c, poisson, c->x[0], c->y, {.at = c->saved}); }
static dgl_status poisson_backward(const dgl_call *c) {
  return run(c, poisson_slope, {.at = c->saved}, c->dy, c->dx[0]);
}

/* clang-format off */
const dgl_op dgl_loss_ops[] = {
  {.name = "pickneglogsoftmax", .args = "x:expr i:index", .help = "ln Σ exp x − x[i]: the loss of class `i`.",
   .shape = normalised_shape, .forward = pick_forward, .backward = pick_backward},
  {.name = "cross_entropy", .args = "x:expr target:index { smoothing:number=0 }",
   .help = "−Σ q ⊙ log_softmax(x) for a vector x of n scores, where q = (1 − smoothing) · t + smoothing / n and t is "
           "one-hot at `target`. Without smoothing it is `pickneglogsoftmax`.",
   .shape = cross_entropy_shape, .forward = pick_forward, .backward = pick_backward},
  {.name = "cross_entropy", .args = "x:expr target:expr { smoothing:number=0 }",
   .help = "The same with the vector `target` as t. It need not sum to 1, and gets a gradient.",
   .shape = cross_entropy_shape, .forward = soft_forward, .backward = soft_backward},
  {.name = "sparsemax_loss", .args = "x:expr support:indices",
   .help = "(p − q) · x + (Σ q² − Σ p²) / 2, where p = sparsemax(x) and q is uniform on the distinct indices in "
           "`support`. The gradient is p − q.",
   .shape = normalised_shape, .check = dgl_expect_sets, .forward = sparse_forward, .backward = sparse_backward},
  {.name = "hinge", .args = "x:expr i:index m:number=1",
   .help = "Σ max(0, x[j] − x[i] + m) over j ≠ i. A term that is exactly 0 passes no gradient.",
   .shape = class_shape, .forward = hinge_forward, .backward = hinge_backward},
  {.name = "hinge_dim", .args = "x:expr indices:indices d:dim=1 m:number=1",
   .help = "A vector with the `hinge` of each column of a matrix, or of each row if `d` is 2. `indices` has the right "
           "class of each.",
   .flags = DGL_RAGGED | DGL_COUNTED, .shape = hinge_dim_shape, .expand = hinge_dim_expand,
   .forward = hinge_dim_forward, .backward = hinge_dim_backward, .scatters = 1},
  {.name = "poisson_loss", .args = "x:expr count:index",
   .help = "exp x − count · x + ln(count!), for a scalar x that is the logarithm of the rate. `count` may be 0.",
   .expand = poisson_expand},
  {.name = "poisson", .args = "x:expr count:index",
   .shape = poisson_shape, .forward = poisson_forward, .backward = poisson_backward},
  {0},
};
/* clang-format on */
