/* The seeded stream of keys. Draws are made from a key and a position (device/draws.h), so they do not depend on
 * batching, threads or the device. */
#ifndef DGL_BASE_RANDOM_H
#define DGL_BASE_RANDOM_H

#include <stdint.h>

typedef struct {
  uint64_t seed, drawn;
} dgl_random;

/* SplitMix64's output function: a bijection that spreads each bit over the word. */
static inline uint64_t dgl_mix(uint64_t x) {
  x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9U;
  x = (x ^ (x >> 27)) * 0x94d049bb133111ebU;
  return x ^ (x >> 31);
}

/* The n-th key under `key`. */
static inline uint64_t dgl_subkey(uint64_t key, uint64_t n) { return dgl_mix(key + (n + 1) * 0x9e3779b97f4a7c15U); }

static inline uint64_t dgl_random_key(dgl_random *r) { return dgl_subkey(dgl_mix(r->seed), r->drawn++); }

#endif
