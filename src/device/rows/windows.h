/* Pooling over the windows of an image. */
#ifdef DGL_ROW
DGL_ROW(max_pool)
DGL_ROW(max_pool_slope)
DGL_ROW(mean_pool)
DGL_ROW(mean_pool_slope)
#else

#include "device/row.h"
#include "device/rows/order.h"

/* ---- Pooling. The operands are some channels of the image, those of the result, and for the maximum the cell that
 * each window chose. A cell's channels are neighbours. n holds how many a cell has in all, then an axis for the rows
 * and one for the columns. The slopes always add. ---- */

enum { DGL_POOL_LANES = DGL_GROUP > 1 ? 8 : 1 };

/* How many members of a team share the channels of a window. */
DGL_SHARED int32_t dgl_pool_sharers(const dgl_row *r) { return DGL_GROUP > 1 ? 1 : dgl_row_width(r); }

typedef struct {
  int32_t size, window, stride, places, before;
} dgl_axis;

DGL_SHARED dgl_axis dgl_axis_of(const dgl_row *r, int d) {
  const int32_t *n = d ? r->n + 6 : r->n + 1;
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

/* These work on `lanes` neighbouring channels of the window whose result is at `o`. Its cells are `down` and `across`
 * floats apart. Constant sizes let the loops unroll. */

/* The first of equals. */
DGL_SHARED void dgl_window_best(const dgl_row *r, int32_t o, dgl_window w, int32_t down, int32_t across, int lanes) {
  const float *x = r->p[0];
  int32_t best[DGL_POOL_LANES] = {0}, most[DGL_POOL_LANES] = {0};
  uint32_t bits[DGL_POOL_LANES] = {0};
  DGL_EACH_OWN(k, lanes) most[k] = INT32_MIN;
  for (int32_t p = 0; p < w.rows; p++) {
    for (int32_t q = 0; q < w.columns; q++) {
      DGL_EACH_OWN(k, lanes) {
        int32_t cell = w.corner + p * down + q * across + k, key = dgl_standing(x[cell]);
        int32_t wins = -(int32_t)(key > most[k]); /* a branch would be mispredicted half the time */
        best[k] += (cell - best[k]) & wins;
        bits[k] ^= (dgl_float_bits(x[cell]) ^ bits[k]) & (uint32_t)wins;
        most[k] = key > most[k] ? key : most[k];
      }
    }
  }
  DGL_EACH_OWN(k, lanes) r->p[1][o + k] = lanes > 1 ? dgl_bits_float(bits[k]) : x[best[k]];
  DGL_EACH_OWN(k, lanes) dgl_keep_position(r->p[2], o + k, best[k]);
}

DGL_SHARED void dgl_window_mean(const dgl_row *r, int32_t o, dgl_window w, int32_t down, int32_t across, int lanes) {
  double total[DGL_POOL_LANES] = {0};
  for (int32_t q = 0; q < w.columns; q++)
    for (int32_t p = 0; p < w.rows; p++)
      DGL_EACH_OWN(k, lanes) total[k] += r->p[0][w.corner + p * down + q * across + k];
  DGL_EACH_OWN(k, lanes) r->p[1][o + k] = (float)total[k] / (float)(w.rows * w.columns);
}

DGL_SHARED void dgl_window_share(const dgl_row *r, int32_t o, dgl_window w, int32_t down, int32_t across, int lanes) {
  float share[DGL_POOL_LANES] = {0};
  DGL_EACH_OWN(k, lanes) share[k] = r->p[1][o + k] / (float)(w.rows * w.columns);
  for (int32_t q = 0; q < w.columns; q++)
    for (int32_t p = 0; p < w.rows; p++)
      DGL_EACH_OWN(k, lanes) r->p[0][w.corner + p * down + q * across + k] += share[k];
}

DGL_SHARED void dgl_window_credit(const dgl_row *r, int32_t o) { r->p[0][dgl_kept_position(r->p[2], o)] += r->p[1][o]; }

typedef enum { DGL_POOL_BEST, DGL_POOL_MEAN, DGL_POOL_SHARE, DGL_POOL_CREDIT } dgl_pool_job;

DGL_SHARED void dgl_window_do(const dgl_row *r, dgl_pool_job job, int32_t o, dgl_window w, int32_t k, int lanes) {
  int32_t down = r->n[0], across = dgl_axis_of(r, 0).size * down;
  w.corner = w.corner * down + k;
  o = o * down + k;
  if (job == DGL_POOL_BEST) dgl_window_best(r, o, w, down, across, lanes);
  if (job == DGL_POOL_MEAN) dgl_window_mean(r, o, w, down, across, lanes);
  if (job == DGL_POOL_SHARE) dgl_window_share(r, o, w, down, across, lanes);
  for (int l = 0; job == DGL_POOL_CREDIT && l < lanes; l++) dgl_window_credit(r, o + l);
}

/* The channels from k on that fall to one member. */
DGL_SHARED void dgl_window_channels(const dgl_row *r, dgl_pool_job job, int32_t o, dgl_window w, int32_t k) {
  int32_t channels = dgl_row_width(r);
  for (; DGL_POOL_LANES > 1 && k + DGL_POOL_LANES <= channels; k += DGL_POOL_LANES)
    dgl_window_do(r, job, o, w, k, DGL_POOL_LANES);
  for (; DGL_POOL_LANES > 1 && k + DGL_POOL_LANES / 2 <= channels; k += DGL_POOL_LANES / 2)
    dgl_window_do(r, job, o, w, k, DGL_POOL_LANES / 2);
  for (; k < channels; k += dgl_pool_sharers(r)) dgl_window_do(r, job, o, w, k, 1);
}

/* Does a job for the windows from (top, left) on that lie a whole number of skips apart. */
DGL_SHARED void dgl_pool_windows(const dgl_row *r, dgl_pool_job job, int32_t top, int32_t left, int32_t skip_down,
                                 int32_t skip_across) {
  dgl_axis down = dgl_axis_of(r, 0), across = dgl_axis_of(r, 1);
  int32_t rows = (down.places - top - 1) / skip_down + 1, columns = (across.places - left - 1) / skip_across + 1;
  int32_t sharers = dgl_pool_sharers(r);
  DGL_EACH_APART(t, rows * columns * sharers) {
    int32_t i = top + t / sharers % rows * skip_down, j = left + t / sharers / rows * skip_across;
    dgl_window w = dgl_window_at(down, across, i, j), square = {w.corner, 2, 2};
    if (job != DGL_POOL_CREDIT && w.rows == 2 && w.columns == 2)
      dgl_window_channels(r, job, i + j * down.places, square, t % sharers);
    else
      dgl_window_channels(r, job, i + j * down.places, w, t % sharers);
  }
}

DGL_SHARED void dgl_row_max_pool(const dgl_row *r) { dgl_pool_windows(r, DGL_POOL_BEST, 0, 0, 1, 1); }
DGL_SHARED void dgl_row_mean_pool(const dgl_row *r) { dgl_pool_windows(r, DGL_POOL_MEAN, 0, 0, 1, 1); }

/* Windows this many places apart do not overlap. */
DGL_SHARED int32_t dgl_axis_period(dgl_axis a) {
  int32_t period = (a.window - 1) / a.stride + 1;
  return period < a.places ? period : a.places;
}

/* Takes the windows in rounds, within which none overlap, so that the order of each cell's sum is fixed. */
DGL_SHARED void dgl_pool_slope(const dgl_row *r, dgl_pool_job job) {
  int32_t skip_down = dgl_axis_period(dgl_axis_of(r, 0)), skip_across = dgl_axis_period(dgl_axis_of(r, 1));
  if (job == DGL_POOL_CREDIT && (DGL_GROUP > 1 || skip_down * skip_across == 1)) { /* no two members meet */
    int32_t sharers = dgl_pool_sharers(r), windows = dgl_axis_of(r, 0).places * dgl_axis_of(r, 1).places;
    DGL_EACH_APART(t, windows * sharers) {
      for (int32_t k = t % sharers; k < dgl_row_width(r); k += sharers) dgl_window_credit(r, t / sharers * r->n[0] + k);
    }
    return;
  }
  for (int32_t round = 0; round < skip_down * skip_across; round++) {
    dgl_pool_windows(r, job, round % skip_down, round / skip_down, skip_down, skip_across);
    dgl_team_sync();
  }
}

DGL_SHARED void dgl_row_max_pool_slope(const dgl_row *r) { dgl_pool_slope(r, DGL_POOL_CREDIT); }
DGL_SHARED void dgl_row_mean_pool_slope(const dgl_row *r) { dgl_pool_slope(r, DGL_POOL_SHARE); }

#endif
