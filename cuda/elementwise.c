/* From map, copy, random, update and norm commands to tasks that work on pieces (tasks/pieces.h). */
#include "state.h"

#include <string.h>

enum {
  SMALLEST_PIECE = DGL_THREADS / 2,   /* quads: a warp for each of a multiprocessor's schedulers */
  MOST_PARTS_OF_A_NORM = DGL_THREADS, /* for one command */
};

static dgl_span *operands_of(dgl_task *t) { return (dgl_span *)(t + 1); }

/* Spreads the work over the GPU, in pieces no larger than the registers and addresses leave room for. */
static void cut(const dgl_queue *q, dgl_task *t, int32_t registers) {
  dgl_cut *c = &t->cut;
  int64_t each = dgl_jobs(c->size, DGL_QUAD), addresses = (c->operands + 1) / 2;
  int64_t room = (DGL_WORK - addresses) / registers;
  if (room > DGL_THREADS) room -= room % DGL_THREADS;
  int64_t wanted =
      DGL_MIN(dgl_jobs(each * t->count, (int64_t)q->limits.multiprocessors * SMALLEST_PIECE) * SMALLEST_PIECE, room);
  c->parts = (int32_t)dgl_jobs(each, wanted);
  c->quads = (int32_t)dgl_jobs(each, c->parts);
  c->items = c->parts > 1 ? 1 : (int32_t)DGL_MIN(wanted / each, DGL_WORK / (each * registers + addresses));
  c->pieces = dgl_jobs(t->count, c->items) * c->parts;
}

/* Opens a task with a copy of its operands, and room for `after` bytes after them and for `more` of arrays. */
static dgl_status open_task(dgl_queue *q, dgl_task_type type, int32_t count, dgl_cut shape, const dgl_span *operand,
                            size_t after, size_t more, dgl_task **t) {
  size_t spans = (size_t)shape.operands * sizeof *operand;
  for (int o = 0; o < shape.operands; o++) more += dgl_span_room(&operand[o], (size_t)count);
  DGL_TRY(dgl_queue_open(q, type, count, sizeof **t + spans + after, more, t));
  (*t)->cut = shape;
  memcpy(operands_of(*t), operand, spans);
  return DGL_OK;
}

/* ---- Maps ---- */

static bool adds(const dgl_map_command *c, const dgl_instruction *in) {
  return in->action == DGL_STORE && (c->add >> in->operand & 1);
}

/* Takes the loads out of the program, each into a register of its own, so that they can all come first. A store that
 * adds loads too. */
static void hoist_loads(const dgl_map_command *c, dgl_instruction *code, dgl_load *load) {
  uint8_t place[DGL_MAX_REGISTERS] = {0}, fresh = (uint8_t)c->program.registers;
  for (const dgl_instruction *in = c->program.code; in < c->program.code + c->program.length; in++) {
    if (in->action != DGL_LOAD) {
      *code = *in;
      uint8_t *reads[] = {&code->a, &code->b, &code->c, &code->y, &code->dy};
      for (int k = 0; k < DGL_LENGTH(reads); k++) *reads[k] = place[*reads[k]];
      if (adds(c, in)) code->b = fresh;
      code++;
    }
    if (in->action != DGL_STORE) place[in->out] = in->action == DGL_LOAD ? fresh : in->out;
    if (in->action == DGL_LOAD || adds(c, in)) *load++ = (dgl_load){fresh++, in->operand, in->offset};
  }
}

