#include "queue.h"

#include <string.h>

enum {
  SMALLEST_PLAN = 4 << 20,
  SHORTEST_LAUNCH = 8, /* tasks or rounds of jobs, unless the host must wait for them */
  LONGEST_LAUNCH = 32, /* tasks, so that the GPU works while the host is still planning */
};

static size_t rounded(size_t bytes) { return (bytes + sizeof(dgl_quad) - 1) & ~(sizeof(dgl_quad) - 1); }

void *dgl_queue_take(dgl_queue *q, size_t bytes) {
  size_t start = rounded(q->used);
  q->used = start + bytes;
  return q->host + start;
}

void *dgl_queue_mirror(const dgl_queue *q, const void *on_host) {
  return q->mirror + ((const char *)on_host - q->host);
}

const void *dgl_queue_copy(dgl_queue *q, const void *from, size_t bytes) {
  return from ? dgl_queue_mirror(q, memcpy(dgl_queue_take(q, bytes), from, bytes)) : NULL;
}

/* Sends all that has been written, and runs the tasks that have been closed. */
static dgl_status send(dgl_queue *q) {
  q->used = rounded(q->used);
  dgl_launch launch = {(const dgl_quad *)(q->host + q->sent), (dgl_quad *)(q->mirror + q->sent),
                       (int64_t)((q->used - q->sent) / sizeof(dgl_quad)),
                       q->first ? dgl_queue_mirror(q, q->first) : NULL, q->first_bytes};
  int64_t blocks = DGL_MAX(q->busiest, launch.quads / DGL_THREADS + 1);
  q->sent = q->used;
  q->first = q->last = NULL;
  q->tasks = q->settled = q->regions = 0;
  q->busy = q->busiest = q->jobs = 0;
  return dgl_driver_walk(q->driver, launch, (int32_t)DGL_MIN(blocks, q->limits.blocks));
}

dgl_status dgl_queue_launch(dgl_queue *q) { return q->first ? send(q) : DGL_OK; }

dgl_status dgl_queue_offer(dgl_queue *q) {
  return q->tasks + q->jobs / q->limits.blocks < SHORTEST_LAUNCH ? DGL_OK : send(q);
}

dgl_status dgl_queue_wait(dgl_queue *q) {
  DGL_TRY(dgl_queue_launch(q));
  DGL_TRY(dgl_driver_wait(q->driver));
  q->sent = q->used = 0;
  return DGL_OK;
}

dgl_status dgl_queue_free(dgl_queue *q) {
  void *host = q->host, *mirror = q->mirror;
  DGL_TRY(dgl_queue_wait(q));
  q->host = q->mirror = NULL;
  q->capacity = 0;
  if (mirror) DGL_TRY(dgl_driver_release(q->driver, mirror));
  return host ? dgl_driver_unpin(q->driver, host) : DGL_OK;
}

/* The buffer starts afresh at every wait. One that fills up between two waits costs a wait of its own, so it grows. */
static dgl_status make_room(dgl_queue *q, size_t bytes) {
  enum { LARGE_ENOUGH = 64 << 20 };
  if (q->capacity >= LARGE_ENOUGH && q->capacity >= bytes) return dgl_queue_wait(q);
  size_t capacity = rounded(DGL_MAX(DGL_MAX(2 * q->capacity, bytes), SMALLEST_PLAN));
  void *host, *mirror;
  DGL_TRY(dgl_queue_free(q));
  DGL_TRY(dgl_driver_pin(q->driver, capacity, &host));
  q->host = host;
  DGL_TRY(dgl_driver_allocate(q->driver, capacity, &mirror));
  q->mirror = mirror;
  q->capacity = capacity;
  return DGL_OK;
}

