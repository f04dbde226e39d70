/* The life of a graph: beginning, nesting, checkpoints and the serials that tell its nodes from all others. */
#include "graph/memory.h"
#include "graph/node.h"

enum { DEEPEST = 1000 };

static const dgl_type no_type = {.shape = {1, {1, 1, 1, 1, 1, 1, 1}, 1}, .size = 1, .total = 1, .plain = &no_type};
static const dgl_kind no_kind = {.type = &no_type};

/* ---- Serials. Only the current graph makes nodes, so its last segment may run on past context->next_serial. ---- */

static void close_segment(dgl_graph *g) {
  const dgl_segment *last = &g->segments.at[g->segments.count - 1];
  g->context->next_serial = DGL_MAX(g->context->next_serial, last->serial + (g->nodes.count - last->first));
}

/* There is always room: whatever leads here has reserved it. */
static void open_segment(dgl_graph *g) {
  g->context->epoch++;
  while (g->segments.count && g->segments.at[g->segments.count - 1].first >= g->nodes.count) g->segments.count--;
  g->segments.at[g->segments.count++] = (dgl_segment){g->context->next_serial, (dgl_id)g->nodes.count};
}

/* How many segments start at or before this node and this serial. */
static size_t segments_until(const dgl_graph *g, dgl_id id, uint64_t serial) {
  size_t low = 0, high = g->segments.count;
  while (low < high) {
    size_t middle = (low + high) / 2;
    if (g->segments.at[middle].first <= id && g->segments.at[middle].serial <= serial)
      low = middle + 1;
    else
      high = middle;
  }
  return low;
}

uint64_t dgl_serial_of_older(const dgl_graph *g, dgl_id id) {
  const dgl_segment *segment = &g->segments.at[segments_until(g, id, UINT64_MAX) - 1];
  return segment->serial + (id - segment->first);
}

dgl_id dgl_older_with_serial(const dgl_graph *g, uint64_t serial) {
  size_t next = segments_until(g, UINT32_MAX, serial);
  if (next == 0 || next == g->segments.count) return 0;
  const dgl_segment *segment = &g->segments.at[next - 1];
  uint64_t past = serial - segment->serial;
  return past < segment[1].first - segment->first ? segment->first + (dgl_id)past : 0;
}

uint64_t dgl_graph_serial(const dgl_graph *g) { return g->serial; }

dgl_graph *dgl_graph_find(const dgl_context *context, uint64_t serial) {
  dgl_graph *g = context->graph;
  while (g && g->serial != serial) g = g->outer;
  return g;
}

const dgl_note *dgl_first_note_from(const dgl_notes *notes, dgl_id id) {
  size_t low = 0, high = notes->count;
  while (low < high) {
    size_t middle = (low + high) / 2;
    if (notes->at[middle].id < id)
      low = middle + 1;
    else
      high = middle;
  }
  return low < notes->count ? &notes->at[low] : NULL;
}

/* ---- Memory ---- */

static void truncate_notes(dgl_notes *notes, size_t nodes) {
  const dgl_note *first_dropped = dgl_first_note_from(notes, (dgl_id)nodes);
  if (first_dropped) notes->count = (size_t)(first_dropped - notes->at);
}

void dgl_graph_truncate(dgl_graph *g, size_t nodes) {
  while (g->leaves.count && g->leaves.at[g->leaves.count - 1].id >= nodes) {
    dgl_parameter *p = g->leaves.at[--g->leaves.count].parameter;
    p->leaves--;
    dgl_parameter_release(p);
  }
  if (g->backward.nodes > nodes) dgl_forget_gradients(g);
  truncate_notes(&g->expansions, nodes);
  truncate_notes(&g->positions, nodes);
  if (g->planned > nodes) dgl_forget_plans(g);
  while (g->sized.nodes > nodes) g->sized.size -= !(g->nodes.at[--g->sized.nodes].flags & DGL_HIDDEN);
  g->nodes.count = nodes;
  g->planned = DGL_MIN(g->planned, (dgl_id)nodes);
  g->plain = DGL_MIN(g->plain, (dgl_id)nodes);
  g->asked = DGL_MIN(g->asked, (dgl_id)nodes - 1);
}

