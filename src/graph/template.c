/* Planning a traced function: hoisting what all calls share, stacking products, fusing, and pairing groups. */
#include "graph/template.h"

/* How many nodes a group may be moved past to become a byproduct. */
enum { REACH = 16 };

/* The nodes to copy, in order. Each has its place as its mark once that is final. */
typedef struct {
  dgl_id id;
  dgl_recipe run;
  bool byproduct;
} entry;

typedef struct {
  dgl_graph *graph;
  const dgl_trace *trace;
  entry *entry;
  int32_t entries;
} planner;

/* An input that the function made would be one node for all calls. As a result, it becomes a copy of that node. */
static dgl_status copy_if_input(dgl_graph *g, dgl_id id) {
  dgl_node input = *dgl_node_at(g, id);
  if ((input.flags & (DGL_SOURCE | DGL_LEAF | DGL_TRACED)) != DGL_SOURCE) return DGL_OK;
  dgl_id *common = dgl_arena_array(&g->records, dgl_id, 1);
  if (!common) return DGL_ENOMEM;
  DGL_TRY(dgl_append(g, input.kind, NULL, DGL_SOURCE | DGL_HIDDEN, common));
  dgl_node_at(g, *common)->value = input.value;
  const dgl_kind *kind;
  DGL_TRY(dgl_find_kind(g, &(dgl_request){g->context->kinds->identity, 1, .x = common}, &kind));
  *dgl_node_at(g, id) = (dgl_node){kind, kind, common, common, .uses = input.uses};
  return DGL_OK;
}

/* What depends on no argument and draws nothing is computed once in the graph. A result is still copied, so that each
 * call's has its own gradient. */
static void hoist(dgl_graph *g, dgl_id first) {
  for (dgl_node *node = dgl_node_at(g, first); node < g->nodes.at + g->nodes.count; node++) {
    bool common = node->kind->inputs && !(node->kind->flags & (DGL_RANDOM | DGL_FOREIGN)) &&
                  !(node->flags & (DGL_KEPT | DGL_TRACED | DGL_REPLAYED));
    for (int k = 0; common && k < node->kind->inputs; k++) common = dgl_is_common(dgl_node_at(g, node->args[k]));
    if (common && !dgl_is_common(node)) node->flags |= DGL_COMMON | DGL_HIDDEN;
  }
}

/* Two layers of the same size have the same cell. Kept apart, each is a recurrence of its own, and the upper one's
 * input projection can be hoisted too. */
static uint64_t first_weight(const dgl_graph *g, dgl_id first) {
  for (const dgl_node *node = dgl_node_at(g, first); node < g->nodes.at + g->nodes.count; node++)
    if (node->kind->flags & DGL_WEIGHTED) return dgl_node_at(g, node->args[0])->kind->type->parameter;
  return 0;
}

static bool is_copied(const dgl_node *node) {
  return !dgl_is_common(node) && !(node->flags & (DGL_FOLDED | DGL_TRACED));
}

/* Stacked products come after the traced nodes, and go before their first user. */
static void list_node(planner *p, dgl_id id, dgl_id stacked) { // NOLINT(misc-no-recursion): a chain of them at most
  dgl_node *node = dgl_node_at(p->graph, id);
  if (!is_copied(node) || (node->flags & DGL_LISTED)) return;
  node->flags |= DGL_LISTED;
  for (int k = 0; k < node->run->inputs; k++)
    if (node->run_args[k] >= stacked) list_node(p, node->run_args[k], stacked);
  p->entry[p->entries++] = (entry){id, {node->run, node->run_args}, node->flags & DGL_BYPRODUCT};
}

static bool uses(const dgl_node *node, dgl_id id) {
  for (int k = 0; k < node->run->inputs; k++)
    if (node->run_args[k] == id) return true;
  return false;
}

