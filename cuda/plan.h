/* What the host sends to the GPU: a chain of tasks, which one kernel walks. A task is a device command whose arrays
 * have been copied into the plan, so every pointer in it is a device address. */
#ifndef DGL_CUDA_PLAN_H
#define DGL_CUDA_PLAN_H

#include "device/commands.h"

#ifndef DGL_THREADS
#define DGL_THREADS 256 /* in a block */
#endif

enum {
  DGL_WARP = 32,
  DGL_TILE = 16,        /* rows and columns of a product that one block computes */
  DGL_NORM_PARTS = 256, /* fixed, so that the sum does not depend on the size of the grid */
};

typedef enum {
  DGL_TASK_MAP,
  DGL_TASK_SUM,
  DGL_TASK_WALK,
  DGL_TASK_PRODUCT,
  DGL_TASK_ROW,
  DGL_TASK_RANDOM,
  DGL_TASK_SQUARES,
  DGL_TASK_TOTAL,
  DGL_TASK_UPDATE,
} dgl_task_type;

/* y = A x + addend. A's items are its columns, or its rows; the same for x. Those of y and the addend are columns. */
typedef struct {
  int32_t rows, depth, columns;
  bool a_by_rows, x_by_rows;
  int64_t first_tile;
  dgl_span a, x, y, addend;
} dgl_gemm;

/* A walk whose summed dimensions come first. */
typedef struct {
  dgl_walk_command command;
  int32_t summed;
  int64_t terms, results; /* of one item */
} dgl_sorted_walk;

/* A task is cut into jobs, each for one block. Its operands and its program, if it is a map, follow it directly. */
typedef struct dgl_task {
  const struct dgl_task *next; /* NULL in the last of a launch */
  int32_t next_bytes;
  int32_t type;
  bool waits;    /* for the tasks before it: it reads or writes what they write, or writes what they read */
  int32_t shift; /* the block that takes job 0, so that tasks which do not wait run side by side */
  int32_t count;
  int32_t
      width; /* of a sum or walk: results in a job, each summed by DGL_THREADS / width threads. Of a row: its team */
  int64_t jobs;
  union {
    dgl_map_command map;
    dgl_sum_command sum;
    dgl_sorted_walk walk;
    dgl_row_command row;
    dgl_random_command random;
    dgl_update_command update;
    struct {
      int32_t count;
      const dgl_gemm *list;
    } gemms;
    struct {
      dgl_norm_command command;
      double *parts;
      int32_t used;
    } norm;
  } as;
} dgl_task;

enum {
  DGL_LONGEST_TASK =
      sizeof(dgl_task) + DGL_MAX_OPERANDS * sizeof(dgl_span) + DGL_MAX_INSTRUCTIONS * sizeof(dgl_instruction)
};

#endif