static void rewind_to(dgl_graph *g, const dgl_checkpoint *point) {
  dgl_graph_truncate(g, point->nodes);
  dgl_arena_rewind(&g->records, point->records);
  dgl_arena_rewind(&g->plans, point->plans);
  g->merger = (dgl_merger){0};
  for (int d = 0; d < g->context->device_count; d++) {
    dgl_arena_rewind(&g->store[d].inputs, point->inputs[d]);
    dgl_arena_rewind(&g->store[d].values, point->values[d]);
  }
  dgl_forget_templates(g);
}

static void empty(dgl_graph *g) {
  static const dgl_checkpoint start = {.nodes = 1};
  g->backward.reached.count = 0;
  g->incomplete = false;
  g->checkpoints.count = g->tallies.count = g->reads = 0;
  rewind_to(g, &start);
}

static void mark_computed(const dgl_graph *g, dgl_checkpoint *point) {
  point->plans = g->plans.top;
  for (int d = 0; d < g->context->device_count; d++) point->values[d] = g->store[d].values.top;
}

void dgl_graph_keep_memory(dgl_graph *g, dgl_id oldest) {
  for (size_t i = g->checkpoints.count; i > 0 && g->checkpoints.at[i - 1].nodes > oldest; i--)
    mark_computed(g, &g->checkpoints.at[i - 1]);
}

static void clear_store(dgl_store *store) {
  dgl_arena_clear(&store->inputs);
  dgl_arena_clear(&store->values);
  dgl_arena_clear(&store->gradients);
  dgl_arena_clear(&store->temporary);
}

/* Memory is kept from graph to graph, until so many in a row have had little use for it. */
static void empty_and_shrink(dgl_graph *g) {
  enum { PATIENCE = 100, WORTH_GIVING_BACK = 32 << 20 };
  dgl_store *end = g->store + g->context->device_count;
  for (dgl_store *s = g->store; s < end; s++) {
    size_t used = dgl_arena_used(&s->values) + dgl_arena_used(&s->inputs);
    size_t reserved = dgl_arena_reserved(&s->values) + dgl_arena_reserved(&s->inputs);
    s->idle = reserved > WORTH_GIVING_BACK && used < reserved / 8 ? s->idle + 1 : 0;
  }
  empty(g);
  for (dgl_store *s = g->store; s < end; s++)
    if (s->idle >= PATIENCE) clear_store(s);
}

void dgl_graph_free(dgl_graph *g) {
  if (!g) return;
  dgl_env *env = &g->context->env;
  if (g->nodes.count) empty(g);
  for (int d = 0; d < g->context->device_count; d++) clear_store(&g->store[d]);
  dgl_arena_clear(&g->records);
  dgl_arena_clear(&g->plans);
  dgl_intern_clear(&g->templates);
  void *arrays[] = {g->nodes.at,
                    g->segments.at,
                    g->leaves.at,
                    g->checkpoints.at,
                    g->units.at,
                    g->links.at,
                    g->expansions.at,
                    g->positions.at,
                    g->tallies.at,
                    g->backward.reached.at,
                    g};
  for (int i = 0; i < DGL_LENGTH(arrays); i++) dgl_free(env, arrays[i]);
}

void dgl_graph_use_device(dgl_graph *g, dgl_device *device) {
  dgl_arena arena = {.env = device->env, .source = &device->memory};
  g->store[device->index] = (dgl_store){arena, arena, arena, arena};
}

static dgl_graph *new_graph(dgl_context *context) {
  dgl_env *env = &context->env;
  dgl_graph *g = dgl_alloc_zeroed(env, sizeof *g);
  if (!g) return NULL;
  g->context = context;
  g->records.env = g->plans.env = g->templates.arena.env = env;
  for (int d = 0; d < context->device_count; d++) dgl_graph_use_device(g, context->devices[d]);
  if (dgl_reserve(env, &g->nodes, 1) != DGL_OK || dgl_reserve(env, &g->segments, 1) != DGL_OK) {
    dgl_graph_free(g);
    return NULL;
  }
  g->nodes.at[g->nodes.count++] = (dgl_node){.kind = &no_kind, .run = &no_kind, .flags = DGL_SOURCE | DGL_HIDDEN};
  g->planned = g->plain = 1;
  return g;
}

/* ---- Beginning and ending ---- */

