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

static uint32_t hash_of(const dgl_node *node) {
  uint64_t hash = dgl_hash_step((uintptr_t)node->run, (uint64_t)only_index(node));
  for (int k = 0; k < node->run->inputs; k++) hash = dgl_hash_step(hash, node->run_args[k]);
  return (uint32_t)(dgl_hash_step(hash, 0) >> 32);
}

/* The slot that holds a node equal to this one, or the free one where it belongs. Without a node, a free one. */
static inline dgl_merger_slot *find(const dgl_graph *g, const dgl_merger *m, uint32_t hash, const dgl_node *node) {
  for (size_t slot = hash;; slot++) {
    dgl_merger_slot *at = &m->slots[slot & (m->size - 1)];
    if (!at->id || (at->hash == hash && node && equal(node, dgl_node_at(g, at->id)))) return at;
  }
}

static dgl_status grow(dgl_graph *g, dgl_merger *m) {
  size_t size = DGL_MAX(4 * m->size, 256);
  dgl_merger grown = {dgl_arena_zeroed(&g->plans, dgl_merger_slot, size), size, (size - m->size) / 2};
  if (!grown.slots) return DGL_ENOMEM;
  size_t taken = 0;
  for (size_t i = 0; i < m->size; i++) taken += (m->slots[taken] = m->slots[i]).id != 0;
  for (size_t i = 0; i < taken; i++) *find(g, &grown, m->slots[i].hash, NULL) = m->slots[i];
  *m = grown;
  return DGL_OK;
}

void dgl_give_twin(dgl_graph *g, dgl_node *node, dgl_id twin) {
  dgl_node *holder = dgl_node_at(g, node->twin = twin);
  holder->flags |= DGL_HAS_TWINS;
  holder->uses += 2;
  if (!node->run->has_byproduct) return;
  node[-1].twin = twin - 1;
  holder[-1].uses += 2;
}

static inline dgl_status enter(dgl_graph *g, dgl_id id) {
  dgl_merger *m = &g->merger;
  if (!m->room) DGL_TRY(grow(g, m));
  dgl_node *node = dgl_node_at(g, id);
  uint32_t hash = hash_of(node);
  dgl_merger_slot *slot = find(g, m, hash, node);
  if (!slot->id) {
    *slot = (dgl_merger_slot){hash, id};
    m->room--;
    return DGL_OK;
  }
  dgl_give_twin(g, node, slot->id);
  dgl_node_at(g, slot->id)->flags |= DGL_REPEATS;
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
