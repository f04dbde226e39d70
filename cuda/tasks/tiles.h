/* Products inside the walker. A block computes a square tile of the result, a patch of 4 by 4 in each thread. The
 * smaller the tile, the more groups of threads split the depth, so that a thin product still keeps the GPU busy.
 *
 * The factors come through panels: some depth of the tile's rows of A, or its columns of x. Call either its lines. The
 * next pair of panels is on its way while this one is multiplied. */
#ifndef DGL_CUDA_TASKS_TILES_H
#define DGL_CUDA_TASKS_TILES_H

#include "grid.h"

enum { DGL_PANEL_ROOM = DGL_WORK / 4, DGL_SHARE = DGL_PANEL / DGL_THREADS };

/* The compiler knows these, and makes a version for each that is used. */
typedef struct {
  int32_t tile;
  bool along; /* a factor's items run along the depth, and so do its quads; else both run across the lines */
} dgl_layout;

DGL_SHARED int32_t dgl_panel_depth(int32_t tile) { return DGL_PANEL * DGL_QUAD / tile; }

/* One factor, as a tile sees it. */
typedef struct {
  dgl_span items;
  int32_t first, lines;
} dgl_factor;

/* A panel is laid out as its factor is. One that runs along has a spare quad in each line, to spread the lines over the
 * banks. What lies outside the factor is 0. */
DGL_SHARED void dgl_fetch_panel(dgl_quad *panel, const dgl_factor *f, dgl_layout l, int32_t from, int32_t depth) {
  const int32_t each = (l.along ? dgl_panel_depth(l.tile) : l.tile) / DGL_QUAD, gap = DGL_THREADS / each;
  const int32_t item = dgl_thread() / each, quad = dgl_thread() % each;
  const int32_t first = l.along ? f->first : from, items = (l.along ? f->lines : depth) - first;
  const int32_t start = l.along ? from : f->first, floats = (l.along ? depth : f->lines) - start - quad * DGL_QUAD;
  const float *at[DGL_SHARE];
  if (f->items.table) {
    DGL_UNROLLED for (int32_t s = 0; s < DGL_SHARE; s++) at[s] =
        f->items.table[first + (item + s * gap < items ? item + s * gap : 0)] + f->items.offset;
  } else {
    DGL_UNROLLED for (int32_t s = 0; s < DGL_SHARE; s++) at[s] =
        f->items.base + ((int64_t)first + item + s * gap) * f->items.step;
  }
  DGL_UNROLLED for (int32_t s = 0; s < DGL_SHARE; s++)
      dgl_fetch_quad(&panel[(item + s * gap) * (each + l.along) + quad], at[s] + start + quad * DGL_QUAD,
                     item + s * gap < items ? floats : 0);
}

/* The i-th of the four lines of a patch. Neighbouring patches then read neighbouring banks. */
DGL_SHARED int32_t dgl_line_of(dgl_layout l, int32_t patch, int32_t i) {
  return l.along ? patch + i * (l.tile / DGL_QUAD) : patch * DGL_QUAD + i;
}

typedef struct {
  dgl_quad quad[DGL_QUAD];
} dgl_patch;

/* A patch's lines at the k-th four steps of the depth. */
DGL_SHARED dgl_patch dgl_read_patch(const dgl_quad *panel, dgl_layout l, int32_t patch, int32_t k) {
  dgl_patch p;
  DGL_UNROLLED for (int32_t i = 0; i < DGL_QUAD; i++) p.quad[i] =
      l.along ? panel[dgl_line_of(l, patch, i) * (dgl_panel_depth(l.tile) / DGL_QUAD + 1) + k]
              : panel[(k * DGL_QUAD + i) * (l.tile / DGL_QUAD) + patch];
  return p;
}

DGL_SHARED float dgl_element_of(const dgl_patch *p, dgl_layout l, int32_t line, int32_t step) {
  return l.along ? p->quad[line].at[step] : p->quad[step].at[line];
}

DGL_SHARED void dgl_multiply_patches(dgl_patch *sum, dgl_patch a, dgl_layout of_a, dgl_patch x, dgl_layout of_x) {
  DGL_UNROLLED for (int32_t k = 0; k < DGL_QUAD; k++) {
    DGL_UNROLLED for (int32_t j = 0; j < DGL_QUAD; j++) {
      DGL_UNROLLED for (int32_t i = 0; i < DGL_QUAD; i++) sum->quad[j].at[i] +=
          dgl_element_of(&a, of_a, i, k) * dgl_element_of(&x, of_x, j, k);
    }
  }
}

/* In place of a last pair of panels come the tile's addend and the addresses of its columns of y. */
DGL_SHARED void dgl_fetch_ending(dgl_quad *ending, const dgl_gemm *p, int32_t tile, int32_t row, int32_t column) {
  const int32_t side = tile / DGL_QUAD, me = dgl_thread(), columns = p->columns - column;
  float *y = me < tile && me < columns ? dgl_item(&p->y, column + me) : NULL;
  DGL_UNROLLED for (int32_t first = 0; first < tile * side; first += DGL_THREADS) {
    int32_t e = first + me, i = e % side * DGL_QUAD, j = e / side;
    bool inside = j < columns && dgl_span_exists(&p->addend);
    if (j < tile)
      dgl_fetch_quad(&ending[e], inside ? dgl_item(&p->addend, column + j) + row + i : NULL,
                     inside ? p->rows - row - i : 0);
  }
  if (me < tile) ((float **)(ending + DGL_PANEL_ROOM))[me] = y;
}

