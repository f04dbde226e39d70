/* What a change of parameters means for the graphs that use them. */
#include "graph/node.h"

/* Of a parameter's leaves, a script can hold only a constant one. It keeps the old values, like any computed node. */
static dgl_status keep_old_values(dgl_graph *g, const dgl_leaf *leaf) {
  dgl_node *node = dgl_node_at(g, leaf->id);
  const dgl_parameter *p = leaf->parameter;
  if (!leaf->constant || !leaf->whole || node->value != p->values) return DGL_OK;
  float *copy = dgl_arena_take(&dgl_store_of(g, node->kind)->values, (size_t)p->size * sizeof *copy, DGL_ALIGNMENT);
  if (!copy) return DGL_ENOMEM;
  dgl_sum_command sum = {.size = p->size, .x = dgl_strided(p->values, 0), .y = dgl_strided(copy, 0)};
  p->device->begin(p->device);
  DGL_TRY(dgl_device_end(p->device, p->device->sum(p->device, 1, &sum)));
  node->value = copy;
  dgl_graph_keep_memory(g, leaf->id);
  return DGL_OK;
}

static bool is_affected(const dgl_graph *g, const dgl_leaf *leaf) {
  return (leaf->parameter->changing || leaf->retired) && !(dgl_node_at(g, leaf->id)->flags & DGL_OUTDATED);
}

/* While the old values are there, works out all that fusion left out and the script might yet ask for. */
static dgl_status complete(dgl_graph *g) {
  bool affected = false;
  for (const dgl_leaf *leaf = g->leaves.at; leaf < g->leaves.at + g->leaves.count; leaf++) {
    if (!is_affected(g, leaf)) continue;
    if (g->trace) return dgl_fail(&g->context->env, DGL_ESTATE, "parameters cannot change inside a block");
    if (!affected) dgl_compute_readable(g);
    if (!affected) DGL_TRY(dgl_complete_gradients(g));
    affected = true;
    DGL_TRY(keep_old_values(g, leaf));
  }
  return DGL_OK;
}

/* A node past the last that was asked for may have been computed with the rest, but the script cannot count on that, so
 * it is treated as if it had not. */
static void outdate(dgl_graph *g) {
  size_t first = g->nodes.count;
  for (const dgl_leaf *leaf = g->leaves.at; leaf < g->leaves.at + g->leaves.count; leaf++) {
    if (!is_affected(g, leaf)) continue;
    dgl_node_at(g, leaf->id)->flags |= DGL_OUTDATED;
    first = DGL_MIN(first, leaf->id);
  }
  if (first == g->nodes.count) return;
  for (size_t id = first; id < g->nodes.count; id++) {
    dgl_node *node = &g->nodes.at[id];
    for (int k = 0; k < node->kind->inputs; k++) node->flags |= dgl_node_at(g, node->args[k])->flags & DGL_OUTDATED;
    if (id > g->asked && (node->flags & (DGL_OUTDATED | DGL_FACTORED)) == DGL_OUTDATED) dgl_forget_plan(node);
  }
  g->incomplete |= g->planned < g->nodes.count;
  g->planned = g->plain = (dgl_id)g->nodes.count;
  dgl_forget_templates(g);
}

dgl_status dgl_outdate_graphs(dgl_context *context) {
  for (dgl_graph *g = context->graph; g; g = g->outer) DGL_TRY(complete(g));
  for (dgl_graph *g = context->graph; g; g = g->outer) outdate(g);
  return DGL_OK;
}

void dgl_retire_leaves(const dgl_parameter *p) {
  dgl_intern_reset(&p->context->kinds->templates);
  for (dgl_graph *g = p->context->graph; g && p->leaves; g = g->outer) {
    for (dgl_leaf *leaf = g->leaves.at; leaf < g->leaves.at + g->leaves.count; leaf++) {
      if (leaf->parameter != p) continue;
      dgl_node *node = dgl_node_at(g, leaf->id);
      if (node->value == p->values) node->value = NULL;
      leaf->retired = true;
    }
  }
}

void dgl_move_values(dgl_parameter *p, float *to) {
  for (dgl_graph *g = p->context->graph; g && p->leaves; g = g->outer) {
    for (const dgl_leaf *leaf = g->leaves.at; leaf < g->leaves.at + g->leaves.count; leaf++)
      if (dgl_node_at(g, leaf->id)->value == p->values) dgl_node_at(g, leaf->id)->value = to;
  }
  p->values = to;
}

dgl_status dgl_graph_invalidate(dgl_graph *g) {
  DGL_TRY(dgl_check_idle(g->context));
  if (g->trace) return dgl_fail(&g->context->env, DGL_ESTATE, "this cannot be done inside a block");
  dgl_forget_gradients(g);
  for (size_t id = 1; id < g->nodes.count; id++) dgl_forget_plan(&g->nodes.at[id]);
  g->planned = g->plain = 1;
  dgl_forget_plans(g);
  DGL_TRY(dgl_settle(g->context));
  for (const dgl_leaf *leaf = g->leaves.at; leaf < g->leaves.at + g->leaves.count; leaf++)
    if (leaf->whole) DGL_TRY(dgl_parameter_fold(leaf->parameter));

  for (const dgl_leaf *leaf = g->leaves.at; leaf < g->leaves.at + g->leaves.count; leaf++)
    dgl_node_at(g, leaf->id)->value = leaf->retired ? NULL : leaf->parameter->values;
  for (size_t id = 1; id < g->nodes.count; id++) g->nodes.at[id].flags &= ~(uint32_t)(DGL_OUTDATED | DGL_CHECKED);
  g->planned = g->plain = 1;
  g->asked = 0;
  dgl_forget_templates(g);
  dgl_arena_reset(&g->plans);
  for (int d = 0; d < g->context->device_count; d++) dgl_arena_reset(&g->store[d].values);
  dgl_graph_keep_memory(g, 0);
  outdate(g); /* what depends on retired leaves */
  return DGL_OK;
}

void dgl_refresh_learning(dgl_context *context) {
  for (dgl_graph *g = context->graph; g; g = g->outer) {
    dgl_forget_templates(g);
    for (dgl_node *node = g->nodes.at + 1; node < g->nodes.at + g->nodes.count; node++) {
      const dgl_leaf *leaf = dgl_is_leaf(node) ? dgl_leaf_of(g, node) : NULL;
      bool learns = leaf && !leaf->constant && !leaf->parameter->frozen;
      for (int k = 0; k < node->kind->inputs; k++)
        learns |= dgl_bit(node->kind->reach, k) && (dgl_node_at(g, node->args[k])->flags & DGL_LEARNS);
      g->backward.thawed |= learns && !(node->flags & DGL_LEARNS);
      node->flags = (node->flags & ~(uint32_t)DGL_LEARNS) | (learns ? DGL_LEARNS : 0);
    }
  }
}
