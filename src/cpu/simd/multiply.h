/* One matrix product on one thread: how it is cut into blocks that fit the caches, and how those are packed. */
#ifndef DGL_CPU_SIMD_MULTIPLY_H
#define DGL_CPU_SIMD_MULTIPLY_H

#include "cpu/simd/tiles.h"
#include "cpu/spread.h"

/* How the tiles get at A. Only the last two round differently from the others. */
typedef enum {
  AS_IT_LIES, /* for a plain matrix that is small, or meets few columns */
  BY_BLOCKS,  /* packing one block at a time into scratch */
  PACKED,     /* from a copy that was packed whole */
  BY_DOTS,    /* for a transposed matrix that is small, or meets few columns */
  BY_SCALARS, /* without tiles, for a matrix of so few elements that setting one up would be most of the work */
} dgl_method;

/* y = A x + addend, where A has `rows` rows and `depth` columns. */
typedef struct {
  dgl_method method;
  int32_t rows, depth, columns;
  dgl_span a;
  bool a_by_rows; /* the items of `a` are rows of A, and not columns */
  bool x_by_rows; /* likewise, as in an outer product */
  bool
      upwards; /* a weight is read up and down in turn, so that each pass starts with what the last left in the cache */
  bool paired; /* A and x are rounded to pairs of bf16, which takes a method that packs A */
  float *packed;
  dgl_span x, y, addend;
} dgl_product;

enum {
  FEW_ELEMENTS = 12,        /* of a matrix that is quicker without vectors */
  NEAR_FLOATS = 8 * 1024,   /* a matrix that spans no more than this fits L1, so its layout hardly matters */
  FAR_FLOATS = 512 * 1024,  /* one this large comes from far enough away to be worth fetching ahead */
  BLOCK_FLOATS = 64 * 1024, /* a block of A stays in L2 while all the columns pass */
  TURNED_FLOATS = 72 * 1024,
  SCRATCH_FLOATS = BLOCK_FLOATS + TURNED_FLOATS,
};

/* The rows from..to-1 of the columns first..end-1. `from` is a multiple of PANEL. */
void DGL_FOR_ISA(multiply)(const dgl_product *p, dgl_patch patch, float *scratch);

/* Packs the rows from..to-1 of A into their place in `packed`, which holds each panel's columns one after another.
 * Pairs fill the first half of a panel. */
void DGL_FOR_ISA(pack)(const dgl_product *p, int32_t from, int32_t to);

#endif
