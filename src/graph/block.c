#include "graph/block.h"

#include "graph/plan.h"
#include "graph/record.h"

/* Where a copied node finds an operand: an input, an earlier copy, or a node that all calls share. */
typedef struct {
  enum { INPUT, COPY, SHARED } from;
  dgl_id which;
} source;

typedef struct {
  const dgl_kind *kind;
  dgl_indices indices;
  const source *operand;
  uint32_t flags;
} pattern;

struct dgl_template {
  int32_t inputs, nodes, outputs, note;
  size_t operands; /* of all the nodes */
  pattern *node;
  source *output;
};

/* Nodes that all the calls of a block have in common. */
enum { COMMON = DGL_SOURCE | DGL_FACTORED };

static const dgl_op stand_in_op = {.name = "argument"};

const dgl_template *dgl_template_find(const dgl_graph *g, dgl_key key) { return dgl_intern_find(&g->templates, key); }
int32_t dgl_template_outputs(const dgl_template *t) { return t->outputs; }
int32_t dgl_template_note(const dgl_template *t) { return t->note; }

dgl_status dgl_check_traceable(const dgl_graph *g, const dgl_id *x, int32_t count) {
  for (int32_t k = 0; k < count; k++)
    if (x[k] < g->trace->first && !dgl_is_leaf(dgl_node_at(g, x[k])) && !(dgl_node_at(g, x[k])->flags & DGL_FACTORED))
      return dgl_fail(&g->context->env, DGL_ESTATE, "a block uses an expression from outside; pass it as an argument");
  return DGL_OK;
}

dgl_status dgl_trace_begin(dgl_graph *g, dgl_trace *trace, const dgl_id *input, int32_t inputs) {
  DGL_TRY(dgl_settle(g->context));
  *trace = (dgl_trace){g->trace, (dgl_id)g->nodes.count, inputs};
  for (int32_t k = 0; k < inputs; k++) {
    const dgl_type *type = dgl_node_at(g, input[k])->kind->type;
    const dgl_kind *kind;
    dgl_id id;
    DGL_TRY(dgl_source_kind(g->context, &stand_in_op, &type->shape, type->device, 0, &kind));
    DGL_TRY(dgl_append(g, kind, NULL, DGL_SOURCE | DGL_TRACED | DGL_HIDDEN, &id));
  }
  g->trace = trace;
  return DGL_OK;
}

/* The traced nodes stay in the graph, never to be computed: the parameters and inputs among them serve every call. */
void dgl_trace_abandon(dgl_graph *g, dgl_trace *trace) {
  for (dgl_node *node = dgl_node_at(g, trace->first); node < g->nodes.at + g->nodes.count; node++) {
    dgl_forget_plan(node);
    if (!(node->flags & COMMON)) node->flags |= DGL_TRACED | DGL_HIDDEN;
  }
  g->trace = trace->outer;
}

static bool is_copied(const dgl_node *node) { return !(node->flags & (COMMON | DGL_FOLDED | DGL_TRACED)); }

/* A copied node's mark is its place in the template. */
static dgl_status find_source(const dgl_graph *g, const dgl_trace *trace, dgl_id id, source *found) {
  const dgl_node *node = dgl_node_at(g, id);
  if (id - trace->first < (dgl_id)trace->inputs)
    *found = (source){INPUT, id - trace->first};
  else if (node->flags & DGL_TRACED)
    return dgl_fail(&g->context->env, DGL_ESTATE,
                    "an expression made inside a block was used outside it; return it instead");
  else
    *found = node->flags & COMMON ? (source){SHARED, id} : (source){COPY, node->mark};
  return DGL_OK;
}

/* Two layers of the same size have the same cell. Kept apart, each is a recurrence of its own, and the upper one's
 * input projection can be hoisted too. */
static uint64_t first_weight(const dgl_graph *g, dgl_id first) {
  for (const dgl_node *node = dgl_node_at(g, first); node < g->nodes.at + g->nodes.count; node++)
    if (node->kind->flags & DGL_WEIGHTED) return dgl_node_at(g, node->args[0])->kind->type->parameter;
  return 0;
}

