/* check_validity. Such a graph runs its nodes one at a time, and each result comes to the host to be looked at.
 *
 * -inf stands for probability 0. It is valid where the script supplied it or an operation documents it, and so is its
 * passing on from there. */
#include "graph/inspect.h"

#include <math.h>

dgl_status dgl_note_position(dgl_graph *g, const char *position) {
  dgl_notes *notes = &g->positions;
  dgl_id last = (dgl_id)g->nodes.count - 1;
  if (notes->count && notes->at[notes->count - 1].id >= last) return DGL_OK;
  DGL_TRY(dgl_reserve(&g->context->env, notes, notes->count + 1));
  const char *text = dgl_arena_copy(&g->records, char, position, strlen(position) + 1);
  if (!text) return DGL_ENOMEM;
  notes->at[notes->count++] = (dgl_note){last, .text = text};
  return DGL_OK;
}

typedef struct {
  bool nan, infinity, minus_infinity;
} findings;

static dgl_status examine(const dgl_node *node, const float *values, findings *found) {
  enum { CHUNK = 4096 };
  const dgl_type *type = node->kind->type;
  float chunk[CHUNK];
  *found = (findings){0};
  for (int64_t done = 0; done < type->total; done += CHUNK) {
    size_t count = (size_t)DGL_MIN(type->total - done, CHUNK);
    DGL_TRY(type->device->download(type->device, chunk, values + done, count * sizeof *chunk));
    for (size_t i = 0; i < count; i++) {
      found->nan |= isnan(chunk[i]) != 0;
      found->infinity |= chunk[i] == INFINITY;
      found->minus_infinity |= chunk[i] == -INFINITY;
    }
  }
  return DGL_OK;
}

/* A hidden node is a part of the next one that the script made. */
static dgl_status blame(dgl_graph *g, dgl_id id, findings found, const char *where) {
  if (!found.nan && !found.infinity && !found.minus_infinity) return DGL_OK;
  while (id + 1 < g->nodes.count && (dgl_node_at(g, id)->flags & DGL_HIDDEN)) id++;
  const dgl_node *node = dgl_node_at(g, id);
  const dgl_note *position = dgl_first_note_from(&g->positions, id);
  bool leaf = dgl_is_leaf(node);
  return dgl_fail(&g->context->env, DGL_EINVALID, "%s in %s%s%s%s %s, made at %s", found.nan ? "NaN" : "infinity",
                  where, dgl_origin_of(g, id).name, leaf ? " " : "", leaf ? dgl_leaf_of(g, node)->parameter->name : "",
                  dgl_shape_text(&node->kind->type->shape).s, position ? position->text : "an unknown line");
}

static bool may_hold_minus_infinity(const dgl_graph *g, const dgl_node *node) {
  bool may = (!node->kind->inputs && !dgl_is_leaf(node)) || (node->kind->flags & DGL_MINUS_INFINITY);
  for (int k = 0; k < node->kind->inputs; k++) may |= (dgl_node_at(g, node->args[k])->flags & DGL_MASKS) != 0;
  return may;
}

/* What an operation does on the way to its result is its own affair, so hidden nodes are not judged. */
static dgl_status check_node(dgl_graph *g, dgl_id id) {
  dgl_node *node = dgl_node_at(g, id);
  if (dgl_is_leaf(node) && (node->flags & DGL_HIDDEN)) return DGL_OK; /* a table, of which only entries are used */
  findings found;
  DGL_TRY(examine(node, node->value, &found));
  node->flags &= ~(uint32_t)DGL_MASKS;
  if (found.minus_infinity && may_hold_minus_infinity(g, node)) {
    node->flags |= DGL_MASKS;
    found.minus_infinity = false;
  }
  if (!(node->flags & DGL_HIDDEN)) DGL_TRY(blame(g, id, found, "the value of "));
  node->flags |= DGL_CHECKED;
  return DGL_OK;
}

dgl_status dgl_check_value(dgl_graph *g, dgl_id id) {
  const dgl_node *node = dgl_node_at(g, id);
  for (int k = 0; k < node->kind->inputs; k++)
    if ((dgl_node_at(g, node->args[k])->flags & (DGL_SOURCE | DGL_CHECKED)) == DGL_SOURCE)
      DGL_TRY(check_node(g, node->args[k]));
  return check_node(g, id);
}

dgl_status dgl_check_operand_gradients(dgl_graph *g, dgl_id id) {
  const dgl_node *node = dgl_node_at(g, id);
  for (int k = 0; k < node->kind->inputs; k++) {
    const dgl_node *arg = dgl_node_at(g, node->args[k]);
    if (!arg->gradient || (arg->flags & (DGL_WANTED | DGL_HIDDEN)) != DGL_WANTED) continue;
    findings found;
    DGL_TRY(examine(arg, arg->gradient, &found));
    DGL_TRY(blame(g, id, found, "the gradient that flows back from "));
  }
  return DGL_OK;
}
