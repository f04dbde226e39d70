/* Recording an operation: find its kind, check its indices, append a node, or expand it into others. */
#include "graph/record.h"

#include "graph/block.h"
#include "ops/builder.h"

enum { SHORT_KEY = 48, MOST_NODES = 1 << 30 };

dgl_status dgl_reserve_nodes(dgl_graph *g, size_t more) {
  dgl_env *env = &g->context->env;
  if (g->nodes.count + more > MOST_NODES)
    return dgl_fail(env, DGL_ENOMEM, "a graph holds at most %d nodes; start a new one with dgl.graph()", MOST_NODES);
  return dgl_reserve(env, &g->nodes, g->nodes.count + more);
}

dgl_status dgl_append(dgl_graph *g, const dgl_kind *kind, const dgl_id *args, uint32_t flags, dgl_id *made) {
  DGL_TRY(dgl_reserve_nodes(g, 1));
  *made = dgl_place(g, kind, kind->inputs, args, flags);
  return DGL_OK;
}

dgl_status dgl_append_copy(dgl_graph *g, const dgl_kind *kind, const dgl_id *x, const dgl_indices *indices,
                           uint32_t flags, dgl_id *made) {
  bool random = kind->flags & DGL_RANDOM;
  size_t words = (size_t)kind->inputs + (random ? sizeof(uint64_t) / sizeof(dgl_id) : dgl_index_words(indices));
  dgl_id *args = dgl_arena_take(&g->records, DGL_MAX(words, 1) * sizeof *args, sizeof *args);
  if (!args) return DGL_ENOMEM;
  for (int k = 0; k < kind->inputs; k++) args[k] = x[k];
  int32_t *extra = (int32_t *)args + kind->inputs;
  if (random) {
    uint64_t key = g->trace ? 0 : dgl_random_key(&g->context->random);
    memcpy(extra, &key, sizeof key);
  } else if (indices->lists) {
    *extra++ = indices->lists;
    memcpy(extra, indices->first, ((size_t)indices->lists + 1) * sizeof *extra);
    if (indices->first[indices->lists])
      memcpy(extra + indices->lists + 1, indices->at, (size_t)indices->first[indices->lists] * sizeof *extra);
  }
  return dgl_append(g, kind, args, flags, made);
}

/* The one type that stands for a list: that of its largest batch. */
static dgl_status list_type(const dgl_graph *g, const dgl_request *r, const dgl_type **common) {
  const dgl_type *best = dgl_operand_type(g, r->x[0])->plain;
  dgl_env *env = &g->context->env;
  for (int k = 1; k < r->inputs; k++) {
    const dgl_type *type = dgl_operand_type(g, r->x[k])->plain;
    if (type == best) continue;
    const dgl_shape *a = &best->shape, *b = &type->shape;
    if (type->device != best->device) return dgl_mixed_devices(best->device, type->device);
    if (!dgl_shape_fits(a, b) || (a->batch != b->batch && a->batch != 1 && b->batch != 1))
      return dgl_fail(env, DGL_EARG, "%s and %s, number %d of the list, do not agree", dgl_shape_text(a).s,
                      dgl_shape_text(b).s, k + 1);
    if (b->batch > a->batch) best = type;
  }
  *common = best;
  return DGL_OK;
}

static inline dgl_status find_with(dgl_graph *g, const dgl_request *r, uint64_t *words, const dgl_type **x,
                                   const dgl_kind **kind) {
  dgl_key key = {words, 0};
  dgl_key_add_pointer(&key, r->op);
  dgl_key_add_pair(&key, (uint32_t)r->inputs, (uint32_t)r->indices.lists);
  if (r->op->flags & DGL_LIST) {
    DGL_TRY(list_type(g, r, x));
    dgl_key_add_pointer(&key, x[0]);
  } else {
    for (int k = 0; k < r->inputs; k++) dgl_key_add_pointer(&key, x[k] = dgl_operand_type(g, r->x[k]));
  }
  if (!r->inputs) dgl_key_add_pointer(&key, r->device ? r->device : g->context->device);
  if (r->op->flags & DGL_COUNTED) dgl_key_add(&key, (uint64_t)r->indices.first[1]);
  for (int k = 0; k < r->attrs; k++) dgl_key_add_bytes(&key, &r->attr[k], sizeof *r->attr);
  *kind = dgl_intern_find(&g->context->kinds->table, key);
  return *kind ? DGL_OK : dgl_kind_new(g->context, key, r, x, kind);
}

/* Only a kind that needs nothing but a range check of its index, since the fast path does no more. */
static void remember(dgl_graph *g, const dgl_request *r, const dgl_kind *kind) {
  if (r->inputs < 1 || r->inputs > DGL_RECENT_INPUTS || r->attrs > 1 || r->indices.lists > 1 || kind->form.expand ||
      r->op->check || (kind->flags & (DGL_COUNTED | DGL_RANDOM)))
    return;
  dgl_recent seen = dgl_recent_for(g, r);
  seen.kind = kind;
  *dgl_recent_slot(g, seen) = seen;
}

dgl_status dgl_find_kind(dgl_graph *g, const dgl_request *r, const dgl_kind **kind) {
  *kind = dgl_recent_kind(g, r);
  if (*kind) return DGL_OK;
  uint64_t short_key[SHORT_KEY], *words = short_key;
  const dgl_type *short_list[SHORT_KEY], **x = short_list;
  size_t most = 4 + (size_t)r->attrs + (r->op->flags & DGL_LIST ? 1 : (size_t)r->inputs);
  dgl_arena *scratch = &g->context->scratch;
  dgl_arena_mark mark = scratch->top;
  if (most > SHORT_KEY) {
    words = dgl_arena_array(scratch, uint64_t, most);
    x = dgl_arena_array(scratch, const dgl_type *, most);
  }
  dgl_status status = words && x ? find_with(g, r, words, x, kind) : DGL_ENOMEM;
  dgl_arena_rewind(scratch, mark);
  if (status == DGL_OK) remember(g, r, *kind);
  return status;
}

