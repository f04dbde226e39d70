/* The longer formulas of functions.def, built on device/math.h. All of them vectorise. */
#ifndef DGL_DEVICE_SPECIAL_H
#define DGL_DEVICE_SPECIAL_H

#include "device/math.h"

DGL_SHARED float dgl_sign(float x) { return x == 0.0f ? 0.0f : copysignf(1.0f, x); }

/* Adding 0.5 itself would carry the float just below 0.5 up to 1. */
DGL_SHARED float dgl_round(float x) { return truncf(x + copysignf(0.49999997f, x)); }

/* Whether max(a, b) is a. A tie goes to b, and a NaN wins. */
DGL_SHARED bool dgl_beats(float a, float b) { return a > b || a != a; }

/* A product in which a weight of 0 cancels even an infinity. */
DGL_SHARED float dgl_weighted(float x, float weight) { return weight == 0.0f ? 0.0f : x * weight; }

/* ---- Powers ---- */

enum { DGL_LARGEST_WHOLE_POWER = 15 };

/* xⁿ by squaring, for a whole n whose size is at most DGL_LARGEST_WHOLE_POWER. */
DGL_SHARED float dgl_whole_power(float x, float n) {
  uint32_t bits = (uint32_t)(int32_t)fabsf(n);
  float x2 = x * x, x4 = x2 * x2;
  float power =
      (bits & 1U ? x : 1.0f) * (bits & 2U ? x2 : 1.0f) * (bits & 4U ? x4 : 1.0f) * (bits & 8U ? x4 * x4 : 1.0f);
  return n < 0.0f ? 1.0f / power : power;
}

/* Unlike the square root, pow(x, 0.5) is +0 at -0 and +∞ at -∞. */
DGL_SHARED float dgl_half_power(float x) { return sqrtf(x == -INFINITY ? INFINITY : x + 0.0f); }

/* ---- Relatives of the logistic function ---- */

/* What softplus adds to max(x, 0): ln (1 + e⁻ᵗ) with t = |x|. The extra term restores what rounding the sum lost. */
DGL_SHARED float dgl_softplus_excess(float x) {
  float small = dgl_exp(-fabsf(x)), sum = 1.0f + small;
  return dgl_log_of_normal(sum, (small - (sum - 1.0f)) / sum);
}

DGL_SHARED float dgl_softplus(float x) { return dgl_at_least(x, 0.0f) + dgl_softplus_excess(x); }

/* The slope of x σ(u), where `rate` is x times the slope of u. */
DGL_SHARED float dgl_gated_slope(float u, float rate) {
  float gate = dgl_logistic(u);
  return gate + dgl_weighted(rate, gate * (1.0f - gate));
}

/* (1 + tanh z) / 2 is σ(2z), which does not cancel for negative z. `cubic` is 1 for 2z, and 3 for x times its slope. */
DGL_SHARED float dgl_gelu_logit(float x, float cubic) { return x * (1.59576912f + cubic * 0.0713548163f * x * x); }

DGL_SHARED float dgl_elu(float x, float alpha) { return x > 0.0f ? x : alpha * dgl_expm1(x); }
DGL_SHARED float dgl_elu_slope(float x, float alpha) { return x > 0.0f ? 1.0f : alpha * dgl_exp(x); }

#define DGL_SELU_SCALE 1.05070099f
#define DGL_SELU_ALPHA 1.67326324f

/* ---- The error function. The polynomials interpolate at Chebyshev nodes. ---- */

/* erfc z / exp(-z²), for z from 0 to where erfc underflows. */
DGL_SHARED float dgl_scaled_erfc(float z) {
  float t = 1.0f / (1.0f + 0.4f * z);
  float high = 0.0700769259f + t * (0.103638966f + t * (0.0689211632f + t * (-0.132414401f + t * 0.0395107545f)));
  return t * (0.225629978f + t * (0.22653436f + t * (0.201099872f + t * (0.197002422f + t * high))));
}

DGL_SHARED float dgl_erf(float x) {
  float u = x * x, high = -0.026854212f + u * (0.00518908742f + u * (-0.000801686428f + u * 7.87587505e-05f));
  float near_zero = x * (1.12837917f + u * (-0.376126267f + u * (0.112835947f + u * high)));
  return u < 1.0f ? near_zero : copysignf(1.0f - dgl_exp(-u) * dgl_scaled_erfc(fabsf(x)), x);
}

