/* The forward pass. Reading a value computes all new nodes, not only its ancestors: whatever the script reads next is
 * then ready, and has been batched with the rest. */
#include "graph/inspect.h"
#include "ops/formula.h"

#include <stdlib.h>

static dgl_status run_step(dgl_graph *g, dgl_nodes step, size_t *floats) {
  const dgl_kind *kind = dgl_node_at(g, step.at[0])->run;
  dgl_call call;
  DGL_TRY(dgl_prepare_call(g, step, kind->form.extends ? ~1U : DGL_ALL, &call));
  DGL_TRY(dgl_place_values(g, step, &call, floats));
  return kind->form.formula ? dgl_formula_forward(&call) : kind->form.op->forward(&call);
}

static dgl_status keep_schedule(dgl_graph *g, const dgl_schedule *s) {
  g->whole.node = dgl_arena_copy(&g->plans, dgl_id, s->node, s->first[s->steps]);
  g->whole.first = dgl_arena_copy(&g->plans, uint32_t, s->first, s->steps + 1);
  if (!g->whole.node || !g->whole.first) return DGL_ENOMEM;
  g->whole.steps = s->steps;
  return DGL_OK;
}

static dgl_status run_units(dgl_graph *g, bool stoppable) {
  dgl_context *context = g->context;
  dgl_schedule schedule;
  DGL_TRY(dgl_make_schedule(g, g->options.autobatch, &schedule));
  if (g->planned == 1 && schedule.first && !g->options.inference) DGL_TRY(keep_schedule(g, &schedule));
  dgl_arena_mark mark = context->scratch.top, values[DGL_MAX_DEVICES];
  int devices = context->device_count;
  for (int d = 0; d < devices; d++) values[d] = g->store[d].values.top;
  dgl_status status = DGL_OK;
  dgl_begin_devices(context);
  for (size_t s = 0; s < schedule.steps && status == DGL_OK; s++) {
    dgl_nodes step = dgl_step_at(&schedule, s);
    double started = context->profiling ? dgl_now() : 0;
    size_t floats = 0;
    if (stoppable) status = dgl_check_interrupt(context);
    if (status == DGL_OK) status = run_step(g, step, &floats);
    if (status == DGL_OK) status = dgl_tally_step(g, step, floats, false, started);
    if (status == DGL_OK && g->options.check_validity) status = dgl_check_value(g, step.at[0]);
    dgl_arena_rewind(&context->scratch, mark);
  }
  status = dgl_end_devices(context, status);
  for (int d = 0; d < devices && status != DGL_OK; d++) {
    dgl_arena_rewind(&g->store[d].values, values[d]);
    dgl_arena_trim(&g->store[d].values);
  }
  return status;
}

/* ---- Listing the units of a plan. One that is listed has a placeholder for a value until its step gives it one. ----
 */

static float *placeholder(dgl_graph *g) { return (float *)g; }

static inline dgl_status list_unit(dgl_graph *g, dgl_id id) {
  DGL_TRY(dgl_reserve(&g->context->env, &g->units, g->units.count + 1));
  g->units.at[g->units.count++] = id;
  dgl_node *node = dgl_node_at(g, id);
  node->value = placeholder(g);
  if (node->run->has_byproduct) node[-1].value = placeholder(g);
  return DGL_OK;
}

static void run_as_recorded(dgl_node *node) {
  node->run = node->kind;
  node->run_args = node->args;
  node->flags &= ~(uint32_t)(DGL_BYPRODUCT | DGL_ROOMY);
}

static dgl_status list_as_recorded(dgl_graph *g, dgl_id id) {
  run_as_recorded(dgl_node_at(g, id));
  return list_unit(g, id);
}

static int compare_ids(const void *a, const void *b) { return (int)(*(const dgl_id *)a - *(const dgl_id *)b); }

/* Lists an older node that has no value, and those of its ancestors that have none, to run as they were recorded. */
static dgl_status revive(dgl_graph *g, dgl_id id) {
  size_t start = g->units.count;
  DGL_TRY(list_as_recorded(g, id));
  for (size_t i = start; i < g->units.count; i++) {
    dgl_node *node = dgl_node_at(g, g->units.at[i]);
    if (node->flags & DGL_TRACED)
      return dgl_fail(&g->context->env, DGL_ESTATE,
                      "an expression made inside a block was used outside it; return it instead");
    if (node->flags & DGL_OUTDATED)
      return dgl_fail(&g->context->env, DGL_ESTATE,
                      "the expression was recorded before its parameters changed, and had not been computed; build it "
                      "again, or call g:forward or g:invalidate");
    DGL_TRY(dgl_use_twins(g, node));
    for (int k = 0; k < node->run->inputs; k++) {
      dgl_node *arg = dgl_node_at(g, node->run_args[k]);
      arg->uses++;
      if (!arg->value) DGL_TRY(list_as_recorded(g, node->run_args[k]));
    }
  }
  qsort(g->units.at + start, g->units.count - start, sizeof id, compare_ids);
  return DGL_OK;
}

