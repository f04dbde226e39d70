/* From sum, walk and row commands to tasks: copy the arrays into the plan, say what is touched, and cut the work into
 * jobs. */
#include "state.h"

#include <math.h>

enum { LONG_ROW = 1024 }; /* elements from which a row's team is a block */

typedef struct {
  int64_t results;
  double terms, longest; /* of the mean sum, and of the longest */
  bool terms_lie_together;
  int64_t neighbours; /* results whose terms lie side by side */
} sums;

/* Results in a job. The fewer they are, the more threads share each, and the more jobs there are. Time is counted in
 * waits for memory, and a wait is longer where the threads of a warp do not read side by side. */
static int32_t job_width(const dgl_queue *q, sums s) {
  int32_t best = DGL_THREADS;
  double least = INFINITY;
  for (int32_t width = DGL_THREADS; width >= 1; width /= 2) {
    int32_t lanes = DGL_THREADS / width;
    double at_once = lanes * DGL_IN_FLIGHT, rounds = ceil((double)s.results / width / q->limits.blocks);
    double together =
        s.terms_lie_together ? fmin(s.terms, (double)DGL_WARP / width) : (double)DGL_MIN(width, s.neighbours);
    double wait = 1 + 4 / fmax(together, 1);
    double time = rounds * (3 + (lanes > 1) + wait * ceil(s.terms / at_once)) + wait * ceil(s.longest / at_once);
    if (time < least) best = width;
    least = fmin(least, time);
    if (at_once >= s.longest) break;
  }
  return best;
}

dgl_status dgl_gpu_sum(dgl_device *d, int32_t count, const dgl_sum_command *c) {
  if (!c->first) return dgl_gpu_copy(d, count, c);
  dgl_queue *q = dgl_queue_of(d);
  int32_t terms = c->first[count], longest = 1;
  for (int32_t i = 0; i < count; i++) longest = DGL_MAX(longest, c->first[i + 1] - c->first[i]);
  size_t firsts = (size_t)count + 1;
  size_t room =
      dgl_room(firsts, sizeof *c->first) + dgl_span_room(&c->x, (size_t)terms) + dgl_span_room(&c->y, (size_t)count);
  dgl_task *t;
  DGL_TRY(dgl_queue_open(q, DGL_TASK_SUM, count, sizeof *t, room, &t));
  t->as.sum = *c;
  t->as.sum.first = dgl_queue_copy(q, c->first, firsts * sizeof *c->first);
  int64_t results = (int64_t)count * c->size;
  t->width = job_width(q, (sums){results, (double)terms / count, longest, c->size == 1, c->size});
  dgl_queue_span(q, &t->as.sum.x, terms, 0, c->size, false);
  dgl_queue_span(q, &t->as.sum.y, count, 0, c->size, true);
  return dgl_queue_close_light(q, dgl_jobs(results, t->width), (double)terms * c->size / 4);
}

static dgl_sorted_walk sort_walk(const dgl_walk_command *c) {
  dgl_sorted_walk w = {*c, 0, 1, 1};
  dgl_walk_command *to = &w.command;
  to->rank = 0;
  for (int summed = 1; summed >= 0; summed--) {
    for (int d = 0; d < c->rank; d++) {
      if (c->dim[d] == 1 || (c->y_stride[d] == 0) != summed) continue;
      to->dim[to->rank] = c->dim[d];
      to->x_stride[to->rank] = c->x_stride[d];
      to->y_stride[to->rank++] = c->y_stride[d];
      *(summed ? &w.terms : &w.results) *= c->dim[d];
      w.summed += summed;
    }
  }
  return w;
}

static void queue_walked(dgl_queue *q, int32_t count, const dgl_walk_command *c, const int32_t *stride, dgl_span *s,
                         bool written) {
  int64_t from = 0, to = 1;
  for (int d = 0; d < c->rank; d++) *(stride[d] < 0 ? &from : &to) += (int64_t)(c->dim[d] - 1) * stride[d];
  dgl_queue_span(q, s, count, from, to, written);
}

dgl_status dgl_gpu_walk(dgl_device *d, int32_t count, const dgl_walk_command *c) {
  dgl_queue *q = dgl_queue_of(d);
  dgl_task *t;
  DGL_TRY(dgl_queue_open(q, DGL_TASK_WALK, count, sizeof *t,
                         dgl_span_room(&c->x, (size_t)count) + dgl_span_room(&c->y, (size_t)count), &t));
  dgl_sorted_walk *w = &t->as.walk;
  *w = sort_walk(c);
  bool terms_lie_together = w->summed && w->command.x_stride[0] == 1;
  double terms = (double)w->terms;
  int64_t results = count * w->results;
  t->width = job_width(q, (sums){results, terms, terms, terms_lie_together, w->results});
  queue_walked(q, count, c, c->x_stride, &w->command.x, false);
  queue_walked(q, count, c, c->y_stride, &w->command.y, true);
  return dgl_queue_close_light(q, dgl_jobs(results, t->width), (double)results * (2 + terms / 4));
}

/* A row command does not say what it reads and writes, so it runs alone. */
dgl_status dgl_gpu_row(dgl_device *d, int32_t count, const dgl_row_command *c) {
  dgl_queue *q = dgl_queue_of(d);
  size_t firsts = c->first ? (size_t)count + 1 : 0, indices = c->first ? (size_t)c->first[count] : 0;
  size_t room = dgl_room(firsts, sizeof *c->first) + dgl_room(indices, sizeof *c->index);
  for (int o = 0; o < DGL_ROW_OPERANDS; o++) room += dgl_span_room(&c->operand[o], (size_t)count);
  dgl_task *t;
  DGL_TRY(dgl_queue_open(q, DGL_TASK_ROW, count, sizeof *t, room, &t));
  dgl_row_command *row = &t->as.row;
  *row = *c;
  row->first = dgl_queue_copy(q, c->first, firsts * sizeof *c->first);
  row->index = dgl_queue_copy(q, c->index, indices * sizeof *c->index);
  for (int o = 0; o < DGL_ROW_OPERANDS; o++)
    row->operand[o].table = dgl_queue_copy(q, c->operand[o].table, (size_t)count * sizeof(float *));
  dgl_queue_touch(q, (dgl_region){0, UINTPTR_MAX, true});
  t->width = c->work < LONG_ROW ? DGL_WARP : DGL_THREADS;
  return dgl_queue_close_light(q, dgl_jobs(count, DGL_THREADS / t->width), (double)count * (double)c->work);
}
