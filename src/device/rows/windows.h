/* Pooling over the windows of an image. */
#ifdef DGL_ROW
DGL_ROW(max_pool)
DGL_ROW(max_pool_slope)
DGL_ROW(mean_pool)
DGL_ROW(mean_pool_slope)
#else

#include "device/row.h"
#include "device/rows/order.h"

/* ---- Pooling. The operands are one channel of the image, that of the result, and for the maximum the cell that each
 * window chose. n holds an axis for the rows and then one for the columns. The slopes always add. ---- */

typedef struct {
  int32_t size, window, stride, places, before;
} dgl_axis;

DGL_SHARED dgl_axis dgl_axis_of(const dgl_row *r, int d) {
  const int32_t *n = d ? r->n + 5 : r->n;
  dgl_axis axis = {n[0], n[1], n[2], n[3], n[4]};
  return axis;
}

/* The part of a window that lies inside the image, which is never empty. */
typedef struct {
  int32_t corner, rows, columns;
} dgl_window;

DGL_SHARED int32_t dgl_window_extent(dgl_axis a, int32_t place, int32_t *start) {
  int32_t from = place * a.stride - a.before, to = from + a.window;
  *start = from > 0 ? from : 0;
  return (to < a.size ? to : a.size) - *start;
}

DGL_SHARED dgl_window dgl_window_at(dgl_axis down, dgl_axis across, int32_t i, int32_t j) {
  int32_t top, left, rows = dgl_window_extent(down, i, &top), columns = dgl_window_extent(across, j, &left);
  dgl_window window = {top + left * down.size, rows, columns};
  return window;
}

/* The cell with the largest key, the first of equals. A constant size lets the loops unroll. */
DGL_SHARED int32_t dgl_window_best(const float *x, int32_t height, int32_t corner, int32_t rows, int32_t columns) {
  int32_t best = corner, most = INT32_MIN;
  for (int32_t p = 0; p < rows; p++) {
    for (int32_t q = 0; q < columns; q++) {
      int32_t cell = corner + p + q * height, key = dgl_standing(x[cell]);
      best += (cell - best) & -(int32_t)(key > most); /* a branch would be mispredicted half the time */
      most = key > most ? key : most;
    }
  }
  return best;
}

DGL_SHARED void dgl_row_max_pool(const dgl_row *r) {
  const float *x = r->p[0];
  float *y = r->p[1], *chosen = r->p[2];
  dgl_axis down = dgl_axis_of(r, 0), across = dgl_axis_of(r, 1);
  DGL_EACH(o, down.places * across.places) {
    dgl_window w = dgl_window_at(down, across, o % down.places, o / down.places);
    int32_t best = w.rows == 2 && w.columns == 2 ? dgl_window_best(x, down.size, w.corner, 2, 2)
                                                 : dgl_window_best(x, down.size, w.corner, w.rows, w.columns);
    y[o] = x[best];
    dgl_keep_position(chosen, o, best);
  }
}

DGL_SHARED void dgl_row_mean_pool(const dgl_row *r) {
  dgl_axis down = dgl_axis_of(r, 0), across = dgl_axis_of(r, 1);
  DGL_EACH(o, down.places * across.places) {
    dgl_window w = dgl_window_at(down, across, o % down.places, o / down.places);
    double total = 0;
    for (int32_t q = 0; q < w.columns; q++)
      for (int32_t p = 0; p < w.rows; p++) total += r->p[0][w.corner + p + q * down.size];
    r->p[1][o] = (float)total / (float)(w.rows * w.columns);
  }
}

DGL_SHARED void dgl_window_add(float *corner, int32_t height, int32_t rows, int32_t columns, float share) {
  for (int32_t q = 0; q < columns; q++)
    for (int32_t p = 0; p < rows; p++) corner[p + q * height] += share;
}

/* Windows this many places apart do not overlap. */
DGL_SHARED int32_t dgl_axis_period(dgl_axis a) {
  int32_t period = (a.window - 1) / a.stride + 1;
  return period < a.places ? period : a.places;
}

/* Takes the windows in rounds, within which none overlap, so that the order of each cell's sum is fixed. */
DGL_SHARED void dgl_pool_slope(const dgl_row *r, bool mean) {
  float *dx = r->p[0];
  const float *dy = r->p[1];
  dgl_axis down = dgl_axis_of(r, 0), across = dgl_axis_of(r, 1);
  int32_t skip_down = dgl_axis_period(down), skip_across = dgl_axis_period(across);
  if (!mean && skip_down == 1 && skip_across == 1) {
    DGL_EACH(o, down.places * across.places) dx[dgl_kept_position(r->p[2], o)] += dy[o];
    return;
  }
  for (int32_t round = 0; round < skip_down * skip_across; round++) {
    int32_t top = round % skip_down, left = round / skip_down;
    int32_t rows = (down.places - top - 1) / skip_down + 1, columns = (across.places - left - 1) / skip_across + 1;
    DGL_EACH(t, rows * columns) {
      int32_t i = top + t % rows * skip_down, j = left + t / rows * skip_across, o = i + j * down.places;
      if (mean) {
        dgl_window w = dgl_window_at(down, across, i, j);
        float share = dy[o] / (float)(w.rows * w.columns);
        if (w.rows == 2 && w.columns == 2)
          dgl_window_add(dx + w.corner, down.size, 2, 2, share);
        else
          dgl_window_add(dx + w.corner, down.size, w.rows, w.columns, share);
      } else {
        dx[dgl_kept_position(r->p[2], o)] += dy[o];
      }
    }
    dgl_team_sync();
  }
}

DGL_SHARED void dgl_row_max_pool_slope(const dgl_row *r) { dgl_pool_slope(r, false); }
DGL_SHARED void dgl_row_mean_pool_slope(const dgl_row *r) { dgl_pool_slope(r, true); }

#endif