/* Leaves the task open. */
static dgl_status write_map(dgl_queue *q, int32_t count, const dgl_map_command *c, size_t more, dgl_task **task) {
  int64_t from[DGL_MAX_OPERANDS], to[DGL_MAX_OPERANDS] = {0};
  int32_t length = 0, loads = 0;
  uint32_t written = 0;
  for (const dgl_instruction *in = c->program.code; in < c->program.code + c->program.length; in++) {
    length += in->action != DGL_LOAD;
    if (in->action >= DGL_VALUE) continue;
    loads += in->action == DGL_LOAD || adds(c, in);
    from[in->operand] = to[in->operand] ? DGL_MIN(from[in->operand], in->offset) : in->offset;
    to[in->operand] = DGL_MAX(to[in->operand], (int64_t)in->offset + c->size);
    written |= (uint32_t)(in->action == DGL_STORE) << in->operand;
  }
  size_t program = (size_t)length * sizeof(dgl_instruction) + (size_t)loads * sizeof(dgl_load);
  DGL_TRY(open_task(q, DGL_TASK_MAP, count, (dgl_cut){c->size, c->operands}, c->operand, program, more, task));
  dgl_task *t = *task;
  t->as.map.length = length;
  t->as.map.loads = loads;
  t->as.map.add = c->add;
  dgl_span *operand = operands_of(t);
  dgl_instruction *code = (dgl_instruction *)(operand + c->operands);
  hoist_loads(c, code, (dgl_load *)(code + length));
  for (int o = 0; o < c->operands; o++) {
    if (to[o])
      dgl_queue_span(q, &operand[o], count, from[o], to[o], written >> o & 1);
    else
      operand[o] = (dgl_span){0};
  }
  cut(q, t, c->program.registers + loads);
  return DGL_OK;
}

dgl_status dgl_gpu_map(dgl_device *d, int32_t count, const dgl_map_command *c) {
  dgl_task *t;
  DGL_TRY(write_map(dgl_queue_of(d), count, c, 0, &t));
  return dgl_queue_close(dgl_queue_of(d), t->cut.pieces);
}

/* ---- Copies, which are maps. An absent source reads as zeros. ---- */

enum { SOURCE, TARGET, COPY_REGISTERS = 2 };

static const dgl_instruction copying[] = {{.action = DGL_LOAD, .operand = SOURCE},
                                          {.action = DGL_STORE, .operand = TARGET}};

static dgl_map_command copy_as_map(int32_t size, bool add, const dgl_span operand[2]) {
  return (dgl_map_command){size, 2, (uint32_t)add << TARGET, {DGL_LENGTH(copying), 1, copying}, operand};
}

dgl_status dgl_gpu_copy(dgl_device *d, int32_t count, const dgl_sum_command *c) {
  const dgl_span operand[] = {c->x, c->y};
  dgl_map_command map = copy_as_map(c->size, c->add, operand);
  return dgl_gpu_map(d, count, &map);
}

/* A graph's inputs lie one after another, so an upload usually just makes the last one longer. */
static bool extend_upload(dgl_gpu *gpu, const float *to, const float *from, int32_t size) {
  enum { LONGEST_UPLOAD = 1 << 18 };
  dgl_queue *q = &gpu->queue;
  dgl_task *t = q->last;
  size_t bytes = (size_t)size * sizeof *from;
  if (!t || t->type != DGL_TASK_MAP || t->cut.operands != 2 || q->settled != 1 || t->cut.size > LONGEST_UPLOAD)
    return false;
  const dgl_span *operand = operands_of(t);
  uintptr_t staged = (size_t)t->cut.size * sizeof *from; /* only an upload reads from the plan */
  if ((uintptr_t)operand[SOURCE].base + staged != (uintptr_t)dgl_queue_mirror(q, q->host + q->used) ||
      operand[TARGET].base + t->cut.size != to || q->used + dgl_room(1, bytes) > q->capacity)
    return false;
  memcpy(q->host + q->used, from, bytes);
  q->used += bytes;
  q->region[0].end += bytes;
  t->cut.size += size;
  cut(q, t, COPY_REGISTERS);
  dgl_queue_enlarge(q, t->cut.pieces);
  return true;
}

dgl_status dgl_gpu_stage(dgl_gpu *gpu, float *to, const float *from, int32_t size) {
  if (extend_upload(gpu, to, from, size)) return DGL_OK;
  const dgl_span operand[] = {{0}, dgl_strided(to, 0)};
  dgl_map_command map = copy_as_map(size, false, operand);
  dgl_task *t;
  DGL_TRY(write_map(&gpu->queue, 1, &map, dgl_room((size_t)size, sizeof *from), &t));
  operands_of(t)[SOURCE].base = (float *)dgl_queue_copy(&gpu->queue, from, (size_t)size * sizeof *from);
  return dgl_queue_close(&gpu->queue, t->cut.pieces);
}

