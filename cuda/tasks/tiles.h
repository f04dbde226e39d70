/* Small products, inside the walker. They are thin and deep, so a block takes a small tile of the result and splits
 * the depth among its threads, which keeps many blocks busy and many loads in flight. */
#ifndef DGL_CUDA_TASKS_TILES_H
#define DGL_CUDA_TASKS_TILES_H

#include "grid.h"

/* A group of 16 threads covers the tile with patches of 4 by 4. */
enum { DGL_PATCH = 4, DGL_GROUP = 16, DGL_GROUPS = DGL_THREADS / DGL_GROUP };

typedef float dgl_panel[DGL_THREADS][DGL_PANEL_STEP];

/* panel[which][k][i] = element (first + i, from + k) of a matrix of `lines` by `depth`, or 0 outside it. Its items run
 * along the depth if `along`, else across it; either way neighbouring threads read neighbouring floats. All the loads
 * come before the stores, so that they are in flight together. */
DGL_APART void dgl_load_panel(int32_t which, const dgl_span *matrix, bool along, int32_t first, int32_t lines,
                              int32_t from, int32_t depth) {
  dgl_span m = *matrix;
  int32_t me = dgl_thread(), item = along ? 0 : me / DGL_TILE, at = along ? me : me % DGL_TILE,
          gap = along ? 1 : DGL_GROUPS;
  int32_t first_item = along ? first : from, start = along ? from : first;
  int32_t items = at < (along ? depth : lines) - start ? (along ? lines : depth) - first_item : 0;
  float loaded[DGL_TILE];
  DGL_UNROLLED for (int32_t q = 0; q < DGL_TILE; q++) loaded[q] =
      item + q * gap < items ? dgl_item(&m, first_item + item + q * gap)[start + at] : 0.0f;
  dgl_panel *panel = &dgl_shared()->work.panel[which];
  DGL_UNROLLED for (int32_t q = 0; q < DGL_TILE; q++)(*panel)[along ? at : item + q * gap][along ? q : at] = loaded[q];
}

DGL_SHARED void dgl_multiply_tile(const dgl_gemm *p, int32_t row, int32_t column) {
  dgl_panel *panel = dgl_shared()->work.panel;
  int32_t me = dgl_thread(), group = me / DGL_GROUP, i0 = me % DGL_PATCH * DGL_PATCH,
          j0 = me % DGL_GROUP / DGL_PATCH * DGL_PATCH;
  float sum[DGL_PATCH][DGL_PATCH] = {{0.0f}};
  for (int64_t from = 0; from < p->depth; from += DGL_THREADS) {
    dgl_load_panel(0, &p->a, p->a_by_rows, row, p->rows, (int32_t)from, p->depth);
    dgl_load_panel(1, &p->x, !p->x_by_rows, column, p->columns, (int32_t)from, p->depth);
    dgl_block_sync();
    for (int32_t k = group; k < DGL_THREADS && k < p->depth - from; k += DGL_GROUPS) {
      DGL_UNROLLED for (int32_t j = 0; j < DGL_PATCH; j++) {
        DGL_UNROLLED for (int32_t i = 0; i < DGL_PATCH; i++) sum[j][i] += panel[0][k][i0 + i] * panel[1][k][j0 + j];
      }
    }
    dgl_block_sync();
  }

  /* The groups' tiles go through the first panel, to be added in order. */
  DGL_UNROLLED for (int32_t j = 0; j < DGL_PATCH; j++) {
    DGL_UNROLLED for (int32_t i = 0; i < DGL_PATCH; i++) panel[0][group * DGL_TILE + j0 + j][i0 + i] = sum[j][i];
  }
  dgl_block_sync();
  for (int32_t e = me; e < DGL_TILE * DGL_TILE; e += DGL_THREADS) {
    int32_t i = e % DGL_TILE, j = e / DGL_TILE;
    if (i >= p->rows - row || j >= p->columns - column) continue;
    float total = dgl_span_exists(&p->addend) ? dgl_item(&p->addend, column + j)[row + i] : 0.0f;
    for (int32_t g = 0; g < DGL_GROUPS; g++) total += panel[0][g * DGL_TILE + j][i];
    dgl_item(&p->y, column + j)[row + i] = total;
  }
  dgl_block_sync();
}

/* A job is a tile. The tiles of all the task's products are numbered in one run. */
DGL_APART void dgl_run_products(const dgl_task *t) {
  const dgl_gemm *list = t->as.gemms.list;
  DGL_EACH_JOB(job, t) {
    int32_t low = 0, high = t->as.gemms.count;
    while (high - low > 1) {
      int32_t middle = low + (high - low) / 2;
      if (list[middle].first_tile <= job)
        low = middle;
      else
        high = middle;
    }
    const dgl_gemm *p = &list[low];
    dgl_place tile = dgl_place_of(job - p->first_tile, (p->rows - 1) / DGL_TILE + 1);
    dgl_multiply_tile(p, (int32_t)tile.at * DGL_TILE, (int32_t)tile.item * DGL_TILE);
  }
}

#endif
