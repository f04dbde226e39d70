/* A template: what is left of a traced function once it has been planned, ready to be copied for each call. */
#ifndef DGL_GRAPH_TEMPLATE_H
#define DGL_GRAPH_TEMPLATE_H

#include "graph/block.h"
#include "graph/plan.h"

/* Where a copied node finds an operand: an input, an earlier copy, or a node that all calls share. */
typedef struct {
  enum { DGL_FROM_INPUT, DGL_FROM_COPY, DGL_FROM_GRAPH } from;
  dgl_id which;
} dgl_source;

/* A copy is recorded as `kind`, which stands on its own, and planned as `run`. */
typedef struct {
  const dgl_kind *kind, *run;
  dgl_indices indices;
  int32_t operands, run_operands; /* where they start among the template's */
  uint32_t flags;
} dgl_pattern;

struct dgl_template {
  int32_t inputs, nodes, outputs, note, operands;
  dgl_pattern *node;
  dgl_source *operand, *output;
};

/* Nodes that all the calls of a block have in common. */
static inline bool dgl_is_common(const dgl_node *node) {
  return (node->flags & (DGL_SOURCE | DGL_FACTORED | DGL_COMMON)) && !(node->flags & DGL_TRACED);
}

/* template.c. Fills in a template whose inputs and outputs are counted. It takes scratch memory, and leaves the traced
 * nodes fit only to be abandoned. */
dgl_status dgl_make_template(dgl_graph *g, const dgl_trace *trace, const dgl_id *output, dgl_template *t);

/* stack.c. Joins the traced products that share an input, which may append nodes. */
dgl_status dgl_stack_products(dgl_graph *g, dgl_id first);

#endif
