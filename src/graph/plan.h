/* The passes that turn recorded nodes into steps, and the running of one step. Each is linear in the nodes that it is
 * given, and takes its working memory from the context's scratch, which the caller rewinds. */
#ifndef DGL_GRAPH_PLAN_H
#define DGL_GRAPH_PLAN_H

#include "graph/node.h"

/* ---- fuse.c ---- */

typedef struct {
  dgl_id first, end; /* the new nodes */
  uint64_t family;   /* if it is not 0, the results batch with those of no other family */
  bool saves;        /* groups keep what their gradients would be slow to compute again */
} dgl_fusion;

/* Folds products into the sums that use them; and the same, and also elementwise nodes into their only user. */
dgl_status dgl_fuse_sums(dgl_graph *g, const dgl_fusion *f);
dgl_status dgl_fuse(dgl_graph *g, const dgl_fusion *f);

/* A way to compute a node. */
typedef struct {
  const dgl_kind *kind;
  const dgl_id *args;
} dgl_recipe;

/* Right after dgl_fuse: whether the node is a group's result, and another recipe for such a node. It also computes the
 * group of `byproduct`, one of its operands, if that is not 0 and the two can be one. */
bool dgl_is_group(const dgl_graph *g, dgl_id id);
dgl_status dgl_regroup(dgl_graph *g, const dgl_fusion *f, dgl_id root, dgl_id byproduct, dgl_recipe *recipe);

/* ---- merge.c ---- */

/* These find the new nodes that repeat an earlier one, as the same word's do, and give each its twin. First the lookups
 * among first..end-1; then in order each other node whose `run_args` are free of twins, and all may repeat. */
static inline bool dgl_may_repeat(const dgl_node *node) { return node->flags & (DGL_REPEATS | DGL_LEAF | DGL_COMMON); }
dgl_status dgl_merge_lookups(dgl_graph *g, dgl_id first, dgl_id end);
dgl_status dgl_merge(dgl_graph *g, dgl_id id);

/* Lets an earlier node, which has no twin itself, stand in for this one. */
void dgl_give_twin(dgl_graph *g, dgl_node *node, dgl_id twin);

/* Replaces each of a node's `run_args` that has a twin by the twin. */
dgl_status dgl_use_twins(dgl_graph *g, dgl_node *node);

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

/* The leaves that a weighted node multiplies by: one, or a stack. */
static inline dgl_nodes dgl_weights_of(const dgl_graph *g, const dgl_node *user) {
  const dgl_node *weight = dgl_node_at(g, user->run_args[0]);
  return weight->flags & DGL_STACK ? (dgl_nodes){weight->args, (size_t)weight->kind->inputs}
                                   : (dgl_nodes){user->run_args, 1};
}

/* Fills in all of a call but its results and gradients. It lists only the operands that have their bit in `read`. */
dgl_status dgl_prepare_call(dgl_graph *g, dgl_nodes step, uint32_t read, dgl_call *call);

typedef enum { DGL_OF_VALUE, DGL_OF_GRADIENT, DGL_OF_SAVED } dgl_part;

/* The items of the nodes themselves, and of their k-th operands. */
dgl_status dgl_result_items(dgl_graph *g, dgl_nodes step, int32_t count, dgl_part part, dgl_span *items);
dgl_status dgl_operand_items(dgl_graph *g, dgl_nodes step, int32_t count, int k, dgl_part part, dgl_span *items);

/* values.c. Gives a step's nodes their memory and the call its results, and tells how many floats that took. */
dgl_status dgl_place_values(dgl_graph *g, dgl_nodes step, dgl_call *call, size_t *floats);

/* Bracket the steps of a pass. */
void dgl_begin_devices(dgl_context *context);
dgl_status dgl_end_devices(dgl_context *context, dgl_status status);

#endif
