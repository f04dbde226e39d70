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

/* ---- Kinds ---- */

static bool is_young(const dgl_kinds *kinds, const dgl_kind *kind) {
  return dgl_arena_taken_since(&kinds->table.arena, kinds->retired, kind);
}

static bool uses_young_kinds(const dgl_kinds *kinds, const dgl_graph *g) {
  for (; g; g = g->outer)
    for (const dgl_node *node = g->nodes.at + g->nodes.count - 1; node > g->nodes.at; node--)
      if (is_young(kinds, node->kind) || is_young(kinds, node->run)) return true;
  return false;
}

static void drop_young_tallies(dgl_graph *g) {
  size_t kept = 0;
  for (size_t i = 0; i < g->tallies.count; i++)
    if (!is_young(g->context->kinds, g->tallies.at[i].kind)) g->tallies.at[kept++] = g->tallies.at[i];
  g->tallies.count = kept;
}

/* A suspended or reverted graph may live for good beside work that comes and goes. Kinds that its nodes use are
 * retired: they stay where they are until there is no node at all, and equal ones are made anew. */
void dgl_prune_kinds(dgl_context *context) {
  enum { MOST_BYTES = 16 << 20 };
  dgl_kinds *kinds = context->kinds;
  const dgl_graph *live = context->graph;
  while (live && live->nodes.count == 1) live = live->outer;
  if (!live) {
    kinds->retired = (dgl_arena_mark){0};
    kinds->retired_bytes = 0;
  }
  size_t used = dgl_arena_used(&kinds->table.arena), limit = context->env.limit;
  size_t young = used - kinds->retired_bytes + dgl_arena_used(&kinds->templates.arena);
  if (young <= (limit ? DGL_MIN(limit / 8, MOST_BYTES) : MOST_BYTES)) return;
  if (uses_young_kinds(kinds, live)) {
    kinds->retired = kinds->table.arena.top;
    kinds->retired_bytes = used;
  }
  for (dgl_graph *g = context->graph; g; g = g->outer) {
    drop_young_tallies(g);
    dgl_forget_templates(g);
  }
  dgl_intern_reset(&kinds->templates);
  dgl_intern_restart(&kinds->table, kinds->retired);
  memset(kinds->recent, 0, sizeof kinds->recent);
}
