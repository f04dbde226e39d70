/* Shape rules for rows that are formulas. */
#ifndef DGL_OPS_ELEMENTWISE_H
#define DGL_OPS_ELEMENTWISE_H

#include "ops/builder.h"
#include "ops/formula.h"

/* The row's `function` of its broadcast operands, with its first two attributes as k0 and k1. A row that uses it
 * expands by dgl_elementwise_expand. */
dgl_status dgl_elementwise_shape(dgl_form *f);
dgl_id dgl_elementwise_expand(dgl_builder *b, const dgl_request *r);

/* How many items an elementwise result of this shape is cut into. Neighbours that agree on it can fuse. */
int32_t dgl_elementwise_columns(const dgl_shape *shape);

#endif
