/* Softmax, its logarithm and its loss, over n[0] elements. Exponents are taken of x less its maximum, so they cannot
 * overflow and large logits lose no accuracy. */
#ifdef DGL_ROW
DGL_ROW(softmax)
DGL_ROW(softmax_slope)
DGL_ROW(log_softmax)
DGL_ROW(log_softmax_slope)
DGL_ROW(pick_loss)
DGL_ROW(pick_loss_slope)
#else

#include "device/row.h"

DGL_SHARED float dgl_row_exp_sum(const float *x, int32_t n, float most) {
  float total = 0.0f;
  if (n < DGL_SHORT_ROW) {
    for (int32_t i = 0; i < n; i++) total += dgl_exp(x[i] - most);
    return total;
  }
  DGL_EACH_SUM(i, n, total) total += dgl_exp(x[i] - most);
  return dgl_team_sum(total);
}

/* x, y. Always sets y. */
DGL_SHARED void dgl_row_softmax(const dgl_row *r) {
  const float *x = r->p[0];
  float *y = r->p[1];
  int32_t n = r->n[0];
  float most = dgl_row_largest(x, n), total = 0.0f;
  dgl_team_sync(); /* y may be x */
  DGL_EACH_SUM(i, n, total) total += y[i] = dgl_exp(x[i] - most);
  float share = 1.0f / dgl_team_sum(total);
  DGL_EACH(i, n) y[i] *= share;
}

/* y, dy, dx. */
DGL_SHARED void dgl_row_softmax_slope(const dgl_row *r) {
  const float *y = r->p[0], *dy = r->p[1];
  int32_t n = r->n[0];
  float mean = 0.0f;
  DGL_EACH_SUM(i, n, mean) mean += y[i] * dy[i];
  mean = dgl_team_sum(mean);
  DGL_EACH(i, n) dgl_row_put(r, 2, i, y[i] * (dy[i] - mean));
}

/* x, y. Always sets y. */
DGL_SHARED void dgl_row_log_softmax(const dgl_row *r) {
  const float *x = r->p[0];
  float *y = r->p[1];
  int32_t n = r->n[0];
  float most = dgl_row_largest(x, n), log_total = dgl_log(dgl_row_exp_sum(x, n, most));
  DGL_EACH(i, n) y[i] = (x[i] - most) - log_total;
}

/* y, dy, dx. */
DGL_SHARED void dgl_row_log_softmax_slope(const dgl_row *r) {
  const float *y = r->p[0], *dy = r->p[1];
  int32_t n = r->n[0];
  float total = 0.0f;
  DGL_EACH_SUM(i, n, total) total += dy[i];
  total = dgl_team_sum(total);
  DGL_EACH(i, n) dgl_row_put(r, 2, i, dy[i] - total * dgl_exp(y[i]));
}

/* x, y, saved. Sets y[0] = ln Σ eˣ - x[index[0]], and saves two numbers for the slope. */
DGL_SHARED void dgl_row_pick_loss(const dgl_row *r) {
  const float *x = r->p[0];
  float *y = r->p[1], *saved = r->p[2];
  float most = dgl_row_largest(x, r->n[0]), total = dgl_row_exp_sum(x, r->n[0], most);
  if (!dgl_team_leads()) return;
  y[0] = dgl_log(total) + (most - x[r->index[0]]);
  saved[0] = most;
  saved[1] = 1.0f / total;
}

/* x, saved, dy, dx. */
DGL_SHARED void dgl_row_pick_loss_slope(const dgl_row *r) {
  const float *x = r->p[0];
  float most = r->p[1][0], share = r->p[1][1], dy = r->p[2][0];
  int32_t n = r->n[0], picked = r->index[0];
  DGL_EACH(i, n) dgl_row_put(r, 3, i, dy * (share * dgl_exp(x[i] - most) - (i == picked ? 1.0f : 0.0f)));
}

#endif
