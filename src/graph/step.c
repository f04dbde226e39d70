/* From the nodes of a step to the items that its operation sees. */
#include "graph/plan.h"

/* Items that turn out to be evenly spaced need no table, and the device may then treat them as one run. */
static dgl_span span_of(float *const *table, int32_t count) {
  intptr_t bytes = count > 1 ? (intptr_t)table[1] - (intptr_t)table[0] : 0, step = bytes / (intptr_t)sizeof(float);
  int32_t even = 1;
  while (even < count && (intptr_t)table[even] - (intptr_t)table[even - 1] == bytes) even++;
  return even == count && step >= 0 && step <= INT32_MAX ? dgl_strided(table[0], (int32_t)step) : dgl_listed(table);
}

static float *part_of(const dgl_node *node, dgl_part part) {
  return part == DGL_OF_GRADIENT ? node->gradient
         : part == DGL_OF_VALUE  ? node->value
                                 : node->value + node->run->type->total;
}

static dgl_span items_of(const dgl_node *node, dgl_part part) {
  return dgl_strided(part_of(node, part), part == DGL_OF_SAVED ? node->run->form.saved : node->run->size);
}

/* Whether a node's items go on at the same spacing from the `done` of `run`, which they start if there are none. Nodes
 * of many items mostly lie one after another, and finding that out node by node spares a table. */
static bool continues(dgl_span *run, int32_t done, dgl_span own) {
  if (!done) *run = own;
  return own.step == run->step && (uintptr_t)own.base == (uintptr_t)run->base + (size_t)done * own.step * sizeof(float);
}

static bool results_are_even(const dgl_node *nodes, dgl_nodes step, dgl_part part, dgl_span *items) {
  int32_t done = 0;
  for (size_t i = 0; i < step.count; done += nodes[step.at[i++]].run->items)
    if (!continues(items, done, items_of(&nodes[step.at[i]], part))) return false;
  return true;
}

static bool operands_are_even(const dgl_node *nodes, dgl_nodes step, int k, dgl_part part, dgl_span *items) {
  int32_t done = 0;
  for (size_t i = 0; i < step.count; done += nodes[step.at[i++]].run->items) {
    const dgl_kind *kind = nodes[step.at[i]].run;
    const dgl_node *arg = &nodes[nodes[step.at[i]].run_args[k]];
    int32_t size = kind->x_size[k], total = arg->kind->type->total;
    bool dense = (int64_t)size * kind->items == total;
    if (!dense && size != total) return false;
    if (!continues(items, done, dgl_strided(part_of(arg, part), dense ? size : 0))) return false;
  }
  return true;
}

dgl_status dgl_result_items(dgl_graph *g, dgl_nodes step, int32_t count, dgl_part part, dgl_span *items) {
  const dgl_node *nodes = g->nodes.at;
  if ((step.count == 1 || step.count != (size_t)count) && results_are_even(nodes, step, part, items)) return DGL_OK;
  float **table = dgl_arena_array(&g->context->scratch, float *, count), **next = table;
  if (!table) return DGL_ENOMEM;
  if (step.count == (size_t)count) {
    for (size_t i = 0; i < step.count; i++) table[i] = part_of(&nodes[step.at[i]], part);
  } else {
    for (size_t i = 0; i < step.count; i++) {
      dgl_span own = items_of(&nodes[step.at[i]], part);
      for (int32_t j = 0; j < nodes[step.at[i]].run->items; j++) *next++ = dgl_item(&own, j);
    }
  }
  *items = span_of(table, count);
  return DGL_OK;
}

/* Lists an operand's items for one node, each `gap` places after the last. */
static void list_operand(const dgl_kind *kind, int k, const dgl_node *arg, dgl_part part, float **table, size_t gap) {
  const dgl_type *type = arg->kind->type;
  ptrdiff_t batch_step = type->shape.batch > 1 ? type->size : 0,
            column_step = dgl_bit(kind->form.shared, k) ? 0 : kind->x_size[k];
  float *start = part_of(arg, part);
  for (int32_t left = kind->items, columns = kind->columns; left; left -= columns, start += batch_step)
    for (int32_t column = 0; column < columns; column++, table += gap) *table = start + column * column_step;
}