/* The place of a group that the one at `place` is the first to use, or -1. */
static int32_t find_byproduct(const planner *p, int32_t place) {
  const dgl_node *root = dgl_node_at(p->graph, p->entry[place].id);
  for (int32_t i = place - 1; i >= DGL_MAX(place - REACH, 0); i--) {
    dgl_id id = p->entry[i].id;
    bool fits =
        uses(root, id) && dgl_is_group(p->graph, id) && !p->entry[i].byproduct && !p->entry[i].run.kind->has_byproduct;
    for (int32_t j = i + 1; fits && j < place; j++) fits = !uses(dgl_node_at(p->graph, p->entry[j].id), id);
    if (fits) return i;
  }
  return -1;
}

/* A cell's new memory and its output are two groups, since the script gets both. They run as one. */
static dgl_status pair_groups(planner *p, const dgl_fusion *fusion) {
  for (int32_t place = 0; place < p->entries; place++) {
    entry *e = &p->entry[place];
    if (!dgl_is_group(p->graph, e->id)) continue;
    int32_t found = find_byproduct(p, place);
    DGL_TRY(dgl_regroup(p->graph, fusion, e->id, found < 0 ? 0 : p->entry[found].id, &e->run));
    if (!e->run.kind->has_byproduct) continue;
    const dgl_node *node = dgl_node_at(p->graph, p->entry[found].id);
    entry moved = {p->entry[found].id, {node->run, node->run_args}, true};
    memmove(&p->entry[found], &p->entry[found + 1], (size_t)(place - 1 - found) * sizeof moved);
    e[-1] = moved;
  }
  return DGL_OK;
}

static dgl_status find_sources(const planner *p, const dgl_id *ids, int32_t count, dgl_source *found) {
  for (int32_t k = 0; k < count; k++) {
    const dgl_node *node = dgl_node_at(p->graph, ids[k]);
    if (ids[k] - p->trace->first < (dgl_id)p->trace->inputs)
      found[k] = (dgl_source){DGL_FROM_INPUTS + ids[k] - p->trace->first, 0};
    else if (node->flags & DGL_TRACED)
      return dgl_fail(&p->graph->context->env, DGL_ESTATE,
                      "an expression made inside a block was used outside it; return it instead");
    else
      found[k] = dgl_is_common(node) ? (dgl_source){DGL_FROM_GRAPH, ids[k]} : (dgl_source){DGL_FROM_COPIES, node->mark};
  }
  return DGL_OK;
}

static dgl_status add_operands(const planner *p, dgl_recipe recipe, dgl_template *t) {
  t->operands += (size_t)recipe.kind->inputs;
  return find_sources(p, recipe.args, recipe.kind->inputs, t->operand + t->operands - recipe.kind->inputs);
}

static void count_uses(dgl_graph *g, dgl_pattern *user, dgl_template *t) {
  user->node.flags &= ~(uint32_t)DGL_LEARNS;
  user->node.uses = 0;
  for (int k = 0; k < user->node.kind->inputs; k++) {
    dgl_source s = t->operand[user->operands + (size_t)k];
    uint64_t learns_from = 0;
    uint32_t flags = 0;
    if (s.base == DGL_FROM_GRAPH) {
      dgl_node_at(g, s.offset)->uses += 2;
      flags = dgl_node_at(g, s.offset)->flags;
    } else if (s.base == DGL_FROM_COPIES) {
      t->pattern[s.offset].node.uses++;
      flags = t->pattern[s.offset].node.flags;
      learns_from = t->pattern[s.offset].learns_from;
    } else {
      t->input_uses[s.base - DGL_FROM_INPUTS]++;
      learns_from = dgl_input_bit(s.base - DGL_FROM_INPUTS);
    }
    if (!dgl_bit(user->node.kind->reach, k)) continue;
    user->node.flags |= flags & DGL_LEARNS;
    user->learns_from |= learns_from;
  }
}

void dgl_count_uses(dgl_graph *g, dgl_template *t) {
  memset(t->input_uses, 0, (size_t)t->inputs * sizeof *t->input_uses);
  for (int32_t i = 0; i < t->nodes; i++) count_uses(g, &t->pattern[i], t);
}

