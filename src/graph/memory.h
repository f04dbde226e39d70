/* How much memory a graph holds, and giving back what is only kept for later nodes. */
#ifndef DGL_GRAPH_MEMORY_H
#define DGL_GRAPH_MEMORY_H

#include "graph/context.h"

/* What ending the graph would free for the next, on all devices. */
size_t dgl_graph_bytes(const dgl_graph *g);

/* No pass may be under way. Nodes keep their ids, but may move. */
void dgl_release_spare_memory(dgl_context *context);

/* Forgets the kinds if they have piled up, as they do when a shape or an attribute changes at every step. */
void dgl_prune_kinds(dgl_context *context);

#endif
