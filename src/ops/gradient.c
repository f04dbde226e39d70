/* Steering the gradient: operations whose gradient is not the derivative of their value. */
#include "ops/call.h"
#include "ops/elementwise.h"

static dgl_id flip_expand(dgl_builder *b, const dgl_request *r) { return dgl_make(b, "scale_gradient", r->x[0], -1); }

static dgl_status argmax_shape(dgl_form *f) {
  f->expand = f->attr[0] != 0;
  f->columns = dgl_shape_span(&f->y, 1, f->y.rank);
  return DGL_OK;
}

static dgl_status argmax_forward(const dgl_call *c) { return dgl_rows(c, mark_largest, c->y.size, c->x[0], c->y); }

/* clang-format off */
const dgl_op dgl_gradient_ops[] = {
  {.name = "nobackprop", .args = "x:expr", .help = "x, through which no gradient flows back.",
   DGL_FORMULA_ROW(no_slope, dgl_elementwise_shape)},
  {.name = "flip_gradient", .args = "x:expr", .help = "x, with its gradient negated.", .expand = flip_expand},
  {.name = "scale_gradient", .args = "x:expr factor:number=1", .help = "x, with its gradient multiplied by `factor`.",
   DGL_FORMULA_ROW(scaled_slope, dgl_elementwise_shape)},
  {.name = "argmax", .help = "1 at the first of the largest along dimension 1, and 0 elsewhere." DGL_MODE_HELP,
   DGL_STEPPED_ROW, .shape = argmax_shape, .forward = argmax_forward, .blocks = DGL_ALL},
  {0},
};
/* clang-format on */
