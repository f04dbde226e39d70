/* The threads of a CPU device. Part p of every task goes to the same thread, so its data stays in that core's cache. */
#ifndef DGL_CPU_POOL_H
#define DGL_CPU_POOL_H

#include <sys/types.h>

#include "base/env.h"

enum {
  DGL_MAX_THREADS = 256,
  DGL_PART_CYCLES = 8000, /* the least work that is worth handing to another core */
};

/* Ready for use once `env` and `threads` are set. To change `threads`, stop it first. */
typedef struct {
  dgl_env *env;
  int threads; /* the caller's included */
  int started;
  struct dgl_worker *workers;
  pid_t process;     /* where the workers run: a fork leaves them behind */
  double credit;     /* seconds that the workers have saved lately, less those that they have cost */
  double rest_until; /* the caller works alone until then */
} dgl_pool;

typedef void dgl_task(const void *job, int part, int parts);

/* Whether there are workers for this many parts, and they are not resting. Starts them if need be. */
bool dgl_pool_ready(dgl_pool *pool, int parts);

/* Into how many parts to cut work that would take one thread about this long. */
static inline int dgl_pool_parts(dgl_pool *pool, int64_t cycles) {
  int parts = (int)DGL_MIN(pool->threads, cycles / DGL_PART_CYCLES);
  return parts > 1 && dgl_pool_ready(pool, parts) ? parts : 1;
}

/* Calls the task once for each part, of no more than dgl_pool_parts gave, and returns when all are done. It cannot
 * fail: the caller runs any part that no worker takes. */
void dgl_pool_run(dgl_pool *pool, int parts, dgl_task *task, const void *job);

void dgl_pool_stop(dgl_pool *pool);

/* Where a part begins when n things are shared out evenly in whole grains. */
static inline int64_t dgl_part_start(int64_t n, int grain, int part, int parts) {
  return part == 0 ? 0 : part == parts ? n : DGL_MIN((n + grain - 1) / grain * part / parts * grain, n);
}

#endif
