#include "cpu/simd/multiply.h"

#include "cpu/simd/lines.h"

enum {
  BLOCK_DEPTH = 256,     /* a strip of x stays in L1 while a block of A passes */
  DOT_DEPTH = 1024,      /* deeper, to spread the cost of the sums across lanes */
  STREAMS = 8,           /* columns of a large unpacked matrix to read side by side: more defeat the prefetcher */
  LONGEST_CHAIN = 16384, /* beyond this depth each block is summed on its own, or rounding errors would pile up */
};

/* Part of A. */
typedef struct {
  int32_t row, rows, k, depth;
} block;

static void pack_floats(const dgl_product *p, block b, float *to) {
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

INLINE bool is_paired(const dgl_product *p) { return HAS_PAIRS && p->paired; }

/* What a depth comes to in the tiles. */
INLINE int32_t steps_of(const dgl_product *p, int32_t depth) { return is_paired(p) ? depth - depth / 2 : depth; }

static void pack_block(const dgl_product *p, block b, float *to) {
  pack_floats(p, b, to);
  for (int32_t i = 0; is_paired(p) && i < b.rows; i += PANEL, to += (ptrdiff_t)PANEL * b.depth)
    for (ptrdiff_t k = 0; k < b.depth; k += 2)
      for (int v = 0; v < DGL_MIN(b.rows - i, PANEL); v += LANES) {
        const float *first = to + k * PANEL + v;
        store(to + k / 2 * PANEL + v, make_pairs(load(first), k + 1 < b.depth ? load(first + PANEL) : splat(0)));
      }
}

INLINE vec load_up_to(const float *from, int32_t left) {
  return left >= LANES ? load(from) : left > 0 ? load_some(from, left) : splat(0);
}

INLINE const float *pair_column(const float *x, int32_t depth, float *to) {
  for (int32_t k = 0; k < depth; k += 2 * LANES)
    store(to + k / 2, pair_neighbours(load_up_to(x + k, depth - k), load_up_to(x + k + LANES, depth - k - LANES)));
  return to;
}

void DGL_FOR_ISA(pack)(const dgl_product *p, int32_t from, int32_t to) {
  pack_block(p, (block){from, to - from, 0, p->depth}, p->packed + (ptrdiff_t)from * p->depth);
}

/* The size of the fewest equal pieces of n that are no larger than `most`, a multiple of `unit`. */
INLINE int32_t even_piece(int32_t n, int32_t most, int32_t unit) {
  return n <= most ? n : round_up((n - 1) / ((n - 1) / most + 1) + 1, unit);
}

/* Where the cuts in the depth affect rounding, they depend on nothing but the depth. */
INLINE int32_t block_depth(const dgl_product *p) {
  if (p->method == BY_DOTS) return even_piece(p->depth, DOT_DEPTH, LANES);
  bool streamed = p->method == AS_IT_LIES && (int64_t)p->a.step * p->depth > NEAR_FLOATS;
  return streamed && p->depth <= LONGEST_CHAIN ? STREAMS : even_piece(p->depth, BLOCK_DEPTH, LANES);
}

/* Few columns are soon through a block, so then it leaves room in L2 for the next one to arrive. */
INLINE int32_t block_rows(const dgl_product *p, int32_t rows, int32_t depth) {
  int32_t room = p->columns > 64 ? BLOCK_FLOATS : BLOCK_FLOATS / 2, unit = p->method == BY_DOTS ? 4 : TALLEST_TILE;
  if (((int64_t)rows + PANEL - 1) / PANEL * PANEL * depth <= room) return rows;
  return even_piece(rows, room / depth / unit * unit, unit);
}

INLINE const float *corner(const dgl_product *p, block b) {
  if (p->method == PACKED) return p->packed + (ptrdiff_t)b.row * p->depth + (ptrdiff_t)steps_of(p, b.k) * PANEL;
  return p->a_by_rows ? dgl_item(&p->a, b.row) + b.k : dgl_item(&p->a, b.k) + b.row;
}

/* Points the strip at a block, packing it first if that is the method. */
INLINE void open_block(const dgl_product *p, block b, float *scratch, dgl_strip *s) {
  bool in_panels = p->method == BY_BLOCKS || p->method == PACKED;
  if (p->method == BY_BLOCKS) pack_block(p, b, scratch);
  s->a = p->method == BY_BLOCKS ? scratch : corner(p, b);
  s->step = in_panels ? PANEL : p->a.step;
  s->panel_step = (ptrdiff_t)PANEL * (!in_panels ? 1 : p->method == PACKED ? p->depth : b.depth);
  s->rows = b.rows;
  s->depth = steps_of(p, b.depth);
  s->start_last = p->depth > LONGEST_CHAIN;
  s->upwards = p->upwards;
  s->ahead.lines = 0;
}

INLINE int widest_strip(const dgl_product *p) { return p->method == BY_DOTS ? DOT_STRIP : STRIP; }

/* Has the strips of a block fetch the next one, at a pace that ends when they do. */
INLINE void look_ahead(const dgl_product *p, block next, int32_t columns, dgl_strip *s) {
  if (!next.rows || columns <= STRIP || p->a.table || (int64_t)p->rows * p->depth < FAR_FLOATS) return;
  dgl_lookahead *ahead = &s->ahead;
  *ahead = (dgl_lookahead){.run = corner(p, next), .step = p->method == PACKED ? s->panel_step : p->a.step};
  ahead->length = p->method == PACKED ? PANEL * steps_of(p, next.depth) : p->a_by_rows ? next.depth : next.rows;
  ahead->runs = p->method == PACKED ? (next.rows - 1) / PANEL + 1 : p->a_by_rows ? next.rows : next.depth;
  int64_t strips = (columns - 1) / widest_strip(p) + 1;
  int64_t rounds = strips * s->rows * s->depth / (p->method == BY_DOTS ? 4 * LANES : PANEL);
  int64_t fetches_per_run = DGL_MAX(rounds / FETCH_EVERY / ahead->runs, 1);
  ahead->lines = (int32_t)((ahead->length - 1) / CACHE_LINE / fetches_per_run + 1);
}

/* Multiplies a block by the items of `x`, for the columns first..end-1. The last two strips share their columns evenly,
 * because a narrow strip is slow. */
INLINE void multiply_block(const dgl_product *p, block b, block next, dgl_span x, int32_t first, int32_t end,
                           float *scratch) {
  dgl_strip s;
  open_block(p, b, scratch, &s);
  look_ahead(p, next, end - first, &s);
  dgl_strip_kernel *const *kernels = p->method == BY_DOTS ? DGL_FOR_ISA(dot_strips)
                                     : is_paired(p)       ? DGL_FOR_ISA(paired_strips)
                                                          : DGL_FOR_ISA(strips);
  _Alignas(vec) float pairs[STRIP][HAS_PAIRS ? BLOCK_DEPTH / 2 : 1];
  const dgl_span *start = b.k > 0 ? &p->y : dgl_span_exists(&p->addend) ? &p->addend : NULL;
  for (int32_t j = first, widest = widest_strip(p); j < end;) {
    int32_t left = end - j, columns = left <= widest ? left : left <= 2 * widest ? (left + 1) / 2 : widest;
    for (int c = 0; c < columns; c++, j++) {
      s.x[c] = dgl_item(&x, j - first);
      if (is_paired(p)) s.x[c] = pair_column(s.x[c], b.depth, pairs[c]);
      s.start[c] = start ? dgl_item(start, j) + b.row : NULL;
      s.y[c] = dgl_item(&p->y, j) + b.row;
    }
    kernels[columns - 1](&s);
  }
}

/* The block that starts at a row and a depth: as large as `full`, or cut short by the edges. */
INLINE block block_at(const dgl_product *p, dgl_patch patch, block full, int32_t row, int32_t k) {
  return (block){row, DGL_MIN(patch.to - row, full.rows), k, DGL_MIN(p->depth - k, full.depth)};
}

/* Finishes a band of rows before it starts the next, so that its part of y stays in cache. */
INLINE void multiply_columns(const dgl_product *p, dgl_patch patch, block full, float *scratch) {
  dgl_span x = dgl_from_item(p->x, patch.first);
  for (block b = block_at(p, patch, full, patch.from, 0), next; b.rows; b = next) {
    bool deeper = b.k + b.depth < p->depth;
    next = block_at(p, patch, full, deeper ? b.row : b.row + b.rows, deeper ? b.k + b.depth : 0);
    multiply_block(p, b, next, dgl_shifted(x, b.k), patch.first, patch.end, scratch);
  }
}

/* The tiles read x down its columns, so its rows are turned into columns first, as many as scratch holds at a time. */
static void multiply_rows(const dgl_product *p, dgl_patch patch, block full, float *scratch) {
  int32_t step = round_up(full.depth, LANES) | LANES; /* an odd number of vectors, to spread over the cache's sets */
  dgl_span turned = dgl_strided(scratch + BLOCK_FLOATS, step);
  int32_t columns = even_piece(patch.end - patch.first, TURNED_FLOATS / step, 1);
  for (int32_t first = patch.first, end; first < patch.end; first = end) {
    end = first + DGL_MIN(patch.end - first, columns);
    for (int32_t k = 0, depth; k < p->depth; k += depth) {
      depth = DGL_MIN(p->depth - k, full.depth);
      DGL_FOR_ISA(transpose)(turned.base, step, &p->x, k, depth, first, end - first);
      for (block b = block_at(p, patch, full, patch.from, k), next; b.rows; b = next) {
        next = block_at(p, patch, full, b.row + b.rows, k);
        multiply_block(p, b, next, turned, first, end, scratch);
      }
    }
  }
}

INLINE void multiply_scalars(const dgl_product *given, dgl_patch patch, ptrdiff_t depth) {
  const dgl_product p = *given; /* no store can change a copy */
  ptrdiff_t down = p.a_by_rows ? p.a.step : 1, along = p.a_by_rows ? 1 : p.a.step;
  bool adds = dgl_span_exists(&p.addend);
  for (ptrdiff_t i = patch.from; i < patch.to; i++) {
    float a[FEW_ELEMENTS];
    for (ptrdiff_t k = 0; k < depth; k++) a[k] = p.a.base[i * down + k * along];
    for (int32_t j = patch.first; j < patch.end; j++) {
      const float *x = dgl_item(&p.x, j);
      float total = adds ? dgl_item(&p.addend, j)[i] : 0;
      UNROLLED for (ptrdiff_t k = 0; k < depth; k++) {
        total += a[k] * x[k];
        KEEP_IN_REGISTER(total); /* or the compiler would make vectors of this short loop */
      }
      dgl_item(&p.y, j)[i] = total;
    }
  }
}

/* With a known depth, a row of A stays in registers. */
static void multiply_few(const dgl_product *p, dgl_patch patch) {
  UNROLLED for (int depth = 1; depth <= FEW_ELEMENTS; depth++) if (p->depth == depth) multiply_scalars(p, patch, depth);
}

void DGL_FOR_ISA(multiply)(const dgl_product *p, dgl_patch patch, float *scratch) {
  if (p->method == BY_SCALARS) {
    multiply_few(p, patch);
    return;
  }
  block full = {.depth = block_depth(p)};
  bool one_pass = p->columns <= widest_strip(p) && (p->method == PACKED || p->method == BY_DOTS); /* over each block */
  full.rows = one_pass ? patch.to - patch.from : block_rows(p, patch.to - patch.from, full.depth);
  if (p->x_by_rows)
    multiply_rows(p, patch, full, scratch);
  else
    multiply_columns(p, patch, full, scratch);
}
