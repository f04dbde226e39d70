#include "cpu/simd/multiply.h"

#include "cpu/simd/lines.h"

enum {
  DOT_DEPTH = 1024,
  STREAMS = 8,          /* columns of a large unpacked matrix to read side by side */
  LONGEST_CHAIN = 16384 /* beyond this depth each block is summed on its own, or rounding errors would pile up */
};

/* Part of A, and the same stretch of the depth in x. */
typedef struct {
  int32_t row, rows, k, depth;
} block;

static void pack_block(const dgl_product *p, block b, float *to) {
  ptrdiff_t panel_step = (ptrdiff_t)PANEL * b.depth;
  if (p->a_by_rows) {
    for (int32_t i = 0; i < b.rows; i += PANEL, to += panel_step)
      DGL_FOR_ISA(transpose)(to, PANEL, &p->a, b.row + i, DGL_MIN(b.rows - i, PANEL), b.k, b.depth);
    return;
  }
  for (int32_t k = 0; k < b.depth; k += STREAMS) {
    const float *column[STREAMS];
    int columns = DGL_MIN(b.depth - k, STREAMS);
    for (int c = 0; c < columns; c++) column[c] = dgl_item(&p->a, b.k + k + c) + b.row;
    float *panel = to + (ptrdiff_t)k * PANEL;
    int32_t i = 0;
    for (; i + PANEL <= b.rows; i += PANEL, panel += panel_step)
      for (int c = 0; c < columns; c++) copy_padded(panel + c * PANEL, column[c] + i, PANEL);
    for (int c = 0; c < columns; c++) copy_padded(panel + c * PANEL, column[c] + i, b.rows - i);
  }
}

void DGL_FOR_ISA(pack)(const dgl_product *p, int32_t from, int32_t to) {
  pack_block(p, (block){from, to - from, 0, p->depth}, p->packed + (ptrdiff_t)from * p->depth);
}

/* The size of the fewest equal pieces of n that are no larger than `most`, a multiple of `unit`. */
INLINE int32_t even_piece(int32_t n, int32_t most, int32_t unit) {
  return n <= most ? n : round_up((n - 1) / ((n - 1) / most + 1) + 1, unit);
}

INLINE void find_block(const dgl_product *p, block b, float *scratch, dgl_strip *s) {
  s->rows = b.rows;
  s->depth = b.depth;
  s->start_last = p->depth > LONGEST_CHAIN;
  s->step = p->method == AS_IT_LIES || p->method == BY_DOTS ? p->a.step : PANEL;
  switch (p->method) {
  case AS_IT_LIES:
    s->a = dgl_item(&p->a, b.k) + b.row;
    s->panel_step = PANEL;
    break;
  case BY_DOTS: s->a = dgl_item(&p->a, b.row) + b.k; break;
  case BY_BLOCKS:
    pack_block(p, b, scratch);
    s->a = scratch;
    s->panel_step = (ptrdiff_t)PANEL * b.depth;
    break;
  case PACKED:
    s->a = p->packed + (ptrdiff_t)b.row * p->depth + (ptrdiff_t)b.k * PANEL;
    s->panel_step = (ptrdiff_t)PANEL * p->depth;
    break;
  }
}

/* Item i of `x` is column first + i, from the block's depth on. The last strips share their columns evenly, because a
 * narrow strip is slow. */
INLINE void multiply_block(const dgl_product *p, block b, dgl_span x, int32_t x_first, int32_t first, int32_t end,
                           float *scratch) {
  dgl_strip s;
  find_block(p, b, scratch, &s);
  dgl_strip_kernel *const *kernels = p->method == BY_DOTS ? DGL_FOR_ISA(dot_strips) : DGL_FOR_ISA(strips);
  const dgl_span *start = b.k > 0 ? &p->y : dgl_span_exists(&p->addend) ? &p->addend : NULL;
  int widest = p->method == BY_DOTS ? DOT_STRIP : STRIP;
  while (first < end) {
    int32_t left = end - first, columns = left <= widest ? left : left <= 2 * widest ? (left + 1) / 2 : widest;
    for (int c = 0; c < columns; c++, first++) {
      s.x[c] = dgl_item(&x, x_first++);
      s.start[c] = start ? dgl_item(start, first) + b.row : NULL;
      s.y[c] = dgl_item(&p->y, first) + b.row;
    }
    kernels[columns - 1](&s);
  }
}

/* Where the cuts in the depth affect rounding, they depend on nothing but the depth. */
INLINE int32_t block_depth(const dgl_product *p) {
  if (p->method == BY_DOTS) return even_piece(p->depth, DOT_DEPTH, LANES);
  bool streamed = p->method == AS_IT_LIES && (int64_t)p->a.step * p->depth > BLOCK_FLOATS / 4;
  return streamed && p->depth <= LONGEST_CHAIN ? STREAMS : even_piece(p->depth, BLOCK_DEPTH, LANES);
}

INLINE int32_t block_rows(const dgl_product *p, int32_t rows, int32_t depth) {
  if ((int64_t)round_up(rows, PANEL) * depth <= BLOCK_FLOATS) return rows;
  int32_t unit = p->method == BY_DOTS ? 4 : TALLEST_TILE;
  return even_piece(rows, BLOCK_FLOATS / depth / unit * unit, unit);
}

/* The tiles read x down its columns, so its rows are turned into columns first, as many as scratch holds at a time. */
static void multiply_by_rows(const dgl_product *p, dgl_patch patch, float *scratch) {
  float *turned = scratch + BLOCK_FLOATS;
  int32_t depth = block_depth(p), rows = block_rows(p, patch.to - patch.from, depth);
  int32_t step = round_up(depth, LANES) | LANES; /* an odd number of vectors, to spread over the cache's sets */
  int32_t columns = even_piece(patch.end - patch.first, TURNED_FLOATS / step, 1);
  for (int32_t first = patch.first, end; first < patch.end; first = end) {
    end = first + DGL_MIN(patch.end - first, columns);
    for (block b = {0}; b.k < p->depth; b.k += b.depth) {
      b.depth = DGL_MIN(p->depth - b.k, depth);
      DGL_FOR_ISA(transpose)(turned, step, &p->x, b.k, b.depth, first, end - first);
      for (b.row = patch.from; b.row < patch.to; b.row += b.rows) {
        b.rows = DGL_MIN(patch.to - b.row, rows);
        multiply_block(p, b, dgl_strided(turned, step), 0, first, end, scratch);
      }
    }
  }
}

void DGL_FOR_ISA(multiply)(const dgl_product *p, dgl_patch patch, float *scratch) {
  if (p->x_by_rows) {
    multiply_by_rows(p, patch, scratch);
    return;
  }
  int32_t depth = block_depth(p), rows = block_rows(p, patch.to - patch.from, depth);
  for (block b = {.row = patch.from}; b.row < patch.to; b.row += b.rows) {
    b.rows = DGL_MIN(patch.to - b.row, rows);
    for (b.k = 0; b.k < p->depth; b.k += b.depth) {
      b.depth = DGL_MIN(p->depth - b.k, depth);
      multiply_block(p, b, dgl_shifted(p->x, b.k), patch.first, patch.first, patch.end, scratch);
    }
  }
}
