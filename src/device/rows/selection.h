/* Choosing elements: by index, or the k largest. It builds on statistics.h. */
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
#include "device/rows/order.h"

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
  if (picks >= lines || picks >= 8) {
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

/* ---- The k largest. They are kept as ranks, in a heap whose root is the least. ---- */

/* Puts `rank` into the hole at `node` of a heap of `count`, and lets it sink. */
DGL_SHARED void dgl_sink(int64_t *heap, int32_t count, ptrdiff_t node, int64_t rank) {
  for (ptrdiff_t child; (child = 2 * node + 1) < count; node = child) {
    int64_t left = heap[child], right = heap[child + (child + 1 < count)], least = right < left ? right : left;
    if (least >= rank) break;
    heap[node] = least;
    child += right < left;
  }
  heap[node] = rank;
}

DGL_SHARED void dgl_make_heap(int64_t *heap, int32_t count) {
  for (int32_t node = count / 2; node-- > 0;) dgl_sink(heap, count, node, heap[node]);
}

/* Leaves the greatest first. */
DGL_SHARED void dgl_sort_heap(int64_t *heap, int32_t count) {
  while (--count > 0) {
    int64_t least = heap[0];
    dgl_sink(heap, count, 0, heap[count]);
    heap[count] = least;
  }
}

/* Few runs of a long line can change its ranking, and this test vectorises. */
enum { DGL_RANKED_RUN = 32 };

DGL_SHARED bool dgl_run_exceeds(const float *x, int32_t standing) {
  int32_t above = 0;
  for (int32_t i = 0; i < DGL_RANKED_RUN; i++) above += dgl_standing(x[i]) > standing;
  return above > 0;
}

/* Makes a heap of the k largest among x[0], x[step], ... */
DGL_SHARED void dgl_find_largest(const float *x, ptrdiff_t step, int32_t length, int64_t *heap, int32_t k) {
  for (int32_t t = 0; t < k; t++) heap[t] = dgl_rank(x[t * step], t);
  dgl_make_heap(heap, k);
  int32_t least = dgl_ranked_standing(heap[0]);
  for (int32_t t = k; t < length; t++) {
    if (step == 1 && t % DGL_RANKED_RUN == 0 && length - t >= DGL_RANKED_RUN && !dgl_run_exceeds(x + t, least))
      t += DGL_RANKED_RUN - 1;
    if (dgl_standing(x[t * step]) <= least) continue;
    dgl_sink(heap, k, 0, dgl_rank(x[t * step], t));
    least = dgl_ranked_standing(heap[0]);
  }
}

DGL_SHARED void dgl_take_largest(const dgl_row *r, int32_t line, int32_t j, int32_t t) {
  int32_t lines = r->n[0], position = line + t * lines;
  r->p[1][line + j * lines] = r->p[0][position];
  dgl_keep_position(r->p[2], line * r->n[1] + j, position);
}

/* x, y, saved, and room for a rank of each element of y. x is n[0] interleaved lines of index[0] elements, and y keeps
 * n[1] of each. Always sets y. */
DGL_SHARED void dgl_row_k_largest(const dgl_row *r) {
  int32_t lines = r->n[0], k = r->n[1], length = r->index[0];
  if (k == 1 && lines > 1) {
    DGL_EACH_GROUP(start, size, lines) {
      int32_t winner[DGL_GROUP];
      dgl_group_winners(r->p[0] + start, size, lines, length, 1.0f, winner);
      for (int32_t l = 0; l < size; l++) dgl_take_largest(r, start + l, 0, winner[l]);
    }
    return;
  }
  DGL_EACH_APART(l, lines) {
    int64_t *heap = (int64_t *)r->p[3] + (ptrdiff_t)l * k;
    dgl_find_largest(r->p[0] + l, lines, length, heap, k);
    for (int32_t j = 0; j < k; j++) heap[j] = dgl_rank(0.0f, dgl_ranked_position(heap[j]));
    dgl_make_heap(heap, k);
    dgl_sort_heap(heap, k);
    for (int32_t j = 0; j < k; j++) dgl_take_largest(r, l, j, dgl_ranked_position(heap[j]));
  }
}

/* dx, dy, saved, with the same n. Always adds. */
DGL_SHARED void dgl_row_k_largest_slope(const dgl_row *r) {
  int32_t lines = r->n[0], k = r->n[1];
  DGL_EACH(l, lines) {
    for (int32_t j = 0; j < k; j++) r->p[0][dgl_kept_position(r->p[2], l * k + j)] += r->p[1][l + j * lines];
  }
}

/* x of n[0] elements; y: the n[1] largest, then their indices from 1; and room for their ranks. Always sets y. */
DGL_SHARED void dgl_row_top_k(const dgl_row *r) {
  if (!dgl_team_leads()) return;
  const float *x = r->p[0];
  float *y = r->p[1];
  int64_t *heap = (int64_t *)r->p[2];
  int32_t k = r->n[1];
  dgl_find_largest(x, 1, r->n[0], heap, k);
  dgl_sort_heap(heap, k);
  for (int32_t j = 0; j < k; j++) {
    int32_t at = dgl_ranked_position(heap[j]);
    y[j] = x[at];
    y[k + j] = (float)(at + 1);
  }
}

/* dx, dy, y, with n[0] = k. Always adds. */
DGL_SHARED void dgl_row_top_k_slope(const dgl_row *r) {
  DGL_EACH(j, r->n[0]) r->p[0][(int32_t)r->p[2][r->n[0] + j] - 1] += r->p[1][j];
}

#endif
