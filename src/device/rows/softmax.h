/* Softmax, its logarithm and its relatives, over n[0] elements. Exponents are taken of x less its maximum, so they
 * cannot overflow and large logits lose no accuracy. */
#ifdef DGL_ROW
DGL_ROW(softmax)
DGL_ROW(softmax_slope)
DGL_ROW(slice_softmax)
DGL_ROW(slice_softmax_slope)
DGL_ROW(log_softmax)
DGL_ROW(log_softmax_slope)
DGL_ROW(restricted)
DGL_ROW(restricted_slope)
DGL_ROW(sparsemax)
DGL_ROW(sparsemax_slope)
DGL_ROW(constrained)
DGL_ROW(constrained_slope)
#else

#include <float.h>

#include "device/row.h"

/* x, or else 0 even if x is not finite. A mask, since a branch around a load would keep its loop from vectorising. */
DGL_SHARED float dgl_kept(float x, bool keep) { return dgl_bits_float(dgl_float_bits(x) & (0U - keep)); }

DGL_SHARED void dgl_add_exps(float *part, const float *window, float most, int32_t first) {
  DGL_EACH_OWN(l, DGL_WINDOW) part[l] += dgl_kept(dgl_exp_of_negative(window[l] - most), first == 0 || l >= first);
}

DGL_SHARED float dgl_row_exp_sum(const float *x, int32_t n, float most) {
  float total = 0.0f;
  if (n < DGL_SHORT_ROW) {
    for (int32_t i = 0; i < n; i++) total += dgl_exp_of_negative(x[i] - most);
    return total;
  }
  float part[DGL_WINDOW] = {0};
  DGL_EACH_APART(window, n / DGL_WINDOW) dgl_add_exps(part, x + (ptrdiff_t)window * DGL_WINDOW, most, 0);
  if (n % DGL_WINDOW) dgl_add_exps(part, x + n - DGL_WINDOW, most, DGL_WINDOW - n % DGL_WINDOW);
  for (int half = DGL_WINDOW / 2; half > 0; half /= 2)
    for (int l = 0; l < half; l++) part[l] += part[half + l];
  return dgl_team_sum(part[0]);
}

