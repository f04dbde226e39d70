/* All that the GPU device asks of CUDA and cuBLAS. driver.cu provides it, and so does the simulator. Everything is
 * done in order, on one stream. A failure leaves its message in the `env` that the driver was opened with. */
#ifndef DGL_CUDA_DRIVER_H
#define DGL_CUDA_DRIVER_H

#include "device/gpu.h"
#include "plan.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct dgl_driver dgl_driver;

typedef struct {
  int32_t multiprocessors, blocks; /* the blocks of the walker that can run at once */
  double launch;                   /* microseconds that it costs to leave the walker for another kernel */
} dgl_driver_limits;

/* c = op(a) op(b), or += if `add`. Matrices are stored by columns. */
typedef struct {
  int32_t rows, depth, columns;
  bool a_transposed, b_transposed, add;
  const float *a, *b;
  float *c;
  int32_t a_step, b_step, c_step;
  dgl_precision precision;
} dgl_library_product;

dgl_status dgl_driver_count(dgl_env *env, int *count);
dgl_status dgl_driver_free_memory(dgl_env *env, int number, size_t *bytes);
dgl_status dgl_driver_open(dgl_env *env, int number, dgl_driver **opened, dgl_driver_limits *limits);
void dgl_driver_close(dgl_driver *d);

dgl_status dgl_driver_allocate(dgl_driver *d, size_t bytes, void **memory);
dgl_status dgl_driver_release(dgl_driver *d, void *memory);

/* Host memory that a kernel can read and write. The host must leave what it uses alone until the next wait. */
dgl_status dgl_driver_pin(dgl_driver *d, size_t bytes, void **memory);
dgl_status dgl_driver_unpin(dgl_driver *d, void *memory);

/* These may return before the copy is made. */
dgl_status dgl_driver_send(dgl_driver *d, void *to, const void *from, size_t bytes);
dgl_status dgl_driver_fetch(dgl_driver *d, void *to, const void *from, size_t bytes);
dgl_status dgl_driver_wait(dgl_driver *d);

dgl_status dgl_driver_walk(dgl_driver *d, dgl_launch launch, int32_t blocks);
dgl_status dgl_driver_run_alone(dgl_driver *d, const dgl_task *task, int64_t jobs);
dgl_status dgl_driver_multiply(dgl_driver *d, const dgl_library_product *p);

#ifdef __cplusplus
}
#endif
#endif