/* The standard normal distribution. Its lower tail keeps its relative accuracy. */
DGL_SHARED float dgl_normal_density(float x) { return 0.39894228f * dgl_exp(-0.5f * x * x); }
DGL_SHARED float dgl_normal_below(float x) {
  float tail = 0.5f * dgl_exp(-0.5f * x * x) * dgl_scaled_erfc(0.707106781f * fabsf(x));
  return x < 0.0f ? tail : 1.0f - tail;
}

/* ---- The gamma function ---- */

/* ln Γ(z) for z > 0, to 1e-14 or so, by Stirling's series. A small z first steps up by 8. */
DGL_SHARED double dgl_log_gamma(double z) {
  const double half_log_two_pi = 0.918938533204672742;
  double pair = z * (z + 7), steps = z < 8 ? pair * (pair + 6) * (pair + 10) * (pair + 12) : 1, w = z < 8 ? z + 8 : z;
  double r = 1 / w, s = r * r, high = 1.0 / 1188 - s * (691.0 / 360360 - s / 156);
  double series = r * (1.0 / 12 - s * (1.0 / 360 - s * (1.0 / 1260 - s * (1.0 / 1680 - s * high))));
  return (w - 0.5) * log(w) - w + half_log_two_pi + series - log(steps);
}

/* Reflects a negative x. Beside the zeros at 1 and 2, even doubles cancel too far, so Taylor's series takes over. */
DGL_SHARED float dgl_lgamma(float x) {
#ifdef __CUDACC__
  return lgammaf(x);
#else
  const double pi = 3.14159265358979324;
  double size = fabsf(x), t = size - (size < 1.5 ? 1 : 2), value = dgl_log_gamma(size);
  double near_one = t * (-0.577215664901533 + t * (0.822467033424113 - t * 0.400685634386531));
  double near_two = t * (0.422784335098467 + t * (0.322467033424113 - t * 0.067352301053198));
  double reflected = -log(fabs(size * sin(pi * (size - rint(size))) / pi)) - value;
  value = fabs(t) < 0x1p-10 ? (size < 1.5 ? near_one : near_two) + 0.0 : value;
  return size == INFINITY ? INFINITY : (float)(x < 0.0f ? reflected : value);
#endif
}

/* Reflects a negative x, then steps up by 6 to where the asymptotic series holds. */
DGL_SHARED float dgl_digamma(float x) {
  const float pi = 3.14159265f;
  float z = x < 0.0f ? 1.0f - x : x, steps = 0.0f;
  for (int i = 0; i < 6; i++) steps += 1.0f / (z + (float)i);
  float r = 1.0f / (z + 6.0f), r2 = r * r;
  float value = dgl_log(z + 6.0f) - 0.5f * r - r2 * (1.0f / 12 - r2 * (1.0f / 120 - r2 / 252)) - steps;
  return x < 0.0f ? value - pi / tanf(pi * (x - rintf(x))) : value;
}

/* ---- Terms of losses ---- */

DGL_SHARED float dgl_huber(float x, float c) { return fabsf(x) < c ? 0.5f * x * x : c * (fabsf(x) - 0.5f * c); }

/* The logarithms of binary_log_loss stop at that of the smallest normal number, and are flat below it. */
DGL_SHARED float dgl_stopped(float logarithm) { return dgl_at_least(logarithm, -87.3365448f); }
DGL_SHARED float dgl_stopped_slope(float p, float weight) { return p < 0x1p-126f ? 0.0f : weight / p; }

/* softplus(x) - x target, with the parts that are linear in x joined so that they cannot cancel. */
DGL_SHARED float dgl_logit_loss(float x, float target) {
  return dgl_weighted(x, x > 0.0f ? 1.0f - target : -target) + dgl_softplus_excess(x);
}

DGL_SHARED float dgl_logit_loss_slope(float x, float target) {
  float small = dgl_logistic(-fabsf(x));
  return x > 0.0f ? (1.0f - target) - small : small - target;
}

#endif
