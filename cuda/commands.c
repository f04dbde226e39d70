/* From commands to tasks: copy the arrays into the plan, say what is touched, and cut the work into jobs. */
#include "state.h"

#include <string.h>

enum {
  SHORT_SUM = 16, /* terms that one thread adds on its own */
  LONG_ROW = 1024 /* elements from which a row's team is a block */
};

static int64_t element_jobs(int32_t count, int32_t size) { return dgl_jobs((int64_t)count * size, DGL_THREADS); }

dgl_status dgl_gpu_map(dgl_device *d, int32_t count, const dgl_map_command *c) {
  dgl_queue *q = dgl_queue_of(d);
  size_t spans = (size_t)c->operands * sizeof *c->operand, code = (size_t)c->program.length * sizeof *c->program.code,
         room = 0;
  int64_t end[DGL_MAX_OPERANDS] = {0};
  uint32_t written = 0;
  for (const dgl_instruction *in = c->program.code; in < c->program.code + c->program.length; in++) {
    if (in->action >= DGL_VALUE) continue;
    end[in->operand] = DGL_MAX(end[in->operand], (int64_t)in->offset + c->size);
    written |= (uint32_t)(in->action == DGL_STORE) << in->operand;
  }
  for (int o = 0; o < c->operands; o++) room += dgl_span_room(&c->operand[o], (size_t)count);
  dgl_task *t;
  DGL_TRY(dgl_queue_open(q, DGL_TASK_MAP, count, sizeof *t + spans + code, room, &t));
  t->as.map = *c;
  dgl_span *operand = memcpy(t + 1, c->operand, spans);
  memcpy(operand + c->operands, c->program.code, code);
  for (int o = 0; o < c->operands; o++)
    if (end[o]) dgl_queue_span(q, &operand[o], count, 0, end[o], written >> o & 1);
  return dgl_queue_close(q, element_jobs(count, c->size));
}

/* Results in a job. Where sums are long, threads share them, and as many neighbours as can read side by side do. */
static int32_t job_width(int64_t longest_sum, int64_t neighbours) {
  if (longest_sum <= SHORT_SUM) return DGL_THREADS;
  int32_t width = 1;
  while (width < DGL_WARP && 2 * (int64_t)width <= neighbours) width *= 2;
  return width;
}

dgl_status dgl_gpu_sum(dgl_device *d, int32_t count, const dgl_sum_command *c) {
  dgl_queue *q = dgl_queue_of(d);
  int32_t terms = c->first ? c->first[count] : count, longest = 1;
  for (int32_t i = 0; c->first && i < count; i++) longest = DGL_MAX(longest, c->first[i + 1] - c->first[i]);
  size_t firsts = c->first ? (size_t)count + 1 : 0;
  size_t room =
      dgl_room(firsts, sizeof *c->first) + dgl_span_room(&c->x, (size_t)terms) + dgl_span_room(&c->y, (size_t)count);
  dgl_task *t;
  DGL_TRY(dgl_queue_open(q, DGL_TASK_SUM, count, sizeof *t, room, &t));
  t->as.sum = *c;
  t->as.sum.first = dgl_queue_copy(q, c->first, firsts * sizeof *c->first);
  t->width = job_width(longest, c->size);
  dgl_queue_span(q, &t->as.sum.x, terms, 0, c->size, false);
  dgl_queue_span(q, &t->as.sum.y, count, 0, c->size, true);
  return dgl_queue_close(q, dgl_jobs((int64_t)count * c->size, t->width));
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
  t->width = job_width(w->terms, !terms_lie_together ? w->results : DGL_THREADS / w->terms);
  queue_walked(q, count, c, c->x_stride, &w->command.x, false);
  queue_walked(q, count, c, c->y_stride, &w->command.y, true);
  return dgl_queue_close(q, dgl_jobs(count * w->results, t->width));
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
  return dgl_queue_close(q, dgl_jobs(count, DGL_THREADS / t->width));
}

dgl_status dgl_gpu_random(dgl_device *d, int32_t count, const dgl_random_command *c) {
  dgl_queue *q = dgl_queue_of(d);
  dgl_task *t;
  DGL_TRY(dgl_queue_open(q, DGL_TASK_RANDOM, count, sizeof *t,
                         dgl_room((size_t)count, sizeof *c->key) + dgl_span_room(&c->y, (size_t)count), &t));
  t->as.random = *c;
  t->as.random.key = dgl_queue_copy(q, c->key, (size_t)count * sizeof *c->key);
  dgl_queue_span(q, &t->as.random.y, count, 0, c->size, true);
  return dgl_queue_close(q, element_jobs(count, c->size));
}

dgl_status dgl_gpu_norm(dgl_device *d, int32_t count, const dgl_norm_command *c) {
  dgl_queue *q = dgl_queue_of(d);
  double *parts = ((dgl_gpu *)d)->norm_parts;
  int32_t used = (int32_t)DGL_MIN(element_jobs(count, c->size), DGL_NORM_PARTS);
  for (dgl_task_type type = DGL_TASK_SQUARES; type <= DGL_TASK_TOTAL; type++) {
    dgl_task *t;
    DGL_TRY(dgl_queue_open(q, type, count, sizeof *t, dgl_span_room(&c->x, (size_t)count), &t));
    t->as.norm.command = *c;
    t->as.norm.parts = parts;
    t->as.norm.used = used;
    dgl_queue_touch(q, (dgl_region){(uintptr_t)parts, (uintptr_t)(parts + used), true});
    if (type == DGL_TASK_SQUARES)
      dgl_queue_span(q, &t->as.norm.command.x, count, 0, c->size, false);
    else
      dgl_queue_touch(q, (dgl_region){(uintptr_t)c->total, (uintptr_t)(c->total + 1), true});
    DGL_TRY(dgl_queue_close(q, type == DGL_TASK_SQUARES ? used : 1));
  }
  return DGL_OK;
}

dgl_status dgl_gpu_update(dgl_device *d, int32_t count, const dgl_update_command *c) {
  dgl_queue *q = dgl_queue_of(d);
  size_t room = dgl_span_room(&c->value, (size_t)count) + dgl_span_room(&c->gradient, (size_t)count);
  for (int s = 0; s < DGL_RULE_STATES; s++) room += dgl_span_room(&c->state[s], (size_t)count);
  dgl_task *t;
  DGL_TRY(dgl_queue_open(q, DGL_TASK_UPDATE, count, sizeof *t, room, &t));
  dgl_update_command *update = &t->as.update;
  *update = *c;
  dgl_queue_span(q, &update->value, count, 0, c->size, true);
  dgl_queue_span(q, &update->gradient, count, 0, c->size, false);
  for (int s = 0; s < DGL_RULE_STATES; s++) dgl_queue_span(q, &update->state[s], count, 0, c->size, true);
  return dgl_queue_close(q, element_jobs(count, c->size));
}
