/* Graphs: recording nodes, computing them lazily in batches, and differentiating. Every function checks first and
 * commits last, so a failure leaves the graph usable. */
#ifndef DGL_GRAPH_GRAPH_H
#define DGL_GRAPH_GRAPH_H

#include "graph/parameter.h"
#include "ops/op.h"

typedef struct {
  bool inference, autobatch, immediate, check_validity, nested;
} dgl_graph_options;

/* ---- graph.c ---- */

/* Makes a new graph the current one. It ends the old one, or if `nested`, suspends it. */
dgl_status dgl_graph_begin(dgl_context *context, const dgl_graph_options *options);

/* Resumes the graph that the one of this serial suspended, if that has not happened yet. */
void dgl_graph_close(dgl_context *context, uint64_t serial);

/* Serials are never reused. A graph that has ended is not found. */
uint64_t dgl_graph_serial(const dgl_graph *g);
dgl_graph *dgl_graph_find(const dgl_context *context, uint64_t serial);

dgl_status dgl_graph_clear(dgl_graph *g);
dgl_status dgl_graph_checkpoint(dgl_graph *g);
dgl_status dgl_graph_revert(dgl_graph *g);

/* The nodes that the script made, without those that operations expand into. */
size_t dgl_graph_size(dgl_graph *g);

/* ---- record.c ---- */

dgl_status dgl_graph_add(dgl_graph *g, const dgl_request *r, dgl_id *made);

/* The node is an operand that the script did not write, such as the 2 of `x ^ 2`. */
void dgl_graph_hide(dgl_graph *g, dgl_id id);

/* ---- sources.c ---- */

dgl_status dgl_graph_input(dgl_graph *g, const dgl_shape *shape, const float *values, dgl_device *device, dgl_id *made);

/* All the values of a parameter, and the indexed entries of a lookup. If `constant`, they get no gradient. */
dgl_status dgl_graph_parameter(dgl_graph *g, dgl_parameter *p, bool constant, dgl_id *made);
dgl_status dgl_graph_lookup(dgl_graph *g, dgl_parameter *p, bool constant, const dgl_indices *indices, dgl_id *made);

/* Change an input's values, which have its shape, or a lookup's indices. They invalidate the graph. */
bool dgl_graph_is_lookup(const dgl_graph *g, dgl_id id);
dgl_status dgl_graph_set_input(dgl_graph *g, dgl_id id, const float *values);
dgl_status dgl_graph_set_indices(dgl_graph *g, dgl_id id, const dgl_indices *indices);

/* ---- forward.c and backward.c ---- */

/* Computes what is missing and copies the node's value to the host. */
dgl_status dgl_graph_value(dgl_graph *g, dgl_id id, float *to);

/* Computes in one plan those of these nodes that earlier plans left without a value. A failure is left for the read of
 * the node at fault to report. */
void dgl_graph_revive(dgl_graph *g, const dgl_id *ids, size_t count);

dgl_status dgl_graph_backward(dgl_graph *g, dgl_id loss, bool full);

/* The gradient that the last backward pass gave the node. */
dgl_status dgl_graph_gradient(dgl_graph *g, dgl_id id, float *to);

/* ---- change.c ---- */

/* Drops all that was computed, so that it is computed afresh from today's parameters. */
dgl_status dgl_graph_invalidate(dgl_graph *g);

#endif
