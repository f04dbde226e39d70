/* The plan under construction. Tasks and their tables are written to pinned memory that a buffer on the GPU mirrors,
 * and each launch copies what is new. The queue also works out which tasks must wait for the ones before. */
#ifndef DGL_CUDA_QUEUE_H
#define DGL_CUDA_QUEUE_H

#include "driver.h"

/* Addresses from `start` up to `end`; if there is a `step`, only the first `width` bytes of each. */
typedef struct {
  uintptr_t start, end;
  bool written;
  uintptr_t step, width;
} dgl_region;

enum { DGL_REGIONS = 3 * DGL_MAX_OPERANDS };

typedef struct {
  dgl_driver *driver;
  dgl_driver_limits limits;
  char *host, *mirror;
  size_t capacity, sent, used;

  dgl_task *first, *last, *open; /* of the next launch; and the task being written */
  int32_t first_bytes, open_bytes, tasks;
  int64_t busy, busiest, jobs; /* since the last barrier, the most between any two, and in all */

  dgl_region region[DGL_REGIONS]; /* what the tasks since the last barrier touch, then what the open one does */
  int settled, regions;
} dgl_queue;

/* Opens a zeroed task of `bytes`, with room for `more` bytes of arrays. Nothing can fail until it is closed. */
dgl_status dgl_queue_open(dgl_queue *q, dgl_task_type type, int32_t count, size_t bytes, size_t more, dgl_task **task);
dgl_status dgl_queue_close(dgl_queue *q, int64_t jobs);

/* The same for a sum, walk or row that reads so many floats. If they are many, it gets a launch of its own. */
dgl_status dgl_queue_close_light(dgl_queue *q, int64_t jobs, double floats);

/* Gives the last task, which must be alone since its barrier, more jobs. */
void dgl_queue_enlarge(dgl_queue *q, int64_t jobs);

/* An upper bound on the room that an array takes, or the table of a span. */
static inline size_t dgl_room(size_t count, size_t each) { return count * each + sizeof(dgl_quad); }
static inline size_t dgl_span_room(const dgl_span *s, size_t count) {
  return s->table ? dgl_room(count, sizeof *s->table) : 0;
}

/* Adds an array to the plan, copied if `from` is given. Returns its address on the host, or on the GPU. */
void *dgl_queue_take(dgl_queue *q, size_t bytes);
void *dgl_queue_mirror(const dgl_queue *q, const void *on_host);
const void *dgl_queue_copy(dgl_queue *q, const void *from, size_t bytes);

/* Moves a span's table into the plan, and notes that the task touches the floats from..to-1 of each item. */
void dgl_queue_span(dgl_queue *q, dgl_span *s, int64_t count, int64_t from, int64_t to, bool written);
void dgl_queue_touch(dgl_queue *q, dgl_region region);

dgl_status dgl_queue_launch(dgl_queue *q);
dgl_status dgl_queue_offer(dgl_queue *q); /* launches unless so little is queued that it can wait for more */
dgl_status dgl_queue_wait(dgl_queue *q);  /* launches first */
dgl_status dgl_queue_free(dgl_queue *q);

#endif
