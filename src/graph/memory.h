/* How much memory a graph holds, and giving back what is only kept for later ones. */
#ifndef DGL_GRAPH_MEMORY_H
#define DGL_GRAPH_MEMORY_H

#include "graph/context.h"

/* What ending the graph would free for the next, on all devices. */
size_t dgl_graph_bytes(const dgl_graph *g);

/* No pass may be under way. Nodes keep their ids, but may move. */
void dgl_release_spare_memory(dgl_context *context);

#endif
