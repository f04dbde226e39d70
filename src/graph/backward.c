/* The backward pass. If reads have cut the forward pass up, it schedules the loss's ancestors anew, and so batches as
 * well as ever. A gradient gets memory when it is first written, and that write sets it wherever it can. Parameters'
 * gradients come last, as one product for each weight. */
#include "graph/inspect.h"
#include "ops/call.h"
#include "ops/formula.h"

static bool is_wanted(const dgl_node *node) { return node->flags & DGL_WANTED; }

void dgl_forget_gradients(dgl_graph *g) {
  for (size_t i = 0; i < g->backward.reached.count; i++) {
    dgl_node *node = dgl_node_at(g, g->backward.reached.at[i]);
    node->gradient = NULL;
    node->flags &= ~(uint32_t)DGL_WANTED;
  }
  g->backward.reached.count = g->backward.nodes = g->backward.loss = 0;
}

/* ---- Which nodes get a gradient ---- */

static dgl_status note_reached(dgl_graph *g, dgl_id id) {
  DGL_TRY(dgl_reserve(&g->context->env, &g->backward.reached, g->backward.reached.count + 1));
  g->backward.reached.at[g->backward.reached.count++] = id;
  return DGL_OK;
}

static inline dgl_status want(dgl_graph *g, dgl_id id, size_t *waiting) {
  dgl_node *node = dgl_node_at(g, id);
  if (node->flags & DGL_OUTDATED)
    return dgl_fail(&g->context->env, DGL_ESTATE,
                    "the expression was recorded before its parameters changed; build it again, or call g:forward or "
                    "g:invalidate");
  DGL_TRY(note_reached(g, id));
  node->flags |= DGL_WANTED;
  *waiting += !(node->flags & DGL_SOURCE);
  return DGL_OK;
}

enum { AS_MATRIX, AS_ENTRIES, AS_TRANSPOSE, AS_TOP_OF_STACK, WAYS };

static uint32_t way_of(const dgl_graph *g, const dgl_kind *kind, const dgl_node *weight) {
  if (weight->flags & DGL_STACK) return WAYS * dgl_node_at(g, weight->args[0])->args[0] + AS_TOP_OF_STACK;
  bool turned = kind->form.op == g->context->kinds->transposed_matmul;
  return WAYS * weight->args[0] + (kind->flags & DGL_ENTRIES ? AS_ENTRIES : turned ? AS_TRANSPOSE : AS_MATRIX);
}

/* A node that gives a weight a gradient. `way` is WAYS * the place of its leaf, plus how it uses the weight. */
typedef struct {
  dgl_id id;
  uint32_t way;
} weight_use;

typedef struct {
  weight_use *at;
  size_t count;
} weight_uses;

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

/* Both lists come out last first. */
static dgl_status list_ancestors(dgl_graph *g, dgl_id loss, bool full, bool to_parameters, weight_uses *uses) {
  size_t waiting = 0;
  DGL_TRY(want(g, loss, &waiting));
  DGL_TRY(dgl_reserve(&g->context->env, &g->units, loss));
  *uses = (weight_uses){dgl_arena_array(&g->context->scratch, weight_use, loss), 0};
  if (!uses->at) return DGL_ENOMEM;
  const dgl_node *nodes = g->nodes.at;
  for (dgl_id id = loss; waiting; id--) {
    if ((nodes[id].flags & (DGL_WANTED | DGL_SOURCE)) != DGL_WANTED) continue;
    if (nodes[id].flags & DGL_BYPRODUCT) DGL_TRY(stand_alone(g, id));
    const dgl_kind *kind = nodes[id].run;
    const dgl_id *args = nodes[id].run_args;
    waiting--;
    g->units.at[g->units.count++] = id;
    for (int k = 0; k < kind->inputs; k++) {
      const dgl_node *arg = &nodes[args[k]];
      if (is_wanted(arg) || !dgl_bit(kind->reach, k)) continue;
      bool learns = arg->flags & DGL_LEARNS;
      if (arg->flags & (DGL_LEAF | DGL_STACK) ? !learns || !to_parameters : !learns && !full) continue;
      DGL_TRY(want(g, args[k], &waiting));
      if (arg->flags & DGL_STACK) DGL_TRY(want_weights(g, arg));
    }
    if ((kind->flags & DGL_WEIGHTED) && is_wanted(&nodes[args[0]]))
      uses->at[uses->count++] = (weight_use){id, way_of(g, kind, &nodes[args[0]])};
    if (kind->has_byproduct) waiting -= is_wanted(&nodes[--id]);
  }
  return DGL_OK;
}

