/* What the shape rules and index checks of probabilities and losses require. `name` is the argument's. */
#ifndef DGL_OPS_EXPECT_H
#define DGL_OPS_EXPECT_H

#include "ops/op.h"

dgl_status dgl_expect_vector(const dgl_form *f);
dgl_status dgl_expect_vectors(const dgl_form *f); /* two, of one size */
dgl_status dgl_expect_matrix(const dgl_form *f, int k, const char *name);

/* Each list has at least one index, and none twice. */
dgl_status dgl_expect_sets(const dgl_form *f, const dgl_indices *indices);

#endif
