/* The backward pass. If reads have cut the forward pass up, it schedules the loss's ancestors anew, and so batches as
 * well as ever. Parameters' gradients come last. */
#include "graph/backward.h"

#include "graph/inspect.h"
#include "ops/call.h"
#include "ops/formula.h"

void dgl_forget_gradients(dgl_graph *g) {
  for (size_t i = 0; i < g->backward.reached.count; i++) {
    dgl_node *node = dgl_node_at(g, g->backward.reached.at[i]);
    node->gradient = NULL;
    node->flags &= ~(uint32_t)DGL_WANTED;
  }
  g->backward.reached.count = g->backward.nodes = g->backward.loss = 0;
}

static dgl_status run_step(dgl_graph *g, dgl_nodes step) {
  const dgl_kind *kind = dgl_node_at(g, step.at[0])->run;
  const dgl_op *op = kind->form.op;
  int32_t inputs = kind->form.inputs;
  if (!kind->reach || (kind->flags & DGL_ENTRIES)) return DGL_OK;
  dgl_call c;
  uint32_t read = kind->form.formula ? kind->form.formula->backward_reads : kind->flags & DGL_WEIGHTED ? 1 : DGL_ALL;
  DGL_TRY(dgl_prepare_call(g, step, read, &c));
  if (kind->has_byproduct) DGL_TRY(dgl_list_byproducts(g, step, &c));
  dgl_operand *dx = dgl_arena_zeroed(c.scratch, dgl_operand, inputs);
  dgl_detour *later = dgl_arena_zeroed(c.scratch, dgl_detour, inputs);
  if (!dx || !later) return DGL_ENOMEM;
  c.dx = dx;
  DGL_TRY(dgl_result_items(g, step, c.count, DGL_OF_GRADIENT, &c.dy.at));
  if (!(kind->flags & DGL_WEIGHTED)) DGL_TRY(dgl_result_items(g, step, c.count, DGL_OF_VALUE, &c.y.at));
  if (kind->form.saved) DGL_TRY(dgl_result_items(g, step, c.count, DGL_OF_SAVED, &c.saved));

  /* Those that the operation scatters to come first, so that no other operand sets what they add to. */
  g->stamp = (g->stamp + 1) | 1U << 31;
  uint32_t direct = kind->reach & ~op->passes & ~(uint32_t)(kind->flags & DGL_WEIGHTED ? 1 : 0);
  bool any = false;
  for (int scattered = op->scatters != 0; scattered >= 0; scattered--) {
    for (int k = 0; k < inputs; k++) {
      if (dgl_bit(op->scatters, k) != scattered || !dgl_bit(direct, k)) continue;
      DGL_TRY(dgl_place_gradient(g, step, &c, k, &dx[k], &later[k]));
      any |= dgl_wanted(&dx[k]);
    }
  }
  if (any) DGL_TRY(kind->form.formula ? dgl_formula_backward(&c) : op->backward(&c));
  for (int k = 0; k < inputs; k++) {
    if (later[k].count) DGL_TRY(dgl_scatter(&c, later[k].count, later[k].to, later[k].from, dx[k].size));
    if (dgl_bit(op->passes, k)) DGL_TRY(dgl_pass_gradient(g, step, &c, k));
  }
  return DGL_OK;
}

