/* Reductions and normalisation.
 *
 * An item of a reduction is n[1] slices of n[0] elements. The team shares out the elements of a slice, each member
 * keeping to its own, unless a slice is one element: then it shares out the slices. */
#ifdef DGL_ROW
DGL_ROW(mark_largest)
DGL_ROW(extreme)
DGL_ROW(extreme_slope)
DGL_ROW(logsumexp)
DGL_ROW(logsumexp_slope)
DGL_ROW(running_sum)
DGL_ROW(deviation)
DGL_ROW(deviation_slope)
DGL_ROW(normalise)
DGL_ROW(normalise_slope)
#else

#include "device/row.h"

/* ---- Extremes ---- */

/* An integer in the order of the floats, with the two zeros equal and NaN above all. */
DGL_SHARED int32_t dgl_standing(float x) { return x != x ? INT32_MAX : dgl_ordered(dgl_float_bits(x + 0.0f)); }

/* The position of the first of the largest of sign * x. */
DGL_SHARED int32_t dgl_row_winner(const float *x, int32_t n, float sign) {
  int32_t most = INT32_MIN, first = INT32_MAX;
  DGL_EACH_MAX(i, n, most) {
    int32_t standing = dgl_standing(sign * x[i]);
    most = standing > most ? standing : most;
  }
  most = dgl_team_max(most);
  DGL_EACH_MIN(i, n, first) {
    int32_t place = dgl_standing(sign * x[i]) == most ? i : INT32_MAX;
    first = place < first ? place : first;
  }
  return dgl_team_min(first);
}

/* x, y, of n[0] elements. Always sets y. */
DGL_SHARED void dgl_row_mark_largest(const dgl_row *r) {
  float *y = r->p[1];
  int32_t n = r->n[0], winner = dgl_row_winner(r->p[0], n, 1.0f);
  DGL_EACH(i, n) y[i] = i == winner ? 1.0f : 0.0f;
}

/* x, y, saved. Sets y to the largest if k[0] is 1 and the smallest if it is -1, and saves their positions as bits. */
DGL_SHARED void dgl_row_extreme(const dgl_row *r) {
  const float *x = r->p[0];
  float *y = r->p[1], *place = r->p[2], sign = r->k[0];
  int32_t width = r->n[0], n = r->n[1];
  if (width == 1) {
    int32_t winner = dgl_row_winner(x, n, sign);
    if (!dgl_team_leads()) return;
    y[0] = x[winner];
    place[0] = dgl_bits_float((uint32_t)winner);
    return;
  }
  DGL_EACH(i, width) {
    y[i] = x[i];
    place[i] = dgl_bits_float(0);
  }
  for (int32_t j = 1; j < n; j++) {
    x += width;
    DGL_EACH(i, width) {
      float next = x[i], best = y[i], old = place[i];
      bool wins = dgl_standing(sign * next) > dgl_standing(sign * best);
      y[i] = wins ? next : best;
      place[i] = wins ? dgl_bits_float((uint32_t)j) : old;
    }
  }
}

/* saved, dy, dx. */
DGL_SHARED void dgl_row_extreme_slope(const dgl_row *r) {
  const float *place = r->p[0], *dy = r->p[1];
  int32_t width = r->n[0], n = r->n[1];
  if (width == 1) {
    int32_t winner = (int32_t)dgl_float_bits(place[0]);
    float slope = dy[0];
    DGL_EACH(j, n) dgl_row_put(r, 2, j, j == winner ? slope : 0.0f);
    return;
  }
  for (int32_t j = 0; j < n; j++) {
    DGL_EACH(i, width) {
      float slope = dy[i];
      dgl_row_put(r, 2, j * width + i, dgl_float_bits(place[i]) == (uint32_t)j ? slope : 0.0f);
    }
  }
}

/* ---- ln Σ eˣ. It saves a slice of shifts and one of 1 / Σ, since their rounded total would spoil the slope. ---- */

