/* The tasks that add things up: sum, walk and norm. They use no atomics, so the order of every sum is fixed. */
#ifndef DGL_CUDA_TASKS_SUMS_H
#define DGL_CUDA_TASKS_SUMS_H

#include "grid.h"

/* The sum over the block's threads whose numbers are equal modulo `width`, for the first `width` of them. */
DGL_SHARED double dgl_sum_across(double value, int32_t width) {
  if (width == DGL_THREADS) return value;
  double *sums = dgl_shared()->work.sums;
  int32_t me = dgl_thread();
  for (int32_t half = DGL_THREADS / 2; half >= width; half /= 2) {
    if (me >= half && me < 2 * half) sums[me] = value;
    dgl_block_sync();
    if (me < half) value += sums[me + half];
  }
  dgl_block_sync();
  return value;
}

DGL_SHARED void dgl_put(float *y, float value, bool add) { *y = add ? *y + value : value; }

/* A job is `width` results, counted through all the items. */
DGL_APART void dgl_run_sum(const dgl_task *t) {
  const dgl_sum_command *c = &t->as.sum;
  int32_t me = dgl_thread(), lane = me / t->width, lanes = DGL_THREADS / t->width;
  DGL_EACH_JOB(job, t) {
    dgl_place e = dgl_place_of(job * t->width + me % t->width, c->size);
    bool inside = e.item < t->count;
    double total = 0;
    if (inside && dgl_span_exists(&c->x)) {
      int64_t first = c->first ? c->first[e.item] : e.item, end = c->first ? c->first[e.item + 1] : first + 1;
      if (first < end) total = -0.0; /* the sum of one term is that term, sign of zero included */
      for (int64_t i = first + lane; i < end; i += lanes) total += dgl_item(&c->x, i)[e.at];
    }
    total = dgl_sum_across(total, t->width);
    if (inside && lane == 0) dgl_put(dgl_item(&c->y, e.item) + e.at, (float)total, c->add);
  }
}

/* Where the i-th index of the dimensions from..to-1 lies. */
DGL_SHARED int64_t dgl_walk_offset(const int32_t *dim, const int32_t *stride, int32_t from, int32_t to, int64_t i) {
  int64_t offset = 0;
  for (int32_t d = from; d + 1 < to; d++) {
    dgl_place p = dgl_place_of(i, dim[d]);
    offset += p.at * stride[d];
    i = p.item;
  }
  return from < to ? offset + i * stride[to - 1] : 0;
}

DGL_APART void dgl_run_walk(const dgl_task *t) {
  const dgl_sorted_walk *w = &t->as.walk;
  const dgl_walk_command *c = &w->command;
  int32_t me = dgl_thread(), lane = me / t->width, lanes = DGL_THREADS / t->width;
  DGL_EACH_JOB(job, t) {
    dgl_place e = dgl_place_of(job * t->width + me % t->width, w->results);
    bool inside = e.item < t->count;
    double total = -0.0;
    if (inside) {
      const float *x = dgl_item(&c->x, e.item) + dgl_walk_offset(c->dim, c->x_stride, w->summed, c->rank, e.at);
      for (int64_t i = lane; i < w->terms; i += lanes)
        total += x[dgl_walk_offset(c->dim, c->x_stride, 0, w->summed, i)];
    }
    total = dgl_sum_across(total, t->width);
    if (!inside || lane != 0) continue;
    float *y = dgl_item(&c->y, e.item) + dgl_walk_offset(c->dim, c->y_stride, w->summed, c->rank, e.at);
    dgl_put(y, (float)(total * c->scale), c->add);
  }
}

/* A norm is two tasks: each job sums a part, and then one block sums the parts. */
DGL_APART void dgl_run_squares(const dgl_task *t) {
  const dgl_norm_command *c = &t->as.norm.command;
  int64_t elements = (int64_t)t->count * c->size;
  DGL_EACH_JOB(job, t) {
    double total = 0;
    for (int64_t i = job * DGL_THREADS + dgl_thread(); i < elements; i += t->jobs * DGL_THREADS) {
      dgl_place e = dgl_place_of(i, c->size);
      double x = dgl_item(&c->x, e.item)[e.at];
      total += x * x;
    }
    total = dgl_sum_across(total, 1);
    if (dgl_thread() == 0) t->as.norm.parts[job] = total;
  }
}

DGL_APART void dgl_run_total(const dgl_task *t) {
  const dgl_norm_command *c = &t->as.norm.command;
  DGL_EACH_JOB(job, t) {
    double total = 0;
    for (int32_t i = dgl_thread(); i < t->as.norm.used; i += DGL_THREADS) total += t->as.norm.parts[i];
    total = dgl_sum_across(total, 1);
    if (dgl_thread() == 0) *c->total = c->add ? *c->total + total : total;
  }
}

#endif