/* Fusion's recipe stands on its own, unless the node is itself a copy, whose own recipe does. */
static dgl_recipe plain_recipe(const dgl_node *node) {
  return node->flags & DGL_REPLAYED ? (dgl_recipe){node->kind, node->args} : (dgl_recipe){node->run, node->run_args};
}

static dgl_status write_patterns(const planner *p, const dgl_id *output, dgl_template *t) {
  dgl_arena *memory = &p->graph->templates.arena;
  size_t operands = 0;
  for (const entry *e = p->entry; e < p->entry + p->entries; e++)
    operands += (size_t)plain_recipe(dgl_node_at(p->graph, e->id)).kind->inputs + (size_t)e->run.kind->inputs;
  t->pattern = dgl_arena_array(memory, dgl_pattern, p->entries);
  t->operand = dgl_arena_array(memory, dgl_source, operands);
  t->output = dgl_arena_array(memory, dgl_source, t->outputs);
  t->input_uses = dgl_arena_array(memory, uint32_t, t->inputs);
  if (!t->pattern || !t->operand || !t->output || !t->input_uses) return DGL_ENOMEM;
  for (const entry *e = p->entry; e < p->entry + p->entries; e++) {
    dgl_node *node = dgl_node_at(p->graph, e->id);
    dgl_recipe plain = plain_recipe(node);
    dgl_pattern *pattern = &t->pattern[node->mark = (uint32_t)t->nodes++];
    uint32_t flags = DGL_REPLAYED | DGL_HIDDEN | (e->byproduct ? DGL_BYPRODUCT : 0);
    *pattern = (dgl_pattern){{plain.kind, e->run.kind, .flags = flags}, t->operands, t->operands};
    if (plain.kind->indexed) pattern->indices = dgl_node_indices(node);
    pattern->has_extras = plain.kind->indexed || (plain.kind->flags & DGL_RANDOM);
    DGL_TRY(add_operands(p, plain, t));
    if (!e->run.kind->has_byproduct) continue;
    pattern->run_operands = t->operands;
    DGL_TRY(add_operands(p, e->run, t));
  }
  dgl_count_uses(p->graph, t);
  DGL_TRY(find_sources(p, output, t->outputs, t->output));
  for (int32_t k = 0; k < t->outputs; k++)
    if (t->output[k].base == DGL_FROM_COPIES) t->pattern[t->output[k].offset].node.flags &= ~(uint32_t)DGL_HIDDEN;
  return DGL_OK;
}

dgl_status dgl_make_template(dgl_graph *g, const dgl_trace *trace, const dgl_id *output, dgl_template *t) {
  DGL_TRY(dgl_check_traceable(g, output, t->outputs));
  for (int32_t k = 0; k < t->outputs; k++) {
    DGL_TRY(copy_if_input(g, output[k]));
    dgl_node_at(g, output[k])->flags |= DGL_KEPT;
  }
  dgl_id traced = (dgl_id)g->nodes.count;
  dgl_fusion fusion = {trace->first, traced, first_weight(g, trace->first)};
  if (g->options.autobatch) {
    hoist(g, trace->first);
    DGL_TRY(dgl_fuse_sums(g, &fusion));
    DGL_TRY(dgl_stack_products(g, trace->first));
    fusion.end = (dgl_id)g->nodes.count;
    DGL_TRY(dgl_fuse(g, &fusion));
  }
  planner p = {g, trace, dgl_arena_array(&g->context->scratch, entry, fusion.end - fusion.first)};
  if (!p.entry) return DGL_ENOMEM;
  for (dgl_id id = trace->first; id < traced; id++) list_node(&p, id, traced);
  fusion.saves = !g->options.inference;
  if (g->options.autobatch) DGL_TRY(pair_groups(&p, &fusion));
  return write_patterns(&p, output, t);
}
