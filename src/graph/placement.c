/* Where a step's gradients go. One gets memory when it is first written, and that write sets it wherever it can. */
#include "graph/backward.h"
#include "ops/call.h"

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
    if (!dgl_is_wanted(arg)) DGL_TRY(dgl_note_reached(g, *id));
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

/* No command may write an item twice, so all but the first use of an operand take a detour. */
static dgl_status divert_repeats(dgl_graph *g, dgl_nodes step, const dgl_call *c, const survey *s, dgl_operand *dx,
                                 dgl_detour *later) {
  float **direct = dgl_arena_array(c->scratch, float *, 2 * (size_t)c->count), **to = direct + c->count;
  if (!direct) return DGL_ENOMEM;
  int32_t diverted = 0;
  for (size_t i = 0; i < step.count; i++) diverted += s->again[i] ? dgl_node_at(g, step.at[i])->run->items : 0;
  size_t floats = (size_t)diverted * (size_t)dx->size;
  *later = (dgl_detour){0, dgl_listed(to), dgl_strided(dgl_temporary(c, floats), dx->size)};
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

static dgl_status divert_all(const dgl_call *c, bool partial, dgl_operand *dx, dgl_detour *later) {
  size_t floats = (size_t)c->count * (size_t)dx->size;
  *later = (dgl_detour){c->count, dx->at, dgl_strided(dgl_temporary(c, floats), dx->size)};
  *dx = (dgl_operand){later->from, dx->size, partial};
  if (!dx->at.base) return DGL_ENOMEM;
  return partial ? zero_floats(c->device, dx->at.base, floats) : DGL_OK;
}

dgl_status dgl_place_gradient(dgl_graph *g, dgl_nodes step, const dgl_call *c, int k, dgl_operand *dx,
                              dgl_detour *later) {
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
dgl_status dgl_pass_gradient(dgl_graph *g, dgl_nodes step, const dgl_call *c, int k) {
  dgl_id *ids = dgl_arena_array(c->scratch, dgl_id, step.count);
  if (!ids) return DGL_ENOMEM;
  dgl_nodes rest = {ids, 0};
  int32_t items = 0;
  for (size_t i = 0; i < step.count; i++) {
    const dgl_node *node = dgl_node_at(g, step.at[i]);
    dgl_node *arg = dgl_node_at(g, node->run_args[k]);
    if (!dgl_is_wanted(arg)) continue;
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
dgl_status dgl_list_byproducts(dgl_graph *g, dgl_nodes step, dgl_call *c) {
  dgl_id *ids = dgl_arena_array(c->scratch, dgl_id, step.count);
  if (!ids) return DGL_ENOMEM;
  for (size_t i = 0; i < step.count; i++) ids[i] = step.at[i] - 1;
  step.at = ids;
  for (size_t i = 0; i < step.count; i++) {
    dgl_node *node = dgl_node_at(g, step.at[i]);
    if (node->gradient) continue;
    DGL_TRY(dgl_note_reached(g, step.at[i]));
    node->gradient = dgl_arena_array(&dgl_store_of(g, node->kind)->gradients, float, node->kind->type->total);
    if (!node->gradient) return DGL_ENOMEM;
    DGL_TRY(zero_floats(c->device, node->gradient, (size_t)node->kind->type->total));
  }
  DGL_TRY(dgl_result_items(g, step, c->count, DGL_OF_VALUE, &c->byproduct));
  return dgl_result_items(g, step, c->count, DGL_OF_GRADIENT, &c->byproduct_gradient);
}
