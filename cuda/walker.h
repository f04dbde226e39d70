/* The bodies of the two kernels. A graph's steps are tiny, and a barrier across the grid costs a fraction of a launch,
 * so the walker runs a whole chain of tasks. */
#ifndef DGL_CUDA_WALKER_H
#define DGL_CUDA_WALKER_H

#include "team.h" /* before any row kernel */

#include "device/rows.h"
#include "tasks/elements.h"
#include "tasks/sums.h"
#include "tasks/tiles.h"

#define DGL_ROW(name)                                                                                                  \
  DGL_APART void dgl_run_##name##_row(const dgl_row_command *c, int64_t item) {                                        \
    dgl_row r = dgl_row_of(c, item);                                                                                   \
    dgl_row_##name(&r);                                                                                                \
  }
#include "device/rows.def"

DGL_APART void dgl_run_rows(const dgl_task *t) {
  if (dgl_thread() == 0) dgl_shared()->team_size = t->width;
  dgl_block_sync();
  DGL_EACH_JOB(job, t) {
    int64_t item = job * (DGL_THREADS / t->width) + dgl_thread() / t->width;
    if (item >= t->count) continue;
    switch (t->as.row.kernel) {
#define DGL_ROW(name)                                                                                                  \
  case DGL_ROW_##name:                                                                                                 \
    dgl_run_##name##_row(&t->as.row, item);                                                                            \
    break;
#include "device/rows.def"
    default: break;
    }
  }
}

/* These need no working memory and few registers, so a large one is better off in a launch of its own, where four
 * times as many threads can wait for memory at once. */
DGL_SHARED void dgl_run_light_task(const dgl_task *t) {
  if (t->type == DGL_TASK_SUM) dgl_run_sum(t);
  if (t->type == DGL_TASK_WALK) dgl_run_walk(t);
  if (t->type == DGL_TASK_ROW) dgl_run_rows(t);
}

DGL_SHARED void dgl_run_task(const dgl_task *t) {
  switch (t->type) {
  case DGL_TASK_MAP: dgl_run_map(t); break;
  case DGL_TASK_PRODUCT: dgl_run_products(t); break;
  case DGL_TASK_RANDOM: dgl_run_random(t); break;
  case DGL_TASK_SQUARES: dgl_run_squares(t); break;
  case DGL_TASK_TOTAL: dgl_run_total(t); break;
  case DGL_TASK_UPDATE: dgl_run_update(t); break;
  default: dgl_run_light_task(t); break;
  }
}

DGL_SHARED void dgl_fetch_task(int32_t room, const dgl_task *task, int32_t bytes) {
  for (int32_t i = dgl_thread(); i * (int32_t)sizeof(dgl_quad) < bytes; i += DGL_THREADS)
    dgl_start_quad(dgl_room_for_task(room) + i, (const dgl_quad *)task + i);
}

DGL_SHARED const dgl_task *dgl_await_task(int32_t room) {
  dgl_await_copies();
  dgl_block_sync();
  return (const dgl_task *)dgl_room_for_task(room);
}

DGL_SHARED void dgl_run_alone(const dgl_task *task) {
  dgl_fetch_task(0, task, sizeof *task);
  dgl_run_light_task(dgl_await_task(0));
}

/* Each block fetches the next task while it runs this one. */
DGL_SHARED void dgl_walk_plan(const dgl_launch *l) {
  for (int64_t i = (int64_t)dgl_block() * DGL_THREADS + dgl_thread(); i < l->quads; i += dgl_blocks() * DGL_THREADS)
    l->to[i] = l->from[i];
  if (!l->first) return;
  dgl_grid_sync();
  dgl_fetch_task(0, l->first, l->first_bytes);
  for (int32_t room = 0;; room ^= 1) {
    const dgl_task *t = dgl_await_task(room);
    dgl_fetch_task(room ^ 1, t->next, t->next_bytes);
    if (t->waits) dgl_grid_sync();
    if (dgl_first_job(t) < t->jobs) dgl_run_task(t);
    if (!t->next) return;
  }
}

#endif
