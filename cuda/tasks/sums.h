/* The tasks that add things up: sum, walk and norm. They use no atomics, so the order of every sum is fixed. */
#ifndef DGL_CUDA_TASKS_SUMS_H
#define DGL_CUDA_TASKS_SUMS_H

#include "tasks/pieces.h"

/* The sum over the block's threads whose numbers are equal modulo `width`, for the first `width` of them. */
DGL_SHARED double dgl_sum_across(double value, int32_t width) {
  if (width == DGL_THREADS) return value;
  double *sums = dgl_shared()->sums;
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

/* Adds up `term` for i = from, from + step, ... below `end`. -0 changes no sum, not even the sign of a zero. */
#define DGL_ADD_UP(total, i, from, end, step, term)                                                                    \
  for (int64_t start = (from); start < (end); start += (int64_t)DGL_IN_FLIGHT * (step)) {                              \
    const float *at[DGL_IN_FLIGHT];                                                                                    \
    float loaded[DGL_IN_FLIGHT];                                                                                       \
    DGL_UNROLLED for (int32_t u = 0; u < DGL_IN_FLIGHT; u++) {                                                         \
      int64_t i = start + (int64_t)u * (step);                                                                         \
      at[u] = i < (end) ? &(term) : NULL;                                                                              \
    }                                                                                                                  \
    DGL_UNROLLED for (int32_t u = 0; u < DGL_IN_FLIGHT; u++) loaded[u] =                                               \
        start + (int64_t)u * (step) < (end) ? *at[u] : -0.0f;                                                          \
    DGL_UNROLLED for (int32_t u = 0; u < DGL_IN_FLIGHT; u++)(total) += loaded[u];                                      \
  }

/* A job is `width` results, counted through all the items. */
DGL_APART void dgl_run_sum(const dgl_task *t) {
  const dgl_sum_command *c = &t->as.sum;
  const dgl_span x = c->x;
  int32_t me = dgl_thread(), lane = me / t->width, lanes = DGL_THREADS / t->width;
  DGL_EACH_JOB(job, t) {
    dgl_place e = dgl_place_of(job * t->width + me % t->width, c->size);
    bool inside = e.item < t->count;
    int32_t first = inside ? c->first[e.item] : 0, end = inside ? c->first[e.item + 1] : 0;
    float *y = inside ? dgl_item(&c->y, e.item) + e.at : NULL;
    double total = first < end ? -0.0 : 0.0;
    if (x.table) { /* asked once, since a branch among the loads would make each wait for the last */
      DGL_ADD_UP(total, i, (int64_t)first + lane, end, lanes, x.table[i][x.offset + e.at])
    } else {
      DGL_ADD_UP(total, i, (int64_t)first + lane, end, lanes, x.base[i * x.step + e.at])
    }
    total = dgl_sum_across(total, t->width);
    if (inside && lane == 0) dgl_put(y, (float)total, c->add);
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
      if (w->summed == 0) {
        total = *x;
      } else if (w->summed == 1) {
        DGL_ADD_UP(total, i, lane, w->terms, lanes, x[i * c->x_stride[0]])
      } else {
        for (int64_t i = lane; i < w->terms; i += lanes)
          total += x[dgl_walk_offset(c->dim, c->x_stride, 0, w->summed, i)];
      }
    }
    total = dgl_sum_across(total, t->width);
    if (!inside || lane != 0) continue;
    float *y = dgl_item(&c->y, e.item) + dgl_walk_offset(c->dim, c->y_stride, w->summed, c->rank, e.at);
    dgl_put(y, (float)(total * c->scale), c->add);
  }
}

/* Each job sums some pieces into a part. The parts of all the commands of a norm are then added up by one block. */
DGL_APART void dgl_run_squares(const dgl_task *t) {
  DGL_EACH_JOB(job, t) {
    double total = 0;
    for (int64_t piece = job; piece < t->cut.pieces; piece += t->jobs) {
      dgl_piece p = dgl_open_piece(t, piece);
      DGL_EACH_QUAD(q, &p) dgl_fetch(&p, dgl_register(&p, 0, q), dgl_spot_of(&p, q), 0, 0);
      dgl_await_copies();
      DGL_EACH_QUAD(q, &p) {
        dgl_quad x = *dgl_register(&p, 0, q);
        DGL_UNROLLED for (int32_t i = 0; i < DGL_QUAD; i++) total += (double)x.at[i] * x.at[i];
      }
    }
    total = dgl_sum_across(total, 1);
    if (dgl_thread() == 0) t->as.norm.parts[job] = total;
  }
}

DGL_APART void dgl_run_total(const dgl_task *t) {
  double *result = t->as.norm.total, total = 0;
  DGL_PARTLY_UNROLLED for (int32_t i = dgl_thread(); i < t->count; i += DGL_THREADS) total += t->as.norm.parts[i];
  total = dgl_sum_across(total, 1);
  if (dgl_thread() == 0) *result = t->as.norm.add ? *result + total : total;
}

#endif
