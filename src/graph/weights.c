/* The end of the backward pass: one product for each weight, over all its uses. */
#include "graph/backward.h"
#include "graph/inspect.h"

static dgl_status add_weight_gradient(dgl_graph *g, dgl_nodes uses) {
  double started = g->context->profiling ? dgl_now() : 0;
  const dgl_node *first = dgl_node_at(g, uses.at[0]);
  dgl_call c;
  DGL_TRY(dgl_prepare_call(g, uses, 1 << 0 | 1 << 1, &c));
  DGL_TRY(dgl_result_items(g, uses, c.count, DGL_OF_GRADIENT, &c.dy.at));
  dgl_nodes leaves = dgl_weights_of(g, first);
  for (size_t i = 0; i < leaves.count; i++) {
    const dgl_node *leaf = dgl_node_at(g, leaves.at[i]);
    dgl_parameter *p = dgl_leaf_of(g, leaf)->parameter;
    if (i) c.dy.at = dgl_shifted(c.dy.at, p->shape.dim[0]);
    if (!dgl_is_wanted(leaf)) continue;
    dgl_operand dx = {dgl_strided(p->gradient, 0), p->size, true};
    c.dx = &dx;
    DGL_TRY(first->run->flags & DGL_ENTRIES ? dgl_parameter_touch(p, c.index, c.first[c.count])
                                            : dgl_parameter_touch_all(p, &dx.add));
    DGL_TRY(first->run->form.op->backward_weight(&c));
  }
  return g->context->profiling ? dgl_tally_step(g, uses, 0, true, started) : DGL_OK;
}

/* Different stacks may have the same top. */
static dgl_status add_stack_gradients(dgl_graph *g, dgl_id *uses, size_t count) {
  dgl_id *alike = dgl_arena_array(&g->context->scratch, dgl_id, count);
  if (!alike) return DGL_ENOMEM;
  while (count) {
    const dgl_kind *stack = dgl_node_at(g, dgl_node_at(g, uses[0])->run_args[0])->kind;
    size_t taken = 0, left = 0;
    for (size_t i = 0; i < count; i++) {
      dgl_id id = uses[i];
      *(dgl_node_at(g, dgl_node_at(g, id)->run_args[0])->kind == stack ? &alike[taken++] : &uses[left++]) = id;
    }
    DGL_TRY(add_weight_gradient(g, (dgl_nodes){alike, taken, true}));
    count = left;
  }
  return DGL_OK;
}

static dgl_status add_leaf_gradient(const dgl_graph *g, const dgl_node *leaf) {
  dgl_parameter *p = dgl_leaf_of(g, leaf)->parameter;
  dgl_sum_command sum = {.size = p->size, .x = dgl_strided(leaf->gradient, 0), .y = dgl_strided(p->gradient, 0)};
  DGL_TRY(dgl_parameter_touch_all(p, &sum.add));
  return p->device->sum(p->device, 1, &sum);
}

/* The uses of way u are sorted[first[u]] .. sorted[first[u + 1] - 1]. */
static dgl_status add_gradients(dgl_graph *g, dgl_id *sorted, const uint32_t *first) {
  dgl_arena *scratch = &g->context->scratch;
  dgl_arena_mark mark = scratch->top;
  for (size_t u = 0; u < DGL_WAYS * g->leaves.count; u++) {
    const dgl_node *leaf = dgl_node_at(g, g->leaves.at[u / DGL_WAYS].id);
    dgl_nodes alike = {sorted + first[u], first[u + 1] - first[u], true};
    if (alike.count)
      DGL_TRY(u % DGL_WAYS == DGL_AS_TOP_OF_STACK ? add_stack_gradients(g, sorted + first[u], alike.count)
                                                  : add_weight_gradient(g, alike));
    if (u % DGL_WAYS == DGL_AS_MATRIX && dgl_is_wanted(leaf) && leaf->gradient) DGL_TRY(add_leaf_gradient(g, leaf));
    dgl_arena_rewind(scratch, mark);
  }
  return DGL_OK;
}

/* No less than the tables that any one way needs: for each item its addresses, its index and its place in a group. */
static size_t most_scratch(const dgl_graph *g, const dgl_id *sorted, const uint32_t *first) {
  enum { FOR_EACH_ITEM = 128, BESIDES = 4096 };
  size_t items = 0, entries = 0;
  for (size_t u = 0; u < DGL_WAYS * g->leaves.count; u++) {
    size_t own = 0;
    for (uint32_t i = first[u]; i < first[u + 1]; i++) own += (size_t)dgl_node_at(g, sorted[i])->run->items;
    items = DGL_MAX(items, own + (u % DGL_WAYS == DGL_AS_TOP_OF_STACK ? (size_t)(first[u + 1] - first[u]) * 32 : 0));
  }
  for (const dgl_leaf *leaf = g->leaves.at; leaf < g->leaves.at + g->leaves.count; leaf++)
    if (leaf->whole && dgl_is_wanted(dgl_node_at(g, leaf->id))) entries += (size_t)leaf->parameter->entries;
  return FOR_EACH_ITEM * items + sizeof(float *) * entries + BESIDES;
}

/* What has been added cannot be taken back, and a second try would count it twice. With the memory set aside
 * beforehand, only a device that fails can cost the gradients of earlier passes. */
static dgl_status drop_gradients(dgl_graph *g, dgl_status status, bool had_some) {
  for (const dgl_leaf *leaf = g->leaves.at; leaf < g->leaves.at + g->leaves.count; leaf++)
    if (dgl_is_wanted(dgl_node_at(g, leaf->id))) dgl_parameter_zero_gradient(leaf->parameter);
  if (!had_some) return status;
  dgl_env *env = &g->context->env;
  return dgl_fail(env, DGL_EDEVICE, "%s; the gradients of the loss's parameters have been zeroed", env->message);
}

dgl_status dgl_reach_parameters(dgl_graph *g, dgl_weight_uses uses) {
  dgl_arena *scratch = &g->context->scratch;
  size_t kinds_of_use = DGL_WAYS * g->leaves.count;
  uint32_t *first = dgl_arena_zeroed(scratch, uint32_t, kinds_of_use + 3);
  dgl_id *sorted = dgl_arena_array(scratch, dgl_id, uses.count);
  if (!first || !sorted) return DGL_ENOMEM;
  for (size_t i = 0; i < uses.count; i++) first[uses.at[i].way + 2]++;
  for (size_t u = 2; u <= kinds_of_use; u++) first[u] += first[u - 1];
  for (size_t i = uses.count; i-- > 0;) sorted[first[uses.at[i].way + 1]++] = uses.at[i].id;

  bool has_some = false;
  for (const dgl_leaf *leaf = g->leaves.at; leaf < g->leaves.at + g->leaves.count; leaf++) {
    if (!dgl_is_wanted(dgl_node_at(g, leaf->id))) continue;
    DGL_TRY(dgl_parameter_reserve_gradient(leaf->parameter));
    has_some |= leaf->parameter->dense || leaf->parameter->touched.count;
  }
  if (has_some) DGL_TRY(dgl_arena_promise(scratch, most_scratch(g, sorted, first)));
  dgl_status status = add_gradients(g, sorted, first);
  scratch->promised = NULL;
  return status == DGL_OK ? status : drop_gradients(g, status, has_some);
}
