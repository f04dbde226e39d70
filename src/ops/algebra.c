/* Tensor contractions, circular convolution, and functions of square matrices, which go through the host. */
#include "base/lapack.h"
#include "device/rows/chunk.h"
#include "ops/builder.h"
#include "ops/call.h"

/* ---- Contractions ---- */

static dgl_status expect_operand(dgl_form *f, int k, const char *name, dgl_shape wanted) {
  if (k >= f->inputs || dgl_shape_fits(&f->x[k], &wanted)) return DGL_OK;
  return dgl_reject(f, "with x of %s, %s must be %s, got %s", dgl_shape_text(&f->x[0]).s, name,
                    dgl_shape_text(&wanted).s, dgl_shape_text(&f->x[k]).s);
}

static dgl_status contract_last(dgl_form *f) {
  const dgl_shape *x = &f->x[0];
  if (dgl_shape_true_rank(x) > 3) return dgl_reject(f, "expected {I, J, K}, got %s", dgl_shape_text(x).s);
  f->y = dgl_matrix_shape(x->dim[0], x->dim[1]);
  return expect_operand(f, 1, "y", dgl_vector_shape(x->dim[2]));
}

static dgl_status once_shape(dgl_form *f) {
  DGL_TRY(contract_last(f));
  return expect_operand(f, 2, "b", f->y);
}

static dgl_status twice_shape(dgl_form *f) {
  DGL_TRY(contract_last(f));
  DGL_TRY(expect_operand(f, 2, "z", dgl_vector_shape(f->y.dim[1])));
  f->y = dgl_vector_shape(f->y.dim[0]);
  return expect_operand(f, 3, "b", f->y);
}

/* Operand k as a vector, or no node if it was left out. */
static dgl_id flat_operand(dgl_builder *b, const dgl_request *r, int k) {
  if (k >= r->inputs) return 0;
  dgl_shape shape = dgl_shape_of(b, r->x[k]);
  return shape.rank == 1 ? r->x[k] : dgl_make_shaped(b, "reshape", dgl_vector_shape(dgl_shape_size(&shape)), r->x[k]);
}

static dgl_id once_expand(dgl_builder *b, const dgl_request *r) {
  dgl_shape x = dgl_shape_of(b, r->x[0]);
  dgl_id y = flat_operand(b, r, 1), bias = flat_operand(b, r, 2);
  /* A weight is always the same matrix to the products that share it, and an {I, J} may be used as it is elsewhere. */
  dgl_id product = x.dim[2] > 1 ? dgl_make(b, "flattened_matmul", r->x[0], y, bias)
                                : dgl_make(b, "matmul", flat_operand(b, r, 0), y, bias);
  return dgl_make_shaped(b, "reshape", dgl_matrix_shape(x.dim[0], x.dim[1]), product);
}

static dgl_id twice_expand(dgl_builder *b, const dgl_request *r) {
  dgl_id matrix = dgl_make(b, "contract3d_1d", r->x[0], r->x[1]), z = flat_operand(b, r, 2);
  return dgl_make(b, "matmul", matrix, z, flat_operand(b, r, 3));
}

static dgl_status check_pair(dgl_form *f, int rank, const char *noun) {
  if (dgl_shape_true_rank(&f->x[0]) <= rank && dgl_shape_fits(&f->x[0], &f->x[1])) return DGL_OK;
  return dgl_reject(f, "expected two %s of one shape, got %s and %s", noun, dgl_shape_text(&f->x[0]).s,
                    dgl_shape_text(&f->x[1]).s);
}

static dgl_status trace_shape(dgl_form *f) {
  f->y = dgl_vector_shape(1);
  return check_pair(f, 2, "matrices");
}

static dgl_id trace_expand(dgl_builder *b, const dgl_request *r) {
  return dgl_make(b, "sum_elems", dgl_make(b, "cmult", r->x[0], r->x[1]));
}

/* ---- Circular convolution and correlation, whose gradients are again one or the other ---- */

