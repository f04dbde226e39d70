/* Selecting by index. Each item of x is a row of equal slices, and the indices say which of them make up y. */
#include "ops/call.h"

/* n[0] is the size of a slice. Lists the selected slices of `from`, and the place of each in `to`. */
static dgl_status list_slices(const dgl_call *c, dgl_span *from, dgl_span *to) {
  int32_t total = c->first[c->count], slice = c->form->n[0];
  float **source = dgl_arena_array(c->scratch, float *, total), **target = dgl_arena_array(c->scratch, float *, total);
  if (!source || !target) return DGL_ENOMEM;
  for (int32_t i = 0; i < c->count; i++) {
    for (int32_t j = c->first[i]; j < c->first[i + 1]; j++) {
      source[j] = dgl_item(from, i) + (ptrdiff_t)c->index[j] * slice;
      target[j] = dgl_item(to, i) + (ptrdiff_t)(j - c->first[i]) * slice;
    }
  }
  *from = dgl_listed(source);
  if (total != c->count) *to = dgl_listed(target);
  return DGL_OK;
}

static dgl_status select_forward(const dgl_call *c) {
  dgl_span from = c->x[0].at, to = c->y.at;
  DGL_TRY(list_slices(c, &from, &to));
  int32_t total = c->first[c->count], slice = c->form->n[0];
  if (c->weight_scale == 1) return dgl_copy(c, total, (dgl_operand){to, slice, false}, from);
  dgl_walk_command scaled = {1, {slice}, {1}, {1}, c->weight_scale, false, from, to};
  return c->device->walk(c->device, total, &scaled);
}

static dgl_status select_backward(const dgl_call *c) {
  dgl_span dx = c->dx[0].at, dy = c->dy.at;
  DGL_TRY(list_slices(c, &dx, &dy));
  return dgl_scatter(c, c->first[c->count], dx, dy, c->form->n[0]);
}

static void slice_along(dgl_form *f, int d) {
  f->n[0] = dgl_shape_span(&f->y, 0, d);
  f->index_limit = f->y.dim[d];
  f->columns = dgl_shape_span(&f->y, d + 1, DGL_MAX_RANK);
}

static dgl_status pick_along(dgl_form *f, int d) {
  slice_along(f, d);
  dgl_shape_drop(&f->y, d);
  return DGL_OK;
}

static dgl_status pick_shape(dgl_form *f) { return pick_along(f, (int)f->attr[0] - 1); }
static dgl_status lookup_shape(dgl_form *f) { return pick_along(f, f->y.rank - 1); }

#define SELECTS .forward = select_forward, .backward = select_backward, .scatters = 1

/* clang-format off */
const dgl_op dgl_select_ops[] = {
  {.name = "lookup", .args = "table:expr i:index",
   .flags = DGL_WEIGHTED | DGL_ENTRIES, .shape = lookup_shape, .backward_weight = select_backward, SELECTS},
  {.name = "pick", .args = "x:expr i:index d:dim=1", .help = "The slice at `i` along dimension `d`, which is dropped.",
   .shape = pick_shape, SELECTS},
  {0},
};
/* clang-format on */
