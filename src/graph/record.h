/* The fast path of recording. It is inline because scripts make nodes by the million, and with the number of operands
 * known where it is called, it has no loop and no branch that is hard to predict. */
#ifndef DGL_GRAPH_RECORD_H
#define DGL_GRAPH_RECORD_H

#include "graph/node.h"

#define DGL_HOT static inline __attribute__((always_inline))

/* Appends a node whose `args` live in g->records. The graph has room for it. */
DGL_HOT dgl_id dgl_place(dgl_graph *g, const dgl_kind *kind, int32_t inputs, const dgl_id *args, uint32_t flags) {
  dgl_node *nodes = g->nodes.at;
  for (int k = 0; k < inputs; k++) {
    nodes[args[k]].uses++;
    flags |= nodes[args[k]].flags & (dgl_bit(kind->reach, k) * DGL_LEARNS);
  }
  nodes[g->nodes.count] = (dgl_node){.kind = kind, .run = kind, .args = args, .run_args = args, .flags = flags};
  return (dgl_id)g->nodes.count++;
}

DGL_HOT uintptr_t dgl_type_word(const dgl_graph *g, const dgl_request *r, int k) {
  return k < r->inputs ? (uintptr_t)dgl_operand_type(g, r->x[k]) : 0;
}

/* What the cache holds if it knows a small request. The fields are named so that they stay in registers. */
DGL_HOT dgl_recent dgl_recent_for(const dgl_graph *g, const dgl_request *r) {
  uint64_t attr = 0;
  if (r->attrs) memcpy(&attr, r->attr, sizeof attr);
  return (dgl_recent){(uintptr_t)r->op + (uintptr_t)r->indices.lists, dgl_type_word(g, r, 0), dgl_type_word(g, r, 1),
                      dgl_type_word(g, r, 2), attr};
}

DGL_HOT dgl_recent *dgl_recent_slot(const dgl_graph *g, dgl_recent a) {
  uint64_t hash = a.op + (a.x0 << 7) + (a.x1 << 17) + (a.x2 << 27) + a.attr + (a.attr >> 32);
  return &g->context->kinds->recent[dgl_hash_step(0, hash) >> (64 - DGL_RECENT_BITS)];
}

/* NULL unless the request is small, and one like it was seen lately. */
DGL_HOT const dgl_kind *dgl_recent_kind(const dgl_graph *g, const dgl_request *r) {
  if (r->inputs > DGL_RECENT_INPUTS || r->attrs > 1 || r->indices.lists > 1) return NULL;
  dgl_recent a = dgl_recent_for(g, r);
  const dgl_recent *b = dgl_recent_slot(g, a);
  return a.op == b->op && a.x0 == b->x0 && a.x1 == b->x1 && a.x2 == b->x2 && a.attr == b->attr ? b->kind : NULL;
}

/* 0 if the request needs dgl_graph_add, which does the same for every request. */
DGL_HOT dgl_id dgl_graph_add_quickly(dgl_graph *g, const dgl_request *r) {
  const dgl_kind *kind = dgl_recent_kind(g, r);
  bool indexed = r->indices.lists;
  if (!kind || g->nodes.count == g->nodes.capacity || g->trace || g->context->busy || g->context->postponed.count)
    return 0;
  if (indexed && (r->indices.first[1] != 1 || (uint32_t)r->indices.at[0] >= (uint32_t)kind->form.index_limit)) return 0;
  dgl_id *args = dgl_arena_take(&g->records, ((size_t)r->inputs + (indexed ? 4 : 0)) * sizeof *args, sizeof *args);
  if (!args) return 0;
  for (int k = 0; k < r->inputs; k++) args[k] = r->x[k];
  if (indexed) memcpy(args + r->inputs, (int32_t[]){1, 0, 1, r->indices.at[0]}, 4 * sizeof *args);
  return dgl_place(g, kind, r->inputs, args, 0);
}

/* The node of a parameter that dgl_graph_parameter has been asked for in this graph, if nothing has changed since. */
DGL_HOT dgl_id dgl_known_parameter(const dgl_parameter *p) { return p->epoch == p->context->epoch ? p->node : 0; }

#endif
