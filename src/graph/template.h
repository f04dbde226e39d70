/* A template: what is left of a traced function once it has been planned, ready to be copied for each call. */
#ifndef DGL_GRAPH_TEMPLATE_H
#define DGL_GRAPH_TEMPLATE_H

#include "graph/block.h"
#include "graph/plan.h"

/* An operand of a copy is `offset` past a base: 0 for a node that all calls share, the first copy, or an input. */
enum { DGL_FROM_GRAPH, DGL_FROM_COPIES, DGL_FROM_INPUTS };

typedef struct {
  uint32_t base;
  dgl_id offset;
} dgl_source;

/* A copy is recorded as `node.kind`, which stands on its own, and planned as `node.run`. */
typedef struct {
  dgl_node node;
  size_t operands, run_operands; /* where they start among the template's */
  uint64_t learns_from;          /* bits for the inputs that its gradient reaches */
  dgl_indices indices;
  bool has_extras; /* indices or a random key */
} dgl_pattern;

struct dgl_template {
  int32_t inputs, nodes, outputs, note;
  size_t operands;
  dgl_pattern *pattern;
  dgl_source *operand, *output;
  uint32_t *input_uses;
};

/* The last bit stands for all the rest, and a gradient that is computed in vain does no harm. */
static inline uint64_t dgl_input_bit(uint32_t k) { return (uint64_t)1 << DGL_MIN(k, 63); }

/* Nodes that all the calls of a block have in common. */
static inline bool dgl_is_common(const dgl_node *node) {
  return (node->flags & (DGL_SOURCE | DGL_FACTORED | DGL_COMMON)) && !(node->flags & DGL_TRACED);
}

/* template.c. Fills in a template whose inputs and outputs are counted. It takes scratch memory, and leaves the traced
 * nodes fit only to be abandoned. */
dgl_status dgl_make_template(dgl_graph *g, const dgl_trace *trace, const dgl_id *output, dgl_template *t);

/* Does once what recording the copies would do at each call: counts uses, and sees which of them learn. */
void dgl_count_uses(dgl_graph *g, dgl_template *t);

/* stack.c. Joins the traced products that share an input, which may append nodes. */
dgl_status dgl_stack_products(dgl_graph *g, dgl_id first);

/* The same file's. Appends a common node without indices, which `flags` may make a stack. */
dgl_status dgl_append_common(dgl_graph *g, const dgl_kind *kind, const dgl_id *x, uint32_t flags, dgl_id *made);

#endif
