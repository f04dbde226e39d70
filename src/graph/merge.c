/* Merging equal nodes. Words repeat, so much of a batch is the same work many times: the same entry through the same
 * weights, the same first letters through the same recurrence, a decoder's earlier symbol. Only nodes that descend from
 * repeated lookups and from parameters alone are compared, so a graph without repeats pays almost nothing. */
#include "graph/plan.h"

static int32_t only_index(const dgl_node *node) { return node->run->indexed ? dgl_node_indices(node).at[0] : 0; }

static bool is_comparable(const dgl_node *node) {
  if (!node->run->indexed) return !(node->run->flags & (DGL_RANDOM | DGL_FOREIGN));
  dgl_indices indices = dgl_node_indices(node);
  return indices.lists == 1 && indices.first[1] == 1;
}

static bool equal(const dgl_node *a, const dgl_node *b) {
  if (a->run != b->run) return false;
  for (int k = 0; k < a->run->inputs; k++)
    if (a->run_args[k] != b->run_args[k]) return false;
  return only_index(a) == only_index(b);
}

/* The slot that holds a node equal to this one, or the free one where it belongs. */
static dgl_id *find(const dgl_graph *g, const dgl_merger *m, const dgl_node *node) {
  uint64_t hash = dgl_hash_step((uintptr_t)node->run, (uint64_t)only_index(node));
  for (int k = 0; k < node->run->inputs; k++) hash = dgl_hash_step(hash, node->run_args[k]);
  for (size_t slot = dgl_hash_step(hash, 0) >> 32;; slot++) {
    dgl_id *at = &m->slots[slot & (m->size - 1)];
    if (!*at || equal(node, dgl_node_at(g, *at))) return at;
  }
}

static dgl_status grow(dgl_graph *g, dgl_merger *m) {
  size_t size = DGL_MAX(4 * m->size, 256);
  dgl_merger grown = {dgl_arena_zeroed(&g->plans, dgl_id, size), size, (size - m->size) / 2, m->repeats};
  if (!grown.slots) return DGL_ENOMEM;
  for (size_t i = 0; i < m->size; i++)
    if (m->slots[i]) *find(g, &grown, dgl_node_at(g, m->slots[i])) = m->slots[i];
  *m = grown;
  return DGL_OK;
}

static dgl_status enter(dgl_graph *g, dgl_id id) {
  dgl_merger *m = &g->merger;
  if (!m->room) DGL_TRY(grow(g, m));
  dgl_node *node = dgl_node_at(g, id);
  dgl_id *slot = find(g, m, node);
  if (!*slot) {
    *slot = id;
    m->room--;
    return DGL_OK;
  }
  dgl_node *twin = dgl_node_at(g, node->twin = *slot);
  twin->flags |= DGL_REPEATS | DGL_HAS_TWINS;
  twin->uses += 2;
  if (node->run->has_byproduct) {
    node[-1].twin = node->twin - 1;
    twin[-1].uses += 2;
  }
  m->repeats = true;
  return DGL_OK;
}

dgl_status dgl_merge_lookups(dgl_graph *g, dgl_id first, dgl_id end) {
  for (dgl_id id = first; id < end; id++) {
    const dgl_node *node = dgl_node_at(g, id);
    if ((node->run->flags & DGL_ENTRIES) && !(node->flags & DGL_TRACED) && is_comparable(node)) DGL_TRY(enter(g, id));
  }
  return DGL_OK;
}

dgl_status dgl_merge(dgl_graph *g, dgl_id id) {
  dgl_node *node = dgl_node_at(g, id);
  if ((node->run->flags & DGL_ENTRIES) || !is_comparable(node)) return DGL_OK;
  for (int k = 0; k < node->run->inputs; k++) {
    const dgl_node *arg = dgl_node_at(g, node->run_args[k]);
    if (!(arg->flags & (DGL_REPEATS | DGL_LEAF | DGL_COMMON))) return DGL_OK;
  }
  node->flags |= DGL_REPEATS;
  if (node->run->has_byproduct) node[-1].flags |= DGL_REPEATS;
  return enter(g, id);
}

dgl_status dgl_use_twins(dgl_graph *g, dgl_node *node) {
  dgl_id *args = dgl_arena_array(&g->plans, dgl_id, node->run->inputs);
  if (!args) return DGL_ENOMEM;
  for (int k = 0; k < node->run->inputs; k++) args[k] = dgl_holder(g, node->run_args[k]);
  node->run_args = args;
  return DGL_OK;
}