static dgl_status make_template(dgl_graph *g, const dgl_trace *trace, const dgl_id *output, dgl_template *t) {
  dgl_arena *memory = &g->templates.arena;
  dgl_id end = (dgl_id)g->nodes.count;
  DGL_TRY(dgl_check_traceable(g, output, t->outputs));
  for (int32_t k = 0; k < t->outputs; k++) dgl_node_at(g, output[k])->flags |= DGL_KEPT;
  if (g->options.autobatch) DGL_TRY(dgl_fuse(g, trace->first, end, first_weight(g, trace->first)));
  t->node = dgl_arena_array(memory, pattern, end - trace->first);
  t->output = dgl_arena_array(memory, source, t->outputs);
  if (!t->node || !t->output) return DGL_ENOMEM;
  for (dgl_node *node = dgl_node_at(g, trace->first); node < g->nodes.at + end; node++) {
    if (!is_copied(node)) continue;
    source *operand = dgl_arena_array(memory, source, node->run->inputs);
    if (!operand) return DGL_ENOMEM;
    for (int k = 0; k < node->run->inputs; k++) DGL_TRY(find_source(g, trace, node->run_args[k], &operand[k]));
    node->mark = (uint32_t)t->nodes;
    t->node[t->nodes++] = (pattern){node->run, node->run->indexed ? dgl_node_indices(node) : (dgl_indices){0}, operand,
                                    DGL_REPLAYED | DGL_HIDDEN};
    t->operands += (size_t)node->run->inputs;
  }
  for (int32_t k = 0; k < t->outputs; k++) {
    DGL_TRY(find_source(g, trace, output[k], &t->output[k]));
    if (t->output[k].from == COPY) t->node[t->output[k].which].flags = DGL_REPLAYED;
  }
  return DGL_OK;
}

dgl_status dgl_trace_end(dgl_graph *g, dgl_trace *trace, const dgl_id *output, int32_t outputs, dgl_key key,
                         int32_t note, const dgl_template **made) {
  dgl_arena_mark scratch = g->context->scratch.top;
  dgl_template *t =
      dgl_arena_copy(&g->templates.arena, dgl_template, (&(dgl_template){trace->inputs, 0, outputs, note}), 1);
  dgl_status status = t ? make_template(g, trace, output, t) : DGL_ENOMEM;
  dgl_arena_rewind(&g->context->scratch, scratch);
  dgl_trace_abandon(g, trace);
  *made = t;
  return status == DGL_OK ? dgl_intern_add(&g->templates, key, t) : status;
}

static dgl_id resolve(source s, const dgl_id *input, dgl_id first_copy) {
  return s.from == INPUT ? input[s.which] : s.from == COPY ? first_copy + s.which : s.which;
}

static dgl_status copy_nodes(dgl_graph *g, const dgl_template *t, const dgl_id *input, dgl_id first) {
  DGL_TRY(dgl_reserve_nodes(g, (size_t)t->nodes));
  dgl_id *x = dgl_arena_array(&g->records, dgl_id, t->operands), made;
  if (!x) return DGL_ENOMEM;
  for (const pattern *p = t->node; p < t->node + t->nodes; x += p++->kind->inputs) {
    for (int k = 0; k < p->kind->inputs; k++) x[k] = resolve(p->operand[k], input, first);
    if (p->indices.lists || (p->kind->flags & DGL_RANDOM))
      DGL_TRY(dgl_append_copy(g, p->kind, x, &p->indices, p->flags, &made));
    else
      dgl_place(g, p->kind, p->kind->inputs, x, p->flags);
  }
  return DGL_OK;
}

dgl_status dgl_replay(dgl_graph *g, const dgl_template *t, const dgl_id *input, dgl_id *output) {
  if (g->trace) DGL_TRY(dgl_check_traceable(g, input, t->inputs));
  dgl_id first = (dgl_id)g->nodes.count;
  dgl_status status = copy_nodes(g, t, input, first);
  if (status != DGL_OK) dgl_graph_truncate(g, first);
  for (int32_t k = 0; k < t->outputs; k++) output[k] = resolve(t->output[k], input, first);
  return status;
}