static dgl_status keep_wanted_steps(dgl_graph *g, dgl_schedule *schedule) {
  uint32_t *first = dgl_arena_zeroed(&g->context->scratch, uint32_t, g->whole.steps + 1), kept = 0;
  if (!first) return DGL_ENOMEM;
  *schedule = (dgl_schedule){0, g->units.at, first};
  for (size_t s = 0; s < g->whole.steps; s++) {
    for (uint32_t i = g->whole.first[s]; i < g->whole.first[s + 1]; i++)
      if (is_wanted(dgl_node_at(g, g->whole.node[i]))) g->units.at[kept++] = g->whole.node[i];
    if (kept > first[schedule->steps]) first[++schedule->steps] = kept;
  }
  return DGL_OK;
}

/* Orders the ancestors, which are listed last first. */
static dgl_status schedule_ancestors(dgl_graph *g, dgl_schedule *schedule) {
  *schedule = g->whole;
  if (g->whole.steps) return g->whole.first[g->whole.steps] == g->units.count ? DGL_OK : keep_wanted_steps(g, schedule);
  for (size_t low = 0, high = g->units.count; low + 1 < high; low++) {
    dgl_id id = g->units.at[low];
    g->units.at[low] = g->units.at[--high];
    g->units.at[high] = id;
  }
  return dgl_make_schedule(g, g->options.autobatch, schedule);
}

/* ---- Where a step's gradients go ---- */

static bool repeats_items(const dgl_kind *kind, int k, const dgl_node *arg) {
  return kind->items > 1 && (int64_t)kind->x_size[k] * kind->items != arg->kind->type->total;
}

/* The k-th operands of a step's nodes: one each, or whole lists. */
typedef struct {
  dgl_id *at;
  bool *again; /* whether the step has met each before, here or as another operand */
  size_t count;
  bool wanted;   /* any of them is */
  bool written;  /* some have a gradient already */
  bool spread;   /* some serve several items of one node */
  bool repeated; /* the step would write some item twice */
  size_t floats; /* that those without a gradient need */
} survey;

/* This only reads the nodes, so that their misses in the cache overlap; see schedule.c. */
static dgl_status list_operands(dgl_graph *g, dgl_nodes step, int k, survey *s) {
  const dgl_node *nodes = g->nodes.at;
  bool lists = nodes[step.at[0]].run->flags & DGL_LIST, written = false, spread = false;
  size_t count = lists ? 0 : step.count;
  for (size_t i = 0; lists && i < step.count; i++) count += (size_t)nodes[step.at[i]].run->inputs;
  dgl_id *ids = dgl_arena_array(&g->context->scratch, dgl_id, count), *next = ids;
  bool *again = dgl_arena_array(&g->context->scratch, bool, count);
  if (!ids || !again) return DGL_ENOMEM;
  uint32_t flags = 0;
  for (size_t i = 0; i < step.count; i++) {
    const dgl_node *node = &nodes[step.at[i]];
    const dgl_id *arg = node->run_args + k, *end = lists ? node->run_args + node->run->inputs : arg + 1;
    do {
      flags |= nodes[ *next++ = *arg].flags;
      written |= nodes[*arg].gradient != NULL;
      spread |= repeats_items(node->run, k, &nodes[*arg]);
    } while (++arg < end);
  }
  *s = (survey){ids, again, count, flags & DGL_WANTED, written, spread};
  return DGL_OK;
}

static void find_repeats(dgl_graph *g, survey *s) {
  dgl_node *nodes = g->nodes.at;
  uint32_t stamp = g->stamp;
  size_t floats = 0;
  bool repeated = s->spread, *again = s->again;
  for (const dgl_id *id = s->at, *end = id + s->count; id < end; id++) {
    dgl_node *arg = &nodes[*id];
    repeated |= *again++ = arg->mark == stamp;
    if (!arg->gradient && arg->mark != stamp) floats += (size_t)arg->kind->type->total;
    arg->mark = stamp;
  }
  s->repeated = repeated;
  s->floats = floats;
}

static dgl_status zero_floats(dgl_device *device, float *start, size_t floats) {
  for (size_t done = 0; done < floats; done += INT32_MAX)
    DGL_TRY(dgl_zero(device, 1, dgl_strided(start + done, 0), (int32_t)DGL_MIN(floats - done, INT32_MAX)));
  return DGL_OK;
}

