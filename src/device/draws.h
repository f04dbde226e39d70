/* Random draws as a function of a key and a position, so that they do not depend on batching, threads or the device. */
#ifndef DGL_DEVICE_DRAWS_H
#define DGL_DEVICE_DRAWS_H

#include "device/math.h"

typedef struct {
  uint32_t a, b;
} dgl_words;

DGL_SHARED dgl_words dgl_threefry_round(dgl_words w, int turn) {
  w.a += w.b;
  w.b = (w.b << turn | w.b >> (32 - turn)) ^ w.a;
  return w;
}

/* Four rounds, and the part of the key that follows them. */
DGL_SHARED dgl_words dgl_threefry_group(dgl_words w, uint32_t group, uint32_t key_a, uint32_t key_b) {
  w = dgl_threefry_round(w, group % 2 ? 13 : 17);
  w = dgl_threefry_round(w, group % 2 ? 15 : 29);
  w = dgl_threefry_round(w, group % 2 ? 26 : 16);
  w = dgl_threefry_round(w, group % 2 ? 6 : 24);
  w.a += key_a;
  w.b += key_b + group;
  return w;
}

/* The Threefry-2x32-20 generator of Salmon, Moraes, Dror and Shaw. It only adds, rotates and xors 32-bit words, which
 * every vector unit can do. */
DGL_SHARED dgl_words dgl_threefry(uint64_t key, uint32_t position) {
  uint32_t low = (uint32_t)key, high = (uint32_t)(key >> 32), parity = low ^ high ^ 0x1bd11bdaU;
  dgl_words w = {position + low, high};
  w = dgl_threefry_group(w, 1, high, parity);
  w = dgl_threefry_group(w, 2, parity, low);
  w = dgl_threefry_group(w, 3, low, high);
  w = dgl_threefry_group(w, 4, high, parity);
  return dgl_threefry_group(w, 5, parity, low);
}

/* Uniform on [0, 1). */
DGL_SHARED float dgl_unit(uint32_t bits) { return (float)(int32_t)(bits >> 8) * 0x1p-24f; }

/* Uniform on (0, 1), and finer near 0, from where the tails of the other distributions come. */
DGL_SHARED float dgl_open_unit(uint32_t bits) {
  return dgl_at_most(((float)(int32_t)(bits >> 1) + 0.5f) * 0x1p-31f, 0x1.fffffep-1f);
}

DGL_SHARED float dgl_standard_exponential(uint32_t bits) { return -dgl_log_of_normal(dgl_open_unit(bits), 0.0f); }

/* Box and Muller's method. The sine over half a turn has the same distribution as over a whole one. */
DGL_SHARED float dgl_standard_normal(dgl_words w) {
  float t = dgl_unit(w.b) - 0.5f + 0x1p-25f, s = t * t;
  float sin_pi_t = t * (3.14159274f + s * (-5.1677103f + s * (2.55007768f + s * (-0.598292172f + s * 0.0776594058f))));
  return sqrtf(2.0f * dgl_standard_exponential(w.a)) * sin_pi_t;
}

/* Rounding can reach `high`, which is excluded. */
DGL_SHARED float dgl_between(float low, float high, float unit) {
  float x = dgl_at_least(low * (1.0f - unit) + high * unit, low);
  return x < high ? x : low;
}

/* DGL_UNIFORM is on [k0, k1). DGL_NORMAL has mean k0 and deviation k1. DGL_BERNOULLI is k1 with probability k0, and
 * otherwise 0. DGL_GUMBEL has location k0 and scale k1. */
DGL_SHARED float dgl_draw(int32_t distribution, uint64_t key, uint32_t position, float k0, float k1) {
  dgl_words w = dgl_threefry(key, position);
  switch (distribution) {
  case DGL_UNIFORM: return dgl_between(k0, k1, dgl_unit(w.a));
  case DGL_NORMAL: return k0 + k1 * dgl_standard_normal(w);
  case DGL_BERNOULLI: return dgl_open_unit(w.a) < k0 ? k1 : 0.0f;
  default: return k0 - k1 * dgl_log_of_normal(dgl_standard_exponential(w.a), 0.0f);
  }
}

#endif