static dgl_status check_in_charge(const dgl_graph *g) {
  DGL_TRY(dgl_check_idle(g->context));
  DGL_TRY(dgl_check_unmapped(g->context));
  dgl_env *env = &g->context->env;
  if (g != g->context->graph) return dgl_fail(env, DGL_ESTATE, "the graph is suspended until the nested one is closed");
  return g->trace ? dgl_fail(env, DGL_ESTATE, "this cannot be done inside a block") : DGL_OK;
}

/* With the nodes gone, nothing depends on the old values, so this is where a trainer's step costs least. */
static dgl_status start_empty(dgl_graph *g) {
  open_segment(g);
  dgl_prune_kinds(g->context);
  return dgl_settle(g->context);
}

dgl_status dgl_graph_clear(dgl_graph *g) {
  DGL_TRY(check_in_charge(g));
  close_segment(g);
  empty(g);
  return start_empty(g);
}

dgl_status dgl_graph_begin(dgl_context *context, const dgl_graph_options *options) {
  dgl_graph *old = context->graph, *g = old;
  if (old) {
    DGL_TRY(check_in_charge(old));
    if (options->nested && old->depth == DEEPEST)
      return dgl_fail(&context->env, DGL_ESTATE,
                      "graphs nest at most %d deep; close each, as in local g <close> = dgl.graph { nested = true }",
                      DEEPEST);
    DGL_TRY(dgl_reserve(&context->env, &old->segments, old->segments.count + 1));
    close_segment(old);
  }
  if (old && !options->nested) {
    empty_and_shrink(g);
  } else {
    g = context->spare ? context->spare : new_graph(context);
    if (!g) return DGL_ENOMEM;
    context->spare = NULL;
    context->graph = g;
    g->outer = old;
    g->depth = old ? old->depth + 1 : 0;
    g->level = context->next_serial;
  }
  g->serial = context->next_serial++;
  g->options = *options;
  g->options.autobatch &= !options->check_validity && !options->immediate;
  dgl_status status = start_empty(g);
  if (status != DGL_OK && options->nested) dgl_graph_close(context, g->serial); /* the caller could not */
  return status;
}

void dgl_graph_close(dgl_context *context, uint64_t serial) {
  const dgl_graph *closing = context->graph;
  while (closing && closing->level != serial) closing = closing->outer;
  if (!closing || !closing->outer || context->graph->trace || context->busy || context->mapping) return;
  const dgl_graph *resumed = closing->outer;
  close_segment(context->graph);
  while (context->graph != resumed) {
    dgl_graph_free(context->spare);
    context->spare = context->graph;
    context->graph = context->graph->outer;
    empty(context->spare);
  }
  open_segment(context->graph);
}

dgl_status dgl_graph_checkpoint(dgl_graph *g) {
  DGL_TRY(check_in_charge(g));
  DGL_TRY(dgl_reserve(&g->context->env, &g->checkpoints, g->checkpoints.count + 1));
  dgl_checkpoint *point = &g->checkpoints.at[g->checkpoints.count++];
  *point = (dgl_checkpoint){.nodes = g->nodes.count, .records = g->records.top};
  for (int d = 0; d < g->context->device_count; d++) point->inputs[d] = g->store[d].inputs.top;
  mark_computed(g, point);
  return DGL_OK;
}

dgl_status dgl_graph_revert(dgl_graph *g) {
  DGL_TRY(check_in_charge(g));
  if (!g->checkpoints.count) return dgl_fail(&g->context->env, DGL_ESTATE, "the graph has no checkpoint");
  DGL_TRY(dgl_reserve(&g->context->env, &g->segments, g->segments.count + 1));
  close_segment(g);
  rewind_to(g, &g->checkpoints.at[--g->checkpoints.count]);
  open_segment(g);
  dgl_prune_kinds(g->context);
  return DGL_OK;
}

size_t dgl_graph_size(dgl_graph *g) {
  size_t size = g->sized.size;
  for (size_t id = g->sized.nodes; id < g->nodes.count; id++) size += !(g->nodes.at[id].flags & DGL_HIDDEN);
  if (g->trace || g->context->busy) return size; /* the latest nodes may yet be hidden */
  g->sized.nodes = g->nodes.count;
  return g->sized.size = size;
}
