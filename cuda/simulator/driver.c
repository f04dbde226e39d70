/* Two small GPUs, simulated on the host. Their new memory is NaN, so reading what was never written shows. */
#include "driver.h"

#include "simulator/threads.h"
#include "walker.h"

#include <stdlib.h>

enum { GPUS = 2, LARGEST_ALLOCATION = 1 << 30 };

struct dgl_driver {
  dgl_env *env;
  int number;
  dgl_grid *grid;
};

dgl_status dgl_driver_count(dgl_env *env, int *count) {
  (void)env;
  *count = GPUS;
  return DGL_OK;
}

/* The second has more, so that a spec can see the choice. */
dgl_status dgl_driver_free_memory(dgl_env *env, int number, size_t *bytes) {
  (void)env;
  *bytes = (size_t)LARGEST_ALLOCATION + (size_t)number;
  return DGL_OK;
}

dgl_status dgl_driver_open(dgl_env *env, int number, dgl_driver **opened, dgl_driver_limits *limits) {
  dgl_driver *d = *opened = dgl_alloc(env, sizeof *d);
  if (!d) return DGL_ENOMEM;
  *d = (dgl_driver){env, number, dgl_grid_new()};
  *limits = (dgl_driver_limits){1, DGL_SIMULATED_BLOCKS, 6}; /* a cheap launch, so that small specs take every route */
  return d->grid ? DGL_OK : dgl_fail(env, DGL_ENOMEM, "out of memory for the simulator");
}

void dgl_driver_close(dgl_driver *d) {
  if (!d) return;
  dgl_grid_free(d->grid);
  dgl_free(d->env, d);
}

dgl_status dgl_driver_allocate(dgl_driver *d, size_t bytes, void **memory) {
  if (bytes > LARGEST_ALLOCATION || posix_memalign(memory, DGL_ALIGNMENT, bytes) != 0)
    return dgl_fail(d->env, DGL_ENOMEM, "GPU:%d: out of memory", d->number);
  memset(*memory, 0xff, bytes);
  return DGL_OK;
}

dgl_status dgl_driver_release(dgl_driver *d, void *memory) {
  (void)d;
  free(memory);
  return DGL_OK;
}

dgl_status dgl_driver_pin(dgl_driver *d, size_t bytes, void **memory) { return dgl_driver_allocate(d, bytes, memory); }
dgl_status dgl_driver_unpin(dgl_driver *d, void *memory) { return dgl_driver_release(d, memory); }

dgl_status dgl_driver_send(dgl_driver *d, void *to, const void *from, size_t bytes) {
  (void)d;
  memcpy(to, from, bytes);
  return DGL_OK;
}

dgl_status dgl_driver_fetch(dgl_driver *d, void *to, const void *from, size_t bytes) {
  return dgl_driver_send(d, to, from, bytes);
}

dgl_status dgl_driver_wait(dgl_driver *d) {
  (void)d;
  return DGL_OK;
}

static void walk(const void *launch) { dgl_walk_plan(launch); }
static void run_alone(const void *task) { dgl_run_alone(task); }

static dgl_status launch(dgl_driver *d, int32_t blocks, void (*kernel)(const void *), const void *argument) {
  if (blocks >= 1 && blocks <= DGL_SIMULATED_BLOCKS && dgl_grid_run(d->grid, blocks, kernel, argument)) return DGL_OK;
  return dgl_fail(d->env, DGL_EDEVICE, "GPU:%d: a launch of %d blocks would never end", d->number, blocks);
}

dgl_status dgl_driver_walk(dgl_driver *d, dgl_launch l, int32_t blocks) { return launch(d, blocks, walk, &l); }

dgl_status dgl_driver_run_alone(dgl_driver *d, const dgl_task *task, int64_t jobs) {
  return launch(d, (int32_t)DGL_MIN(jobs, DGL_SIMULATED_BLOCKS), run_alone, task);
}

/* It refuses the leading dimensions that cuBLAS does. */
dgl_status dgl_driver_multiply(dgl_driver *d, const dgl_library_product *p) {
  if (p->a_step < (p->a_transposed ? p->depth : p->rows) || p->b_step < (p->b_transposed ? p->columns : p->depth) ||
      p->c_step < p->rows)
    return dgl_fail(d->env, DGL_EDEVICE, "GPU:%d: a leading dimension is too small", d->number);
  for (ptrdiff_t j = 0; j < p->columns; j++) {
    for (ptrdiff_t i = 0; i < p->rows; i++) {
      double sum = p->add ? p->c[i + j * p->c_step] : 0;
      for (ptrdiff_t k = 0; k < p->depth; k++)
        sum += (double)p->a[p->a_transposed ? k + i * p->a_step : i + k * p->a_step] *
               p->b[p->b_transposed ? j + k * p->b_step : k + j * p->b_step];
      p->c[i + j * p->c_step] = (float)sum;
    }
  }
  return DGL_OK;
}
