/* Where a step's values go. */
#include "graph/plan.h"
#include "ops/call.h"

static float *take(dgl_graph *g, const dgl_kind *kind, size_t floats) {
  return dgl_arena_take(&dgl_store_of(g, kind)->values, floats * sizeof(float), DGL_ALIGNMENT);
}

static size_t floats_of(const dgl_kind *kind, bool saves) { return saves ? kind->floats : (size_t)kind->type->total; }

static dgl_status allot(dgl_graph *g, dgl_nodes step, bool saves, size_t *floats) {
  dgl_node *nodes = g->nodes.at;
  const dgl_kind *kind = nodes[step.at[0]].run;
  size_t each = kind->signature->one_item ? floats_of(kind, saves) : 0, total = step.count * each;
  for (size_t i = 0; i < step.count && !each; i++) total += floats_of(nodes[step.at[i]].run, saves);
  float *next = take(g, kind, *floats = total);
  if (!next) return DGL_ENOMEM;
  for (size_t i = 0; i < step.count; i++) {
    nodes[step.at[i]].value = next;
    next += each ? each : floats_of(nodes[step.at[i]].run, saves);
  }
  return DGL_OK;
}

/* They need not share a signature, as the step's own nodes do. */
static dgl_status allot_byproducts(dgl_graph *g, dgl_nodes step, dgl_call *call) {
  const dgl_kind *kind = dgl_node_at(g, step.at[0])->run;
  float *next = take(g, kind, (size_t)call->count * (size_t)kind->size);
  if (!next) return DGL_ENOMEM;
  call->byproduct = dgl_strided(next, kind->size);
  for (size_t i = 0; i < step.count; i++) {
    dgl_node *node = dgl_node_at(g, step.at[i] - 1);
    node->value = next;
    next += node->run->floats;
  }
  return DGL_OK;
}

/* Where no backward pass will come, what a step saves lasts only as long as the step. */
static dgl_status save_briefly(const dgl_graph *g, dgl_nodes step, dgl_call *call) {
  size_t floats = 0;
  for (size_t i = 0; i < step.count; i++) {
    const dgl_kind *kind = dgl_node_at(g, step.at[i])->run;
    floats += kind->floats - (size_t)kind->type->total;
  }
  float *next = dgl_temporary(call, floats);
  if (!next) return DGL_ENOMEM;
  call->saved = dgl_strided(next, call->form->saved);
  if (!(call->form->op->flags & DGL_RAGGED)) return DGL_OK;
  float **table = dgl_arena_array(call->scratch, float *, call->count);
  if (!table) return DGL_ENOMEM;
  for (int32_t i = 0; i < call->count; next += call->forms[i++]->saved) table[i] = next;
  call->saved = dgl_listed(table);
  return DGL_OK;
}

/* ---- A matrix that grows a few columns at a time, as attention's keys do in decoding, grows where it lies ---- */

/* A size rounded up to its three leading bits, which wastes at most a quarter. */
static size_t room_for(const dgl_node *node) {
  size_t total = (size_t)node->kind->type->total, grain = (size_t)1 << DGL_MAX(61 - __builtin_clzll(total), 0);
  return (total + grain - 1) / grain * grain;
}

/* No value ever changes, so the first node to extend one can share its memory. Any other starts from a copy. */
static dgl_status extend(dgl_graph *g, dgl_nodes step, const dgl_call *call, size_t *floats) {
  float **from = dgl_arena_array(call->scratch, float *, 2 * step.count), **to = from + step.count;
  if (!from) return DGL_ENOMEM;
  int32_t copies = 0;
  for (size_t i = 0; i < step.count; i++) {
    dgl_node *node = dgl_node_at(g, step.at[i]), *start = dgl_node_at(g, node->run_args[0]);
    if ((start->flags & DGL_ROOMY) && room_for(start) == room_for(node)) {
      start->flags &= ~(uint32_t)DGL_ROOMY;
      node->value = start->value;
    } else {
      *floats += room_for(node);
      from[copies] = start->value;
      node->value = to[copies++] = take(g, node->run, room_for(node));
      if (!node->value) return DGL_ENOMEM;
    }
    node->flags |= DGL_ROOMY;
  }
  return copies ? dgl_copy(call, copies, (dgl_operand){dgl_listed(to), call->x[0].size}, dgl_listed(from)) : DGL_OK;
}

dgl_status dgl_place_values(dgl_graph *g, dgl_nodes step, dgl_call *call, size_t *floats) {
  const dgl_node *first = dgl_node_at(g, step.at[0]);
  const dgl_kind *kind = first->run;
  bool saves = kind->form.saved && !g->options.inference;
  DGL_TRY(kind->form.extends ? extend(g, step, call, floats) : allot(g, step, saves, floats));
  if (kind->has_byproduct) DGL_TRY(allot_byproducts(g, step, call));
  if (kind->form.saved && !saves) DGL_TRY(save_briefly(g, step, call));
  if (!call->y.size || kind->form.extends || (saves && !(kind->signature->one_item && kind->floats <= INT32_MAX))) {
    DGL_TRY(dgl_result_items(g, step, call->count, DGL_OF_VALUE, &call->y.at));
    return saves ? dgl_result_items(g, step, call->count, DGL_OF_SAVED, &call->saved) : DGL_OK;
  }
  call->y.at = dgl_strided(first->value, saves ? (int32_t)kind->floats : call->y.size);
  if (saves) call->saved = dgl_shifted(call->y.at, call->y.size);
  return DGL_OK;
}