dgl_status dgl_check_indices(const dgl_kind *kind, const dgl_indices *indices) {
  const dgl_form *f = &kind->form;
  for (int32_t i = 0; i < indices->first[indices->lists]; i++)
    if ((uint32_t)indices->at[i] >= (uint32_t)f->index_limit)
      return dgl_reject(f, "index %lld is not inside 1..%d, for %s", indices->at[i] + 1LL, f->index_limit,
                        dgl_shape_text(f->inputs ? &f->x[0] : &f->y).s);
  for (int32_t i = 1; i < indices->lists && (kind->flags & DGL_COUNTED); i++)
    if (indices->first[i + 1] - indices->first[i] != f->indices)
      return dgl_reject(f, "list %d has %d indices, and the first has %d", i + 1,
                        indices->first[i + 1] - indices->first[i], f->indices);
  return f->op->check ? f->op->check(f, indices) : DGL_OK;
}

/* ---- Expanding ---- */

typedef struct {
  dgl_builder builder;
  dgl_graph *graph;
  dgl_device *device;
} expansion;

static dgl_status add(dgl_graph *g, const dgl_request *r, dgl_id *made);

static dgl_id build_node(dgl_builder *b, const dgl_request *r) {
  expansion *e = (expansion *)b;
  dgl_request placed = *r;
  placed.device = e->device;
  dgl_id made = 0;
  if (b->status == DGL_OK) b->status = add(e->graph, &placed, &made);
  return b->status == DGL_OK ? made : 0;
}

static const dgl_shape *shape_of(const dgl_builder *b, dgl_id x) {
  return &dgl_node_at(((const expansion *)b)->graph, x)->kind->type->shape;
}

/* (B C) x + addend as B (C x) + addend. */
static dgl_id multiply_by_factors(dgl_builder *b, const dgl_request *r) {
  const dgl_id *factor = dgl_node_at(((expansion *)b)->graph, r->x[0])->args;
  dgl_id inner = build_node(b, &(dgl_request){r->op, 2, .x = (dgl_id[]){factor[1], r->x[1]}});
  return build_node(b, &(dgl_request){r->op, r->inputs, .x = (dgl_id[]){factor[0], inner, r->x[r->inputs - 1]}});
}

/* The result is always a new node, and the last, so that it has a gradient of its own. */
static dgl_status expand(dgl_graph *g, const dgl_request *r, dgl_id *made) {
  dgl_context *context = g->context;
  expansion e = {
      {&context->env, context->catalog, &context->scratch, DGL_OK, g->options.inference, build_node, shape_of},
      g,
      r->inputs ? dgl_node_at(g, r->x[0])->kind->type->device : r->device};
  size_t first = g->nodes.count;
  dgl_arena_mark scratch = context->scratch.top;
  *made = (r->op == context->kinds->matmul ? multiply_by_factors : r->op->expand)(&e.builder, r);
  if (*made < first || *made != g->nodes.count - 1 || (dgl_node_at(g, *made)->flags & DGL_SOURCE))
    *made = build_node(&e.builder, &(dgl_request){context->kinds->identity, 1, .x = (dgl_id[]){*made}});
  dgl_arena_rewind(&context->scratch, scratch);
  if (e.builder.status != DGL_OK) dgl_graph_truncate(g, first);
  for (size_t id = first; id + 1 < g->nodes.count; id++) dgl_graph_hide(g, (dgl_id)id);
  return e.builder.status;
}

static dgl_status add(dgl_graph *g, const dgl_request *r, dgl_id *made) {
  if (!r->op->shape && r->op->expand) return expand(g, r, made);
  const dgl_kind *kind;
  DGL_TRY(dgl_find_kind(g, r, &kind));
  if (r->indices.lists) DGL_TRY(dgl_check_indices(kind, &r->indices));
  return kind->form.expand ? expand(g, r, made) : dgl_append_copy(g, kind, r->x, &r->indices, 0, made);
}

static dgl_status note_expansion(dgl_graph *g, const dgl_request *r, dgl_id made) {
  DGL_TRY(dgl_reserve(&g->context->env, &g->expansions, g->expansions.count + 1));
  dgl_id *x = dgl_arena_array(&g->records, dgl_id, r->inputs);
  if (!x) return DGL_ENOMEM;
  for (int k = 0; k < r->inputs; k++) x[k] = r->x[k];
  g->expansions.at[g->expansions.count++] = (dgl_note){made, r->inputs, {r->op}, x};
  return DGL_OK;
}

dgl_status dgl_graph_add(dgl_graph *g, const dgl_request *r, dgl_id *made) {
  *made = dgl_graph_add_quickly(g, r);
  if (*made) return DGL_OK;
  if (g->context->postponed.count || g->context->busy) DGL_TRY(dgl_settle(g->context));
  if (g->trace) DGL_TRY(dgl_check_traceable(g, r->x, r->inputs));
  dgl_id first = (dgl_id)g->nodes.count;
  dgl_random before = g->context->random;
  dgl_status status = add(g, r, made);
  if (status == DGL_OK && (*made != first || dgl_node_at(g, first)->kind->form.op != r->op))
    status = note_expansion(g, r, *made);
  if (status == DGL_OK) return DGL_OK;
  dgl_graph_truncate(g, first);
  g->context->random = before;
  return status;
}

void dgl_graph_hide(dgl_graph *g, dgl_id id) { dgl_node_at(g, id)->flags |= DGL_HIDDEN; }