static dgl_status circular_shape(dgl_form *f) { return check_pair(f, 1, "vectors"); }

static dgl_status term_by_term(const dgl_call *c, bool correlate, dgl_operand u, dgl_operand v, dgl_operand y) {
  int32_t padded = (y.size + DGL_TILE - 1) / DGL_TILE * DGL_TILE;
  dgl_operand room;
  DGL_TRY(dgl_room_for_each(c, 4 * (int64_t)sizeof(float) * padded, &room));
  dgl_row_command command = {DGL_ROW_short_circular, .work = padded * padded / 8, .n = {y.size, padded, correlate}};
  return dgl_run_rows(c, command, (const dgl_operand[]){u, v, y, room}, 4);
}

static dgl_status by_transform(const dgl_call *c, bool correlate, dgl_operand u, dgl_operand v, dgl_operand y) {
  int32_t levels = 0;
  while ((int64_t)DGL_CHUNK << levels < y.size) levels++;
  int32_t chunks = 1 << levels;
  dgl_call once = *c;
  once.count = 1;
  dgl_operand roots, room;
  DGL_TRY(dgl_room_for_each(&once, chunks * (int64_t)sizeof(dgl_complex), &roots));
  DGL_TRY(dgl_room_for_each(c, 2 * (int64_t)sizeof(dgl_chunk) * chunks, &room));
  DGL_TRY(dgl_rows(&once, circular_roots, chunks, roots));
  roots.at.step = 0;
  dgl_row_command command = {DGL_ROW_circular, .work = (int64_t)room.size * (levels + 1),
                             .n = {y.size, levels, correlate}};
  return dgl_run_rows(c, command, (const dgl_operand[]){u, v, y, roots, room}, 5);
}

static dgl_status circular(const dgl_call *c, bool correlate, dgl_operand u, dgl_operand v, dgl_operand y) {
  enum { LONGEST_DIRECT = 288 }; /* where the two take as long */
  return dgl_wanted(&y) ? (y.size <= LONGEST_DIRECT ? term_by_term : by_transform)(c, correlate, u, v, y) : DGL_OK;
}

static dgl_status conv_forward(const dgl_call *c) { return circular(c, false, c->x[0], c->x[1], c->y); }
static dgl_status corr_forward(const dgl_call *c) { return circular(c, true, c->x[0], c->x[1], c->y); }

static dgl_status conv_backward(const dgl_call *c) {
  DGL_TRY(circular(c, true, c->x[1], c->dy, c->dx[0]));
  return circular(c, true, c->x[0], c->dy, c->dx[1]);
}

static dgl_status corr_backward(const dgl_call *c) {
  DGL_TRY(circular(c, true, c->dy, c->x[1], c->dx[0]));
  return circular(c, false, c->x[0], c->dy, c->dx[1]);
}

/* ---- Square matrices ---- */

static int32_t side(const dgl_call *c) { return c->form->x[0].dim[0]; }

static dgl_status square_shape(dgl_form *f) {
  const dgl_shape *x = &f->x[0];
  if (dgl_shape_true_rank(x) <= 2 && x->dim[0] == x->dim[1]) return DGL_OK;
  return dgl_reject(f, "expected a square matrix, got %s", dgl_shape_text(x).s);
}

static dgl_status fetch_inverses(const dgl_call *c, float **inverse) {
  DGL_TRY(dgl_fetch(c, c->x[0], inverse));
  return dgl_invert(c->scratch, c->count, side(c), *inverse, *inverse, NULL);
}

static dgl_status inverse_forward(const dgl_call *c) {
  float *y;
  DGL_TRY(fetch_inverses(c, &y));
  return dgl_deliver(c, c->y, y);
}