/* Sees that each operand has a value or is listed, and clears `may_repeat` unless all of them may. */
static inline dgl_status ready_operands(dgl_graph *g, dgl_node *node, bool *may_repeat) {
  const dgl_node *nodes = g->nodes.at;
  for (int k = 0, inputs = node->run->inputs; k < inputs; k++) {
    const dgl_node *arg = &nodes[node->run_args[k]];
    if (!arg->value) {
      DGL_TRY(arg->twin ? dgl_use_twins(g, node) : revive(g, node->run_args[k]));
      arg = &nodes[node->run_args[k]];
    }
    *may_repeat &= dgl_may_repeat(arg);
  }
  return DGL_OK;
}

static dgl_status list_new(dgl_graph *g, dgl_id first, dgl_id end) {
  if (g->options.autobatch) {
    DGL_TRY(dgl_fuse(g, &(dgl_fusion){first, end, .saves = !g->options.inference}));
    DGL_TRY(dgl_merge_lookups(g, first, end));
  }
  for (dgl_id id = first; id < end; id++) {
    dgl_node *node = dgl_node_at(g, id);
    if ((node->flags & (DGL_SOURCE | DGL_FOLDED | DGL_TRACED | DGL_FACTORED | DGL_BYPRODUCT)) || node->twin) continue;
    bool may_repeat = g->options.autobatch;
    DGL_TRY(ready_operands(g, node, &may_repeat));
    if (node->run->copies && g->options.autobatch && !dgl_is_leaf(dgl_node_at(g, node->run_args[0])))
      dgl_give_twin(g, node, node->run_args[0]); /* a parameter's data will change, and no other node's does */
    else if (may_repeat)
      DGL_TRY(dgl_merge(g, id));
    if (!node->twin) DGL_TRY(list_unit(g, id));
  }
  return DGL_OK;
}

void dgl_forget_plan(dgl_node *node) {
  if (node->flags & (DGL_SOURCE | DGL_TRACED)) return;
  run_as_recorded(node);
  node->value = NULL;
  node->mark = node->twin = 0;
  node->flags &= ~(uint32_t)(DGL_FOLDED | DGL_HAS_TWINS | DGL_REPEATS);
}

/* Runs the units if listing them went well. After a failure they are left without values, as they were. */
static dgl_status finish_plan(dgl_graph *g, dgl_status status, dgl_arena_mark scratch, bool stoppable) {
  g->whole.steps = 0;
  if (status == DGL_OK) status = run_units(g, stoppable);
  if (status != DGL_OK) dgl_forget_plans(g);
  dgl_id oldest = UINT32_MAX;
  for (size_t i = 0; i < g->units.count && (status != DGL_OK || g->checkpoints.count); i++) {
    dgl_node *node = dgl_node_at(g, g->units.at[i]);
    oldest = DGL_MIN(oldest, g->units.at[i]);
    if (status == DGL_OK) continue;
    node->value = NULL;
    run_as_recorded(node);
  }
  dgl_graph_keep_memory(g, oldest);
  g->units.count = 0;
  dgl_arena_rewind(&g->context->scratch, scratch);
  return status;
}

/* A failure may be the fault of a node that nobody needs, so it is not reported here. The nodes are left to be revived
 * one read at a time, and a read that does need the faulty one fails then. Only check_validity and an interrupt stop
 * at any node. */
static dgl_status compute_new(dgl_graph *g, dgl_id end) {
  dgl_id first = g->planned;
  dgl_arena_mark scratch = g->context->scratch.top;
  dgl_status status = finish_plan(g, list_new(g, first, end), scratch, true);
  for (dgl_id id = first; id < end && status != DGL_OK; id++) dgl_forget_plan(dgl_node_at(g, id));
  g->incomplete |= status != DGL_OK;
  if (!g->options.autobatch && g->plain == first) g->plain = end;
  g->planned = end;
  return status == DGL_EINVALID || status == DGL_ESTOPPED ? status : DGL_OK;
}

