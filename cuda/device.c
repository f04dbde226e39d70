/* The GPU as a device: its memory, copies and lifetime, and the module's one exported symbol. */
#include "state.h"

#include <search.h>
#include <stdio.h>
#include <string.h>

enum { LARGEST_QUEUED_UPLOAD = 1 << 20 };

static dgl_gpu *gpu_of(void *device) { return device; }

/* The host cannot read a header in the GPU's memory, so sizes are kept in a tree by address. */
typedef struct {
  void *memory;
  size_t bytes;
} allocation;

static int by_address(const void *a, const void *b) {
  uintptr_t x = (uintptr_t)((const allocation *)a)->memory, y = (uintptr_t)((const allocation *)b)->memory;
  return (x > y) - (x < y);
}

static void *allocate(dgl_allocator *self, size_t bytes) {
  dgl_gpu *gpu = gpu_of(self);
  dgl_env *env = gpu->device.env;
  allocation *made = dgl_may_allocate(env, bytes) == DGL_OK ? dgl_alloc_zeroed(env, sizeof *made) : NULL;
  if (!made) return NULL;
  dgl_status status = dgl_driver_allocate(gpu->queue.driver, DGL_MAX(bytes, 1), &made->memory);
  if (status == DGL_OK && tsearch(made, &gpu->allocations, by_address)) {
    dgl_count_allocation(env, made->bytes = bytes);
    return made->memory;
  }
  if (status == DGL_OK) status = dgl_driver_release(gpu->queue.driver, made->memory);
  if (status != DGL_EDEVICE) dgl_out_of_memory(env, bytes, gpu->device.name);
  dgl_free(env, made);
  return NULL;
}

static void uncount(dgl_gpu *gpu, void *memory) {
  allocation *found = *(allocation **)tfind(&(allocation){memory}, &gpu->allocations, by_address);
  tdelete(found, &gpu->allocations, by_address);
  gpu->device.env->used -= found->bytes;
  dgl_free(gpu->device.env, found);
}

/* The tasks that may use the memory go first. A caller may be cleaning up after a failure, so its message is kept. */
static void release(dgl_allocator *self, void *memory) {
  if (!memory) return;
  dgl_gpu *gpu = gpu_of(self);
  uncount(gpu, memory);
  char *message = gpu->device.env->message, earlier[DGL_MESSAGE_SIZE];
  memcpy(earlier, message, sizeof earlier);
  dgl_status status = dgl_queue_launch(&gpu->queue);
  if (status == DGL_OK) status = dgl_driver_release(gpu->queue.driver, memory);
  if (status == DGL_OK || gpu->unreported != DGL_OK) return;
  gpu->unreported = status;
  memcpy(gpu->message, message, sizeof gpu->message);
  memcpy(message, earlier, sizeof earlier);
}

/* Tasks may have been lost then, so nothing that the GPU holds can be trusted again. */
static dgl_status check(const dgl_gpu *gpu) {
  return gpu->unreported == DGL_OK ? DGL_OK : dgl_fail(gpu->device.env, gpu->unreported, "%s", gpu->message);
}

static void begin(dgl_device *d) { gpu_of(d)->depth++; }

static dgl_status end(dgl_device *d) {
  if (--gpu_of(d)->depth > 0) return DGL_OK;
  DGL_TRY(check(gpu_of(d)));
  return dgl_queue_launch(dgl_queue_of(d));
}

/* A graph's inputs lie one after another, so an upload usually just makes the last one longer. */
static bool extend_upload(dgl_queue *q, void *to, const void *from, size_t bytes) {
  dgl_task *t = q->last;
  if (!t || t->type != DGL_TASK_SUM || t->count != 1 || t->as.sum.add || !t->as.sum.x.base || !t->as.sum.y.base ||
      q->settled != 1)
    return false;
  dgl_sum_command *copy = &t->as.sum;
  if (copy->y.base + copy->size != to || copy->x.base + copy->size != dgl_queue_mirror(q, q->host + q->used) ||
      q->used + dgl_room(1, bytes) > q->capacity || copy->size > LARGEST_QUEUED_UPLOAD)
    return false;
  memcpy(q->host + q->used, from, bytes);
  q->used += bytes;
  q->region[0].end += bytes;
  copy->size += (int32_t)(bytes / sizeof(float));
  q->busy = t->jobs = dgl_jobs(copy->size, DGL_THREADS);
  q->busiest = DGL_MAX(q->busiest, q->busy);
  return true;
}

