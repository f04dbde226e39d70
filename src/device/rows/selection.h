/* Choosing elements: by index, or the k largest. */
#ifdef DGL_ROW
DGL_ROW(one_hot)
DGL_ROW(gather)
DGL_ROW(gather_slope)
DGL_ROW(k_largest)
DGL_ROW(k_largest_slope)
DGL_ROW(top_k)
DGL_ROW(top_k_slope)
#else

#include "device/row.h"

/* y, of n[0] elements. Always sets it. */
DGL_SHARED void dgl_row_one_hot(const dgl_row *r) {
  float *y = r->p[0];
  int32_t hot = r->index[0];
  DGL_EACH(i, r->n[0]) y[i] = i == hot ? 1.0f : 0.0f;
}

/* ---- Gathering. x is n[1] lines of n[3] floats, and each line of y is n[2] slices of n[0] floats from its line of x.
 * Slices of one float get loops of their own, which vectorise. ---- */

DGL_SHARED void dgl_gather_slices(const dgl_row *r, ptrdiff_t slice) {
  const float *x = r->p[0];
  float *y = r->p[1];
  const int32_t *index = r->index;
  int32_t lines = r->n[1], picks = r->n[2];
  ptrdiff_t x_line = r->n[3], y_line = picks * slice;
  if (picks >= lines || picks >= DGL_SHORT_ROW) {
    for (int32_t l = 0; l < lines; l++, x += x_line, y += y_line) {
      DGL_EACH(j, picks) {
        for (ptrdiff_t e = 0; e < slice; e++) y[j * slice + e] = x[index[j] * slice + e];
      }
    }
    return;
  }
  for (int32_t j = 0; j < picks; j++) {
    DGL_EACH(l, lines) {
      for (ptrdiff_t e = 0; e < slice; e++) y[l * y_line + j * slice + e] = x[l * x_line + index[j] * slice + e];
    }
  }
}

/* x, y. Always sets y. */
DGL_SHARED void dgl_row_gather(const dgl_row *r) {
  if (r->n[0] == 1)
    dgl_gather_slices(r, 1);
  else
    dgl_gather_slices(r, r->n[0]);
}

/* Indices may repeat, so a line is one member's work. */
DGL_SHARED void dgl_scatter_slices(const dgl_row *r, ptrdiff_t slice) {
  const float *dy = r->p[1];
  int32_t lines = r->n[1], picks = r->n[2];
  ptrdiff_t x_line = r->n[3], y_line = picks * slice;
  for (const int32_t *index = r->index; index < r->index + r->indices; index += picks, dy += lines * y_line) {
    DGL_EACH(l, lines) {
      float *dx = r->p[0] + l * x_line;
      for (int32_t j = 0; j < picks; j++)
        for (ptrdiff_t e = 0; e < slice; e++) dx[index[j] * slice + e] += dy[l * y_line + j * slice + e];
    }
  }
}

/* dx, and the dy of every item that shares it, one after another as their indices are. Always adds. */
DGL_SHARED void dgl_row_gather_slope(const dgl_row *r) {
  if (r->n[0] == 1)
    dgl_scatter_slices(r, 1);
  else
    dgl_scatter_slices(r, r->n[0]);
}

/* ---- The k largest ---- */

/* An integer in the order of the floats. The two zeros are equal, and a NaN beats all, so that it is never lost. */
DGL_SHARED int32_t dgl_sort_key(float x) {
  int32_t bits = (int32_t)dgl_float_bits(x), magnitude = bits & INT32_MAX, sign = bits >> 31;
  return magnitude > 0x7f800000 ? INT32_MAX : (magnitude ^ sign) - sign;
}

/* Positions are saved as the bits of floats, whose values would be inexact past 2²⁴. */
DGL_SHARED void dgl_keep_position(float *saved, int32_t i, int32_t at) { saved[i] = dgl_bits_float((uint32_t)at); }
DGL_SHARED int32_t dgl_kept_position(const float *saved, int32_t i) { return (int32_t)dgl_float_bits(saved[i]); }

/* The root of the heap is the position to give up first: the least in x, or without x, and among equals, the last. */
DGL_SHARED bool dgl_goes_first(const float *x, int32_t a, int32_t b) {
  int32_t key_a = x ? dgl_sort_key(x[a]) : 0, key_b = x ? dgl_sort_key(x[b]) : 0;
  return key_a != key_b ? key_a < key_b : a > b;
}

