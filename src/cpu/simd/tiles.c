#include "cpu/simd/tiles.h"

/* `vectors`, `columns`, `ragged` and `paired` are constants wherever these functions are inlined. */
#define EACH_SUM(v, c) UNROLLED for (int c = 0; c < columns; c++) UNROLLED for (int v = 0; v < vectors; v++)

enum { MOST_VECTORS = TALLEST_TILE / LANES };

/* With few columns a tile must be taller, to have enough independent sums to keep the multipliers busy. */
INLINE int tile_vectors(int columns) { return columns == 1 ? MOST_VECTORS : columns <= 3 ? 4 : PANEL_VECTORS; }

INLINE vec accumulate(vec a, vec b, vec sum, bool paired) {
  return paired ? dot_pairs(a, b, sum) : multiply_add(a, b, sum);
}

/* sum[v][c] += a[v] * x[c]. Whichever side has fewer values is held in registers, and the other streams past it. */
#define ACCUMULATE(sum, a_of_v, x_of_c)                                                                                \
  do {                                                                                                                 \
    vec held[MOST_VECTORS];                                                                                            \
    if (vectors <= columns) {                                                                                          \
      UNROLLED for (int v = 0; v < vectors; v++) held[v] = a_of_v;                                                     \
      UNROLLED for (int c = 0; c < columns; c++) {                                                                     \
        vec passing = x_of_c;                                                                                          \
        UNROLLED for (int v = 0; v < vectors; v++) sum[c][v] = accumulate(held[v], passing, sum[c][v], paired);        \
      }                                                                                                                \
    } else {                                                                                                           \
      UNROLLED for (int c = 0; c < columns; c++) held[c] = x_of_c;                                                     \
      UNROLLED for (int v = 0; v < vectors; v++) {                                                                     \
        vec passing = a_of_v;                                                                                          \
        if (columns > 1) KEEP_IN_REGISTER(passing);                                                                    \
        UNROLLED for (int c = 0; c < columns; c++) sum[c][v] = accumulate(passing, held[c], sum[c][v], paired);        \
      }                                                                                                                \
    }                                                                                                                  \
  } while (0)

/* Fetches a few lines, and returns where a loop that is at k should stop to call again. */
INLINE ptrdiff_t fetch_ahead(dgl_lookahead *ahead, ptrdiff_t k, ptrdiff_t stride, ptrdiff_t end) {
  if (!ahead->lines) return end;
  const float *at = ahead->run + ahead->done;
  for (int i = 0; i < ahead->lines; i++) __builtin_prefetch(at + i * CACHE_LINE, 0, 2);
  ahead->done += ahead->lines * CACHE_LINE;
  if (ahead->done >= ahead->length) {
    ahead->done = 0;
    if (--ahead->runs)
      ahead->run += ahead->step;
    else
      ahead->lines = 0;
  }
  return DGL_MIN(k + FETCH_EVERY * stride, end);
}

/* If the tile is ragged, its last vector has only `tail` lanes. */
INLINE vec load_row(const float *from, int v, int vectors, bool ragged, int tail) {
  return ragged && v == vectors - 1 ? load_some(from, tail) : load(from);
}

INLINE void tile(dgl_strip *s, ptrdiff_t row, int vectors, int columns, bool ragged, int tail, bool paired) {
  vec sum[STRIP][MOST_VECTORS];
  if (s->start[0] && !s->start_last) {
    EACH_SUM(v, c) sum[c][v] = load_row(s->start[c] + row + v * LANES, v, vectors, ragged, tail);
  } else {
    EACH_SUM(v, c) sum[c][v] = splat(0);
  }

  const ptrdiff_t step = s->step, panel_step = s->panel_step, depth = s->depth;
  const float *a = s->a + (size_t)row / PANEL * panel_step;
  const float *x[STRIP];
  UNROLLED for (int c = 0; c < columns; c++) x[c] = s->x[c];
  ptrdiff_t k = 0;
  do {
    ptrdiff_t pause = ragged || columns < 3 ? depth : fetch_ahead(&s->ahead, k, 1, depth);
    do {
      ACCUMULATE(sum,
                 load_row(a + v / PANEL_VECTORS * panel_step + v % PANEL_VECTORS * LANES, v, vectors, ragged, tail),
                 paired ? splat_pair(x[c] + k) : splat(x[c][k]));
      a += step;
    } while (++k < pause);
  } while (k < depth);

  if (s->start[0] && s->start_last) {
    EACH_SUM(v, c) sum[c][v] += load_row(s->start[c] + row + v * LANES, v, vectors, ragged, tail);
  }
  UNROLLED for (int c = 0; c < columns; c++) {
    float *y = s->y[c] + row;
    UNROLLED for (int v = 0; v < vectors - ragged; v++) store(y + v * LANES, sum[c][v]);
    if (ragged) store_some(y + (vectors - 1) * LANES, sum[c][vectors - 1], tail);
  }
}

