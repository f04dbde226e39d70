/* A context holds all the state of one user of the engine, such as a Lua state. Contexts share nothing. */
#ifndef DGL_GRAPH_CONTEXT_H
#define DGL_GRAPH_CONTEXT_H

#include <stdatomic.h>

#include "base/random.h"
#include "device/device.h"

enum { DGL_MAX_DEVICES = 17 };

typedef struct dgl_graph dgl_graph;
typedef struct dgl_parameter dgl_parameter;

typedef struct dgl_context {
  dgl_env env;
  int references;
  dgl_graph *graph; /* the current one, never NULL */
  dgl_graph *spare; /* the last nested one, kept for its memory */
  dgl_random random;
  uint32_t stream; /* the high half of the random seed, so that ranks with one seed draw different numbers */

  dgl_device *devices[DGL_MAX_DEVICES]; /* the CPU first */
  double *norm[DGL_MAX_DEVICES];        /* room for one sum on each, made on first use */
  int device_count;
  dgl_device *device; /* the default */
  const struct dgl_gpu_module *gpu;

  bool autobatch;      /* the default of new graphs */
  int profiling;       /* above 0, steps are timed */
  bool busy;           /* the engine is calling out, and must not be called back */
  bool mapping;        /* the calls of a dgl.map are taking turns */
  double weight_decay; /* the default of new collections */

  /* Stops passes between their steps until it is cleared. A signal handler or another thread may set it. */
  atomic_bool interrupted;

  struct dgl_kinds *kinds;
  struct dgl_catalog *catalog;
  dgl_arena scratch;    /* host memory for one call: take a mark, and rewind to it */
  uint64_t next_serial; /* of expressions and graphs; never reused */
  uint64_t epoch;       /* moves on whenever a parameter's node or a template of the current graph may have changed */
  uint64_t next_parameter; /* never reused */
  uint64_t inherited;      /* in a forked worker, the parameters below this id are the parent's; elsewhere 0 */
  DGL_ARRAY(dgl_parameter *) postponed;
} dgl_context;

/* Takes over `open_cpu`'s device. NULL if memory ran out. Whatever outlives a call retains the context. */
dgl_context *dgl_context_new(dgl_device *(*open_cpu)(dgl_env *env));
void dgl_context_retain(dgl_context *context);
void dgl_context_release(dgl_context *context);

/* Ends all graphs, which hold parameters and so the context, and releases the creator's reference. */
void dgl_context_close(dgl_context *context);

static inline dgl_status dgl_check_idle(dgl_context *context) {
  if (!context->busy) return DGL_OK;
  return dgl_fail(&context->env, DGL_ESTATE, "only tensors can be used inside the functions of dgl.define_op");
}

/* For what one call of dgl.map would do to all the others. */
static inline dgl_status dgl_check_unmapped(dgl_context *context) {
  if (!context->mapping) return DGL_OK;
  return dgl_fail(&context->env, DGL_ESTATE,
                  "this cannot be done inside dgl.map, whose calls share the graph and the parameters");
}

/* Only for places where failing leaves parameters and their gradients untouched. */
static inline dgl_status dgl_check_interrupt(dgl_context *context) {
  if (!atomic_load_explicit(&context->interrupted, memory_order_relaxed)) return DGL_OK;
  return dgl_fail(&context->env, DGL_ESTOPPED, "interrupted");
}

/* Restarts the random stream. 0 draws a seed from the system. */
void dgl_context_seed(dgl_context *context, uint32_t seed);

static inline void dgl_context_set_random(dgl_context *context, dgl_random random) {
  context->random = (dgl_random){(uint64_t)context->stream << 32 | (uint32_t)random.seed, random.drawn};
}

/* A GPU is opened when it is first named, and stays open. */
dgl_status dgl_context_find_device(dgl_context *context, const char *name, dgl_device **found);

dgl_status dgl_context_count_gpus(dgl_context *context, int *gpus);

/* Opens the `count` GPUs that have the most free memory, at least one. */
dgl_status dgl_context_choose_gpus(dgl_context *context, int count, dgl_device **best);

#endif
