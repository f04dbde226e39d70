/* The body of the one kernel. A graph's steps are tiny, and a barrier across the grid costs a quarter of a launch. */
#ifndef DGL_CUDA_WALKER_H
#define DGL_CUDA_WALKER_H

#include "team.h" /* before any row kernel */

#include "device/rows.h"
#include "tasks/elements.h"
#include "tasks/sums.h"
#include "tasks/tiles.h"

#define DGL_ROW(name)                                                                                                  \
  DGL_APART void dgl_run_##name##_row(const dgl_row *r) { dgl_row_##name(r); }
#include "device/rows.def"

DGL_APART void dgl_run_rows(const dgl_task *t) {
  DGL_EACH_JOB(job, t) {
    int64_t item = job * (DGL_THREADS / t->width) + dgl_thread() / t->width;
    if (item >= t->count) continue;
    dgl_row r = dgl_row_of(&t->as.row, item);
    switch (t->as.row.kernel) {
#define DGL_ROW(name)                                                                                                  \
  case DGL_ROW_##name:                                                                                                 \
    dgl_run_##name##_row(&r);                                                                                          \
    break;
#include "device/rows.def"
    default: break;
    }
  }
}

DGL_SHARED void dgl_run_task(const dgl_task *t) {
  switch (t->type) {
  case DGL_TASK_MAP: dgl_run_map(t); break;
  case DGL_TASK_SUM: dgl_run_sum(t); break;
  case DGL_TASK_WALK: dgl_run_walk(t); break;
  case DGL_TASK_PRODUCT: dgl_run_products(t); break;
  case DGL_TASK_ROW: dgl_run_rows(t); break;
  case DGL_TASK_RANDOM: dgl_run_random(t); break;
  case DGL_TASK_SQUARES: dgl_run_squares(t); break;
  case DGL_TASK_TOTAL: dgl_run_total(t); break;
  default: dgl_run_update(t); break;
  }
}

/* Each block copies a task before the barrier that the task waits at, since the plan itself never changes. */
DGL_SHARED void dgl_walk_plan(const dgl_task *task, int32_t bytes) {
  const dgl_task *t = dgl_current_task();
  while (task) {
    for (int32_t i = dgl_thread(); i * 8 < bytes; i += DGL_THREADS)
      memcpy(&dgl_shared()->task[i], (const uint64_t *)task + i, 8);
    dgl_block_sync();
    if (t->waits) dgl_grid_sync();
    dgl_run_task(t);
    task = t->next;
    bytes = t->next_bytes;
    dgl_block_sync();
  }
}

#endif
