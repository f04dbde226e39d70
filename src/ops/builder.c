#include "ops/builder.h"

#include <assert.h>

dgl_id dgl_build(dgl_builder *b, const char *name, const dgl_parts *parts) {
  const dgl_entry *entry = dgl_catalog_find(b->catalog, name);
  assert(entry);
  dgl_id x[DGL_MAX_ARGUMENTS];
  double attr[DGL_MAX_ATTRS];
  dgl_request r = {.op = entry->op, .x = x, .attr = attr};
  const dgl_shape *shape = parts->shape;
  int used = 0;
  for (const dgl_argument *a = entry->argument; a < entry->argument + entry->arguments; a++) {
    if (a->type == DGL_ARG_EXPRS) {
      r.x = parts->list;
      r.inputs = parts->length;
    } else if (a->type == DGL_ARG_INDEX || a->type == DGL_ARG_INDICES) {
      if (parts->indices) r.indices = *parts->indices;
    } else if (a->type >= DGL_ARG_SHAPE && shape) {
      dgl_shape_to_attrs(shape++, attr + r.attrs);
      r.attrs += DGL_SHAPE_ATTRS;
    } else if (a->type >= DGL_ARG_SHAPE || used == parts->values) {
      assert(a->optional);
      r.attrs += dgl_argument_default(a, attr + r.attrs);
    } else if (a->type >= DGL_ARG_NUMBER) {
      attr[r.attrs++] = parts->value[used++];
    } else {
      x[r.inputs] = (dgl_id)parts->value[used++];
      r.inputs += x[r.inputs] || !a->optional;
    }
  }
  return b->add(b, &r);
}

dgl_id dgl_swap_with_first(dgl_builder *b, dgl_id x, int d) {
  if (d == 1) return x;
  dgl_shape order = {.rank = DGL_MAX(dgl_shape_of(b, x).rank, d)};
  for (int i = 0; i < order.rank; i++) order.dim[i] = i + 1;
  order.dim[0] = d;
  order.dim[d - 1] = 1;
  return dgl_make_shaped(b, "transpose", order, x);
}

dgl_id dgl_along(dgl_builder *b, const char *name, dgl_id x, int d) {
  dgl_id y = dgl_swap_with_first(b, dgl_make(b, name, dgl_swap_with_first(b, x, d)), d);
  dgl_shape shape = dgl_shape_of(b, x);
  return d > shape.rank ? dgl_make_shaped(b, "reshape", shape, y) : y;
}
