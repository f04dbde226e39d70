/* Looking at a graph: what its nodes are, how they were batched, and whether their numbers are valid. */
#ifndef DGL_GRAPH_INSPECT_H
#define DGL_GRAPH_INSPECT_H

#include "graph/plan.h"

/* ---- inspect.c ---- */

/* A node as the script wrote it. Its operands may be hidden. */
typedef struct {
  const dgl_op *op;
  const char *name;
  const dgl_id *x;
  int32_t inputs;
} dgl_origin;

dgl_origin dgl_origin_of(const dgl_graph *g, dgl_id id);

/* "matmul", or for a fused step, "logistic+tanh+cmult". */
typedef struct {
  char s[256];
} dgl_step_name;
dgl_step_name dgl_name_of_step(const dgl_kind *kind);

/* Counts a step that has run. If the context is profiling, `started` is when it did, and the device is waited for. */
dgl_status dgl_tally_step(dgl_graph *g, dgl_nodes step, size_t floats, bool backward, double started);

/* ---- validity.c ---- */

/* Notes where the script made the nodes from the last such call on. */
dgl_status dgl_note_position(dgl_graph *g, const char *position);

/* Fail, naming the operation and its position, at a NaN or an infinity that has no business there. */
dgl_status dgl_check_value(dgl_graph *g, dgl_id id);
dgl_status dgl_check_operand_gradients(dgl_graph *g, dgl_id id);

#endif
