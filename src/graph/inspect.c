#include "graph/inspect.h"

#include "ops/formula.h"

#include <stdio.h>

dgl_origin dgl_origin_of(const dgl_graph *g, dgl_id id) {
  const dgl_note *note = dgl_first_note_from(&g->expansions, id);
  if (note && note->id == id) return (dgl_origin){note->op, note->op->name, note->x, note->inputs};
  const dgl_node *node = dgl_node_at(g, id);
  const dgl_form *f = &node->kind->form;
  const char *name = node->flags & DGL_REPLAYED ? "block" : f->title ? f->title : f->op->name;
  return (dgl_origin){f->op, name, node->args, node->kind->inputs};
}

dgl_step_name dgl_name_of_step(const dgl_kind *kind) {
  static const char *const functions[] = {
#define DGL_FUNCTION(name, ...) #name,
#include "device/functions.def"
  };
  const dgl_form *f = &kind->form;
  dgl_step_name name = {""};
  bool named[DGL_FUNCTION_COUNT] = {false};
  size_t length = 0;
  for (int i = 0; f->formula && !(kind->flags & DGL_ELEMENTWISE) && i < f->formula->terms && length < sizeof name.s;
       i++) {
    int32_t function = f->formula->term[i].function;
    if (function == DGL_TERM_LOAD || named[function]) continue;
    named[function] = true;
    length += (size_t)snprintf(name.s + length, sizeof name.s - length, "%s%s", length ? "+" : "", functions[function]);
  }
  if (!length) (void)snprintf(name.s, sizeof name.s, "%s", f->title ? f->title : f->op->name);
  return name;
}

/* A nested graph may have taken the signature's hint. A second tally for it is harmless. */
static dgl_status find_tally(dgl_graph *g, const dgl_node *node, dgl_tally **tally) {
  dgl_signature *signature = node->run->signature;
  if (signature->tally >= g->tallies.count || g->tallies.at[signature->tally].kind->signature != signature) {
    DGL_TRY(dgl_reserve(&g->context->env, &g->tallies, g->tallies.count + 1));
    dgl_id leaf = node->run->flags & DGL_WEIGHTED ? dgl_weights_of(g, node).at[0] : 0;
    uint64_t weight = dgl_node_at(g, leaf)->kind->type->parameter;
    signature->tally = (uint32_t)g->tallies.count++;
    g->tallies.at[signature->tally] = (dgl_tally){node->run, weight};
  }
  *tally = &g->tallies.at[signature->tally];
  return DGL_OK;
}

dgl_status dgl_tally_step(dgl_graph *g, dgl_nodes step, size_t floats, bool backward, double started) {
  const dgl_node *first = dgl_node_at(g, step.at[0]);
  dgl_tally *tally;
  DGL_TRY(find_tally(g, first, &tally));
  if (!backward) {
    tally->steps++;
    tally->nodes += step.count;
    tally->floats += floats;
  }
  if (!g->context->profiling) return DGL_OK;
  dgl_device *device = first->run->type->device;
  DGL_TRY(device->download(device, &(float){0}, first->value, sizeof(float)));
  tally->seconds[backward] += dgl_now() - started;
  return DGL_OK;
}