static dgl_status list_items(dgl_graph *g, dgl_nodes step, int32_t count, dgl_part part, dgl_span *items) {
  float **table = dgl_arena_array(&g->context->scratch, float *, count), **next = table;
  if (!table) return DGL_ENOMEM;
  for (size_t i = 0; i < step.count; i++) {
    const dgl_node *node = dgl_node_at(g, step.at[i]);
    size_t terms = (size_t)node->run->inputs;
    for (size_t k = 0; k < terms; k++) {
      const dgl_node *term = dgl_node_at(g, node->run_args[k]);
      if (node->run->items == 1)
        next[k] = part_of(term, part);
      else
        list_operand(node->run, 0, term, part, next + k, terms);
    }
    next += terms * (size_t)node->run->items;
  }
  *items = span_of(table, count);
  return DGL_OK;
}

dgl_status dgl_operand_items(dgl_graph *g, dgl_nodes step, int32_t count, int k, dgl_part part, dgl_span *items) {
  const dgl_node *node = dgl_node_at(g, step.at[0]), *arg = dgl_node_at(g, node->run_args[k]);
  const dgl_kind *kind = node->run;
  if (kind->flags & DGL_LIST) return list_items(g, step, count, part, items);
  if (count == 1 || (k == 0 && (kind->flags & DGL_WEIGHTED))) {
    *items = dgl_strided(part_of(arg, part), 0);
    return DGL_OK;
  }
  const dgl_node *nodes = g->nodes.at;
  if (step.count != (size_t)count && operands_are_even(nodes, step, k, part, items)) return DGL_OK;
  float **table = dgl_arena_array(&g->context->scratch, float *, count), **next = table;
  if (!table) return DGL_ENOMEM;
  if (step.count == (size_t)count) {
    for (size_t i = 0; i < step.count; i++) table[i] = part_of(&nodes[nodes[step.at[i]].run_args[k]], part);
  } else {
    for (size_t i = 0; i < step.count; next += nodes[step.at[i++]].run->items)
      list_operand(nodes[step.at[i]].run, k, &nodes[nodes[step.at[i]].run_args[k]], part, next, 1);
  }
  *items = span_of(table, count);
  return DGL_OK;
}

static dgl_status too_large(const dgl_graph *g) {
  return dgl_fail(&g->context->env, DGL_ENOMEM, "a batched step is past the limit of %d items", INT32_MAX);
}

static dgl_status list_indices(dgl_graph *g, dgl_nodes step, dgl_call *call) {
  size_t total = 0;
  for (size_t i = 0; i < step.count; i++) {
    const dgl_node *node = dgl_node_at(g, step.at[i]);
    dgl_indices own = dgl_node_indices(node);
    total += (size_t)own.first[own.lists] * (size_t)(own.lists == 1 ? node->run->items : node->run->columns);
  }
  if (total > INT32_MAX) return too_large(g);
  int32_t *first = dgl_arena_array(call->scratch, int32_t, (size_t)call->count + 1 + total);
  if (!first) return DGL_ENOMEM;
  int32_t *index = first + call->count + 1, listed = 0;
  call->first = first;
  call->index = index;
  for (size_t i = 0; i < step.count; i++) {
    const dgl_node *node = dgl_node_at(g, step.at[i]);
    dgl_indices own = dgl_node_indices(node);
    int32_t repeats = own.lists == 1 ? node->run->items : node->run->columns;
    if (repeats == 1 && own.lists > 1) {
      memcpy(index + listed, own.at, (size_t)own.first[own.lists] * sizeof *index);
      for (int32_t list = 0; list < own.lists; list++) *first++ = listed + own.first[list];
      listed += own.first[own.lists];
      continue;
    }
    for (int32_t list = 0; list < own.lists; list++) {
      for (int32_t from = own.first[list], to = own.first[list + 1], item = 0; item < repeats; item++) {
        *first++ = listed;
        for (int32_t j = from; j < to; j++) index[listed++] = own.at[j];
      }
    }
  }
  *first = listed;
  return DGL_OK;
}

