/* The innermost loops of matrix products. Each multiplies a block of A by a strip of a few columns, a tile of
 * registers at a time. */
#ifndef DGL_CPU_SIMD_TILES_H
#define DGL_CPU_SIMD_TILES_H

#include "cpu/simd/vector.h"

/* A panel is the rows of the usual tile, which fills three quarters of the registers with sums. */
enum {
  STRIP = 6,
  PANEL_VECTORS = REGISTERS / 8,
  PANEL = PANEL_VECTORS * LANES,
  TALLEST_TILE = 8 * LANES,
  DOT_STRIP = REGISTERS * 3 / 16,
  FETCH_EVERY = 16,
  CACHE_LINE = DGL_ALIGNMENT / sizeof(float),
};

/* The next block of A, which the tiles fetch into L2 a little at a time, so that memory works while they do: `runs`
 * runs of `length` floats, `step` apart. */
typedef struct {
  const float *run;
  ptrdiff_t done, length, step;
  int32_t runs;
  int32_t lines; /* of the cache, for every FETCH_EVERY rounds of a tile's loop; 0 when it is all fetched */
} dgl_lookahead;

/* y = start + A x, for each column. */
typedef struct {
  const float *a;
  ptrdiff_t step, panel_step;
  int32_t rows, depth;
  bool start_last; /* add `start` to the finished sum, rather than begin the sum with it */
  bool upwards;    /* take the rows from the last to the first */
  const float *x[STRIP];
  const float *start[STRIP]; /* all NULL for zeros */
  float *y[STRIP];
  dgl_lookahead ahead;
} dgl_strip;

typedef void dgl_strip_kernel(dgl_strip *s);

/* By the number of columns less 1. Element (i, k) of A is a[i / PANEL * panel_step + i % PANEL + k * step], which
 * covers a packed matrix and a plain one. Each result is one chain of multiply-adds in the order of k, so its bits do
 * not depend on the layout, the tile, or how the rows and the depth were cut into blocks. */
extern dgl_strip_kernel *const DGL_FOR_ISA(strips)[STRIP];

/* The same where each element of A and x is a pair of neighbours along k, and `depth` counts the pairs. */
extern dgl_strip_kernel *const DGL_FOR_ISA(paired_strips)[STRIP];

/* The same for a transposed matrix as it lies, with element (i, k) at a[i * step + k]. The vectors run along k, so each
 * result ends with a sum across lanes, and `start` always comes last. */
extern dgl_strip_kernel *const DGL_FOR_ISA(dot_strips)[STRIP];

#endif
