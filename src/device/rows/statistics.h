/* Reductions and normalisation.
 *
 * An item of a reduction is n[1] slices of n[0] elements, or a band of them. The team shares out the elements of a
 * slice, each member keeping to its own, unless a slice is one element: then it shares out the slices. */
#ifdef DGL_ROW
DGL_ROW(mark_largest)
DGL_ROW(extreme)
DGL_ROW(extreme_slope)
DGL_ROW(logsumexp)
DGL_ROW(logsumexp_slope)
DGL_ROW(running_sum)
DGL_ROW(deviation)
DGL_ROW(deviation_slope)
DGL_ROW(squared_norm)
DGL_ROW(squared_norm_slope)
DGL_ROW(normalise)
DGL_ROW(normalise_slope)
#else

#include "device/row.h"
#include "device/rows/order.h"

/* ---- Extremes ---- */

/* The position of the first of the largest of sign * x, among n elements that are `pitch` apart. */
DGL_SHARED int32_t dgl_own_winner(const float *x, ptrdiff_t pitch, int32_t n, float sign) {
  int64_t best = INT64_MIN;
  for (int32_t i = 0; i < n; i++) {
    int64_t rank = dgl_rank(sign * x[i * pitch], i);
    best = rank > best ? rank : best;
  }
  return dgl_ranked_position(best);
}

