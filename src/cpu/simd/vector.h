/* The widest vector of the instruction set being compiled, and the few operations on it that C cannot spell. This is
 * the only file of the kernels that knows one set from another. */
#ifndef DGL_CPU_SIMD_VECTOR_H
#define DGL_CPU_SIMD_VECTOR_H

#include <string.h>

#include "base/env.h"

#define DGL_JOIN(name, isa) dgl_##name##_##isa
#define DGL_JOIN_EXPANDED(name, isa) DGL_JOIN(name, isa)
#define DGL_FOR_ISA(name) DGL_JOIN_EXPANDED(name, DGL_ISA)

/* EACH_QUAD(f) lists f(the first lane) for every group of four lanes. */
#if defined(__AVX512F__)
#include <immintrin.h>
enum { LANES = 16, REGISTERS = 32 };
#define EACH_QUAD(f) f(0), f(4), f(8), f(12)
#elif defined(DGL_EMULATED) /* AVX-512's shapes in portable code, so that any machine can test them */
enum { LANES = 16, REGISTERS = 32 };
#define EACH_QUAD(f) f(0), f(4), f(8), f(12)
#elif defined(__AVX2__)
#include <immintrin.h>
enum { LANES = 8, REGISTERS = 16 };
#define EACH_QUAD(f) f(0), f(4)
#elif defined(__aarch64__)
#include <arm_neon.h>
enum { LANES = 4, REGISTERS = 32 };
#define EACH_QUAD(f) f(0)
#else
enum { LANES = 4, REGISTERS = 16 };
#define EACH_QUAD(f) f(0)
#endif

#define INLINE static inline __attribute__((always_inline, unused))

/* UNROLLED is for loops over registers, which must vanish or their arrays would live in memory. EACH_LANE is for one
 * vector's worth of scalar code, which must survive as a loop until the compiler turns it into vector instructions. */
#ifdef __clang__
#pragma clang diagnostic ignored "-Wpass-failed" /* a loop that calls libm may stay scalar */
#define UNROLLED _Pragma("clang loop unroll(full)")
#define EACH_LANE                                                                                                      \
  _Pragma("clang loop vectorize(assume_safety) vectorize_width(LANES) interleave_count(1) unroll(disable)")
#else
#define UNROLLED _Pragma("GCC unroll 16")
#define EACH_LANE _Pragma("omp simd simdlen(LANES)")
#endif

/* Stops the compiler from loading a vector again for each instruction that reads it. */
#ifdef __AVX2__
#define KEEP_IN_REGISTER(v) __asm__("" : "+v"(v))
#else
#define KEEP_IN_REGISTER(v) (void)(v)
#endif

typedef float vec __attribute__((vector_size(LANES * sizeof(float))));
typedef uint32_t words __attribute__((vector_size(sizeof(vec))));
typedef float quad __attribute__((vector_size(4 * sizeof(float))));
typedef vec unaligned_vec __attribute__((aligned(sizeof(float))));
typedef quad unaligned_quad __attribute__((aligned(sizeof(float))));

INLINE vec load(const float *from) { return *(const unaligned_vec *)from; }
INLINE void store(float *to, vec v) { *(unaligned_vec *)to = v; }
INLINE quad load_quad(const float *from) { return *(const unaligned_quad *)from; }
INLINE void store_quad(float *to, quad q) { *(unaligned_quad *)to = q; }
INLINE vec splat(float x) { return x - (vec){0}; }

INLINE int32_t round_up(int32_t n, int32_t unit) { return (n + unit - 1) / unit * unit; }

/* The first n lanes, for n from 0 to 3. */
INLINE void store_part_of_quad(float *to, quad q, int n) {
  if (n > 0) to[0] = q[0];
  if (n > 1) to[1] = q[1];
  if (n > 2) to[2] = q[2];
}

/* load_some and store_some touch only the first n floats, for n from 1 to LANES; the other lanes load as 0.
 * load_quads takes four floats from `at` in every fourth of `lines`.
 * multiply_add is a * b + c, rounded alike wherever it appears, which a compiler's own fusing does not promise. */
