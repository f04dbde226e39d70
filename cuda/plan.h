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
  DGL_QUAD = 4,           /* floats that a thread moves at once */
  DGL_SMALLEST_TILE = 16, /* rows and columns of a product that one block computes */
  DGL_LARGEST_TILE = DGL_THREADS < 256 ? 32 : 64,
  DGL_PANEL = 4 * DGL_THREADS,                   /* quads of one factor that a block holds at a time */
  DGL_WORK = 4 * (DGL_PANEL + DGL_LARGEST_TILE), /* quads of a block's working memory: two pairs of padded panels */
  DGL_IN_FLIGHT = 8,                             /* terms of a sum that a thread loads before it waits for one */
};

typedef struct __attribute__((aligned(16))) {
  float at[DGL_QUAD];
} dgl_quad;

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

/* How the elements of a map, a draw, a norm or an update are cut into pieces that fit a block's working memory. A
 * piece is `items` whole items, or one of an item's `parts`. */
typedef struct {
  int32_t size, operands, items, parts, quads; /* the last, of each item in a piece */
  int64_t pieces;
} dgl_cut;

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

/* A task is cut into jobs, each for one block. The operands of its `cut` follow it directly, and then a map's program.
 */
typedef struct __attribute__((aligned(16))) dgl_task {
  const struct dgl_task *next; /* NULL in the last of a launch */
  int32_t next_bytes;
  int32_t type;
  bool waits;    /* for the tasks before it: it reads or writes what they write, or writes what they read */
  int32_t shift; /* the block that takes job 0, so that tasks which do not wait run side by side */
  int32_t count;
  /* Of a sum or walk: results in a job, each summed by DGL_THREADS / width threads. Of a row: its team. Of a product:
   * its tile. */
  int32_t width;
  int64_t jobs;
  dgl_cut cut;
  union {
    struct {
      int32_t length, loads; /* of the program, which has no loads; and of the list of those, which follows it */
      uint32_t add;          /* a store to such an operand finds the old value in register b */
    } map;
    dgl_sum_command sum;
    dgl_sorted_walk walk;
    dgl_row_command row;
    dgl_random_command random;
    dgl_update_command update;
    struct {
      int32_t count;
      const dgl_gemm *list;
      dgl_gemm first; /* a copy, which saves most tasks a trip to memory */
    } gemms;
    struct {
      double *parts, *total;
      bool add;
    } norm;
  } as;
} dgl_task;

/* The operands of an update. */
enum { DGL_WEIGHTS, DGL_GRADIENT, DGL_STATE, DGL_UPDATE_OPERANDS = DGL_STATE + DGL_RULE_STATES };

typedef struct {
  uint8_t out, operand;
  int32_t offset;
} dgl_load;

enum {
  DGL_LONGEST_TASK = sizeof(dgl_task) + DGL_MAX_OPERANDS * sizeof(dgl_span) +
                     DGL_MAX_INSTRUCTIONS * (sizeof(dgl_instruction) + sizeof(dgl_load))
};

/* One launch. The kernel first copies the new part of the plan from pinned memory, which is quicker than a copy that
 * is queued before it. */
typedef struct {
  const dgl_quad *from;
  dgl_quad *to;
  int64_t quads;
  const dgl_task *first; /* or NULL */
  int32_t first_bytes;
} dgl_launch;

#endif