/* An operand that wants no gradient gets one all the same if others of the step do, which keeps the step whole. */
static dgl_status allot_gradients(dgl_graph *g, const survey *s, bool zeroed) {
  if (!s->floats) return DGL_OK;
  dgl_node *nodes = g->nodes.at;
  const dgl_kind *first = nodes[s->at[0]].kind;
  float *start = dgl_arena_take(&dgl_store_of(g, first)->gradients, s->floats * sizeof *start, DGL_ALIGNMENT),
        *next = start;
  if (!start) return DGL_ENOMEM;
  for (const dgl_id *id = s->at, *end = id + s->count; id < end; id++) {
    dgl_node *arg = &nodes[*id];
    if (arg->gradient) continue;
    if (!is_wanted(arg)) DGL_TRY(note_reached(g, *id));
    arg->gradient = next;
    next += arg->kind->type->total;
  }
  return zeroed ? zero_floats(first->type->device, start, s->floats) : DGL_OK;
}

/* Gradients that were all allotted just now, one to an item, lie in a row. */
static dgl_status list_gradients(dgl_graph *g, dgl_nodes step, int32_t items, int k, const survey *s, dgl_operand *dx) {
  if (s->written || s->repeated || s->floats != (size_t)items * (size_t)dx->size || s->count != (size_t)items)
    return dgl_operand_items(g, step, items, k, DGL_OF_GRADIENT, &dx->at);
  dx->at = dgl_strided(dgl_node_at(g, s->at[0])->gradient, items > 1 ? dx->size : 0);
  return DGL_OK;
}

/* What a step writes to temporary memory, to be added to where it belongs afterwards. */
typedef struct {
  int32_t count;
  dgl_span to, from;
} detour;

/* No command may write an item twice, so all but the first use of an operand take a detour. */
static dgl_status divert_repeats(dgl_graph *g, dgl_nodes step, const dgl_call *c, const survey *s, dgl_operand *dx,
                                 detour *later) {
  float **direct = dgl_arena_array(c->scratch, float *, 2 * (size_t)c->count), **to = direct + c->count;
  if (!direct) return DGL_ENOMEM;
  int32_t diverted = 0;
  for (size_t i = 0; i < step.count; i++) diverted += s->again[i] ? dgl_node_at(g, step.at[i])->run->items : 0;
  size_t floats = (size_t)diverted * (size_t)dx->size;
  *later = (detour){0, dgl_listed(to), dgl_strided(dgl_temporary(c, floats), dx->size)};
  if (!later->from.base) return DGL_ENOMEM;
  for (int32_t i = 0, item = 0; item < c->count; i++) {
    for (int32_t end = item + dgl_node_at(g, step.at[i])->run->items; item < end; item++) {
      direct[item] = dgl_item(&dx->at, item);
      if (!s->again[i]) continue;
      to[later->count] = direct[item];
      direct[item] = dgl_item(&later->from, later->count++);
    }
  }
  dx->at = dgl_listed(direct);
  return dx->add ? zero_floats(c->device, later->from.base, floats) : DGL_OK;
}

static dgl_status divert_all(const dgl_call *c, bool partial, dgl_operand *dx, detour *later) {
  size_t floats = (size_t)c->count * (size_t)dx->size;
  *later = (detour){c->count, dx->at, dgl_strided(dgl_temporary(c, floats), dx->size)};
  *dx = (dgl_operand){later->from, dx->size, partial};
  if (!dx->at.base) return DGL_ENOMEM;
  return partial ? zero_floats(c->device, dx->at.base, floats) : DGL_OK;
}

static dgl_status place_gradient(dgl_graph *g, dgl_nodes step, const dgl_call *c, int k, dgl_operand *dx,
                                 detour *later) {
  const dgl_kind *kind = dgl_node_at(g, step.at[0])->run;
  bool partial = dgl_bit(kind->partial, k);
  survey s;
  DGL_TRY(list_operands(g, step, k, &s));
  if (!s.wanted) return DGL_OK;
  find_repeats(g, &s);
  *dx = (dgl_operand){.size = kind->flags & DGL_RAGGED ? 0 : kind->x_size[k], .add = partial || s.written || s.spread};
  DGL_TRY(allot_gradients(g, &s, dx->add));
  DGL_TRY(list_gradients(g, step, c->run ? c->run[c->count] : c->count, k, &s, dx));
  if (!s.repeated || dgl_bit(kind->form.op->scatters, k)) return DGL_OK;
  return s.spread ? divert_all(c, partial, dx, later) : divert_repeats(g, step, c, &s, dx, later);
}

