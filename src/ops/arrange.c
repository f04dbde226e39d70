/* Rearranging and cutting by fixed positions. A window is a formula, so it costs nothing once fused into its user. */
#include "ops/call.h"
#include "ops/elementwise.h"

static dgl_status identity_shape(dgl_form *f) {
  f->columns = dgl_elementwise_columns(&f->y);
  return dgl_use_window(f, 0);
}

static dgl_status reshape_shape(dgl_form *f) {
  const dgl_shape *x = &f->x[0];
  f->y = dgl_shape_from_attrs(f->attr);
  if (f->y.batch == 1 && dgl_shape_size(&f->y) == dgl_shape_size(x)) f->y.batch = x->batch;
  if (dgl_shape_total(&f->y) != dgl_shape_total(x))
    return dgl_reject(f, "%s and %s differ in size", dgl_shape_text(x).s, dgl_shape_text(&f->y).s);
  f->expand = f->y.batch != x->batch;
  return identity_shape(f);
}

static dgl_id reshape_expand(dgl_builder *b, const dgl_request *r) {
  return dgl_make_shaped(b, "rebatch", dgl_shape_from_attrs(r->attr), r->x[0]);
}

static dgl_status rebatch_shape(dgl_form *f) {
  f->y = dgl_shape_from_attrs(f->attr);
  return DGL_OK;
}

static dgl_status rebatch_forward(const dgl_call *c) { return dgl_copy(c, c->count, c->y, c->x[0].at); }
static dgl_status rebatch_backward(const dgl_call *c) { return dgl_copy(c, c->count, c->dx[0], c->dy.at); }

static dgl_status range_shape(dgl_form *f) {
  int first = (int)f->attr[0], last = (int)f->attr[1], d = (int)f->attr[2] - 1;
  if (first < 1 || last < first || last > f->y.dim[d]) {
    if (d > 1)
      return dgl_reject(f, "%d..%d is not inside dimension %d of %s", first, last, d + 1, dgl_shape_text(&f->y).s);
    return dgl_reject(f, "%s %d..%d are not inside %s", d ? "columns" : "rows", first, last, dgl_shape_text(&f->y).s);
  }
  f->y.dim[d] = last - first + 1;
  f->columns = dgl_shape_span(&f->y, d + 1, DGL_MAX_RANK);
  return dgl_use_window(f, (first - 1) * dgl_shape_span(&f->y, 0, d));
}

static dgl_shape transpose_order(const dgl_form *f) {
  dgl_shape order = dgl_shape_from_attrs(f->attr);
  return order.rank ? order : (dgl_shape){.rank = 2, .dim = {2, 1}};
}

static dgl_status transpose_shape(dgl_form *f) {
  dgl_shape order = transpose_order(f);
  unsigned seen = 0;
  for (int i = 0; i < order.rank; i++)
    if (order.dim[i] <= order.rank) seen |= 1U << (order.dim[i] - 1);
  if (seen != (1U << order.rank) - 1 || order.rank < dgl_shape_true_rank(&f->x[0]) || order.batch) {
    order.batch = DGL_MAX(order.batch, 1);
    return dgl_reject(f, "%s is not an order of the dimensions of %s", dgl_shape_text(&order).s,
                      dgl_shape_text(&f->x[0]).s);
  }
  f->y.rank = order.rank;
  for (int i = 0; i < order.rank; i++) f->y.dim[i] = f->x[0].dim[order.dim[i] - 1];
  return DGL_OK;
}

static dgl_walk_command transpose_walk(const dgl_form *f) {
  dgl_shape order = transpose_order(f);
  dgl_walk_command walk = dgl_plain_walk(&f->y, &f->y, &f->y, false);
  for (int i = 0; i < order.rank; i++) walk.x_stride[i] = dgl_shape_span(&f->x[0], 0, order.dim[i] - 1);
  return walk;
}

/* clang-format off */
const dgl_op dgl_arrange_ops[] = {
  {.name = "identity", .args = "x:expr", .flags = DGL_ELEMENTWISE, .shape = identity_shape},
  {.name = "reshape", .args = "x:expr shape:shape",
   .help = "The same flat data in another shape. A shape of the size of one batch element keeps the batch.",
   .flags = DGL_ELEMENTWISE | DGL_OWN_BATCH, .shape = reshape_shape, .expand = reshape_expand},
  {.name = "rebatch", .args = "x:expr shape:shape",
   .flags = DGL_WHOLE, .shape = rebatch_shape, .forward = rebatch_forward, .backward = rebatch_backward},
  {.name = "pick_range", .args = "x:expr first:int last:int d:dim=1",
   .help = "The slices `first` to `last`, both included, along dimension `d`.",
   .flags = DGL_ELEMENTWISE, .shape = range_shape},
  {.name = "transpose", .args = "x:expr dims:ints?",
   .help = "Dimension i of the result is dimension `dims[i]` of x; by default `{2, 1}`.",
   .shape = transpose_shape, .walk = transpose_walk, .forward = dgl_walk_forward, .backward = dgl_walk_backward},
  {0},
};
/* clang-format on */
