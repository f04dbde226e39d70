/* Nodes that have their values from the start: inputs and parameters. */
#include "graph/node.h"

static const dgl_op input_op = {.name = "input"}, parameter_op = {.name = "parameter"};

dgl_status dgl_graph_input(dgl_graph *g, const dgl_shape *shape, const float *values, dgl_device *device,
                           dgl_id *made) {
  DGL_TRY(dgl_check_idle(g->context));
  const dgl_kind *kind;
  if (!device) device = g->context->device;
  DGL_TRY(dgl_source_kind(g->context, &input_op, shape, device, 0, &kind));
  size_t bytes = (size_t)kind->type->total * sizeof *values;
  float *value = dgl_arena_take(&dgl_store_of(g, kind)->inputs, bytes, sizeof *values);
  if (!value) return DGL_ENOMEM;
  DGL_TRY(device->upload(device, value, values, bytes));
  DGL_TRY(dgl_append(g, kind, NULL, DGL_SOURCE, made));
  dgl_node_at(g, *made)->value = value;
  return DGL_OK;
}

static bool stands_for(const dgl_graph *g, size_t place, const dgl_parameter *p, bool constant) {
  const dgl_leaf *leaf = &g->leaves.at[place];
  return leaf->parameter == p && leaf->constant == constant && !(dgl_node_at(g, leaf->id)->flags & DGL_OUTDATED);
}

static dgl_status add_leaf(dgl_graph *g, dgl_parameter *p, bool constant) {
  DGL_TRY(dgl_check_idle(g->context));
  const dgl_kind *kind;
  DGL_TRY(dgl_source_kind(g->context, &parameter_op, &p->shape, p->device, p->id, &kind));
  DGL_TRY(dgl_reserve(&g->context->env, &g->leaves, g->leaves.count + 1));
  dgl_id id, *place = dgl_arena_array(&g->records, dgl_id, 1);
  if (!place) return DGL_ENOMEM;
  *place = (dgl_id)g->leaves.count;
  DGL_TRY(
      dgl_append(g, kind, place, DGL_SOURCE | DGL_LEAF | DGL_HIDDEN | (constant || p->frozen ? 0 : DGL_LEARNS), &id));
  dgl_node_at(g, id)->value = p->values;
  dgl_parameter_retain(p);
  p->leaves++;
  p->leaf[constant] = *place;
  g->leaves.at[g->leaves.count++] = (dgl_leaf){p, id, constant, false};
  return DGL_OK;
}

/* A nested graph may have overwritten the hint. A second leaf for the same values is harmless. */
static inline dgl_status find_leaf(dgl_graph *g, dgl_parameter *p, bool constant, dgl_leaf **leaf) {
  if (g->context->postponed.count) DGL_TRY(dgl_settle(g->context));
  if (p->leaf[constant] >= g->leaves.count || !stands_for(g, p->leaf[constant], p, constant))
    DGL_TRY(add_leaf(g, p, constant));
  *leaf = &g->leaves.at[p->leaf[constant]];
  return DGL_OK;
}

static inline dgl_status find_whole(dgl_graph *g, dgl_parameter *p, bool constant, dgl_id *made) {
  dgl_leaf *leaf;
  DGL_TRY(find_leaf(g, p, constant, &leaf));
  if (!leaf->whole) {
    DGL_TRY(dgl_parameter_fold(p));
    leaf->whole = true;
    g->sized.size += leaf->id < g->sized.nodes;
    dgl_node_at(g, leaf->id)->flags &= ~(uint32_t)DGL_HIDDEN;
  }
  *made = leaf->id;
  if (!constant) {
    p->node = leaf->id;
    p->epoch = g->context->epoch;
  }
  return DGL_OK;
}

static bool is_product_of(const dgl_graph *g, dgl_id id, const dgl_id *factor) {
  if (id >= g->nodes.count) return false;
  const dgl_node *node = dgl_node_at(g, id);
  return (node->flags & DGL_FACTORED) && node->args[0] == factor[0] && node->args[1] == factor[1];
}

/* One node serves all uses, so the product is computed at most once; and never, if the uses only multiply by it. */
static dgl_status find_product(dgl_graph *g, dgl_parameter *p, bool constant, dgl_id *made) {
  dgl_id factor[DGL_FACTORS];
  for (int k = 0; k < DGL_FACTORS; k++) DGL_TRY(find_whole(g, p->factor[k], constant, &factor[k]));
  if (!is_product_of(g, p->product[constant], factor)) {
    DGL_TRY(dgl_check_idle(g->context));
    const dgl_request r = {g->context->kinds->matmul, DGL_FACTORS, .x = factor};
    const dgl_kind *kind;
    DGL_TRY(dgl_find_kind(g, &r, &kind));
    DGL_TRY(dgl_factored_kind(g->context, kind, &kind));
    DGL_TRY(dgl_append_copy(g, kind, factor, &r.indices, DGL_FACTORED | DGL_HIDDEN, &p->product[constant]));
  }
  *made = p->product[constant];
  g->incomplete |= constant;
  return DGL_OK;
}

dgl_status dgl_graph_parameter(dgl_graph *g, dgl_parameter *p, bool constant, dgl_id *made) {
  return dgl_is_factored(p) ? find_product(g, p, constant, made) : find_whole(g, p, constant, made);
}

dgl_status dgl_graph_lookup(dgl_graph *g, dgl_parameter *p, bool constant, const dgl_indices *indices, dgl_id *made) {
  dgl_leaf *leaf;
  DGL_TRY(find_leaf(g, p, constant, &leaf));
  return dgl_graph_add(g, &(dgl_request){g->context->kinds->lookup, 1, .x = &leaf->id, .indices = *indices}, made);
}

bool dgl_graph_is_lookup(const dgl_graph *g, dgl_id id) { return dgl_node_at(g, id)->kind->flags & DGL_ENTRIES; }

dgl_status dgl_graph_set_input(dgl_graph *g, dgl_id id, const float *values) {
  const dgl_node *node = dgl_node_at(g, id);
  if (node->kind->form.op != &input_op)
    return dgl_fail(&g->context->env, DGL_EARG, "only an input or a lookup can be set");
  DGL_TRY(dgl_graph_invalidate(g));
  dgl_device *device = node->kind->type->device;
  return device->upload(device, node->value, values, (size_t)node->kind->type->total * sizeof *values);
}

dgl_status dgl_graph_set_indices(dgl_graph *g, dgl_id id, const dgl_indices *indices) {
  const dgl_node *node = dgl_node_at(g, id);
  dgl_indices old = dgl_node_indices(node);
  if (indices->lists != old.lists)
    return dgl_fail(&g->context->env, DGL_EARG, "the lookup has a batch of %d, got %d indices", old.lists,
                    indices->lists);
  DGL_TRY(dgl_check_indices(node->kind, indices));
  DGL_TRY(dgl_graph_invalidate(g));
  memcpy((int32_t *)old.at, indices->at, (size_t)old.lists * sizeof *old.at);
  return DGL_OK;
}