/* An operand whose gradient is dy shares dy's memory if nothing else will add to it. */
static dgl_status pass_gradient(dgl_graph *g, dgl_nodes step, const dgl_call *c, int k) {
  dgl_id *ids = dgl_arena_array(c->scratch, dgl_id, step.count);
  if (!ids) return DGL_ENOMEM;
  dgl_nodes rest = {ids, 0};
  int32_t items = 0;
  for (size_t i = 0; i < step.count; i++) {
    const dgl_node *node = dgl_node_at(g, step.at[i]);
    dgl_node *arg = dgl_node_at(g, node->run_args[k]);
    if (!is_wanted(arg)) continue;
    if (arg->uses == 1 && !repeats_items(node->run, k, arg)) {
      arg->gradient = node->gradient;
    } else {
      ids[rest.count++] = step.at[i];
      items += node->run->items;
    }
  }
  if (!rest.count) return DGL_OK;
  survey s;
  DGL_TRY(list_operands(g, rest, k, &s));
  find_repeats(g, &s);
  dgl_operand dx = {.size = c->dy.size, .add = s.written || s.repeated};
  dgl_span dy;
  DGL_TRY(allot_gradients(g, &s, dx.add));
  DGL_TRY(list_gradients(g, rest, items, k, &s, &dx));
  DGL_TRY(dgl_result_items(g, rest, items, DGL_OF_GRADIENT, &dy));
  return s.repeated ? dgl_scatter(c, items, dx.at, dy, dx.size) : dgl_copy(c, items, dx, dy);
}

/* One that nothing else has used, such as the last memory of a sequence, gets zeros. */
static dgl_status list_byproducts(dgl_graph *g, dgl_nodes step, dgl_call *c) {
  dgl_id *ids = dgl_arena_array(c->scratch, dgl_id, step.count);
  if (!ids) return DGL_ENOMEM;
  for (size_t i = 0; i < step.count; i++) ids[i] = step.at[i] - 1;
  step.at = ids;
  for (size_t i = 0; i < step.count; i++) {
    dgl_node *node = dgl_node_at(g, step.at[i]);
    if (node->gradient) continue;
    DGL_TRY(note_reached(g, step.at[i]));
    node->gradient = dgl_arena_array(&dgl_store_of(g, node->kind)->gradients, float, node->kind->type->total);
    if (!node->gradient) return DGL_ENOMEM;
    DGL_TRY(zero_floats(c->device, node->gradient, (size_t)node->kind->type->total));
  }
  DGL_TRY(dgl_result_items(g, step, c->count, DGL_OF_VALUE, &c->byproduct));
  return dgl_result_items(g, step, c->count, DGL_OF_GRADIENT, &c->byproduct_gradient);
}

static dgl_status run_step(dgl_graph *g, dgl_nodes step) {
  const dgl_kind *kind = dgl_node_at(g, step.at[0])->run;
  const dgl_op *op = kind->form.op;
  int32_t inputs = kind->form.inputs;
  if (!kind->reach || (kind->flags & DGL_ENTRIES)) return DGL_OK;
  dgl_call c;
  uint32_t read = kind->form.formula ? kind->form.formula->backward_reads : kind->flags & DGL_WEIGHTED ? 1 : DGL_ALL;
  DGL_TRY(dgl_prepare_call(g, step, read, &c));
  if (kind->has_byproduct) DGL_TRY(list_byproducts(g, step, &c));
  dgl_operand *dx = dgl_arena_zeroed(c.scratch, dgl_operand, inputs);
  detour *later = dgl_arena_zeroed(c.scratch, detour, inputs);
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
      DGL_TRY(place_gradient(g, step, &c, k, &dx[k], &later[k]));
      any |= dgl_wanted(&dx[k]);
    }
  }
  if (any) DGL_TRY(kind->form.formula ? dgl_formula_backward(&c) : op->backward(&c));
  for (int k = 0; k < inputs; k++) {
    if (later[k].count) DGL_TRY(dgl_scatter(&c, later[k].count, later[k].to, later[k].from, dx[k].size));
    if (dgl_bit(op->passes, k)) DGL_TRY(pass_gradient(g, step, &c, k));
  }
  return DGL_OK;
}

