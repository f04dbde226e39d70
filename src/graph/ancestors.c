/* Which nodes get a gradient, and in what order. */
#include "graph/backward.h"

enum { FEW_OF_MANY = 16 }; /* so small a share of a plan is sooner scheduled anew than picked out of it */

static inline dgl_status want(dgl_graph *g, dgl_id id, size_t *waiting) {
  dgl_node *node = dgl_node_at(g, id);
  if (node->flags & DGL_OUTDATED)
    return dgl_fail(&g->context->env, DGL_ESTATE,
                    "the expression was recorded before its parameters changed; build it again, or call g:forward or "
                    "g:invalidate");
  DGL_TRY(dgl_note_reached(g, id));
  node->flags |= DGL_WANTED;
  *waiting += !(node->flags & DGL_SOURCE);
  return DGL_OK;
}

static uint32_t way_of(const dgl_graph *g, const dgl_kind *kind, const dgl_node *weight) {
  if (weight->flags & DGL_STACK) return DGL_WAYS * dgl_node_at(g, weight->args[0])->args[0] + DGL_AS_TOP_OF_STACK;
  bool turned = kind->form.op == g->context->kinds->transposed_matmul;
  return DGL_WAYS * weight->args[0] + (kind->flags & DGL_ENTRIES ? DGL_AS_ENTRIES
                                       : turned                  ? DGL_AS_TRANSPOSE
                                                                 : DGL_AS_MATRIX);
}

static dgl_status want_weights(dgl_graph *g, const dgl_node *stack) {
  for (const dgl_id *id = stack->args; id < stack->args + stack->kind->inputs; id++)
    if ((dgl_node_at(g, *id)->flags & (DGL_LEARNS | DGL_WANTED)) == DGL_LEARNS) DGL_TRY(want(g, *id, &(size_t){0}));
  return DGL_OK;
}

/* A byproduct is wanted without the node that computed it, so it needs a step that the forward pass never had. */
static dgl_status stand_alone(dgl_graph *g, dgl_id id) {
  g->whole.steps = 0;
  dgl_status status = dgl_use_twins(g, dgl_node_at(g, id));
  dgl_graph_keep_memory(g, id);
  return status;
}

static bool awaits_listing(const dgl_node *node) { return (node->flags & (DGL_WANTED | DGL_SOURCE)) == DGL_WANTED; }

/* There must be one at or before `id`. After as many misses as there are wanted nodes, it looks among those instead, so
 * that a small loss in a large graph costs little. */
static inline dgl_id last_awaiting(const dgl_graph *g, dgl_id id) {
  const dgl_ids *reached = &g->backward.reached;
  for (size_t misses = 0; misses <= reached->count; misses++, id--)
    if (awaits_listing(dgl_node_at(g, id))) return id;
  dgl_id last = 0;
  for (const dgl_id *at = reached->at; at < reached->at + reached->count; at++)
    if (*at <= id && *at > last && awaits_listing(dgl_node_at(g, *at))) last = *at;
  return last;
}

/* Both lists come out last first. */
dgl_status dgl_list_ancestors(dgl_graph *g, dgl_id loss, bool full, bool to_parameters, dgl_weight_uses *uses) {
  size_t waiting = 0;
  DGL_TRY(want(g, loss, &waiting));
  DGL_TRY(dgl_reserve(&g->context->env, &g->units, loss));
  *uses = (dgl_weight_uses){dgl_arena_array(&g->context->scratch, dgl_weight_use, loss), 0};
  if (!uses->at) return DGL_ENOMEM;
  const dgl_node *nodes = g->nodes.at;
  for (dgl_id id = loss; waiting; id--) {
    id = last_awaiting(g, id);
    if (nodes[id].flags & DGL_BYPRODUCT) DGL_TRY(stand_alone(g, id));
    const dgl_kind *kind = nodes[id].run;
    const dgl_id *args = nodes[id].run_args;
    waiting--;
    g->units.at[g->units.count++] = id;
    for (int k = 0; k < kind->inputs; k++) {
      const dgl_node *arg = &nodes[args[k]];
      if (dgl_is_wanted(arg) || !dgl_bit(kind->reach, k)) continue;
      bool learns = arg->flags & DGL_LEARNS;
      if (arg->flags & (DGL_LEAF | DGL_STACK) ? !learns || !to_parameters : !learns && !full) continue;
      DGL_TRY(want(g, args[k], &waiting));
      if (arg->flags & DGL_STACK) DGL_TRY(want_weights(g, arg));
    }
    if ((kind->flags & DGL_WEIGHTED) && dgl_is_wanted(&nodes[args[0]]))
      uses->at[uses->count++] = (dgl_weight_use){id, way_of(g, kind, &nodes[args[0]])};
    if (kind->has_byproduct) waiting -= dgl_is_wanted(&nodes[--id]);
  }
  return DGL_OK;
}

static dgl_status keep_wanted_steps(dgl_graph *g, dgl_schedule *schedule) {
  uint32_t *first = dgl_arena_zeroed(&g->context->scratch, uint32_t, g->whole.steps + 1), kept = 0;
  if (!first) return DGL_ENOMEM;
  *schedule = (dgl_schedule){0, g->units.at, first};
  for (size_t s = 0; s < g->whole.steps; s++) {
    for (uint32_t i = g->whole.first[s]; i < g->whole.first[s + 1]; i++)
      if (dgl_is_wanted(dgl_node_at(g, g->whole.node[i]))) g->units.at[kept++] = g->whole.node[i];
    if (kept > first[schedule->steps]) first[++schedule->steps] = kept;
  }
  return DGL_OK;
}

/* Orders the ancestors, which are listed last first. */
dgl_status dgl_schedule_ancestors(dgl_graph *g, dgl_schedule *schedule) {
  *schedule = g->whole;
  size_t computed = g->whole.steps ? g->whole.first[g->whole.steps] : 0;
  if (computed && computed / FEW_OF_MANY <= g->units.count)
    return computed == g->units.count ? DGL_OK : keep_wanted_steps(g, schedule);
  for (size_t low = 0, high = g->units.count; low + 1 < high; low++) {
    dgl_id id = g->units.at[low];
    g->units.at[low] = g->units.at[--high];
    g->units.at[high] = id;
  }
  return dgl_make_schedule(g, g->options.autobatch, schedule);
}
