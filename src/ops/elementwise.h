/* Shape rules for rows that are formulas. */
#ifndef DGL_OPS_ELEMENTWISE_H
#define DGL_OPS_ELEMENTWISE_H

#include "ops/builder.h"
#include "ops/formula.h"

/* The row's `function` of its broadcast operands, with its first two attributes as k0 and k1. A row that uses it
 * expands by dgl_elementwise_expand. */
dgl_status dgl_elementwise_shape(dgl_form *f);
dgl_id dgl_elementwise_expand(dgl_builder *b, const dgl_request *r);

/* The fields of such a row, whose rule may be one of its own that ends in dgl_elementwise_shape. */
#define DGL_FORMULA_ROW(formula, rule)                                                                                 \
  .flags = DGL_ELEMENTWISE, .function = DGL_FN_##formula, .shape = (rule), .expand = dgl_elementwise_expand

/* The fields of a row that is flat almost everywhere. With the straight-through mode its rule asks for this expansion.
 */
#define DGL_STEPPED_ROW                                                                                                \
  .args = "x:expr mode:zero_gradient|straight_through_gradient=zero_gradient", .expand = dgl_straight_through_expand
#define DGL_MODE_HELP                                                                                                  \
  " No gradient flows back, unless `mode` is \"straight_through_gradient\", which passes it unchanged."
dgl_id dgl_straight_through_expand(dgl_builder *b, const dgl_request *r);

/* How many items an elementwise result of this shape is cut into. Neighbours that agree on it can fuse. */
int32_t dgl_elementwise_columns(const dgl_shape *shape);

#endif