/* Adds the groups' tiles to the addend, in order. */
DGL_SHARED void dgl_finish_tile(const dgl_quad *ending, const dgl_quad *sums, const dgl_gemm *p, int32_t tile,
                                int32_t row) {
  const int32_t side = tile / DGL_QUAD, groups = DGL_THREADS / (side * side);
  for (int32_t e = dgl_thread(); e < tile * side; e += DGL_THREADS) {
    int32_t i = e % side * DGL_QUAD;
    float *y = ((float *const *)(ending + DGL_PANEL_ROOM))[e / side];
    dgl_quad total = ending[e];
    DGL_UNROLLED for (int32_t g = 0; g < groups; g++) total = dgl_add_quads(total, sums[g * tile * side + e]);
    if (y) dgl_store_quad(y + row + i, total, p->rows - row - i);
  }
}

DGL_SHARED void dgl_multiply_tile(const dgl_gemm *p, dgl_layout of_a, dgl_layout of_x, int32_t row, int32_t column) {
  const int32_t tile = of_a.tile, side = tile / DGL_QUAD, groups = DGL_THREADS / (side * side), depth = p->depth;
  const int32_t group = dgl_thread() / (side * side), patch = dgl_thread() % (side * side);
  const int32_t down = patch / 2 % side, across = patch / (2 * side) * 2 + patch % 2; /* lanes share reads in pairs */
  const dgl_factor a = {p->a, row, p->rows}, x = {p->x, column, p->columns};
  dgl_patch sum = {{{{0.0f}}}};
  dgl_block_sync(); /* with those still at the last tile */
  int32_t pair = 0;
  for (int64_t next = 0, from = -dgl_panel_depth(tile); from < depth; from = next, next += dgl_panel_depth(tile)) {
    const dgl_quad *ready = dgl_work() + pair * 2 * DGL_PANEL_ROOM;
    dgl_quad *coming = dgl_work() + (pair ^= 1) * 2 * DGL_PANEL_ROOM;
    if (next < depth) {
      dgl_fetch_panel(coming, &a, of_a, (int32_t)next, depth);
      dgl_fetch_panel(coming + DGL_PANEL_ROOM, &x, of_x, (int32_t)next, depth);
    } else {
      dgl_fetch_ending(coming, p, tile, row, column);
    }
    if (from >= 0) {
      int32_t steps = ((int32_t)((next < depth ? next : depth) - from) + DGL_QUAD - 1) / DGL_QUAD;
      DGL_PARTLY_UNROLLED for (int32_t k = group; k < steps; k += groups)
          dgl_multiply_patches(&sum, dgl_read_patch(ready, of_a, down, k), of_a,
                               dgl_read_patch(ready + DGL_PANEL_ROOM, of_x, across, k), of_x);
    }
    dgl_await_copies();
    dgl_block_sync();
  }
  dgl_quad *sums = dgl_work() + (pair ^ 1) * 2 * DGL_PANEL_ROOM;
  float *mine = (float *)(sums + group * tile * side);
  DGL_UNROLLED for (int32_t j = 0; j < DGL_QUAD; j++) {
    DGL_UNROLLED for (int32_t i = 0; i < DGL_QUAD; i++)
        mine[dgl_line_of(of_x, across, j) * tile + dgl_line_of(of_a, down, i)] = sum.quad[j].at[i];
  }
  dgl_block_sync();
  dgl_finish_tile(dgl_work() + pair * 2 * DGL_PANEL_ROOM, sums, p, tile, row);
}

/* The tiles of all the task's products are numbered in one run. */
DGL_SHARED dgl_gemm dgl_product_of(const dgl_task *t, int64_t job) {
  int32_t low = 0, high = t->as.gemms.count;
  while (high - low > 1) {
    int32_t middle = low + (high - low) / 2;
    if (t->as.gemms.list[middle].first_tile <= job)
      low = middle;
    else
      high = middle;
  }
  return low ? t->as.gemms.list[low] : t->as.gemms.first;
}

DGL_SHARED void dgl_multiply_tiles(const dgl_task *t, int32_t tile) {
  const dgl_layout along = {tile, true}, across = {tile, false};
  DGL_EACH_JOB(job, t) {
    const dgl_gemm p = dgl_product_of(t, job);
    dgl_place place = dgl_place_of(job - p.first_tile, (p.rows - 1) / tile + 1);
    int32_t row = (int32_t)place.at * tile, column = (int32_t)place.item * tile;
    if (p.x_by_rows)
      dgl_multiply_tile(&p, across, across, row, column);
    else if (p.a_by_rows)
      dgl_multiply_tile(&p, along, along, row, column);
    else
      dgl_multiply_tile(&p, across, along, row, column);
  }
}

/* A job is a tile. */
DGL_APART void dgl_run_products(const dgl_task *t) {
  if (t->width == DGL_SMALLEST_TILE)
    dgl_multiply_tiles(t, DGL_SMALLEST_TILE);
  else if (t->width == DGL_LARGEST_TILE)
    dgl_multiply_tiles(t, DGL_LARGEST_TILE);
  else
    dgl_multiply_tiles(t, 2 * DGL_SMALLEST_TILE);
}

#endif
