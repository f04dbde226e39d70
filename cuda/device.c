/* The GPU as a device: its memory, copies and lifetime, and the module's one exported symbol. */
#include "state.h"

#include <search.h>
#include <stdio.h>
#include <string.h>

enum { LARGEST_QUEUED_UPLOAD = 1 << 20, INBOX = 256 << 10 };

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
  if (memory == gpu->norm.total) gpu->norm.used = 0;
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
  return dgl_queue_offer(dgl_queue_of(d));
}

static bool suits_a_task(size_t bytes, size_t most) { return bytes > 0 && bytes <= most && bytes % sizeof(float) == 0; }

static dgl_status upload(dgl_device *d, void *to, const void *from, size_t bytes) {
  if (suits_a_task(bytes, LARGEST_QUEUED_UPLOAD))
    return dgl_gpu_stage(gpu_of(d), to, from, (int32_t)(bytes / sizeof(float)));
  dgl_queue *q = dgl_queue_of(d);
  DGL_TRY(dgl_queue_launch(q));
  DGL_TRY(dgl_driver_send(q->driver, to, from, bytes));
  return dgl_queue_wait(q);
}

/* A small download is the last task of the launch that computes it. */
static dgl_status download(dgl_device *d, void *to, const void *from, size_t bytes) {
  dgl_gpu *gpu = gpu_of(d);
  dgl_queue *q = &gpu->queue;
  DGL_TRY(check(gpu));
  DGL_TRY(dgl_gpu_finish_norm(gpu));
  if (!suits_a_task(bytes, INBOX)) {
    DGL_TRY(dgl_queue_launch(q));
    DGL_TRY(dgl_driver_fetch(q->driver, to, from, bytes));
    return dgl_queue_wait(q);
  }
  dgl_sum_command copy = {(int32_t)(bytes / sizeof(float)), .x = dgl_strided((float *)from, 0),
                          .y = dgl_strided(gpu->inbox, 0)};
  DGL_TRY(dgl_gpu_copy(d, 1, &copy));
  DGL_TRY(dgl_queue_wait(q));
  memcpy(to, gpu->inbox, bytes);
  return DGL_OK;
}

static void close_gpu(dgl_device *d) {
  dgl_gpu *gpu = gpu_of(d);
  dgl_device_release(d, gpu->workspace);
  dgl_device_release(d, gpu->norm.parts);
  if (gpu->queue.host) (void)dgl_queue_free(&gpu->queue);
  if (gpu->inbox) (void)dgl_driver_unpin(gpu->queue.driver, gpu->inbox);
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
  if (status == DGL_OK) status = dgl_driver_pin(gpu->queue.driver, INBOX, &gpu->inbox);
  if (status == DGL_OK && !(gpu->norm.parts = allocate(&d->memory, DGL_NORM_PARTS * sizeof(double))))
    status = DGL_ENOMEM;
  if (status == DGL_OK)
    *opened = d;
  else
    close_gpu(d);
  return status;
}

__attribute__((visibility("default")))
const dgl_gpu_module dgl_gpu_entry = {DGL_BUILD_ID, dgl_driver_count, dgl_driver_free_memory, open_gpu};
