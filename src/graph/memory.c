#include "graph/memory.h"

#include "graph/node.h"

size_t dgl_graph_bytes(const dgl_graph *g) {
  size_t bytes = g->nodes.count * sizeof(dgl_node) + g->checkpoints.count * sizeof(dgl_checkpoint) +
                 dgl_arena_used(&g->records) + dgl_arena_used(&g->plans);
  for (const dgl_store *s = g->store; s < g->store + g->context->device_count; s++)
    bytes += dgl_arena_used(&s->inputs) + dgl_arena_used(&s->values);
  return bytes;
}

static void trim_graph(dgl_graph *g) {
  dgl_env *env = &g->context->env;
  for (dgl_store *s = g->store; s < g->store + g->context->device_count; s++) {
    if (!g->backward.loss) dgl_arena_reset(&s->gradients);
    dgl_arena_reset(&s->temporary);
    dgl_arena *arenas[] = {&s->inputs, &s->values, &s->gradients, &s->temporary};
    for (int i = 0; i < DGL_LENGTH(arenas); i++) dgl_arena_trim(arenas[i]);
  }
  dgl_arena_trim(&g->records);
  dgl_arena_trim(&g->plans);
  dgl_arena_trim(&g->templates.arena);
  g->links.count = 0;
  dgl_trim(env, &g->links);
  dgl_trim(env, &g->units);
  dgl_trim(env, &g->backward.reached);
  dgl_trim(env, &g->expansions);
  dgl_trim(env, &g->positions);
  dgl_trim(env, &g->checkpoints);
  dgl_trim(env, &g->leaves);
  dgl_trim(env, &g->nodes);
}

void dgl_release_spare_memory(dgl_context *context) {
  dgl_graph_free(context->spare);
  context->spare = NULL;
  dgl_arena_trim(&context->scratch);
  dgl_arena_trim(&context->kinds->table.arena);
  for (dgl_graph *g = context->graph; g; g = g->outer) trim_graph(g);
}