/* x, y. Always sets y. */
DGL_SHARED void dgl_row_softmax(const dgl_row *r) {
  const float *x = r->p[0];
  float *y = r->p[1];
  int32_t n = r->n[0];
  float most = dgl_row_largest(x, n), total = 0.0f;
  dgl_team_sync(); /* y may be x */
  DGL_EACH_SUM(i, n, total) total += y[i] = dgl_exp_of_negative(x[i] - most);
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

/* The largest of n elements that are `pitch` apart, for each of `size` neighbours. */
DGL_SHARED void dgl_group_largest(const float *x, int32_t size, ptrdiff_t pitch, int32_t n, float *most) {
  DGL_EACH_OWN(i, size) most[i] = x[i];
  for (int32_t j = 1; j < n; j++) DGL_EACH_OWN(i, size) most[i] = dgl_at_least(most[i], x[j * pitch + i]);
}

/* x, y. Across n[1] slices of n[0] elements, or a band of them. Always sets y. */
DGL_SHARED void dgl_row_slice_softmax(const dgl_row *r) {
  int32_t pitch = r->n[0], width = dgl_row_width(r), n = r->n[1];
  DGL_EACH_GROUP(start, size, width) {
    const float *x = r->p[0] + start;
    float *y = r->p[1] + start, most[DGL_GROUP], share[DGL_GROUP];
    double total[DGL_GROUP];
    dgl_group_largest(x, size, pitch, n, most);
    DGL_EACH_OWN(i, size) total[i] = 0;
    for (int32_t j = 0; j < n; j++)
      DGL_EACH_OWN(i, size) total[i] += y[j * pitch + i] = dgl_exp_of_negative(x[j * pitch + i] - most[i]);
    DGL_EACH_OWN(i, size) share[i] = 1.0f / (float)total[i];
    for (int32_t j = 0; j < n; j++) DGL_EACH_OWN(i, size) y[j * pitch + i] *= share[i];
  }
}

/* y, dy, dx, likewise. */
DGL_SHARED void dgl_row_slice_softmax_slope(const dgl_row *r) {
  int32_t pitch = r->n[0], width = dgl_row_width(r), n = r->n[1];
  DGL_EACH_GROUP(start, size, width) {
    const float *y = r->p[0] + start, *dy = r->p[1] + start;
    double mean[DGL_GROUP];
    DGL_EACH_OWN(i, size) mean[i] = 0;
    for (int32_t j = 0; j < n; j++) DGL_EACH_OWN(i, size) mean[i] += y[j * pitch + i] * dy[j * pitch + i];
    for (int32_t at = 0; at < n * pitch; at += pitch)
      DGL_EACH_OWN(i, size) dgl_row_put(r, 2, start + at + i, y[at + i] * (dy[at + i] - (float)mean[i]));
  }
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
  DGL_EACH(i, n) dgl_row_put(r, 2, i, dy[i] - total * dgl_exp_of_negative(y[i]));
}

/* x, y. Sets y to the log_softmax of the indexed elements, and to -∞ elsewhere. */
DGL_SHARED void dgl_row_restricted(const dgl_row *r) {
  const float *x = r->p[0];
  float *y = r->p[1];
  const int32_t *index = r->index;
  DGL_EACH(j, r->indices) y[j] = x[index[j]]; /* side by side for the two reductions */
  dgl_team_sync();
  float most = dgl_row_largest(y, r->indices), log_total = dgl_log(dgl_row_exp_sum(y, r->indices, most));
  dgl_team_sync();
  DGL_EACH(i, r->n[0]) y[i] = -INFINITY;
  dgl_team_sync();
  DGL_EACH(j, r->indices) y[index[j]] = (x[index[j]] - most) - log_total;
}

/* y, dy, dx. Adds to the indexed elements of dx. */
DGL_SHARED void dgl_row_restricted_slope(const dgl_row *r) {
  const float *y = r->p[0], *dy = r->p[1];
  float *dx = r->p[2], total = 0.0f;
  const int32_t *index = r->index;
  DGL_EACH_SUM(j, r->indices, total) total += dy[index[j]];
  total = dgl_team_sum(total);
  DGL_EACH(j, r->indices) dx[index[j]] += dy[index[j]] - total * dgl_exp_of_negative(y[index[j]]);
}

/* ---- sparsemax ---- */

DGL_SHARED float dgl_sparse_share(float x, float most, float threshold) {
  return dgl_at_least((x - most) - threshold, 0.0f);
}

/* The threshold at which the shares sum to 1, by Newton's method from below, which is exact once no element drops out.
 * The excess times the number of elements left falls fourfold or more in each pass, so there are few passes. */
DGL_SHARED float dgl_sparse_threshold(const float *x, int32_t n, float most) {
  float threshold = -1.0f;
  for (int64_t before = n + 1LL;;) {
    int32_t left = 0;
    DGL_EACH_SUM(i, n, left) left += x[i] - most > threshold;
    left = dgl_team_sum(left);
    if (left >= before) return threshold;
    before = left;
    double total = 0.0;
    DGL_EACH_SUM(i, n, total) total += dgl_sparse_share(x[i], most, threshold);
    threshold += (float)((dgl_team_sum(total) - 1.0) / left);
  }
}

/* x, y. Always sets y. */
DGL_SHARED void dgl_row_sparsemax(const dgl_row *r) {
  const float *x = r->p[0];
  float *y = r->p[1];
  int32_t n = r->n[0];
  float most = dgl_row_largest(x, n), threshold = dgl_sparse_threshold(x, n, most);
  DGL_EACH(i, n) y[i] = dgl_sparse_share(x[i], most, threshold);
}

/* y, dy, dx. */
DGL_SHARED void dgl_row_sparsemax_slope(const dgl_row *r) {
  const float *y = r->p[0], *dy = r->p[1];
  int32_t n = r->n[0], support = 0;
  float total = 0.0f;
  DGL_EACH_SUM(i, n, support) support += y[i] != 0.0f;
  DGL_EACH_SUM(i, n, total) total += dgl_kept(dy[i], y[i] != 0.0f);
  support = dgl_team_sum(support);
  float mean = dgl_team_sum(total) / (float)support;
  DGL_EACH(i, n) dgl_row_put(r, 2, i, dgl_kept(dy[i] - mean, y[i] != 0.0f));
}

/* ---- constrained softmax: p = min(exp(x - level), u). ---- */

/* The sum of the two, kept apart so that large logits lose nothing. */
typedef struct {
  double base, offset;
} dgl_level;

/* The operands of the kernel. `capped` is 1 where p is u, and 0 elsewhere. */
typedef struct {
  const float *x, *u;
  float *p, *capped;
  int32_t n;
} dgl_constraint;

/* Sets p and `capped` for a level. Returns the sum of p. */
DGL_SHARED double dgl_apply_level(const dgl_constraint *c, dgl_level level) {
  double total = 0.0;
  DGL_EACH_SUM(i, c->n, total) {
    float share = dgl_exp((float)((c->x[i] - level.base) - level.offset)), bound = c->u[i];
    c->capped[i] = dgl_at_least(share, FLT_MIN) > bound ? 1.0f : 0.0f;
    total += c->p[i] = dgl_at_most(share, bound);
  }
  return dgl_team_sum(total);
}

/* The level that would be right if no more elements were capped, which is never too low. NaN if all are. */
DGL_SHARED dgl_level dgl_level_of_the_rest(const dgl_constraint *c) {
  double taken = 0.0;
  DGL_EACH_SUM(i, c->n, taken) {
    float x = c->x[i];
    taken += dgl_kept(c->u[i], c->capped[i] != 0.0f);
    c->p[i] = c->capped[i] != 0.0f ? -INFINITY : x;
  }
  taken = dgl_team_sum(taken);
  float most = dgl_row_largest(c->p, c->n), total = dgl_row_exp_sum(c->p, c->n, most);
  dgl_team_sync();
  dgl_level level = {most, (double)dgl_log(total) - dgl_log((float)(1.0 - taken))};
  return level;
}

/* A level just above the right one, by bisection: over all floats in their order, and then between two neighbours. */
DGL_SHARED dgl_level dgl_search_level(const dgl_constraint *c) {
  dgl_level low = {-FLT_MAX, 0.0}, high = {FLT_MAX, 0.0};
  for (int pass = 0; pass < 56; pass++) {
    int64_t ranks = dgl_ordered(dgl_float_bits((float)low.base));
    ranks += dgl_ordered(dgl_float_bits((float)high.base));
    dgl_level middle = {dgl_bits_float((uint32_t)dgl_ordered((uint32_t)(ranks / 2))), 0.0};
    if (middle.base <= low.base || middle.base >= high.base) middle.base = (low.base + high.base) / 2;
    if (dgl_apply_level(c, middle) > 1.0)
      low = middle;
    else
      high = middle;
  }
  return high;
}

/* x, u, y, capped. Sets the last two; y to NaN if the bounds fall short of 1 by more than rounding explains. Capping
 * and sharing out the rest usually settles in a few rounds, but may take n, so a search cuts that short. */
DGL_SHARED void dgl_row_constrained(const dgl_row *r) {
  const int search_round = 8, rounds = 16;
  dgl_constraint c = {r->p[0], r->p[1], r->p[2], r->p[3], r->n[0]};
  dgl_level level = {NAN, 0.0};
  double room = 0.0;
  DGL_EACH_SUM(i, c.n, room) {
    room += dgl_kept(c.u[i], c.x[i] != -INFINITY);
    c.capped[i] = 0.0f;
  }
  bool possible = dgl_team_sum(room) >= 1.0 - 1e-4;
  for (int round = 0; round < rounds && possible; round++) {
    dgl_level lower = round == search_round ? dgl_search_level(&c) : dgl_level_of_the_rest(&c);
    if (round > 0 && !(lower.base - level.base < level.offset - lower.offset)) break;
    dgl_apply_level(&c, level = lower);
  }
  dgl_apply_level(&c, level);
}

/* y, capped, dy, dx, du. Either of the last two may be absent. */
DGL_SHARED void dgl_row_constrained_slope(const dgl_row *r) {
  const float *y = r->p[0], *capped = r->p[1], *dy = r->p[2];
  int32_t n = r->n[0];
  float rest = 0.0f, total = 0.0f;
  DGL_EACH_SUM(i, n, rest) rest += (1.0f - capped[i]) * y[i];
  DGL_EACH_SUM(i, n, total) total += (1.0f - capped[i]) * y[i] * dy[i];
  rest = dgl_team_sum(rest);
  total = dgl_team_sum(total);
  float mean = rest == 0.0f ? 0.0f : total / rest;
  if (r->p[3]) {
    DGL_EACH(i, n) dgl_row_put(r, 3, i, (1.0f - capped[i]) * y[i] * (dy[i] - mean));
  }
  if (r->p[4]) {
    DGL_EACH(i, n) dgl_row_put(r, 4, i, capped[i] * (dy[i] - mean));
  }
}

#endif
