#include "graph/node.h"
#include "ops/catalog.h"

#include <stdlib.h>
#include <sys/random.h>

static dgl_status open_context(dgl_context *context, dgl_device *(*open_cpu)(dgl_env *env)) {
  context->references = 1;
  context->autobatch = true;
  context->scratch.env = &context->env;
  context->next_serial = context->next_parameter = context->epoch = 1;
  dgl_context_seed(context, 0);
  context->device = context->devices[0] = open_cpu(&context->env);
  if (!context->device) return DGL_ENOMEM;
  context->device_count = 1;
  /* This byte stays, so that rewinding never leaves the first block. */
  if (!dgl_arena_take(&context->scratch, 1, 1)) return DGL_ENOMEM;
  context->catalog = dgl_catalog_new(&context->env);
  if (!context->catalog) return DGL_ENOMEM;
  DGL_TRY(dgl_kinds_open(context));
  return dgl_graph_begin(context, &(dgl_graph_options){.autobatch = true});
}

dgl_context *dgl_context_new(dgl_device *(*open_cpu)(dgl_env *env)) {
  dgl_context *context = calloc(1, sizeof *context);
  if (!context || open_context(context, open_cpu) == DGL_OK) return context;
  dgl_context_close(context);
  return NULL;
}

void dgl_context_retain(dgl_context *context) { context->references++; }

void dgl_context_release(dgl_context *context) {
  if (--context->references > 0) return;
  dgl_kinds_close(context);
  dgl_catalog_free(context->catalog);
  dgl_arena_clear(&context->scratch);
  dgl_free(&context->env, context->postponed.at);
  for (int d = context->device_count - 1; d >= 0; d--) {
    dgl_device_release(context->devices[d], context->norm[d]);
    context->devices[d]->close(context->devices[d]);
  }
  free(context);
}

void dgl_context_close(dgl_context *context) {
  dgl_drop_steps(context);
  dgl_graph_free(context->spare);
  while (context->graph) {
    dgl_graph *g = context->graph;
    context->graph = g->outer;
    dgl_graph_free(g);
  }
  dgl_context_release(context);
}

void dgl_context_seed(dgl_context *context, uint32_t seed) {
  while (seed == 0)
    if (getentropy(&seed, sizeof seed) != 0) seed = (uint32_t)dgl_mix((uint64_t)(dgl_now() * 1e9));
  dgl_context_set_random(context, (dgl_random){seed, 0});
}
