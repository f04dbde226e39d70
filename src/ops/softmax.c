/* Softmax, its logarithm and its sparse and bounded relatives. */
#include "ops/bands.h"
#include "ops/builder.h"
#include "ops/expect.h"

static dgl_status by_columns(dgl_form *f) {
  f->columns = dgl_shape_span(&f->y, 1, f->y.rank);
  return DGL_OK;
}

/* Many slices that would not fill a vector are turned into columns first. */
static dgl_status softmax_shape(dgl_form *f) {
  dgl_cut_into_slices(f, (int)f->attr[0] - 1, (int)f->attr[0]);
  f->expand = f->n[0] > 1 && f->n[0] < DGL_THIN && f->n[1] >= DGL_THIN;
  return DGL_OK;
}

static dgl_id softmax_expand(dgl_builder *b, const dgl_request *r) {
  return dgl_along(b, "softmax", r->x[0], (int)r->attr[0]);
}

static dgl_status softmax_forward(const dgl_call *c) {
  if (c->form->n[0] > 1) return dgl_over_slices(c, slice_softmax, 0, c->x[0], c->y);
  return dgl_rows(c, softmax, c->y.size, c->x[0], c->y);
}

static dgl_status softmax_backward(const dgl_call *c) {
  if (c->form->n[0] > 1) return dgl_over_slices(c, slice_softmax_slope, 0, c->y, c->dy, c->dx[0]);
  return dgl_rows(c, softmax_slope, c->y.size, c->y, c->dy, c->dx[0]);
}

static dgl_status log_softmax_forward(const dgl_call *c) { return dgl_rows(c, log_softmax, c->y.size, c->x[0], c->y); }
static dgl_status log_softmax_backward(const dgl_call *c) {
  return dgl_rows(c, log_softmax_slope, c->y.size, c->y, c->dy, c->dx[0]);
}

static dgl_status restricted_shape(dgl_form *f) {
  f->index_limit = f->x[0].dim[0];
  return dgl_expect_vector(f);
}

static dgl_status restricted_forward(const dgl_call *c) { return dgl_rows(c, restricted, c->y.size, c->x[0], c->y); }
static dgl_status restricted_backward(const dgl_call *c) {
  return dgl_rows(c, restricted_slope, c->y.size, c->y, c->dy, c->dx[0]);
}

static dgl_status sparsemax_shape(dgl_form *f) { return dgl_expect_vector(f); }
static dgl_status sparsemax_forward(const dgl_call *c) { return dgl_rows(c, sparsemax, c->y.size, c->x[0], c->y); }
static dgl_status sparsemax_backward(const dgl_call *c) {
  return dgl_rows(c, sparsemax_slope, c->y.size, c->y, c->dy, c->dx[0]);
}

static dgl_status constrained_shape(dgl_form *f) {
  f->saved = f->x[0].dim[0];
  return dgl_expect_vectors(f);
}

static dgl_status constrained_forward(const dgl_call *c) {
  return dgl_rows(c, constrained, c->y.size, c->x[0], c->x[1], c->y, {.at = c->saved});
}
static dgl_status constrained_backward(const dgl_call *c) {
  return dgl_rows(c, constrained_slope, c->y.size, c->y, {.at = c->saved}, c->dy, c->dx[0], c->dx[1]);
}

/* clang-format off */
const dgl_op dgl_softmax_ops[] = {
  {.name = "softmax", .args = "x:expr d:dim=1", .help = "exp x / Σ exp x along dimension `d`.",
   .shape = softmax_shape, .expand = softmax_expand, .forward = softmax_forward, .backward = softmax_backward},
  {.name = "log_softmax", .args = "x:expr", .help = "x − ln Σ exp x along dimension 1.",
   .shape = by_columns, .forward = log_softmax_forward, .backward = log_softmax_backward},
  {.name = "log_softmax", .args = "x:expr restriction:indices",
   .help = "The same for a vector, over the distinct indices in `restriction` alone. The other elements give −∞ and "
           "get no gradient.",
   .flags = DGL_MINUS_INFINITY,
   .shape = restricted_shape, .check = dgl_expect_sets, .forward = restricted_forward, .backward = restricted_backward,
   .sparse = 1},
  {.name = "sparsemax", .args = "x:expr", .help = "max(x − τ, 0) for a vector x, with τ such that the sum is 1.",
   .shape = sparsemax_shape, .forward = sparsemax_forward, .backward = sparsemax_backward},
  {.name = "constrained_softmax", .args = "x:expr u:expr",
   .help = "min(c · exp x, u) for vectors x and u, with c such that the sum is 1. The bounds u must sum to at least "
           "1, or the result is NaN.",
   .shape = constrained_shape, .forward = constrained_forward, .backward = constrained_backward},
  {0},
};
/* clang-format on */
