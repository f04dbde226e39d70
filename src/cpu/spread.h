/* Ways to share a command out among the threads. */
#ifndef DGL_CPU_SPREAD_H
#define DGL_CPU_SPREAD_H

#include "cpu/state.h"

/* The elements from..to-1 of the items first..end-1. */
typedef struct {
  int32_t first, end, from, to;
} dgl_patch;

typedef void dgl_patch_task(const void *job, dgl_patch patch);

void dgl_spread_parts(dgl_pool *pool, int parts, dgl_patch whole, dgl_patch_task *task, const void *job);

/* Covers `count` items of `size` elements with patches. A patch starts at a whole number of vectors into its items, so
 * each element meets the same instructions however many threads there are. Items of size 1 are never cut. */
static inline dgl_status dgl_spread(dgl_device *d, int32_t count, int32_t size, dgl_work work, dgl_patch_task *task,
                                    const void *job) {
  dgl_pool *pool = &dgl_cpu_of(d)->pool;
  dgl_patch whole = {0, count, 0, size};
  int parts = dgl_pool_parts(pool, work);
  if (parts == 1)
    task(job, whole);
  else
    dgl_spread_parts(pool, parts, whole, task, job);
  return DGL_OK;
}

/* The sum of the terms from..to-1. */
typedef double dgl_partial_sum(const void *job, int64_t from, int64_t to);

/* The sum of all the terms, each about as costly as reading a float. The order depends only on how many they are. */
double dgl_spread_sum(dgl_device *d, int64_t terms, dgl_partial_sum *sum, const void *job);

/* Whether each item starts where the one before ends. */
static inline bool dgl_is_dense(const dgl_span *s, int32_t size) { return !s->table && s->step == size; }

#endif
