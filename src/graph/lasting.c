/* Templates that outlive their graph, for functions that always trace the same nodes. A graph of one sentence would
 * otherwise spend as long tracing its cells as running them. */
#include "graph/record.h"
#include "graph/template.h"

/* How to make a common node again: from a parameter, or from earlier ones of the list. */
typedef struct {
  dgl_parameter *parameter;
  bool constant;
  const dgl_kind *kind;
  uint32_t flags;
  const uint32_t *operand;
} common;

enum { MOST_COMMON = 64 };

/* Where its template's operands come from the graph, their offsets are places in `common`. */
typedef struct {
  dgl_template template;
  const common *common;
  uint32_t count;
} lasting;

typedef struct {
  const dgl_graph *graph;
  dgl_arena *memory;
  common common[MOST_COMMON];
  dgl_id id[MOST_COMMON];
  uint32_t count;
} listing;

static bool copy_template(dgl_arena *memory, const dgl_template *from, dgl_template *to) {
  *to = *from;
  to->pattern = dgl_arena_copy(memory, dgl_pattern, from->pattern, from->nodes);
  to->operand = dgl_arena_copy(memory, dgl_source, from->operand, from->operands);
  to->output = dgl_arena_copy(memory, dgl_source, from->output, from->outputs);
  to->input_uses = dgl_arena_array(memory, uint32_t, from->inputs);
  return to->pattern && to->operand && to->output && to->input_uses;
}

/* Replaces an id by its place in the list. False for a node that cannot be made again from parameters alone. */
static bool list_common(listing *l, uint32_t *id, int depth) { // NOLINT(misc-no-recursion): at most MOST_COMMON deep
  for (uint32_t i = 0; i < l->count; i++) {
    if (l->id[i] != *id) continue;
    *id = i;
    return true;
  }
  const dgl_node *node = dgl_node_at(l->graph, *id);
  common made = {.kind = node->kind, .flags = node->flags & (DGL_SOURCE | DGL_STACK)};
  if (dgl_is_leaf(node)) {
    made = (common){dgl_leaf_of(l->graph, node)->parameter, dgl_leaf_of(l->graph, node)->constant};
  } else {
    uint32_t *operand = dgl_arena_copy(l->memory, uint32_t, node->args, node->kind->inputs);
    if (!operand || !(node->flags & DGL_COMMON) || node->kind->indexed || depth == MOST_COMMON) return false;
    for (int k = 0; k < node->kind->inputs; k++)
      if (!list_common(l, &operand[k], depth + 1)) return false;
    made.operand = operand;
  }
  if (l->count == MOST_COMMON) return false;
  l->common[l->count] = made;
  l->id[l->count] = *id;
  *id = l->count++;
  return true;
}

static bool list_sources(listing *l, dgl_source *source, size_t count) {
  for (size_t k = 0; k < count; k++)
    if (source[k].base == DGL_FROM_GRAPH && !list_common(l, &source[k].offset, 0)) return false;
  return true;
}

/* The caller's key, and all else that a trace depends on. It lives in the scratch. */
static dgl_key full_key(dgl_graph *g, dgl_key key) {
  dgl_key full = {dgl_arena_array(&g->context->scratch, uint64_t, key.count + 2), 0};
  if (!full.word) return full;
  dgl_key_add_bytes(&full, key.word, key.count * sizeof *key.word);
  dgl_key_add_pointer(&full, g->context->device);
  dgl_key_add_pair(&full, g->options.inference, g->options.autobatch);
  return full;
}

static lasting *make_lasting(const dgl_graph *g, dgl_arena *memory, const dgl_template *t) {
  for (int32_t i = 0; i < t->nodes; i++)
    if (t->pattern[i].indices.lists || (t->pattern[i].node.kind->flags & DGL_FOREIGN)) return NULL;
  listing l = {g, memory};
  lasting *made = dgl_arena_array(l.memory, lasting, 1);
  if (!made || !copy_template(l.memory, t, &made->template) || !list_sources(&l, made->template.operand, t->operands) ||
      !list_sources(&l, made->template.output, (size_t)t->outputs))
    return NULL;
  made->count = l.count;
  made->common = dgl_arena_copy(l.memory, common, l.common, l.count);
  return made->common ? made : NULL;
}

bool dgl_template_keep(dgl_graph *g, dgl_key key, const dgl_template *t) {
  dgl_intern_table *table = &g->context->kinds->templates;
  dgl_arena_mark scratch = g->context->scratch.top, before = table->arena.top;
  key = full_key(g, key);
  lasting *made = key.word && !dgl_intern_find(table, key) ? make_lasting(g, &table->arena, t) : NULL;
  if (!made) dgl_arena_rewind(&table->arena, before);
  bool kept = made && dgl_intern_add(table, key, made) == DGL_OK;
  dgl_arena_rewind(&g->context->scratch, scratch);
  return kept;
}

static dgl_status make_common(dgl_graph *g, const common *c, const dgl_id *earlier, dgl_id *made) {
  if (c->parameter) return dgl_graph_parameter(g, c->parameter, c->constant, made);
  dgl_id *args = dgl_arena_array(&g->records, dgl_id, c->kind->inputs);
  if (!args) return DGL_ENOMEM;
  for (int k = 0; k < c->kind->inputs; k++) args[k] = earlier[c->operand[k]];
  return dgl_append_common(g, c->kind, args, c->flags, made);
}

static void use_ids(dgl_source *source, size_t count, const dgl_id *id) {
  for (size_t k = 0; k < count; k++)
    if (source[k].base == DGL_FROM_GRAPH) source[k].offset = id[source[k].offset];
}

dgl_status dgl_template_recall(dgl_graph *g, dgl_key key, const dgl_template **found) {
  dgl_arena_mark scratch = g->context->scratch.top;
  dgl_key full = full_key(g, key);
  const lasting *kept = full.word ? dgl_intern_find(&g->context->kinds->templates, full) : NULL;
  dgl_arena_rewind(&g->context->scratch, scratch);
  *found = NULL;
  if (!kept) return DGL_OK;
  dgl_id id[MOST_COMMON];
  for (uint32_t i = 0; i < kept->count; i++) DGL_TRY(make_common(g, &kept->common[i], id, &id[i]));
  dgl_template *t = dgl_arena_array(&g->templates.arena, dgl_template, 1);
  if (!t || !copy_template(&g->templates.arena, &kept->template, t)) return DGL_ENOMEM;
  use_ids(t->operand, t->operands, id);
  use_ids(t->output, (size_t)t->outputs, id);
  dgl_count_uses(g, t);
  *found = t;
  return dgl_intern_add(&g->templates, key, t);
}
