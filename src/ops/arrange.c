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

/* What strided_select takes along dimension d, counted from 0. The batch comes after the last. */
typedef struct {
  int32_t stride, from, to, size;
} selection;

static int32_t entry_or(const double *attr, int d, int32_t fallback) {
  dgl_shape list = dgl_shape_from_attrs(attr);
  int32_t entry = d == DGL_MAX_RANK ? list.batch : d < list.rank ? list.dim[d] : 0;
  return entry ? entry : fallback;
}

static selection selection_along(const dgl_form *f, int d) {
  const double *strides = f->attr, *from = strides + DGL_SHAPE_ATTRS, *to = from + DGL_SHAPE_ATTRS;
  int32_t size = d == DGL_MAX_RANK ? f->x[0].batch : f->x[0].dim[d];
  return (selection){entry_or(strides, d, 1), entry_or(from, d, 1), entry_or(to, d, size), size};
}

static dgl_status strided_shape(dgl_form *f) {
  for (int d = 0; d <= DGL_MAX_RANK; d++) {
    selection s = selection_along(f, d);
    if (s.from <= s.to && s.to <= s.size)
      *(d == DGL_MAX_RANK ? &f->y.batch : &f->y.dim[d]) = (s.to - s.from) / s.stride + 1;
    else if (d == DGL_MAX_RANK)
      return dgl_reject(f, "%d..%d is not inside the batch of %s", s.from, s.to, dgl_shape_text(&f->x[0]).s);
    else
      return dgl_reject(f, "%d..%d is not inside dimension %d of %s", s.from, s.to, d + 1, dgl_shape_text(&f->x[0]).s);
  }
  return DGL_OK;
}

static dgl_walk_command strided_walk(const dgl_form *f) {
  dgl_walk_command walk = dgl_plain_walk(&f->y, &f->x[0], &f->y, true);
  for (int i = 0; i < walk.rank; i++) {
    selection s = selection_along(f, i < f->y.rank ? i : DGL_MAX_RANK);
    walk.x.offset += (s.from - 1) * walk.x_stride[i];
    walk.x_stride[i] *= walk.dim[i] > 1 ? s.stride : 0;
  }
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
  {.name = "strided_select", .args = "x:expr strides:ints from:ints? to:ints?",
   .help = "Along each dimension d, the slices `from[d]`, `from[d]` + `strides[d]`, … up to and including `to[d]`. A "
           "missing entry means stride 1, from 1, to the end. A `batch` field selects along the batch: `{1, 2, batch = 2}`.",
   .flags = DGL_WHOLE, .shape = strided_shape, .walk = strided_walk, .forward = dgl_walk_forward,
   .backward = dgl_walk_backward, .sparse = 1},
  {0},
};
/* clang-format on */