/* Puts `position` into the hole at `node` of a heap of `count`, and lets it sink. */
DGL_SHARED void dgl_sink(const float *x, float *heap, int32_t count, int32_t node, int32_t position) {
  while (node < count / 2) {
    int32_t child = 2 * node + 1;
    child += child + 1 < count && dgl_goes_first(x, dgl_kept_position(heap, child + 1), dgl_kept_position(heap, child));
    if (!dgl_goes_first(x, dgl_kept_position(heap, child), position)) break;
    dgl_keep_position(heap, node, dgl_kept_position(heap, child));
    node = child;
  }
  dgl_keep_position(heap, node, position);
}

DGL_SHARED void dgl_make_heap(const float *x, float *heap, int32_t count) {
  for (int32_t node = count / 2; node-- > 0;) dgl_sink(x, heap, count, node, dgl_kept_position(heap, node));
}

/* Few runs of a long line can change its ranking, and this test vectorises. */
enum { DGL_RANKED_RUN = 32 };

DGL_SHARED bool dgl_run_exceeds(const float *x, int32_t key) {
  int32_t above = 0;
  for (int32_t i = 0; i < DGL_RANKED_RUN; i++) above += dgl_sort_key(x[i]) > key;
  return above > 0;
}

/* Leaves in `heap` the positions of the k largest among start, start + step, ... */
DGL_SHARED void dgl_find_largest(const float *x, int32_t start, int32_t step, int32_t length, float *heap, int32_t k) {
  for (int32_t t = 0; t < k; t++) dgl_keep_position(heap, t, start + t * step);
  dgl_make_heap(x, heap, k);
  int32_t least = dgl_sort_key(x[dgl_kept_position(heap, 0)]);
  for (int32_t t = k; t < length; t++) {
    if (step == 1 && t % DGL_RANKED_RUN == 0 && length - t >= DGL_RANKED_RUN && !dgl_run_exceeds(x + start + t, least))
      t += DGL_RANKED_RUN - 1;
    if (dgl_sort_key(x[start + t * step]) <= least) continue;
    dgl_sink(x, heap, k, 0, start + t * step);
    least = dgl_sort_key(x[dgl_kept_position(heap, 0)]);
  }
}

/* Sorts positions by falling x, or without x, in rising order. */
DGL_SHARED void dgl_sort_positions(const float *x, float *heap, int32_t k) {
  dgl_make_heap(x, heap, k);
  for (int32_t count = k - 1; count > 0; count--) {
    int32_t last = dgl_kept_position(heap, 0);
    dgl_sink(x, heap, count, 0, dgl_kept_position(heap, count));
    dgl_keep_position(heap, count, last);
  }
}

/* x, y, saved. x is n[0] interleaved lines of index[0] elements, and y keeps n[1] of each. Always sets y. */
DGL_SHARED void dgl_row_k_largest(const dgl_row *r) {
  const float *x = r->p[0];
  int32_t lines = r->n[0], k = r->n[1];
  DGL_EACH(l, lines) {
    float *positions = r->p[2] + (ptrdiff_t)l * k;
    dgl_find_largest(x, l, lines, r->index[0], positions, k);
    dgl_sort_positions(NULL, positions, k);
    for (int32_t j = 0; j < k; j++) r->p[1][l + j * lines] = x[dgl_kept_position(positions, j)];
  }
}

/* dx, dy, saved, with the same n. Always adds. */
DGL_SHARED void dgl_row_k_largest_slope(const dgl_row *r) {
  int32_t lines = r->n[0], k = r->n[1];
  DGL_EACH(l, lines) {
    for (int32_t j = 0; j < k; j++) r->p[0][dgl_kept_position(r->p[2], l * k + j)] += r->p[1][l + j * lines];
  }
}

/* x of n[0] elements, and y: the n[1] largest, then their indices from 1. Always sets y. */
DGL_SHARED void dgl_row_top_k(const dgl_row *r) {
  if (!dgl_team_leads()) return;
  const float *x = r->p[0];
  int32_t k = r->n[1];
  float *y = r->p[1], *positions = y + k;
  dgl_find_largest(x, 0, 1, r->n[0], positions, k);
  dgl_sort_positions(x, positions, k);
  for (int32_t j = 0; j < k; j++) {
    int32_t at = dgl_kept_position(positions, j);
    y[j] = x[at];
    positions[j] = (float)(at + 1);
  }
}

/* dx, dy, y, with n[0] = k. Always adds. */
DGL_SHARED void dgl_row_top_k_slope(const dgl_row *r) {
  DGL_EACH(j, r->n[0]) r->p[0][(int32_t)r->p[2][r->n[0] + j] - 1] += r->p[1][j];
}

#endif
