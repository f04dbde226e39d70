/* The threads of a CPU device. Part p of every task goes to the same thread, so its data stays in that core's cache. */
#ifndef DGL_CPU_POOL_H
#define DGL_CPU_POOL_H

#include <sys/types.h>

#include "base/env.h"

enum {
  DGL_MAX_THREADS = 256,
  DGL_PART_CYCLES = 8000, /* the least work that is worth handing to the nearest core */
};

/* About how long work takes on one thread, and how many floats would pass between caches if it were shared. */
typedef struct {
  int64_t cycles, floats;
} dgl_work;

/* Ready for use once `env` and `threads` are set. To change `threads`, stop it first. */
typedef struct {
  dgl_env *env;
  int threads; /* the caller's included */
  int started;
  struct dgl_worker *workers;
  pid_t process;     /* where the workers run: a fork leaves them behind */
  double credit;     /* seconds that the workers have saved lately, less those that they have cost */
  double rest_until; /* the caller works alone until then */
  double distance;   /* to the workers, as last probed: 0 where cores share a cache, and 1 where they do not */
  double probe_at;
  bool retrying; /* the last probe found its worker asleep */
} dgl_pool;

typedef void dgl_task(const void *job, int part, int parts);

/* Into how many parts to cut work. It starts the workers if need be. */
int dgl_pool_share(dgl_pool *pool, dgl_work work);

static inline int dgl_pool_parts(dgl_pool *pool, dgl_work work) {
  return pool->threads > 1 && work.cycles >= 2 * DGL_PART_CYCLES ? dgl_pool_share(pool, work) : 1;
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
