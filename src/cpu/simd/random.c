/* The random command. */
#include "cpu/simd/kernels.h"
#include "device/draws.h"

INLINE vec draws(int32_t distribution, uint64_t key, uint32_t position, float k0, float k1) {
  float drawn[LANES];
  EACH_LANE for (int l = 0; l < LANES; l++) drawn[l] = dgl_draw(distribution, key, position + l, k0, k1);
  return load(drawn);
}

INLINE void fill_with(int32_t distribution, const dgl_random_command *c, dgl_patch patch) {
  float k0 = c->k0, k1 = c->k1;
  for (int32_t i = patch.first; i < patch.end; i++) {
    float *y = dgl_item(&c->y, i);
    uint64_t key = c->key[i];
    for (ptrdiff_t at = patch.from; at < patch.to; at += LANES)
      store_some(y + at, draws(distribution, key, (uint32_t)at, k0, k1), (int)DGL_MIN(patch.to - at, LANES));
  }
}

/* Each case gets a loop of its own, with the choice of distribution folded away. */
static void fill(const void *command, dgl_patch patch) {
  const dgl_random_command *c = command;
  switch ((dgl_distribution)c->distribution) {
  case DGL_UNIFORM: fill_with(DGL_UNIFORM, c, patch); break;
  case DGL_NORMAL: fill_with(DGL_NORMAL, c, patch); break;
  case DGL_BERNOULLI: fill_with(DGL_BERNOULLI, c, patch); break;
  case DGL_GUMBEL: fill_with(DGL_GUMBEL, c, patch); break;
  }
}

dgl_status DGL_FOR_ISA(random)(dgl_device *d, int32_t count, const dgl_random_command *c) {
  return dgl_spread(d, count, c->size,
                    (dgl_work){(int64_t)count * (c->size / LANES + 1) * 40, (int64_t)count * c->size}, fill, c);
}