dgl_status dgl_queue_open(dgl_queue *q, dgl_task_type type, int32_t count, size_t bytes, size_t more, dgl_task **task) {
  size_t needed = dgl_room(1, bytes) + more + 2 * sizeof(dgl_quad);
  if (q->used + needed > q->capacity) DGL_TRY(make_room(q, needed));
  *task = q->open = memset(dgl_queue_take(q, rounded(bytes)), 0, rounded(bytes));
  q->open->type = (int32_t)type;
  q->open->count = count;
  q->open_bytes = (int32_t)bytes;
  return DGL_OK;
}

static bool overlap(const dgl_region *a, const dgl_region *b) {
  if (a->start >= b->end || b->start >= a->end) return false;
  if (!a->step || a->step != b->step) return true;
  uintptr_t gap = a->start < b->start ? (b->start - a->start) % a->step : a->step - (a->start - b->start) % a->step;
  return gap < a->width || gap + b->width > a->step;
}

/* Regions are bounds, not exact sets. A step's results lie together, so they tell most independent tasks apart. */
void dgl_queue_touch(dgl_queue *q, dgl_region r) {
  for (const dgl_region *old = q->region; old < q->region + q->settled; old++)
    q->open->waits |= (r.written || old->written) && overlap(old, &r);
  q->region[q->regions++] = r;
}

void dgl_queue_span(dgl_queue *q, dgl_span *s, int64_t count, int64_t from, int64_t to, bool written) {
  if (!dgl_span_exists(s) || count == 0) return;
  uintptr_t low = (uintptr_t)dgl_item(s, 0), high = (uintptr_t)dgl_item(s, count - 1);
  for (int64_t i = 0; s->table && i < count; i++) {
    low = DGL_MIN(low, (uintptr_t)dgl_item(s, i));
    high = DGL_MAX(high, (uintptr_t)dgl_item(s, i));
  }
  s->table = dgl_queue_copy(q, s->table, (size_t)count * sizeof *s->table);
  dgl_queue_touch(q, (dgl_region){DGL_MIN(low, high) + (uintptr_t)from * sizeof(float),
                                  DGL_MAX(low, high) + (uintptr_t)to * sizeof(float), written,
                                  s->table || s->step < 0 ? 0 : (uintptr_t)s->step * sizeof(float),
                                  (uintptr_t)(to - from) * sizeof(float)});
}

dgl_status dgl_queue_close(dgl_queue *q, int64_t jobs) {
  dgl_task *t = q->open;
  t->waits |= q->regions > DGL_REGIONS - DGL_MAX_OPERANDS; /* which leaves room for any next task's */
  if (t->waits) {
    q->regions -= q->settled;
    memmove(q->region, q->region + q->settled, (size_t)q->regions * sizeof *q->region);
    q->busy = 0;
  }
  q->settled = q->regions;
  t->jobs = jobs;
  t->shift = (int32_t)(q->busy % q->limits.blocks);
  q->busy += jobs;
  q->jobs += jobs;
  q->busiest = DGL_MAX(q->busiest, q->busy);
  if (q->last) {
    q->last->next = dgl_queue_mirror(q, t);
    q->last->next_bytes = q->open_bytes;
  } else {
    q->first = t;
    q->first_bytes = q->open_bytes;
  }
  q->last = t;
  return ++q->tasks == LONGEST_LAUNCH ? dgl_queue_launch(q) : DGL_OK;
}

dgl_status dgl_queue_close_light(dgl_queue *q, int64_t jobs, double floats) {
  const double floats_in_a_microsecond = 400.0 * q->limits.blocks; /* as the walker reads them */
  if (floats / floats_in_a_microsecond < q->limits.launch) return dgl_queue_close(q, jobs);
  q->open->jobs = jobs;
  DGL_TRY(send(q));
  return dgl_driver_run_alone(q->driver, dgl_queue_mirror(q, q->open), jobs);
}

void dgl_queue_enlarge(dgl_queue *q, int64_t jobs) {
  q->jobs += jobs - q->busy;
  q->busy = q->last->jobs = jobs;
  q->busiest = DGL_MAX(q->busiest, jobs);
}