dgl_status dgl_compute(dgl_graph *g, dgl_id id) {
  DGL_TRY(dgl_check_idle(g->context));
  dgl_context *context = g->context;
  if (g->trace) return dgl_fail(&context->env, DGL_ESTATE, "a value cannot be read inside a block");
  if (id <= g->asked && dgl_node_at(g, dgl_holder(g, id))->value) return DGL_OK;
  if (context->postponed.count) DGL_TRY(dgl_settle(context));
  if (id >= g->planned) {
    dgl_node_at(g, id)->flags |= DGL_KEPT;
    g->reads += g->planned > 1;
    /* Nodes from before the last checkpoint go first, so that reverting can free the memory of the rest. */
    dgl_id kept = g->checkpoints.count ? (dgl_id)g->checkpoints.at[g->checkpoints.count - 1].nodes : 0;
    dgl_id end = g->options.check_validity ? id + 1 : (dgl_id)g->nodes.count;
    if (kept > g->planned) DGL_TRY(compute_new(g, DGL_MIN(kept, end)));
    if (id >= g->planned) DGL_TRY(compute_new(g, end));
  }
  if (g->options.check_validity && (dgl_node_at(g, id)->flags & DGL_SOURCE)) DGL_TRY(dgl_check_value(g, id));
  dgl_id holder = dgl_holder(g, id);
  dgl_arena_mark scratch = context->scratch.top;
  if (!dgl_node_at(g, holder)->value) DGL_TRY(finish_plan(g, revive(g, holder), scratch, true));
  g->asked = DGL_MAX(g->asked, id);
  return DGL_OK;
}

void dgl_graph_revive(dgl_graph *g, const dgl_id *ids, size_t count) {
  if (!g->options.autobatch || g->trace || dgl_settle(g->context) != DGL_OK) return;
  dgl_arena_mark scratch = g->context->scratch.top;
  dgl_status status = DGL_OK;
  for (const dgl_id *id = ids; id < ids + count && status == DGL_OK; id++)
    if (*id < g->planned && !dgl_node_at(g, dgl_holder(g, *id))->value) status = revive(g, dgl_holder(g, *id));
  (void)finish_plan(g, status, scratch, true);
}

static bool is_left_to_compute(const dgl_graph *g, dgl_id id) {
  const dgl_node *node = dgl_node_at(g, id);
  if (node->value || node->twin || (node->flags & (DGL_SOURCE | DGL_TRACED | DGL_OUTDATED))) return false;
  if (node->flags & DGL_FACTORED) return dgl_leaf_of(g, dgl_node_at(g, node->args[0]))->constant;
  bool ready = id <= g->asked;
  for (int k = 0; ready && k < node->kind->inputs; k++) {
    const dgl_node *arg = dgl_node_at(g, dgl_holder(g, node->args[k]));
    ready = arg->value || (arg->flags & DGL_FACTORED);
  }
  return ready;
}

/* Before parameters change, computes what the script may count on and no plan has given a value: the nodes that a
 * failed plan or an earlier change left, and `p:const()` of a factored parameter. A node that fails again is left to
 * its own read. */
void dgl_compute_readable(dgl_graph *g) {
  for (dgl_id id = 1; g->incomplete && id < g->nodes.count; id++) {
    dgl_arena_mark scratch = g->context->scratch.top;
    if (is_left_to_compute(g, id)) (void)finish_plan(g, revive(g, id), scratch, false);
  }
}

dgl_status dgl_unfold(dgl_graph *g) {
  dgl_id first = g->plain, end = g->planned;
  dgl_arena_mark scratch = g->context->scratch.top;
  dgl_status status = DGL_OK;
  for (dgl_id id = first; id < end && status == DGL_OK; id++) {
    const dgl_node *node = dgl_node_at(g, id);
    if (!node->value && (node->flags & (DGL_FOLDED | DGL_TRACED | DGL_OUTDATED)) == DGL_FOLDED) status = revive(g, id);
  }
  DGL_TRY(finish_plan(g, status, scratch, false)); /* this may be part of a change of parameters, which must finish */
  for (dgl_id id = first; id < end; id++) {
    dgl_node *node = dgl_node_at(g, id);
    float *value = dgl_node_at(g, dgl_holder(g, id))->value;
    dgl_forget_plan(node);
    node->value = value;
  }
  g->plain = end;
  dgl_forget_plans(g);
  return DGL_OK;
}

dgl_status dgl_graph_value(dgl_graph *g, dgl_id id, float *to) {
  DGL_TRY(dgl_compute(g, id));
  const dgl_node *node = dgl_node_at(g, dgl_holder(g, id));
  dgl_device *device = node->kind->type->device;
  return device->download(device, to, node->value, (size_t)node->kind->type->total * sizeof *to);
}