/* What only some rows need for each item: its key, its form, its run of terms. */
static dgl_status list_particulars(dgl_graph *g, dgl_nodes step, uint32_t flags, dgl_call *call) {
  uint64_t *key = dgl_arena_array(call->scratch, uint64_t, flags & DGL_RANDOM ? call->count : 0);
  const dgl_form **forms = dgl_arena_array(call->scratch, const dgl_form *, flags &DGL_RAGGED ? call->count : 0);
  int32_t *run = dgl_arena_zeroed(call->scratch, int32_t, flags & DGL_LIST ? (size_t)call->count + 1 : 0);
  if (!key || !forms || !run) return DGL_ENOMEM;
  call->key = key;
  call->forms = forms;
  call->run = flags & DGL_LIST ? run : NULL;
  for (size_t i = 0, item = 0; i < step.count; i++) {
    const dgl_node *node = dgl_node_at(g, step.at[i]);
    for (int32_t j = 0; j < node->run->items; j++, item++) {
      if (flags & DGL_RANDOM) key[item] = dgl_subkey(dgl_node_key(node), (uint64_t)j);
      if (flags & DGL_RAGGED) forms[item] = &node->run->form;
      if ((flags & DGL_LIST) && __builtin_add_overflow(run[item], node->run->inputs, &run[item + 1]))
        return too_large(g);
    }
  }
  return DGL_OK;
}

static dgl_status list_weights(const dgl_graph *g, const dgl_node *user, dgl_call *call) {
  dgl_nodes leaves = dgl_weights_of(g, user);
  dgl_weight *weight = dgl_arena_array(call->scratch, dgl_weight, leaves.count);
  if (!weight) return DGL_ENOMEM;
  for (size_t i = 0; i < leaves.count; i++) {
    const dgl_node *leaf = dgl_node_at(g, leaves.at[i]);
    dgl_parameter *p = dgl_leaf_of(g, leaf)->parameter;
    weight[i] = (dgl_weight){leaf->value, &p->prepared};
    call->weight_scale = (float)p->scale;
  }
  call->weight = weight;
  call->weights = (int32_t)leaves.count;
  return DGL_OK;
}

dgl_status dgl_prepare_call(dgl_graph *g, dgl_nodes step, uint32_t read, dgl_call *call) {
  const dgl_node *first = dgl_node_at(g, step.at[0]);
  const dgl_kind *kind = first->run;
  bool one_each = kind->signature->one_item && !step.mixed;
  int64_t count = one_each ? (int64_t)step.count : 0;
  for (size_t i = 0; i < step.count && !one_each; i++) count += dgl_node_at(g, step.at[i])->run->items;
  if (count > INT32_MAX) return too_large(g);
  int32_t inputs = kind->form.inputs;
  dgl_operand *x = dgl_arena_array(&g->context->scratch, dgl_operand, inputs);
  if (!x) return DGL_ENOMEM;
  *call = (dgl_call){.device = kind->type->device,
                     .scratch = &g->context->scratch,
                     .temporary = &dgl_store_of(g, kind)->temporary,
                     .form = &kind->signature->kind->form,
                     .count = (int32_t)count,
                     .x = x,
                     .weight_scale = 1};
  call->y.size = call->dy.size = kind->flags & (DGL_LIST | DGL_RAGGED) ? 0 : kind->size;
  dgl_arena_reset(call->temporary);
  if (kind->indexed) DGL_TRY(list_indices(g, step, call));
  if (kind->flags & (DGL_RANDOM | DGL_RAGGED | DGL_LIST)) DGL_TRY(list_particulars(g, step, kind->flags, call));
  if (kind->flags & DGL_MOVES) {
    const dgl_kind *source = dgl_node_at(g, first->run_args[0])->kind;
    call->source = source->type->device;
    call->source_temporary = &dgl_store_of(g, source)->temporary;
    dgl_arena_reset(call->source_temporary);
  }
  if (kind->flags & DGL_WEIGHTED) DGL_TRY(list_weights(g, first, call));
  for (int k = 0; k < inputs; k++) {
    x[k] = (dgl_operand){.size = kind->flags & DGL_RAGGED ? 0 : kind->x_size[k]};
    if (dgl_bit(read, k))
      DGL_TRY(dgl_operand_items(g, step, call->run ? call->run[count] : call->count, k, DGL_OF_VALUE, &x[k].at));
  }
  return DGL_OK;
}

void dgl_begin_devices(dgl_context *context) {
  for (int d = 0; d < context->device_count; d++) context->devices[d]->begin(context->devices[d]);
}

dgl_status dgl_end_devices(dgl_context *context, dgl_status status) {
  for (int d = 0; d < context->device_count; d++) status = dgl_device_end(context->devices[d], status);
  return status;
}
