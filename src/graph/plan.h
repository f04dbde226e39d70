/* The passes that turn recorded nodes into steps, and the running of one step. Each is linear in the nodes that it is
 * given, and takes its working memory from the context's scratch, which the caller rewinds. */
#ifndef DGL_GRAPH_PLAN_H
#define DGL_GRAPH_PLAN_H

#include "graph/node.h"

/* ---- fuse.c ---- */

/* Among the new nodes first..end-1, folds products into the sums that use them, and elementwise nodes into their only
 * user. A `family` other than 0 keeps the results from batching with those of any other. */
dgl_status dgl_fuse(dgl_graph *g, dgl_id first, dgl_id end, uint64_t family);

/* ---- merge.c ---- */

/* These find the new nodes that repeat an earlier one, as the same word's do, and give each its twin. First the lookups
 * among first..end-1; then, if any has ever repeated, each other node in order, once its `run_args` are free of twins.
 */
dgl_status dgl_merge_lookups(dgl_graph *g, dgl_id first, dgl_id end);
dgl_status dgl_merge(dgl_graph *g, dgl_id id);

/* ---- schedule.c ---- */

/* Orders g->units, in which each node follows its operands. */
dgl_status dgl_make_schedule(dgl_graph *g, bool batch, dgl_schedule *schedule);

/* ---- step.c ---- */

/* Nodes of one signature, or if `mixed`, all the uses of one weight. */
typedef struct {
  const dgl_id *at;
  size_t count;
  bool mixed;
} dgl_nodes;

static inline dgl_nodes dgl_step_at(const dgl_schedule *s, size_t step) {
  return s->first ? (dgl_nodes){s->node + s->first[step], s->first[step + 1] - s->first[step]}
                  : (dgl_nodes){s->node + step, 1};
}

/* Fills in all of a call but y, dy, dx and `saved`. Of the operands, only the first `inputs` are listed. */
dgl_status dgl_prepare_call(dgl_graph *g, dgl_nodes step, int32_t inputs, dgl_call *call);

typedef enum { DGL_OF_VALUE, DGL_OF_GRADIENT, DGL_OF_SAVED } dgl_part;

/* The items of the nodes themselves, and of their k-th operands. */
dgl_status dgl_result_items(dgl_graph *g, dgl_nodes step, int32_t count, dgl_part part, dgl_span *items);
dgl_status dgl_operand_items(dgl_graph *g, dgl_nodes step, int32_t count, int k, dgl_part part, dgl_span *items);

/* Bracket the steps of a pass. */
void dgl_begin_devices(dgl_context *context);
dgl_status dgl_end_devices(dgl_context *context, dgl_status status);

#endif
