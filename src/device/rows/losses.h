/* Losses of n[0] scores against a class, a distribution or a count. Each sets y[0]. They build on softmax.h.
 *
 * The cross entropies save the maximum and the sum of exponentials apart: a gradient rebuilt from their rounded total
 * is off by 4e-4 at logits of 1e4. Their k[0] is the smoothing. */
#ifdef DGL_ROW
DGL_ROW(pick_loss)
DGL_ROW(pick_loss_slope)
DGL_ROW(soft_loss)
DGL_ROW(soft_loss_slope)
DGL_ROW(sparsemax_loss)
DGL_ROW(sparsemax_loss_slope)
DGL_ROW(hinge)
DGL_ROW(hinge_slope)
DGL_ROW(poisson)
DGL_ROW(poisson_slope)
#else

#include "device/row.h"
#include "device/special.h"

/* x, y, saved. The target is index[0]. */
DGL_SHARED void dgl_row_pick_loss(const dgl_row *r) {
  const float *x = r->p[0];
  float *y = r->p[1], *saved = r->p[2], smoothing = r->k[0];
  int32_t n = r->n[0];
  float most = dgl_row_largest(x, n), total = dgl_row_exp_sum(x, n, most), gap = most - x[r->index[0]];
  if (smoothing != 0.0f) {
    float gaps = 0.0f;
    DGL_EACH_SUM(i, n, gaps) gaps += most - x[i];
    gap = dgl_weighted(gap, 1.0f - smoothing) + smoothing * (dgl_team_sum(gaps) / (float)n);
  }
  if (!dgl_team_leads()) return;
  y[0] = dgl_log(total) + gap;
  saved[0] = most;
  saved[1] = 1.0f / total;
}

/* x, saved, dy, dx. */
DGL_SHARED void dgl_row_pick_loss_slope(const dgl_row *r) {
  const float *x = r->p[0];
  int32_t n = r->n[0], picked = r->index[0];
  float most = r->p[1][0], share = r->p[1][1], dy = r->p[2][0], low = r->k[0] / (float)n, high = 1.0f - r->k[0] + low;
  DGL_EACH(i, n) dgl_row_put(r, 3, i, dy * (share * dgl_exp_of_negative(x[i] - most) - (i == picked ? high : low)));
}

/* x, target, y, saved. */
DGL_SHARED void dgl_row_soft_loss(const dgl_row *r) {
  const float *x = r->p[0], *target = r->p[1];
  int32_t n = r->n[0];
  float most = dgl_row_largest(x, n), total = dgl_row_exp_sum(x, n, most), log_total = dgl_log(total);
  float trust = 1.0f - r->k[0], low = r->k[0] / (float)n, loss = 0.0f;
  DGL_EACH_SUM(i, n, loss) loss += dgl_weighted((most - x[i]) + log_total, trust * target[i] + low);
  loss = dgl_team_sum(loss);
  if (!dgl_team_leads()) return;
  r->p[2][0] = loss;
  r->p[3][0] = most;
  r->p[3][1] = total;
}

/* x, target, saved, dy, and the gradients of the first two, either of which may be absent. */
DGL_SHARED void dgl_row_soft_loss_slope(const dgl_row *r) {
  const float *x = r->p[0], *target = r->p[1];
  int32_t n = r->n[0];
  float most = r->p[2][0], total = r->p[2][1], dy = r->p[3][0], trust = 1.0f - r->k[0], low = r->k[0] / (float)n;
  if (r->p[4]) {
    float mass = 0.0f;
    DGL_EACH_SUM(i, n, mass) mass += target[i];
    float share = (trust * dgl_team_sum(mass) + r->k[0]) / total;
    DGL_EACH(i, n) dgl_row_put(r, 4, i, dy * (share * dgl_exp_of_negative(x[i] - most) - (trust * target[i] + low)));
  }
  if (r->p[5]) {
    float log_total = dgl_log(total);
    DGL_EACH(i, n) dgl_row_put(r, 5, i, dgl_weighted((most - x[i]) + log_total, dy * trust));
  }
}

