/* The hot elementary functions, written once for every device in the common subset of C and CUDA.
 *
 * They have no branches and no tables, so loops over them vectorise. Each is within 3 units in the last place, small
 * results included, and treats NaN, infinities and the ends of its range as C does. The polynomials are minimax fits.
 */
#ifndef DGL_DEVICE_MATH_H
#define DGL_DEVICE_MATH_H

#include <math.h>
#include <string.h>

#include "device/commands.h"

DGL_SHARED uint32_t dgl_float_bits(float x) {
  uint32_t bits;
  memcpy(&bits, &x, sizeof bits);
  return bits;
}

DGL_SHARED float dgl_bits_float(uint32_t bits) {
  float x;
  memcpy(&x, &bits, sizeof x);
  return x;
}

/* Unlike fminf and fmaxf, these keep a NaN in x. */
DGL_SHARED float dgl_at_most(float x, float limit) { return limit < x ? limit : x; }
DGL_SHARED float dgl_at_least(float x, float limit) { return limit > x ? limit : x; }

/* ln 2 in two parts. The first is so short that its product with an exponent is exact. */
#define DGL_LN2_HIGH 0.693359375f
#define DGL_LN2_LOW (-2.12194440e-4f)

/* eˣ = 2ⁿ (1 + fraction), for |x| under 128. */
typedef struct {
  int32_t n;
  float fraction;
} dgl_exponential;

DGL_SHARED dgl_exponential dgl_split_exp(float x) {
  const float rounder = 0x1.8p23f; /* a sum with this holds the nearest integer in its low bits */
  float rounded = x * 1.44269504f + rounder, n = rounded - rounder;
  float r = (x - n * DGL_LN2_HIGH) - n * DGL_LN2_LOW, r2 = r * r;
  float high = 0.0416672006f + r * 0.00836658012f + r2 * 0.00138825097f;
  dgl_exponential e = {(int32_t)(dgl_float_bits(rounded) - dgl_float_bits(rounder)),
                       r + r2 * (0.49999997f + r * 0.166665435f + r2 * high)};
  return e;
}

/* 2ⁿ for n from -126 to 127, and infinity for 128. */
DGL_SHARED float dgl_power_of_two(int32_t n) { return dgl_bits_float(((uint32_t)n + 127) << 23); }

/* 2ⁿ is applied in halves, since at both ends of the range it is not a normal number itself. */
DGL_SHARED float dgl_exp(float x) {
  dgl_exponential e = dgl_split_exp(dgl_at_most(dgl_at_least(x, -105.0f), 89.0f));
  float half = dgl_power_of_two(e.n >> 1);
  return (half * e.fraction + half) * dgl_power_of_two(e.n - (e.n >> 1));
}

DGL_SHARED float dgl_expm1(float x) {
  dgl_exponential e = dgl_split_exp(dgl_at_most(dgl_at_least(x, -20.0f), 89.0f));
  float half = dgl_power_of_two(e.n - 1);
  return e.n == 0 ? e.fraction : 2.0f * (half * e.fraction + (half - 0.5f));
}

/* (e²ˣ - 1) / (e²ˣ + 1), with the numerator free of cancellation. */
DGL_SHARED float dgl_tanh(float x) {
  dgl_exponential e = dgl_split_exp(dgl_at_most(2.0f * fabsf(x), 20.0f));
  float power = dgl_power_of_two(e.n), above = power * e.fraction + (power - 1.0f);
  return copysignf(above / (above + 2.0f), x);
}

DGL_SHARED float dgl_logistic(float x) {
  dgl_exponential e = dgl_split_exp(dgl_at_most(dgl_at_least(-x, -20.0f), 89.0f));
  return 1.0f / (dgl_power_of_two(e.n) * (e.fraction + 1.0f) + 1.0f);
}

/* ln x + extra for a positive normal x, as n ln 2 + ln (1 + f) with 1 + f between √½ and √2. */
DGL_SHARED float dgl_log_of_normal(float x, float extra) {
  uint32_t exponent = (dgl_float_bits(x) - dgl_float_bits(0.707106781f)) & 0xff800000U;
  float n = (float)((int32_t)exponent >> 23), f = dgl_bits_float(dgl_float_bits(x) - exponent) - 1.0f, f2 = f * f;
  float high = -0.165705085f + f * 0.149179742f + f2 * (-0.143075213f + f * 0.087348409f);
  float series = -0.499999911f + f * 0.333339512f + f2 * (-0.250017554f + f * 0.199620724f + f2 * high);
  return n * DGL_LN2_HIGH + (f + (f2 * series + (n * DGL_LN2_LOW + extra)));
}

/* `usual`, unless the logarithm of x is infinite or undefined. */
DGL_SHARED float dgl_log_or_limit(float x, float usual) {
  float limit = x == 0.0f ? -INFINITY : NAN;
  float finite = x < INFINITY ? usual : x;
  return x > 0.0f ? finite : limit;
}

DGL_SHARED float dgl_log(float x) {
  const float smallest_normal = 0x1p-126f, ln_scale = 15.9423852f;
  float scaled = x < smallest_normal ? x * 0x1p23f : x;
  return dgl_log_or_limit(x, dgl_log_of_normal(scaled, x < smallest_normal ? -ln_scale : 0.0f));
}

/* The extra term restores what rounding 1 + x lost. */
DGL_SHARED float dgl_log1p(float x) {
  float sum = 1.0f + x;
  return dgl_log_or_limit(sum, dgl_log_of_normal(sum, (x - (sum - 1.0f)) / sum));
}

#endif