/* A small upload travels with the plan, and a task puts it in place. */
static dgl_status upload(dgl_device *d, void *to, const void *from, size_t bytes) {
  dgl_queue *q = dgl_queue_of(d);
  if (bytes > LARGEST_QUEUED_UPLOAD || bytes % sizeof(float) || !bytes) {
    DGL_TRY(dgl_queue_launch(q));
    DGL_TRY(dgl_driver_send(q->driver, to, from, bytes));
    return dgl_queue_wait(q);
  }
  if (extend_upload(q, to, from, bytes)) return DGL_OK;
  dgl_task *t;
  DGL_TRY(dgl_queue_open(q, DGL_TASK_SUM, 1, sizeof *t, dgl_room(1, bytes), &t));
  float *staged = (float *)dgl_queue_copy(q, from, bytes);
  t->as.sum =
      (dgl_sum_command){.size = (int32_t)(bytes / sizeof(float)), .x = dgl_strided(staged, 0), .y = dgl_strided(to, 0)};
  t->width = DGL_THREADS;
  dgl_queue_span(q, &t->as.sum.y, 1, 0, t->as.sum.size, true);
  return dgl_queue_close(q, dgl_jobs(t->as.sum.size, DGL_THREADS));
}

static dgl_status download(dgl_device *d, void *to, const void *from, size_t bytes) {
  dgl_queue *q = dgl_queue_of(d);
  DGL_TRY(check(gpu_of(d)));
  DGL_TRY(dgl_queue_launch(q));
  DGL_TRY(dgl_driver_fetch(q->driver, to, from, bytes));
  return dgl_queue_wait(q);
}

static void close_gpu(dgl_device *d) {
  dgl_gpu *gpu = gpu_of(d);
  dgl_device_release(d, gpu->workspace);
  dgl_device_release(d, gpu->norm_parts);
  if (gpu->queue.host) (void)dgl_queue_free(&gpu->queue);
  dgl_driver_close(gpu->queue.driver);
  dgl_free(d->env, gpu);
}

static dgl_status open_gpu(dgl_env *env, int number, dgl_device **opened) {
  dgl_gpu *gpu = dgl_alloc_zeroed(env, sizeof *gpu);
  if (!gpu) return DGL_ENOMEM;
  dgl_device *d = &gpu->device;
  *d = (dgl_device){.memory = {allocate, release},
                    .env = env,
                    .begin = begin,
                    .end = end,
                    .upload = upload,
                    .download = download,
                    .map = dgl_gpu_map,
                    .sum = dgl_gpu_sum,
                    .walk = dgl_gpu_walk,
                    .product = dgl_gpu_product,
                    .outer = dgl_gpu_outer,
                    .row = dgl_gpu_row,
                    .random = dgl_gpu_random,
                    .norm = dgl_gpu_norm,
                    .update = dgl_gpu_update,
                    .close = close_gpu};
  (void)snprintf(d->name, sizeof d->name, "GPU:%d", number);
  dgl_status status = dgl_driver_open(env, number, &gpu->queue.driver, &gpu->queue.limits);
  if (status == DGL_OK && !(gpu->norm_parts = allocate(&d->memory, DGL_NORM_PARTS * sizeof(double))))
    status = DGL_ENOMEM;
  if (status == DGL_OK)
    *opened = d;
  else
    close_gpu(d);
  return status;
}

__attribute__((visibility("default")))
const dgl_gpu_module dgl_gpu_entry = {DGL_BUILD_ID, dgl_driver_count, dgl_driver_free_memory, open_gpu};