#if defined(__AVX512F__)

INLINE vec load_some(const float *from, int n) { return _mm512_maskz_loadu_ps((1U << n) - 1, from); }
INLINE void store_some(float *to, vec v, int n) { _mm512_mask_storeu_ps(to, (1U << n) - 1, v); }
INLINE vec multiply_add(vec a, vec b, vec c) { return _mm512_fmadd_ps(a, b, c); }

INLINE vec load_quads(const float *const *lines, ptrdiff_t at) {
  vec v = _mm512_insertf32x4(_mm512_castps128_ps512(load_quad(lines[0] + at)), load_quad(lines[4] + at), 1);
  return _mm512_insertf32x4(_mm512_insertf32x4(v, load_quad(lines[8] + at), 2), load_quad(lines[12] + at), 3);
}

#elif defined(DGL_EMULATED)

INLINE vec load_some(const float *from, int n) {
  vec v = {0};
  memcpy(&v, from, (size_t)n * sizeof *from);
  return v;
}

INLINE void store_some(float *to, vec v, int n) { memcpy(to, &v, (size_t)n * sizeof *to); }
INLINE vec multiply_add(vec a, vec b, vec c) { return a * b + c; }

INLINE vec load_quads(const float *const *lines, ptrdiff_t at) {
  vec v;
  for (int l = 0; l < LANES; l++) v[l] = lines[l & -4][at + l % 4];
  return v;
}

#elif defined(__AVX2__)

INLINE vec load_some(const float *from, int n) {
  return _mm256_maskload_ps(from, _mm256_cmpgt_epi32(_mm256_set1_epi32(n), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7)));
}

/* In pieces, because AMD's processors run the masked store as dozens of micro-operations. */
INLINE void store_some(float *to, vec v, int n) {
  if (n == LANES) {
    store(to, v);
  } else if (n >= 4) {
    store_quad(to, _mm256_castps256_ps128(v));
    store_part_of_quad(to + 4, _mm256_extractf128_ps(v, 1), n - 4);
  } else {
    store_part_of_quad(to, _mm256_castps256_ps128(v), n);
  }
}

INLINE vec multiply_add(vec a, vec b, vec c) { return _mm256_fmadd_ps(a, b, c); }
INLINE vec load_quads(const float *const *lines, ptrdiff_t at) {
  return _mm256_set_m128(load_quad(lines[4] + at), load_quad(lines[0] + at));
}

#else

INLINE vec load_some(const float *from, int n) {
  return n == LANES ? load(from) : (vec){from[0], n > 1 ? from[1] : 0.0f, n > 2 ? from[2] : 0.0f, 0.0f};
}

INLINE void store_some(float *to, vec v, int n) {
  if (n == LANES)
    store(to, v);
  else
    store_part_of_quad(to, v, n);
}

#ifdef __aarch64__
INLINE vec multiply_add(vec a, vec b, vec c) { return vfmaq_f32(c, a, b); }
#else
INLINE vec multiply_add(vec a, vec b, vec c) { return a * b + c; }
#endif
INLINE vec load_quads(const float *const *lines, ptrdiff_t at) { return load(lines[0] + at); }

#endif

/* ---- Pairs: two bf16 numbers in the place of a float, the first in the low half ---- */

enum { HAS_PAIRS = LANES == 16 };

/* To the nearest, in the high half. Rounding must not carry a NaN over into a zero. */
INLINE words round_to_bf16(vec v) {
  words bits = (words)v, nan = (words)(v != v); // NOLINT(misc-redundant-expression)
  return ((bits + 0x7fff + (bits >> 16 & 1)) | nan) & 0xffff0000;
}

INLINE vec make_pairs(vec first, vec second) { return (vec)(round_to_bf16(first) >> 16 | round_to_bf16(second)); }

/* The same for neighbours, in two vectors that follow one another. */
INLINE vec pair_neighbours(vec a, vec b) {
#define EVENS(i) 2 * (i), 2 * (i) + 2, 2 * (i) + 4, 2 * (i) + 6
#define ODDS(i) 2 * (i) + 1, 2 * (i) + 3, 2 * (i) + 5, 2 * (i) + 7
  return make_pairs(__builtin_shufflevector(a, b, EACH_QUAD(EVENS)), __builtin_shufflevector(a, b, EACH_QUAD(ODDS)));
}

