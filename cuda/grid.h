/* Where a thread is in the grid, what its block shares, and how threads copy and wait. All device code is written over
 * this, in the common subset of C and CUDA, so the simulator runs the very code that a GPU does. */
#ifndef DGL_CUDA_GRID_H
#define DGL_CUDA_GRID_H

#include "plan.h"

/* What a block shares in any kernel. The walker's blocks also have DGL_WORK quads, and room for two tasks. */
typedef struct {
  double sums[DGL_THREADS];
  int32_t team_size;
} dgl_block_memory;

typedef dgl_quad dgl_task_room[(DGL_LONGEST_TASK + 15) / 16];

#ifdef __CUDACC__

#include <cooperative_groups.h>

#define DGL_APART static __device__ __noinline__ /* keeps one task's registers from crowding the others' */
#define DGL_UNROLLED _Pragma("unroll")
#define DGL_PARTLY_UNROLLED _Pragma("unroll 4")
#define DGL_ROLLED _Pragma("unroll 1")

static __shared__ dgl_block_memory dgl_memory_of_block;
static __shared__ dgl_task_room dgl_rooms_of_block[2];
extern __shared__ dgl_quad dgl_work_of_block[];

DGL_SHARED dgl_block_memory *dgl_shared(void) { return &dgl_memory_of_block; }
DGL_SHARED dgl_quad *dgl_room_for_task(int32_t which) { return dgl_rooms_of_block[which]; }
DGL_SHARED dgl_quad *dgl_work(void) { return dgl_work_of_block; }
DGL_SHARED int32_t dgl_thread(void) { return (int32_t)threadIdx.x; }
DGL_SHARED int32_t dgl_block(void) { return (int32_t)blockIdx.x; }
DGL_SHARED int32_t dgl_blocks(void) { return (int32_t)gridDim.x; }
DGL_SHARED void dgl_warp_sync(void) { __syncwarp(); }
DGL_SHARED void dgl_block_sync(void) { __syncthreads(); }
DGL_SHARED void dgl_grid_sync(void) { cooperative_groups::this_grid().sync(); }

/* The value of the lane whose number differs by these bits. */
DGL_SHARED double dgl_warp_exchange(double value, int32_t bits) { return __shfl_xor_sync(0xffffffffU, value, bits); }

/* These start a copy from the GPU's memory to the block's, which takes no register and which the thread does not wait
 * for until dgl_await_copies. */
DGL_SHARED void dgl_start_quad(dgl_quad *to, const void *from) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"((uint32_t)__cvta_generic_to_shared(to)), "l"(from));
}

DGL_SHARED void dgl_start_float(float *to, const float *from) {
  asm volatile("cp.async.ca.shared.global [%0], [%1], 4;" ::"r"((uint32_t)__cvta_generic_to_shared(to)), "l"(from));
}

DGL_SHARED void dgl_await_copies(void) { asm volatile("cp.async.wait_all;" ::: "memory"); }

/* Tells the compiler that a store here cannot change what the block shares. */
DGL_SHARED float *dgl_global(float *address) {
  __builtin_assume(__isGlobal(address));
  return address;
}

#else

#define DGL_APART static __attribute__((unused))
#define DGL_UNROLLED
#define DGL_PARTLY_UNROLLED
#define DGL_ROLLED

dgl_block_memory *dgl_shared(void);
dgl_quad *dgl_room_for_task(int32_t which);
dgl_quad *dgl_work(void);
int32_t dgl_thread(void);
int32_t dgl_block(void);
int32_t dgl_blocks(void);
void dgl_warp_sync(void);
void dgl_block_sync(void);
void dgl_grid_sync(void);
double dgl_warp_exchange(double value, int32_t bits);
void dgl_start_quad(dgl_quad *to, const void *from);
void dgl_start_float(float *to, const float *from);
void dgl_await_copies(void);
DGL_SHARED float *dgl_global(float *address) { return address; }

#endif

DGL_SHARED int32_t dgl_first_job(const dgl_task *t) {
  return dgl_block() - t->shift + (dgl_block() < t->shift ? dgl_blocks() : 0);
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

/* ---- Quads, of which only the first `count` floats may exist ---- */

DGL_SHARED bool dgl_is_whole_quad(const float *at, int32_t count) {
  return count >= DGL_QUAD && (uintptr_t)at % sizeof(dgl_quad) == 0;
}

/* The others become 0. */
DGL_SHARED void dgl_fetch_quad(dgl_quad *to, const float *from, int32_t count) {
  if (dgl_is_whole_quad(from, count)) {
    dgl_start_quad(to, from);
    return;
  }
  DGL_UNROLLED for (int32_t i = 0; i < DGL_QUAD; i++) {
    if (i < count)
      dgl_start_float(&to->at[i], from + i);
    else
      to->at[i] = 0.0f;
  }
}

DGL_SHARED void dgl_store_quad(float *to, dgl_quad value, int32_t count) {
  if (dgl_is_whole_quad(to, count)) {
    *(dgl_quad *)dgl_global(to) = value;
    return;
  }
  DGL_UNROLLED for (int32_t i = 0; i < DGL_QUAD; i++) {
    if (i < count) dgl_global(to)[i] = value.at[i];
  }
}

DGL_SHARED dgl_quad dgl_add_quads(dgl_quad a, dgl_quad b) {
  DGL_UNROLLED for (int32_t i = 0; i < DGL_QUAD; i++) a.at[i] += b.at[i];
  return a;
}

#endif
