/* Where a thread is in the grid, what its block shares, and how threads wait for one another. All device code is
 * written over this, in the common subset of C and CUDA, so the simulator runs the very code that a GPU does. */
#ifndef DGL_CUDA_GRID_H
#define DGL_CUDA_GRID_H

#include "plan.h"

enum { DGL_PANEL_STEP = DGL_TILE + 4 }; /* rows stay aligned for 16-byte loads, and spread over the banks */

typedef struct __attribute__((aligned(16))) {
  union {
    float panel[2][DGL_THREADS][DGL_PANEL_STEP];
    double sums[DGL_THREADS];
  } work;
  uint64_t task[(DGL_LONGEST_TASK + 7) / 8];
} dgl_block_memory;

#ifdef __CUDACC__

#include <cooperative_groups.h>

#define DGL_APART static __device__ __noinline__ /* keeps one task's registers from crowding the others' */
#define DGL_UNROLLED _Pragma("unroll")

static __shared__ dgl_block_memory dgl_memory_of_block;

DGL_SHARED dgl_block_memory *dgl_shared(void) { return &dgl_memory_of_block; }
DGL_SHARED int32_t dgl_thread(void) { return (int32_t)threadIdx.x; }
DGL_SHARED int32_t dgl_block(void) { return (int32_t)blockIdx.x; }
DGL_SHARED int32_t dgl_blocks(void) { return (int32_t)gridDim.x; }
DGL_SHARED void dgl_warp_sync(void) { __syncwarp(); }
DGL_SHARED void dgl_block_sync(void) { __syncthreads(); }
DGL_SHARED void dgl_grid_sync(void) { cooperative_groups::this_grid().sync(); }

/* The value of the lane whose number differs by these bits. */
DGL_SHARED double dgl_warp_exchange(double value, int32_t bits) { return __shfl_xor_sync(0xffffffffU, value, bits); }

#else

#define DGL_APART static __attribute__((unused))
#define DGL_UNROLLED

dgl_block_memory *dgl_shared(void);
int32_t dgl_thread(void);
int32_t dgl_block(void);
int32_t dgl_blocks(void);
void dgl_warp_sync(void);
void dgl_block_sync(void);
void dgl_grid_sync(void);
double dgl_warp_exchange(double value, int32_t bits);

#endif

/* The block's copy of the task under way. */
DGL_SHARED const dgl_task *dgl_current_task(void) { return (const dgl_task *)dgl_shared()->task; }

DGL_SHARED int64_t dgl_first_job(const dgl_task *t) {
  return (dgl_block() + dgl_blocks() - t->shift % dgl_blocks()) % dgl_blocks();
}

#define DGL_EACH_JOB(job, t) for (int64_t job = dgl_first_job(t); job < (t)->jobs; job += dgl_blocks())

/* A place among items of one size. 64-bit division is many times slower than 32-bit, and seldom needed. */
typedef struct {
  int64_t item, at;
} dgl_place;

DGL_SHARED dgl_place dgl_place_of(int64_t i, int64_t size) {
  int64_t item = (i | size) >> 32 ? i / size : (int64_t)((uint32_t)i / (uint32_t)size);
  dgl_place place = {item, i - item * size};
  return place;
}

#endif
