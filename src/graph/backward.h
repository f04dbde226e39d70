/* What the files of the backward pass share. */
#ifndef DGL_GRAPH_BACKWARD_H
#define DGL_GRAPH_BACKWARD_H

#include "graph/plan.h"

static inline bool dgl_is_wanted(const dgl_node *node) { return node->flags & DGL_WANTED; }

static inline dgl_status dgl_note_reached(dgl_graph *g, dgl_id id) {
  DGL_TRY(dgl_reserve(&g->context->env, &g->backward.reached, g->backward.reached.count + 1));
  g->backward.reached.at[g->backward.reached.count++] = id;
  return DGL_OK;
}

enum { DGL_AS_MATRIX, DGL_AS_ENTRIES, DGL_AS_TRANSPOSE, DGL_AS_TOP_OF_STACK, DGL_WAYS };

/* A node that gives a weight a gradient. `way` is DGL_WAYS * the place of its leaf, plus how it uses the weight. */
typedef struct {
  dgl_id id;
  uint32_t way;
} dgl_weight_use;

typedef struct {
  dgl_weight_use *at;
  size_t count;
} dgl_weight_uses;

/* ---- ancestors.c ---- */

/* Marks the nodes that get a gradient, lists them as the graph's units, and orders those. */
dgl_status dgl_list_ancestors(dgl_graph *g, dgl_id loss, bool full, bool to_parameters, dgl_weight_uses *uses);
dgl_status dgl_schedule_ancestors(dgl_graph *g, dgl_schedule *schedule);

/* ---- placement.c ---- */

/* What a step writes to temporary memory, to be added to where it belongs afterwards. */
typedef struct {
  int32_t count;
  dgl_span to, from;
} dgl_detour;

/* Where a step writes the gradient of its k-th operands. `dx` stays absent if none is wanted. */
dgl_status dgl_place_gradient(dgl_graph *g, dgl_nodes step, const dgl_call *c, int k, dgl_operand *dx,
                              dgl_detour *later);

/* Gives dy to the k-th operands as their gradient. */
dgl_status dgl_pass_gradient(dgl_graph *g, dgl_nodes step, const dgl_call *c, int k);

dgl_status dgl_list_byproducts(dgl_graph *g, dgl_nodes step, dgl_call *c);

/* ---- weights.c ---- */

dgl_status dgl_reach_parameters(dgl_graph *g, dgl_weight_uses uses);

#endif