/* Shifting by an infinite maximum would give NaN. */
DGL_SHARED float dgl_finite_shift(float most) { return fabsf(most) < INFINITY ? most : 0.0f; }
DGL_SHARED float dgl_inverse_or_zero(float total) { return total == 0.0f ? 0.0f : 1.0f / total; }

/* x, y, saved. Always sets y. */
DGL_SHARED void dgl_row_logsumexp(const dgl_row *r) {
  const float *x = r->p[0];
  int32_t width = r->n[0], n = r->n[1];
  float *y = r->p[1], *shift = r->p[2], *share = shift + width;
  if (width == 1) {
    float most = dgl_finite_shift(dgl_row_largest(x, n)), total = dgl_row_exp_sum(x, n, most);
    if (!dgl_team_leads()) return;
    shift[0] = most;
    y[0] = total;
  } else {
    DGL_EACH(i, width) shift[i] = x[i];
    for (int32_t j = 1; j < n; j++)
      DGL_EACH(i, width) shift[i] = dgl_at_least(shift[i], x[j * width + i]);
    DGL_EACH(i, width) {
      shift[i] = dgl_finite_shift(shift[i]);
      y[i] = 0.0f;
    }
    for (int32_t j = 0; j < n; j++)
      DGL_EACH(i, width) y[i] += dgl_exp(x[j * width + i] - shift[i]);
  }
  DGL_EACH(i, width) {
    share[i] = dgl_inverse_or_zero(y[i]);
    y[i] = dgl_log(y[i]) + shift[i];
  }
}

/* x, saved, dy, dx. */
DGL_SHARED void dgl_row_logsumexp_slope(const dgl_row *r) {
  int32_t width = r->n[0], n = r->n[1];
  const float *x = r->p[0], *shift = r->p[1], *share = shift + width, *dy = r->p[2];
  if (width == 1) {
    float most = shift[0], weight = dy[0] * share[0];
    DGL_EACH(j, n) dgl_row_put(r, 3, j, weight * dgl_exp(x[j] - most));
    return;
  }
  for (int32_t j = 0; j < n; j++)
    DGL_EACH(i, width) dgl_row_put(r, 3, j * width + i, dy[i] * share[i] * dgl_exp(x[j * width + i] - shift[i]));
}

/* ---- Running sums ---- */

/* x, y. Always sets y, from the first slice on if k[0] is 1 and from the last if it is -1. */
DGL_SHARED void dgl_row_running_sum(const dgl_row *r) {
  int32_t width = r->n[0], n = r->n[1];
  ptrdiff_t step = r->k[0] > 0.0f ? width : -width, start = step > 0 ? 0 : (ptrdiff_t)(n - 1) * width;
  const float *x = r->p[0] + start;
  float *y = r->p[1] + start;
  if (width == 1) {
    double total = 0;
    for (int32_t j = 0; j < n && dgl_team_leads(); j++) y[j * step] = (float)(total += (double)x[j * step]);
    return;
  }
  DGL_EACH(i, width) y[i] = x[i];
  for (int32_t j = 1; j < n; j++)
    DGL_EACH(i, width) y[j * step + i] = y[(j - 1) * step + i] + x[j * step + i];
}

/* ---- √(Σ (x - μ)² / N) of n[1] elements, with N = n[2] and μ = Σ x / N; or if n[2] is 0, √(Σ x²). In doubles no
 * square overflows, and equal elements have a deviation of exactly 0. ---- */

DGL_SHARED double dgl_row_mean(const float *x, int32_t n, int32_t divisor) {
  if (!divisor) return 0;
  double total = 0;
  DGL_EACH_SUM(i, n, total) total += (double)x[i];
  return dgl_team_sum(total) / divisor;
}

/* x, y. Always sets y. */
DGL_SHARED void dgl_row_deviation(const dgl_row *r) {
  const float *x = r->p[0];
  int32_t n = r->n[1], divisor = r->n[2];
  double mean = dgl_row_mean(x, n, divisor), total = 0;
  DGL_EACH_SUM(i, n, total) total += ((double)x[i] - mean) * ((double)x[i] - mean);
  total = dgl_team_sum(total);
  if (dgl_team_leads()) r->p[1][0] = (float)sqrt(divisor ? total / divisor : total);
}

