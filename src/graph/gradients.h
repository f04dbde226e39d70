/* A piece's gradient on the host, packed: all of it if it is dense, and else its touched entries in order. */
#ifndef DGL_GRAPH_GRADIENTS_H
#define DGL_GRAPH_GRADIENTS_H

#include "graph/parameter.h"

/* An entry may be listed more than once. Without `at`, it stands for a dense gradient. */
typedef struct {
  const int32_t *at;
  int32_t count;
} dgl_entry_list;

/* Makes the gradient that of these entries, in order of first appearance, with zeros where it had none. They must
 * include the touched ones. The piece must have no postponed step, and the caller rewinds the scratch. */
dgl_status dgl_widen_gradient(dgl_parameter *p, dgl_entry_list entries);

dgl_status dgl_export_gradient(dgl_parameter *p, float *to);
dgl_status dgl_import_gradient(dgl_parameter *p, const float *from);

#endif
