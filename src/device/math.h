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

/* GCC clamps to a constant that it can see with a comparison and a blend, and to any other with one instruction. */
#ifdef __CUDACC__
#define DGL_LIMIT(name, value) static constexpr float name = (value)
#else
#define DGL_LIMIT(name, value) __attribute__((weak, visibility("hidden"))) const float name = (value)
#endif
DGL_LIMIT(dgl_exp_underflows, -105.0f);
DGL_LIMIT(dgl_exp_overflows, 89.0f);
DGL_LIMIT(dgl_exp_is_denormal, -88.0f);
DGL_LIMIT(dgl_exp_is_negligible, -20.0f); /* beside 1 */
DGL_LIMIT(dgl_tanh_saturates, 10.0f);

/* ln 2 in two parts. The first is so short that its product with an exponent is exact. */
#define DGL_LN2_HIGH 0.693359375f
#define DGL_LN2_LOW (-2.12194440e-4f)

/* x = n ln 2 + r, for |x| under 128. `power` is 2ⁿ for n from -126 to 127, 0 for -127 and infinity for 128. */
typedef struct {
  int32_t n;
  float r, power;
} dgl_reduced;

DGL_SHARED dgl_reduced dgl_reduce(float x) {
  const float rounder =
      0x1.8p23f + 127; /* a sum with this holds the nearest integer, as an exponent, in its low bits */
  float rounded = x * 1.44269504f + rounder, n = rounded - rounder;
  dgl_reduced e = {(int32_t)(dgl_float_bits(rounded) - dgl_float_bits(rounder)),
                   (x - n * DGL_LN2_HIGH) - n * DGL_LN2_LOW, dgl_bits_float(dgl_float_bits(rounded) << 23)};
  return e;
}

/* eʳ - 1, for such an r. */
DGL_SHARED float dgl_small_expm1(float r) {
  float r2 = r * r, high = 0.0416672006f + r * 0.00836658012f + r2 * 0.00138825097f;
  return r + r2 * (0.49999997f + r * 0.166665435f + r2 * high);
}

/* r coth(r / 2). With that as c, eʳ = (c + r) / (c - r), which is cheaper for a function that divides anyway. */
DGL_SHARED float dgl_small_coth(float r) { return 2.0f + r * r * (0.166666176f - r * r * 0.0027659705f); }

DGL_SHARED float dgl_power_of_two(int32_t n) { return dgl_bits_float(((uint32_t)n + 127) << 23); }

/* 2ⁿ is applied in halves, since at both ends of the range it is not a normal number itself. */
DGL_SHARED float dgl_exp(float x) {
  dgl_reduced e = dgl_reduce(dgl_at_most(dgl_at_least(x, dgl_exp_underflows), dgl_exp_overflows));
  float half = dgl_power_of_two(e.n >> 1);
  return (half * dgl_small_expm1(e.r) + half) * dgl_power_of_two(e.n - (e.n >> 1));
}

/* The same for an x that is at most 0, as in a softmax. What would be denormal may be 0. */
DGL_SHARED float dgl_exp_of_negative(float x) {
  dgl_reduced e = dgl_reduce(dgl_at_least(x, dgl_exp_is_denormal));
  return e.power * (dgl_small_expm1(e.r) + 1.0f);
}

DGL_SHARED float dgl_expm1(float x) {
  dgl_reduced e = dgl_reduce(dgl_at_most(dgl_at_least(x, dgl_exp_is_negligible), dgl_exp_overflows));
  float half = dgl_power_of_two(e.n - 1), fraction = dgl_small_expm1(e.r);
  return e.n == 0 ? fraction : 2.0f * (half * fraction + (half - 0.5f));
}

/* (e²ˣ - 1) / (e²ˣ + 1), with the numerator free of cancellation. */
DGL_SHARED float dgl_tanh(float x) {
  float size = dgl_at_most(fabsf(x), dgl_tanh_saturates);
  dgl_reduced e = dgl_reduce(size + size);
  float c = dgl_small_coth(e.r), both = (0.5f * e.power - 0.5f) * (c + e.r);
  return copysignf((both + e.r) / (both + c), x);
}

DGL_SHARED float dgl_logistic(float x) {
  dgl_reduced e = dgl_reduce(dgl_at_most(dgl_at_least(-x, dgl_exp_is_negligible), dgl_exp_overflows));
  float c = dgl_small_coth(e.r);
  return (c - e.r) / (e.power * (c + e.r) + (c - e.r));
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