/* x, y, saved. The indices are the support. x is taken less its maximum, which p - q, summing to 0, does not notice. */
DGL_SHARED void dgl_row_sparsemax_loss(const dgl_row *r) {
  const float *x = r->p[0];
  int32_t n = r->n[0];
  float most = dgl_row_largest(x, n), threshold = dgl_sparse_threshold(x, n, most), squares = 0.0f, gaps = 0.0f;
  DGL_EACH_SUM(i, n, squares) {
    float p = dgl_sparse_share(x[i], most, threshold);
    squares += p * p;
  }
  DGL_EACH_SUM(j, r->indices, gaps) gaps += most - x[r->index[j]];
  squares = dgl_team_sum(squares);
  gaps = dgl_team_sum(gaps);
  if (!dgl_team_leads()) return;
  /* p · x is Σ p² plus the threshold. */
  r->p[1][0] = dgl_at_least(threshold + 0.5f * squares + (gaps + 0.5f) / (float)r->indices, 0.0f);
  r->p[2][0] = most;
  r->p[2][1] = threshold;
}

/* x, saved, dy, dx. */
DGL_SHARED void dgl_row_sparsemax_loss_slope(const dgl_row *r) {
  const float *x = r->p[0];
  float most = r->p[1][0], threshold = r->p[1][1], dy = r->p[2][0], *dx = r->p[3];
  DGL_EACH(i, r->n[0]) dgl_row_put(r, 3, i, dy * dgl_sparse_share(x[i], most, threshold));
  dgl_team_sync();
  DGL_EACH(j, r->indices) dx[r->index[j]] -= dy / (float)r->indices;
}

DGL_SHARED float dgl_hinge_term(const float *x, int32_t i, int32_t right, float score, float margin) {
  return dgl_kept(dgl_at_least((x[i] - score) + margin, 0.0f), i != right);
}

/* x, y. The right class is index[0], and the margin k[0]. */
DGL_SHARED void dgl_row_hinge(const dgl_row *r) {
  const float *x = r->p[0];
  int32_t n = r->n[0], right = r->index[0];
  float score = x[right], margin = r->k[0], total = 0.0f;
  DGL_EACH_SUM(i, n, total) total += dgl_hinge_term(x, i, right, score, margin);
  total = dgl_team_sum(total);
  if (dgl_team_leads()) r->p[1][0] = total;
}

/* x, dy, dx. */
DGL_SHARED void dgl_row_hinge_slope(const dgl_row *r) {
  const float *x = r->p[0];
  int32_t n = r->n[0], right = r->index[0], rivals = 0;
  float score = x[right], margin = r->k[0], dy = r->p[1][0];
  DGL_EACH_SUM(i, n, rivals) {
    bool rival = dgl_hinge_term(x, i, right, score, margin) > 0.0f;
    dgl_row_put(r, 2, i, dgl_kept(dy, rival));
    rivals += rival;
  }
  rivals = dgl_team_sum(rivals);
  if (dgl_team_leads()) r->p[2][right] -= dy * (float)rivals;
}

DGL_SHARED double dgl_log_factorial(int32_t count) {
  if (count > 12) return dgl_log_gamma(count + 1.0);
  int32_t product = 1;
  for (int32_t factor = 2; factor <= 12; factor++) product *= factor <= count ? factor : 1;
  return log((double)product);
}

/* x, y, and the slope. The count is index[0]. In doubles, since for a large count the terms nearly cancel. */
DGL_SHARED void dgl_row_poisson(const dgl_row *r) {
  double x = r->p[0][0];
  int32_t count = r->index[0];
  if (!dgl_team_leads()) return;
  double rate = exp(x);
  r->p[1][0] = (float)(rate - (count ? count * x : 0.0) + dgl_log_factorial(count));
  r->p[2][0] = (float)(rate - count);
}

/* The slope, dy, dx. */
DGL_SHARED void dgl_row_poisson_slope(const dgl_row *r) {
  if (dgl_team_leads()) dgl_row_put(r, 2, 0, r->p[1][0] * r->p[0][0]);
}

#endif
