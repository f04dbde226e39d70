#include "graph/block.h"

#include "graph/record.h"
#include "graph/template.h"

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
  *trace = (dgl_trace){g->trace, (dgl_id)g->nodes.count, inputs, true};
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

/* The traced nodes stay in the graph, never to be computed: the common ones among them serve every call. */
void dgl_trace_abandon(dgl_graph *g, dgl_trace *trace) {
  for (dgl_node *node = dgl_node_at(g, trace->first); node < g->nodes.at + g->nodes.count; node++) {
    dgl_forget_plan(node);
    if (!dgl_is_common(node)) node->flags |= DGL_TRACED | DGL_HIDDEN;
  }
  g->trace = trace->outer;
}

dgl_status dgl_trace_end(dgl_graph *g, dgl_trace *trace, const dgl_id *output, int32_t outputs, dgl_key key,
                         int32_t note, const dgl_template **made) {
  dgl_arena_mark scratch = g->context->scratch.top;
  dgl_template *t =
      dgl_arena_copy(&g->templates.arena, dgl_template, (&(dgl_template){trace->inputs, 0, outputs, note}), 1);
  dgl_status status = t ? dgl_make_template(g, trace, output, t) : DGL_ENOMEM;
  dgl_arena_rewind(&g->context->scratch, scratch);
  dgl_trace_abandon(g, trace);
  *made = t;
  if (status != DGL_OK) return status;
  if (!trace->lasts || !dgl_template_keep(g, key, t)) return dgl_intern_add(&g->templates, key, t);
  /* The order of nodes decides that of sums, so this graph starts from the kept template as every later one will. */
  dgl_graph_truncate(g, trace->first);
  g->context->epoch++;
  DGL_TRY(dgl_template_recall(g, key, made));
  return *made ? DGL_OK : DGL_ENOMEM;
}

static dgl_status copy_with_extras(dgl_graph *g, const dgl_pattern *p, const dgl_id *x) {
  dgl_id made;
  DGL_TRY(dgl_append_copy(g, p->node.kind, x + p->operands, &p->indices, p->node.flags, &made));
  dgl_node_at(g, made)->uses = p->node.uses;
  return DGL_OK;
}

/* The inputs are kept, which spares fusion a look at the copies. */
dgl_status dgl_replay(dgl_graph *g, const dgl_template *t, const dgl_id *input, dgl_id *output) {
  if (g->trace) {
    DGL_TRY(dgl_check_traceable(g, input, t->inputs));
    g->trace->lasts = false; /* the graph's other templates may need this one's nodes */
  }
  size_t first = g->nodes.count, operands = t->operands, inputs = (size_t)t->inputs;
  if (first + (size_t)t->nodes > g->nodes.capacity) DGL_TRY(dgl_reserve_nodes(g, (size_t)t->nodes));
  dgl_id *x = dgl_arena_array(&g->records, dgl_id, operands + DGL_FROM_INPUTS + inputs), *base = x + operands;
  if (!x) return DGL_ENOMEM;
  dgl_node *nodes = g->nodes.at;
  uint64_t learning = 0;
  base[DGL_FROM_GRAPH] = 0;
  base[DGL_FROM_COPIES] = (dgl_id)first;
  for (size_t k = 0; k < inputs; k++) {
    dgl_node *node = &nodes[base[DGL_FROM_INPUTS + k] = input[k]];
    if (node->flags & DGL_LEARNS) learning |= dgl_input_bit((uint32_t)k);
    node->flags |= DGL_KEPT;
    node->uses += t->input_uses[k];
  }
  const dgl_source *operand = t->operand;
  for (size_t k = 0; k < operands; k++) x[k] = base[operand[k].base] + operand[k].offset;
  for (int32_t k = 0; k < t->outputs; k++) output[k] = base[t->output[k].base] + t->output[k].offset;
  dgl_node *node = nodes + first;
  dgl_random before = g->context->random;
  for (const dgl_pattern *p = t->pattern, *end = p + t->nodes; p < end; p++, node++) {
    if (p->has_extras) {
      g->nodes.count = (size_t)(node - nodes);
      if (copy_with_extras(g, p, x) == DGL_OK) continue;
      dgl_graph_truncate(g, first);
      g->context->random = before;
      return DGL_ENOMEM;
    }
    *node = p->node;
    node->args = x + p->operands;
    node->run_args = x + p->run_operands;
    if (learning & p->learns_from) node->flags |= DGL_LEARNS;
  }
  g->nodes.count = first + (size_t)t->nodes;
  return DGL_OK;
}