/* No arithmetic touches the pair, which as a float might be denormal. */
INLINE vec splat_pair(const float *pair) {
  uint32_t bits;
  memcpy(&bits, pair, sizeof bits);
  return (vec)(bits + (words){0});
}

/* c + the dot product of each lane's pairs. In assembly, so that one build serves processors with it and without. */
INLINE vec dot_pairs(vec a, vec b, vec c) {
#ifdef __AVX512F__
  __asm__("vdpbf16ps %2, %1, %0" : "+v"(c) : "v"(a), "v"(b));
  return c;
#else
  c = multiply_add((vec)((words)a & 0xffff0000), (vec)((words)b & 0xffff0000), c);
  return multiply_add((vec)((words)a << 16), (vec)((words)b << 16), c);
#endif
}

/* For loops whose body is written once and inlined twice: for whole vectors, where n is a constant, and for the tail.
 */
INLINE vec load_lanes(const float *from, int n) {
  return __builtin_constant_p(n) && n == LANES ? load(from) : load_some(from, n);
}

INLINE void store_lanes(float *to, vec v, int n) {
  if (__builtin_constant_p(n) && n == LANES)
    store(to, v);
  else
    store_some(to, v, n);
}

/* Runs the statement for each vector of the elements from..to-1, with `at` its start and `n` its length. */
#define EACH_VECTOR(at, n, from, to, ...)                                                                              \
  do {                                                                                                                 \
    ptrdiff_t at = (from);                                                                                             \
    for (; at + LANES <= (to); at += LANES) {                                                                          \
      const int n = LANES;                                                                                             \
      __VA_ARGS__;                                                                                                     \
    }                                                                                                                  \
    if (at < (to)) {                                                                                                   \
      const int n = (int)((to)-at) & (LANES - 1);                                                                      \
      __VA_ARGS__;                                                                                                     \
    }                                                                                                                  \
  } while (0)

/* Transposes the 4 × 4 block that each group of four lanes makes across the four vectors. */
INLINE void transpose_quads(vec v[4]) {
#define ZIP_LOW(i) i, i + LANES, i + 1, i + 1 + LANES
#define ZIP_HIGH(i) ZIP_LOW(i + 2)
#define PAIRS_LOW(i) i, i + 1, i + LANES, i + 1 + LANES
#define PAIRS_HIGH(i) PAIRS_LOW(i + 2)
  vec low01 = __builtin_shufflevector(v[0], v[1], EACH_QUAD(ZIP_LOW));
  vec low23 = __builtin_shufflevector(v[2], v[3], EACH_QUAD(ZIP_LOW));
  vec high01 = __builtin_shufflevector(v[0], v[1], EACH_QUAD(ZIP_HIGH));
  vec high23 = __builtin_shufflevector(v[2], v[3], EACH_QUAD(ZIP_HIGH));
  v[0] = __builtin_shufflevector(low01, low23, EACH_QUAD(PAIRS_LOW));
  v[1] = __builtin_shufflevector(low01, low23, EACH_QUAD(PAIRS_HIGH));
  v[2] = __builtin_shufflevector(high01, high23, EACH_QUAD(PAIRS_LOW));
  v[3] = __builtin_shufflevector(high01, high23, EACH_QUAD(PAIRS_HIGH));
}

/* The sum of the groups of four lanes. */
INLINE quad fold(vec v) {
#define QUAD_AT(i) __builtin_shufflevector(v, v, i, i + 1, i + 2, i + 3)
  quad quads[] = {EACH_QUAD(QUAD_AT)}, total = quads[0];
  UNROLLED for (int i = 1; i < LANES / 4; i++) total += quads[i];
  return total;
}

INLINE float sum_of_lanes(vec v) {
  quad q = fold(v);
  return (q[0] + q[2]) + (q[1] + q[3]);
}

#endif