/* The rows left over get a tile of just their height, so that a matrix of 5 or 50 rows wastes less than a vector. */
INLINE void strip(dgl_strip *s, int columns, bool paired) {
  const int most = tile_vectors(columns);
  const ptrdiff_t height = most * LANES, row = s->rows / height * height;
  for (ptrdiff_t done = 0; done < row; done += height)
    tile(s, s->upwards ? row - height - done : done, most, columns, false, LANES, paired);
  int left = (int)(s->rows - row), vectors = (left + LANES - 1) / LANES, tail = left - (vectors - 1) * LANES;
#define LAST_TILE(n)                                                                                                   \
  if (n <= most && vectors == n) tile(s, row, n, columns, true, tail, paired)
  LAST_TILE(1);
  LAST_TILE(2);
  LAST_TILE(3);
  LAST_TILE(4);
  LAST_TILE(5);
  LAST_TILE(6);
  LAST_TILE(7);
  LAST_TILE(8);
}

/* Four rows at a time. Past the last row it repeats that one, and drops the results. */
INLINE void dot_strip(dgl_strip *s, int columns) {
  const int vectors = 4;
  const bool paired = false;
  const ptrdiff_t depth = s->depth, whole = depth & -LANES;
  const float *x[STRIP];
  UNROLLED for (int c = 0; c < columns; c++) x[c] = s->x[c];
  for (ptrdiff_t done = 0; done < s->rows; done += 4) {
    ptrdiff_t row = s->upwards ? ((s->rows - 1) & -4) - done : done;
    int rows = (int)DGL_MIN(s->rows - row, 4);
    const float *a[4];
    UNROLLED for (int v = 0; v < 4; v++) a[v] = s->a + (row + DGL_MIN(v, rows - 1)) * s->step;
    vec sum[STRIP][4];
    EACH_SUM(v, c) sum[c][v] = splat(0);
    ptrdiff_t k = 0;
    while (k < whole)
      for (ptrdiff_t pause = fetch_ahead(&s->ahead, k, LANES, whole); k < pause; k += LANES)
        ACCUMULATE(sum, load(a[v] + k), load(x[c] + k));
    if (k < depth) ACCUMULATE(sum, load_some(a[v] + k, (int)(depth - k)), load_some(x[c] + k, (int)(depth - k)));

    UNROLLED for (int c = 0; c < columns; c++) {
      transpose_quads(sum[c]);
      quad dots = fold((sum[c][0] + sum[c][1]) + (sum[c][2] + sum[c][3]));
      const float *start = s->start[c];
      if (rows == 4)
        store_quad(s->y[c] + row, start ? dots + load_quad(start + row) : dots);
      else
        store_part_of_quad(s->y[c] + row, start ? dots + fold(load_some(start + row, rows)) : dots, rows);
    }
  }
}

#define KERNELS(columns)                                                                                               \
  static void strip_##columns(dgl_strip *s) { strip(s, columns, false); }                                              \
  static void paired_strip_##columns(dgl_strip *s) {                                                                   \
    if (HAS_PAIRS) strip(s, columns, true);                                                                            \
  }                                                                                                                    \
  static void dot_strip_##columns(dgl_strip *s) {                                                                      \
    if (columns <= DOT_STRIP) dot_strip(s, columns);                                                                   \
  }
KERNELS(1)
KERNELS(2)
KERNELS(3)
KERNELS(4)
KERNELS(5)
KERNELS(6)

dgl_strip_kernel *const DGL_FOR_ISA(strips)[] = {strip_1, strip_2, strip_3, strip_4, strip_5, strip_6};
dgl_strip_kernel *const DGL_FOR_ISA(paired_strips)[] = {paired_strip_1, paired_strip_2, paired_strip_3,
                                                        paired_strip_4, paired_strip_5, paired_strip_6};
dgl_strip_kernel *const DGL_FOR_ISA(dot_strips)[] = {dot_strip_1, dot_strip_2, dot_strip_3,
                                                     dot_strip_4, dot_strip_5, dot_strip_6};
