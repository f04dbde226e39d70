/* The GPU device's own state, and the commands that it installs. */
#ifndef DGL_CUDA_STATE_H
#define DGL_CUDA_STATE_H

#include "queue.h"

typedef struct {
  dgl_device device;
  dgl_queue queue;
  int depth; /* of begin and end */
  void *allocations;
  void *inbox; /* pinned memory, where a task puts a small download */
  struct {
    double *parts, *total;
    int32_t used;
    bool add;
  } norm;           /* whose parts have not been added up yet */
  float *workspace; /* where cuBLAS finds the operands that do not lie evenly */
  size_t workspace_floats;
  dgl_status unreported; /* a failure in a call that could not return it */
  char message[DGL_MESSAGE_SIZE];
} dgl_gpu;

static inline dgl_queue *dgl_queue_of(dgl_device *d) { return &((dgl_gpu *)d)->queue; }
static inline int64_t dgl_jobs(int64_t things, int64_t each) { return (things + each - 1) / each; }

enum { DGL_NORM_PARTS = 16 * DGL_THREADS };

/* elementwise.c */
dgl_status dgl_gpu_map(dgl_device *d, int32_t count, const dgl_map_command *c);
dgl_status dgl_gpu_copy(dgl_device *d, int32_t count, const dgl_sum_command *c);    /* a sum without `first` */
dgl_status dgl_gpu_stage(dgl_gpu *gpu, float *to, const float *from, int32_t size); /* an upload within the plan */
dgl_status dgl_gpu_random(dgl_device *d, int32_t count, const dgl_random_command *c);
dgl_status dgl_gpu_update(dgl_device *d, int32_t count, const dgl_update_command *c);
dgl_status dgl_gpu_norm(dgl_device *d, int32_t count, const dgl_norm_command *c);
dgl_status dgl_gpu_finish_norm(dgl_gpu *gpu); /* before anything reads its total */

/* reductions.c */
dgl_status dgl_gpu_sum(dgl_device *d, int32_t count, const dgl_sum_command *c);
dgl_status dgl_gpu_walk(dgl_device *d, int32_t count, const dgl_walk_command *c);
dgl_status dgl_gpu_row(dgl_device *d, int32_t count, const dgl_row_command *c);

/* products.c */
dgl_status dgl_gpu_product(dgl_device *d, int32_t count, const dgl_product_command *c);
dgl_status dgl_gpu_outer(dgl_device *d, int32_t count, const dgl_outer_command *c);

#endif