/* dx = -y' dy y'. */
static dgl_status inverse_backward(const dgl_call *c) {
  float *y, *slope, *half = dgl_arena_array(c->scratch, float, (size_t)c->count *(size_t)c->y.size);
  if (!half) return DGL_ENOMEM;
  DGL_TRY(dgl_fetch(c, c->y, &y));
  DGL_TRY(dgl_fetch(c, c->dy, &slope));
  DGL_TRY(dgl_multiply_squares(c->device->env, c->count, side(c), -1, y, true, slope, false, half));
  DGL_TRY(dgl_multiply_squares(c->device->env, c->count, side(c), 1, half, false, y, true, slope));
  return dgl_deliver(c, c->dx[0], slope);
}

static dgl_status logdet_shape(dgl_form *f) {
  f->y = dgl_vector_shape(1);
  return square_shape(f);
}

static dgl_status logdet_forward(const dgl_call *c) {
  float *x, *y = dgl_arena_array(c->scratch, float, c->count);
  if (!y) return DGL_ENOMEM;
  DGL_TRY(dgl_fetch(c, c->x[0], &x));
  DGL_TRY(dgl_invert(c->scratch, c->count, side(c), x, NULL, y));
  return dgl_deliver(c, c->y, y);
}

/* dx = dy times the transposed inverse. */
static dgl_status logdet_backward(const dgl_call *c) {
  float *slope, *dy;
  DGL_TRY(fetch_inverses(c, &slope));
  DGL_TRY(dgl_fetch(c, c->dy, &dy));
  int32_t n = side(c), size = c->x[0].size;
  for (ptrdiff_t m = 0; m < c->count; m++)
    for (int32_t i = 0; i < size; i++) slope[m * size + i] *= dy[m];
  dgl_walk_command transposed = {2, {n, n}, {n, 1}, {1, n}, 1, c->dx[0].add, .y = c->dx[0].at};
  DGL_TRY(dgl_upload_items(c, slope, size, &transposed.x));
  return c->device->walk(c->device, c->count, &transposed);
}

#define BY_TRANSFORM "A long one takes about n log n steps, by a Fourier transform in doubles."

/* clang-format off */
const dgl_op dgl_algebra_ops[] = {
  {.name = "contract3d_1d", .args = "x:expr y:expr b:expr?",
   .help = "b[i,j] + Σ x[i,j,k] · y[k]: `{I, J, K}` and `{K}` give `{I, J}`.", .shape = once_shape, .expand = once_expand},
  {.name = "contract3d_1d_1d", .args = "x:expr y:expr z:expr b:expr?",
   .help = "b[i] + Σ x[i,j,k] · y[k] · z[j]: `{I, J, K}`, `{K}` and `{J}` give `{I}`.",
   .shape = twice_shape, .expand = twice_expand},
  {.name = "trace_of_product", .args = "x:expr y:expr",
   .help = "trace(x yᵀ), which is Σ x ⊙ y, for matrices of one shape. Note the transpose.",
   .shape = trace_shape, .expand = trace_expand},
  {.name = "circ_conv", .args = "u:expr v:expr",
   .help = "The circular convolution of two vectors of n: y[k] = Σ u[i] · v[(k − i) mod n + 1]. " BY_TRANSFORM,
   .shape = circular_shape, .forward = conv_forward, .backward = conv_backward},
  {.name = "circ_corr", .args = "u:expr v:expr",
   .help = "The circular correlation of two vectors of n: y[k] = Σ u[i] · v[(k + i − 2) mod n + 1]. " BY_TRANSFORM,
   .shape = circular_shape, .forward = corr_forward, .backward = corr_backward},
  {.name = "inverse", .args = "x:expr",
   .help = "The inverse of a square matrix; all NaN if it is singular. It runs on the CPU, and needs OpenBLAS.",
   .shape = square_shape, .forward = inverse_forward, .backward = inverse_backward},
  {.name = "logdet", .args = "x:expr",
   .help = "ln det x for any square matrix, also where det x would overflow: −∞ if x is singular, and NaN if det x < 0. "
           "It runs on the CPU, and needs OpenBLAS.",
   .shape = logdet_shape, .forward = logdet_forward, .backward = logdet_backward},
  {0},
};
/* clang-format on */