/* The same for neighbours, by the whole team. */
DGL_SHARED int32_t dgl_row_winner(const float *x, int32_t n, float sign) {
  int32_t most = INT32_MIN, first = INT32_MAX;
  if (n < DGL_SHORT_ROW) return dgl_own_winner(x, 1, n, sign);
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

/* The same for each of `size` neighbours, over n slices that are `pitch` apart. */
DGL_SHARED void dgl_group_winners(const float *x, int32_t size, ptrdiff_t pitch, int32_t n, float sign,
                                  int32_t *winner) {
  if (size < DGL_SHORT_ROW / 2) {
    for (int32_t i = 0; i < size; i++) winner[i] = dgl_own_winner(x + i, pitch, n, sign);
    return;
  }
  int32_t most[DGL_GROUP];
  DGL_EACH_OWN(i, size) most[i] = INT32_MIN, winner[i] = 0;
  for (int32_t j = 0; j < n; j++, x += pitch) {
    DGL_EACH_OWN(i, size) {
      int32_t standing = dgl_standing(sign * x[i]), best = most[i];
      winner[i] += (j - winner[i]) & -(int32_t)(standing > best);
      most[i] = standing > best ? standing : best;
    }
  }
}

/* x, y, of n[0] elements. Always sets y. */
DGL_SHARED void dgl_row_mark_largest(const dgl_row *r) {
  float *y = r->p[1];
  int32_t n = r->n[0], winner = dgl_row_winner(r->p[0], n, 1.0f);
  DGL_EACH(i, n) y[i] = i == winner ? 1.0f : 0.0f;
}

/* x, y, saved. Sets y to the largest if k[0] is 1 and the smallest if it is -1, and saves their positions. */
DGL_SHARED void dgl_row_extreme(const dgl_row *r) {
  const float *x = r->p[0];
  float *y = r->p[1], sign = r->k[0];
  int32_t pitch = r->n[0], width = dgl_row_width(r), n = r->n[1];
  if (pitch == 1) {
    int32_t winner = dgl_row_winner(x, n, sign);
    if (!dgl_team_leads()) return;
    y[0] = x[winner];
    dgl_keep_position(r->p[2], 0, winner);
    return;
  }
  DGL_EACH_GROUP(start, size, width) {
    int32_t winner[DGL_GROUP];
    dgl_group_winners(x + start, size, pitch, n, sign, winner);
    DGL_EACH_OWN(i, size) {
      y[start + i] = x[winner[i] * pitch + start + i];
      dgl_keep_position(r->p[2], start + i, winner[i]);
    }
  }
}

/* saved, dy, dx. Always adds. */
DGL_SHARED void dgl_row_extreme_slope(const dgl_row *r) {
  int32_t pitch = r->n[0], width = dgl_row_width(r);
  DGL_EACH_APART(i, width) r->p[2][dgl_kept_position(r->p[0], i) * pitch + i] += r->p[1][i];
}

/* ---- ln Σ eˣ. It saves a slice of shifts and one of 1 / Σ, since their rounded total would spoil the slope. ---- */

/* Shifting by an infinite maximum would give NaN. */
DGL_SHARED float dgl_finite_shift(float most) { return fabsf(most) < INFINITY ? most : 0.0f; }
DGL_SHARED float dgl_inverse_or_zero(float total) { return total == 0.0f ? 0.0f : 1.0f / total; }

/* x, y, saved. Always sets y. */
DGL_SHARED void dgl_row_logsumexp(const dgl_row *r) {
  const float *x = r->p[0];
  int32_t pitch = r->n[0], width = dgl_row_width(r), n = r->n[1];
  float *y = r->p[1], *shift = r->p[2], *share = shift + pitch;
  if (pitch == 1) {
    float most = dgl_finite_shift(dgl_row_largest(x, n)), total = dgl_row_exp_sum(x, n, most);
    if (!dgl_team_leads()) return;
    shift[0] = most;
    y[0] = total;
  } else {
    DGL_EACH_GROUP(start, size, width) dgl_group_largest(x + start, size, pitch, n, shift + start);
    DGL_EACH(i, width) {
      shift[i] = dgl_finite_shift(shift[i]);
      y[i] = 0.0f;
    }
    for (int32_t j = 0; j < n; j++)
      DGL_EACH(i, width) y[i] += dgl_exp(x[j * pitch + i] - shift[i]);
  }
  DGL_EACH(i, width) {
    share[i] = dgl_inverse_or_zero(y[i]);
    y[i] = dgl_log(y[i]) + shift[i];
  }
}

/* x, saved, dy, dx. */
DGL_SHARED void dgl_row_logsumexp_slope(const dgl_row *r) {
  int32_t pitch = r->n[0], width = dgl_row_width(r), n = r->n[1];
  const float *x = r->p[0], *shift = r->p[1], *share = shift + pitch, *dy = r->p[2];
  if (pitch == 1) {
    float most = shift[0], weight = dy[0] * share[0];
    DGL_EACH(j, n) dgl_row_put(r, 3, j, weight * dgl_exp(x[j] - most));
    return;
  }
  for (int32_t j = 0; j < n; j++)
    DGL_EACH(i, width) dgl_row_put(r, 3, j * pitch + i, dy[i] * share[i] * dgl_exp(x[j * pitch + i] - shift[i]));
}

/* ---- Running sums ---- */

/* x, y. Always sets y, from the first slice on if k[0] is 1 and from the last if it is -1. */
DGL_SHARED void dgl_row_running_sum(const dgl_row *r) {
  int32_t pitch = r->n[0], width = dgl_row_width(r), n = r->n[1];
  ptrdiff_t step = r->k[0] > 0.0f ? pitch : -pitch, start = step > 0 ? 0 : (ptrdiff_t)(n - 1) * pitch;
  const float *x = r->p[0] + start;
  float *y = r->p[1] + start;
  if (pitch == 1) {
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

DGL_SHARED double dgl_row_squares(const float *x, int32_t n, double mean) {
  double total = 0;
  DGL_EACH_SUM(i, n, total) total += ((double)x[i] - mean) * ((double)x[i] - mean);
  return dgl_team_sum(total);
}

/* x, y. Always sets y. */
DGL_SHARED void dgl_row_deviation(const dgl_row *r) {
  const float *x = r->p[0];
  int32_t n = r->n[1], divisor = r->n[2];
  double total = dgl_row_squares(x, n, dgl_row_mean(x, n, divisor));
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

/* x, y. Sets y to Σ x² over n[0] elements, or a band of them. */
DGL_SHARED void dgl_row_squared_norm(const dgl_row *r) {
  double total = dgl_row_squares(r->p[0], dgl_row_width(r), 0);
  if (dgl_team_leads()) r->p[1][0] = (float)total;
}

/* x, dy, dx. */
DGL_SHARED void dgl_row_squared_norm_slope(const dgl_row *r) {
  const float *x = r->p[0], scale = 2.0f * r->p[1][0];
  int32_t n = dgl_row_width(r);
  DGL_EACH(i, n) dgl_row_put(r, 2, i, scale * x[i]);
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