/* ---- Draws, updates and norms ---- */

dgl_status dgl_gpu_random(dgl_device *d, int32_t count, const dgl_random_command *c) {
  dgl_queue *q = dgl_queue_of(d);
  size_t keys = (size_t)count * sizeof *c->key;
  dgl_task *t;
  DGL_TRY(open_task(q, DGL_TASK_RANDOM, count, (dgl_cut){c->size, 1}, &c->y, 0, dgl_room(1, keys), &t));
  t->as.random = *c;
  t->as.random.key = dgl_queue_copy(q, c->key, keys);
  dgl_queue_span(q, operands_of(t), count, 0, c->size, true);
  cut(q, t, 1);
  return dgl_queue_close(q, t->cut.pieces);
}

dgl_status dgl_gpu_update(dgl_device *d, int32_t count, const dgl_update_command *c) {
  dgl_queue *q = dgl_queue_of(d);
  const dgl_span operand[DGL_UPDATE_OPERANDS] = {c->value, c->gradient, c->state[0], c->state[1], c->state[2]};
  dgl_task *t;
  DGL_TRY(open_task(q, DGL_TASK_UPDATE, count, (dgl_cut){c->size, DGL_UPDATE_OPERANDS}, operand, 0, 0, &t));
  t->as.update = *c;
  for (int o = 0; o < DGL_UPDATE_OPERANDS; o++)
    dgl_queue_span(q, &operands_of(t)[o], count, 0, c->size, o != DGL_GRADIENT);
  cut(q, t, DGL_UPDATE_OPERANDS);
  return dgl_queue_close(q, t->cut.pieces);
}

static void touch_doubles(dgl_queue *q, const double *first, int64_t count, bool written) {
  dgl_queue_touch(q, (dgl_region){(uintptr_t)first, (uintptr_t)(first + count), written});
}

dgl_status dgl_gpu_finish_norm(dgl_gpu *gpu) {
  if (!gpu->norm.used) return DGL_OK;
  dgl_task *t;
  DGL_TRY(dgl_queue_open(&gpu->queue, DGL_TASK_TOTAL, gpu->norm.used, sizeof *t, 0, &t));
  t->as.norm.parts = gpu->norm.parts;
  t->as.norm.total = gpu->norm.total;
  t->as.norm.add = gpu->norm.add;
  touch_doubles(&gpu->queue, gpu->norm.parts, gpu->norm.used, false);
  touch_doubles(&gpu->queue, gpu->norm.total, 1, true);
  gpu->norm.used = 0;
  return dgl_queue_close(&gpu->queue, 1);
}

/* The commands of one norm write parts of their own, and so run side by side. */
dgl_status dgl_gpu_norm(dgl_device *d, int32_t count, const dgl_norm_command *c) {
  dgl_gpu *gpu = (dgl_gpu *)d;
  dgl_queue *q = &gpu->queue;
  if (!c->add || c->total != gpu->norm.total || gpu->norm.used + MOST_PARTS_OF_A_NORM > DGL_NORM_PARTS)
    DGL_TRY(dgl_gpu_finish_norm(gpu));
  dgl_task *t;
  DGL_TRY(open_task(q, DGL_TASK_SQUARES, count, (dgl_cut){c->size, 1}, &c->x, 0, 0, &t));
  if (!gpu->norm.used) gpu->norm.add = c->add;
  gpu->norm.total = c->total;
  cut(q, t, 1);
  int32_t parts = (int32_t)DGL_MIN(t->cut.pieces, MOST_PARTS_OF_A_NORM);
  t->as.norm.parts = gpu->norm.parts + gpu->norm.used;
  gpu->norm.used += parts;
  touch_doubles(q, t->as.norm.parts, parts, true);
  dgl_queue_span(q, operands_of(t), count, 0, c->size, false);
  return dgl_queue_close(q, parts);
}
