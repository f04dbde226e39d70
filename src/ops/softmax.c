/* Softmax and its loss. */
#include "ops/builder.h"
#include "ops/call.h"

static dgl_status by_columns(dgl_form *f) {
  f->columns = dgl_shape_span(&f->y, 1, f->y.rank);
  return DGL_OK;
}

static dgl_status softmax_shape(dgl_form *f) {
  f->expand = f->attr[0] != 1;
  return by_columns(f);
}

static dgl_id softmax_expand(dgl_builder *b, const dgl_request *r) {
  return dgl_along(b, "softmax", r->x[0], (int)r->attr[0]);
}
static dgl_status softmax_forward(const dgl_call *c) { return dgl_rows(c, softmax, c->y.size, c->x[0], c->y); }
static dgl_status softmax_backward(const dgl_call *c) {
  return dgl_rows(c, softmax_slope, c->y.size, c->y, c->dy, c->dx[0]);
}

static dgl_status log_softmax_forward(const dgl_call *c) { return dgl_rows(c, log_softmax, c->y.size, c->x[0], c->y); }
static dgl_status log_softmax_backward(const dgl_call *c) {
  return dgl_rows(c, log_softmax_slope, c->y.size, c->y, c->dy, c->dx[0]);
}

/* It keeps the maximum and the sum apart: a gradient rebuilt from their rounded total is off by 4e-4 at logits of 1e4.
 */
static dgl_status loss_shape(dgl_form *f) {
  if (dgl_shape_true_rank(&f->x[0]) > 1) return dgl_reject(f, "expected a vector, got %s", dgl_shape_text(&f->x[0]).s);
  f->y = dgl_vector_shape(1);
  f->index_limit = f->x[0].dim[0];
  f->saved = 2;
  return DGL_OK;
}

static dgl_status loss_forward(const dgl_call *c) {
  return dgl_rows(c, pick_loss, c->x[0].size, c->x[0], c->y, {.at = c->saved});
}
static dgl_status loss_backward(const dgl_call *c) {
  return dgl_rows(c, pick_loss_slope, c->x[0].size, c->x[0], {.at = c->saved}, c->dy, c->dx[0]);
}

/* clang-format off */
const dgl_op dgl_softmax_ops[] = {
  {.name = "softmax", .args = "x:expr d:dim=1", .help = "exp x / Σ exp x along dimension `d`.",
   .shape = softmax_shape, .expand = softmax_expand, .forward = softmax_forward, .backward = softmax_backward},
  {.name = "log_softmax", .args = "x:expr", .help = "x − ln Σ exp x along dimension 1.",
   .shape = by_columns, .forward = log_softmax_forward, .backward = log_softmax_backward},
  {.name = "pickneglogsoftmax", .args = "x:expr i:index", .help = "ln Σ exp x − x[i]: the loss of class `i`.",
   .shape = loss_shape, .forward = loss_forward, .backward = loss_backward},
  {0},
};
/* clang-format on */