static dgl_status propagate(dgl_graph *g, dgl_id loss, bool full, bool to_parameters) {
  dgl_context *context = g->context;
  for (int d = 0; d < context->device_count; d++) dgl_arena_reset(&g->store[d].gradients);
  dgl_weight_uses uses;
  DGL_TRY(dgl_list_ancestors(g, loss, full, to_parameters, &uses));
  dgl_schedule schedule;
  DGL_TRY(dgl_schedule_ancestors(g, &schedule));

  dgl_node *node = dgl_node_at(g, loss);
  dgl_device *device = node->kind->type->device;
  node->gradient = dgl_arena_array(&dgl_store_of(g, node->kind)->gradients, float, 1);
  if (!node->gradient) return DGL_ENOMEM;
  DGL_TRY(device->upload(device, node->gradient, &(float){1}, sizeof(float)));

  dgl_arena_mark mark = context->scratch.top;
  for (size_t s = schedule.steps; s-- > 0;) {
    dgl_nodes step = dgl_step_at(&schedule, s);
    double started = context->profiling ? dgl_now() : 0;
    if (to_parameters) DGL_TRY(dgl_check_interrupt(context)); /* a repeated pass must finish, as dgl_unfold must */
    DGL_TRY(run_step(g, step));
    if (context->profiling) DGL_TRY(dgl_tally_step(g, step, 0, true, started));
    if (g->options.check_validity) DGL_TRY(dgl_check_operand_gradients(g, step.at[0]));
    dgl_arena_rewind(&context->scratch, mark);
  }
  bool learns = to_parameters && (node->flags & DGL_LEARNS);
  return learns ? dgl_reach_parameters(g, uses) : DGL_OK;
}

static dgl_status run_pass(dgl_graph *g, dgl_id loss, bool full, size_t nodes, bool to_parameters) {
  dgl_context *context = g->context;
  dgl_arena_mark mark = context->scratch.top;
  dgl_forget_gradients(g);
  dgl_begin_devices(context);
  dgl_status status = dgl_end_devices(context, propagate(g, dgl_holder(g, loss), full, to_parameters));
  dgl_arena_rewind(&context->scratch, mark);
  g->units.count = 0;
  if (status != DGL_OK) {
    dgl_forget_gradients(g);
    return status;
  }
  g->backward.loss = loss;
  g->backward.nodes = nodes;
  g->backward.full = full;
  g->backward.thawed = false;
  g->backward.exact = g->plain > loss;
  return DGL_OK;
}

dgl_status dgl_graph_backward(dgl_graph *g, dgl_id loss, bool full) {
  dgl_env *env = &g->context->env;
  const dgl_type *type = dgl_node_at(g, loss)->kind->type;
  DGL_TRY(dgl_check_unmapped(g->context));
  if (g->options.inference) return dgl_fail(env, DGL_ESTATE, "an inference graph has no gradients");
  if (type->total != 1)
    return dgl_fail(env, DGL_EARG, "expected one number with a batch of 1, got %s%s", dgl_shape_text(&type->shape).s,
                    type->size == 1 ? "; add them up with dgl.sum_batches" : "");
  DGL_TRY(dgl_settle(g->context));
  DGL_TRY(dgl_compute(g, loss));
  return run_pass(g, loss, full, g->nodes.count, true);
}

dgl_status dgl_complete_gradients(dgl_graph *g) {
  DGL_TRY(dgl_unfold(g));
  if (!g->backward.loss || g->backward.exact) return DGL_OK;
  return run_pass(g, g->backward.loss, g->backward.full, g->backward.nodes, false);
}

dgl_status dgl_graph_gradient(dgl_graph *g, dgl_id id, float *to) {
  DGL_TRY(dgl_check_idle(g->context));
  dgl_env *env = &g->context->env;
  const dgl_node *node = dgl_node_at(g, id);
  if (id >= g->backward.nodes)
    return dgl_fail(env, DGL_ESTATE, "no backward pass has run since the expression was made");
  if (!g->backward.full && !(node->flags & DGL_LEARNS) && id != g->backward.loss)
    return dgl_fail(env, DGL_ESTATE,
                    "no parameter's gradient passes through the expression; use backward { full = true }");
  if (node->twin || (node->flags & (DGL_FOLDED | DGL_HAS_TWINS | DGL_BYPRODUCT))) DGL_TRY(dgl_complete_gradients(g));
  size_t bytes = (size_t)node->kind->type->total * sizeof *to;
  dgl_device *device = node->kind->type->device;
  if (dgl_is_wanted(node) && node->gradient) return device->download(device, to, node->gradient, bytes);
  if (g->backward.thawed && !g->backward.full)
    return dgl_fail(env, DGL_ESTATE, "a parameter has been unfrozen since the backward pass; run it again");
  memset(to, 0, bytes);
  return DGL_OK;
}