/* ---- Parameters ---- */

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
    if (!is_wanted(leaf)) continue;
    dgl_operand dx = {dgl_strided(p->gradient, 0), p->size, true};
    c.dx = &dx;
    DGL_TRY(first->run->flags & DGL_ENTRIES ? dgl_parameter_touch(p, c.index, c.first[c.count])
                                            : dgl_parameter_touch_all(p, &dx.add));
    DGL_TRY(first->run->form.op->backward_weight(&c));
  }
  return g->context->profiling ? dgl_tally_step(g, uses, true, started) : DGL_OK;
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
  for (size_t u = 0; u < WAYS * g->leaves.count; u++) {
    const dgl_node *leaf = dgl_node_at(g, g->leaves.at[u / WAYS].id);
    dgl_nodes alike = {sorted + first[u], first[u + 1] - first[u], true};
    if (alike.count)
      DGL_TRY(u % WAYS == AS_TOP_OF_STACK ? add_stack_gradients(g, sorted + first[u], alike.count)
                                          : add_weight_gradient(g, alike));
    if (u % WAYS == AS_MATRIX && is_wanted(leaf) && leaf->gradient) DGL_TRY(add_leaf_gradient(g, leaf));
    dgl_arena_rewind(scratch, mark);
  }
  return DGL_OK;
}

/* What has been added cannot be taken back, and a second try would count it twice. */
static dgl_status drop_gradients(dgl_graph *g, dgl_status status) {
  for (const dgl_leaf *leaf = g->leaves.at; leaf < g->leaves.at + g->leaves.count; leaf++)
    if (is_wanted(dgl_node_at(g, leaf->id))) dgl_parameter_zero_gradient(leaf->parameter);
  dgl_env *env = &g->context->env;
  return dgl_fail(env, status, "%s; the gradients of the loss's parameters have been zeroed", env->message);
}

static dgl_status reach_parameters(dgl_graph *g, weight_uses uses) {
  dgl_arena *scratch = &g->context->scratch;
  size_t kinds_of_use = WAYS * g->leaves.count;
  uint32_t *first = dgl_arena_zeroed(scratch, uint32_t, kinds_of_use + 3);
  dgl_id *sorted = dgl_arena_array(scratch, dgl_id, uses.count);
  if (!first || !sorted) return DGL_ENOMEM;
  for (size_t i = 0; i < uses.count; i++) first[uses.at[i].way + 2]++;
  for (size_t u = 2; u <= kinds_of_use; u++) first[u] += first[u - 1];
  for (size_t i = uses.count; i-- > 0;) sorted[first[uses.at[i].way + 1]++] = uses.at[i].id;

  for (const dgl_leaf *leaf = g->leaves.at; leaf < g->leaves.at + g->leaves.count; leaf++)
    if (is_wanted(dgl_node_at(g, leaf->id))) DGL_TRY(dgl_parameter_reserve_gradient(leaf->parameter));
  dgl_status status = add_gradients(g, sorted, first);
  return status == DGL_OK ? status : drop_gradients(g, status);
}

/* ---- The pass ---- */

static dgl_status propagate(dgl_graph *g, dgl_id loss, bool full, bool to_parameters) {
  dgl_context *context = g->context;
  for (int d = 0; d < context->device_count; d++) dgl_arena_reset(&g->store[d].gradients);
  weight_uses uses;
  DGL_TRY(list_ancestors(g, loss, full, to_parameters, &uses));
  dgl_schedule schedule;
  DGL_TRY(schedule_ancestors(g, &schedule));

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
    if (context->profiling) DGL_TRY(dgl_tally_step(g, step, true, started));
    if (g->options.check_validity) DGL_TRY(dgl_check_operand_gradients(g, step.at[0]));
    dgl_arena_rewind(&context->scratch, mark);
  }
  bool learns = to_parameters && (node->flags & DGL_LEARNS);
  return learns ? reach_parameters(g, uses) : DGL_OK;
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
  if (is_wanted(node) && node->gradient) return device->download(device, to, node->gradient, bytes);
  if (g->backward.thawed && !g->backward.full)
    return dgl_fail(env, DGL_ESTATE, "a parameter has been unfrozen since the backward pass; run it again");
  memset(to, 0, bytes);
  return DGL_OK;
}
