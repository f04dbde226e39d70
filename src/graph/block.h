/* Blocks: a function of expressions is traced once on stand-ins and fused, and each call then copies the few nodes that
 * are left. They batch like any others, so a block's input projection is still hoisted out of a recurrence. */
#ifndef DGL_GRAPH_BLOCK_H
#define DGL_GRAPH_BLOCK_H

#include "base/intern.h"
#include "graph/graph.h"

typedef struct dgl_template dgl_template;

typedef struct dgl_trace {
  struct dgl_trace *outer;
  dgl_id first; /* the stand-ins come first */
  int32_t inputs;
  bool lasts; /* the caller clears it unless its key will always trace the same nodes */
} dgl_trace;

/* Templates last until the graph ends or is reverted, or its parameters change or are frozen. The key is the caller's.
 */
const dgl_template *dgl_template_find(const dgl_graph *g, dgl_key key);

/* Makes a stand-in for each input, from trace->first on. Until the trace ends, nodes may use only these and parameters.
 */
dgl_status dgl_trace_begin(dgl_graph *g, dgl_trace *trace, const dgl_id *input, int32_t inputs);
dgl_status dgl_check_traceable(const dgl_graph *g, const dgl_id *x, int32_t count);

/* Every trace that began ends in one of these, whether or not it succeeds. `note` is kept with the template. */
dgl_status dgl_trace_end(dgl_graph *g, dgl_trace *trace, const dgl_id *output, int32_t outputs, dgl_key key,
                         int32_t note, const dgl_template **made);
void dgl_trace_abandon(dgl_graph *g, dgl_trace *trace);

/* lasting.c. Keeps a template for later graphs where that can be done, and makes such a one the graph's own. `found` is
 * NULL if there is none. */
bool dgl_template_keep(dgl_graph *g, dgl_key key, const dgl_template *t);
dgl_status dgl_template_recall(dgl_graph *g, dgl_key key, const dgl_template **found);

int32_t dgl_template_outputs(const dgl_template *t);
int32_t dgl_template_note(const dgl_template *t);
dgl_status dgl_replay(dgl_graph *g, const dgl_template *t, const dgl_id *input, dgl_id *output);

#endif