/* x, y, dy, dx. Unless N is the true count, the differences do not sum to 0, and a part flows through the mean. */
DGL_SHARED void dgl_row_deviation_slope(const dgl_row *r) {
  const float *x = r->p[0];
  int32_t n = r->n[1], divisor = r->n[2];
  double y = (double)r->p[1][0], count = divisor ? divisor : 1;
  double centre = dgl_row_mean(x, n, divisor) * (2 - n / count), scale = y == 0 ? 0 : (double)r->p[2][0] / (y * count);
  DGL_EACH(i, n) dgl_row_put(r, 3, i, (float)(((double)x[i] - centre) * scale));
}

/* ---- g (x - μ) / (√(variance + k[0]) + k[1]) + b over n[0] elements. If n[1] is 0, there is neither μ nor b.
 *
 * μ is held as an offset from x[0]. Equal elements then differ from it by exactly 0, where a tiny epsilon would
 * magnify any rounding, and a large mean costs no accuracy. ---- */

enum { DGL_NORM_OFFSET, DGL_NORM_SCALE, DGL_NORM_INVERSE_ROOT, DGL_NORM_SAVED };

/* x, g, b, y, saved. Always sets y. */
DGL_SHARED void dgl_row_normalise(const dgl_row *r) {
  const float *x = r->p[0], *g = r->p[1], *b = r->p[2];
  float *y = r->p[3], *saved = r->p[4];
  int32_t n = r->n[0];
  bool centred = r->n[1];
  float pivot = centred ? x[0] : 0.0f, offset = 0.0f, squares = 0.0f;
  if (centred) {
    DGL_EACH_SUM(i, n, offset) offset += x[i] - pivot;
    offset = dgl_team_sum(offset) / (float)n;
  }
  DGL_EACH_SUM(i, n, squares) squares += (x[i] - pivot - offset) * (x[i] - pivot - offset);
  float root = sqrtf(dgl_team_sum(squares) / (float)n + r->k[0]), scale = 1.0f / (root + r->k[1]);
  if (centred) {
    DGL_EACH(i, n) y[i] = (x[i] - pivot - offset) * scale * g[i] + b[i];
  } else {
    DGL_EACH(i, n) y[i] = x[i] * scale * g[i];
  }
  if (!dgl_team_leads()) return;
  saved[DGL_NORM_OFFSET] = offset;
  saved[DGL_NORM_SCALE] = scale;
  saved[DGL_NORM_INVERSE_ROOT] = dgl_inverse_or_zero(root);
}

/* x, g, saved, dy, dx, dg. Either gradient may be absent. */
DGL_SHARED void dgl_row_normalise_slope(const dgl_row *r) {
  const float *x = r->p[0], *g = r->p[1], *saved = r->p[2], *dy = r->p[3];
  int32_t n = r->n[0];
  bool centred = r->n[1];
  float pivot = centred ? x[0] : 0.0f, offset = saved[DGL_NORM_OFFSET], scale = saved[DGL_NORM_SCALE];
  if (r->p[5]) {
    DGL_EACH(i, n) dgl_row_put(r, 5, i, dy[i] * (x[i] - pivot - offset) * scale);
  }
  if (!r->p[4]) return;
  float mean = 0.0f, along = 0.0f;
  if (centred) {
    DGL_EACH_SUM(i, n, mean) mean += dy[i] * g[i];
    mean = dgl_team_sum(mean) / (float)n;
  }
  DGL_EACH_SUM(i, n, along) along += dy[i] * g[i] * (x[i] - pivot - offset);
  along = dgl_team_sum(along) / (float)n * scale * saved[DGL_NORM_INVERSE_ROOT];
  DGL_EACH(i, n) dgl_row_put(r, 4, i, scale * (dy[i] * g[i] - mean - (x[i] - pivot - offset) * along));
}

#endif
