#include "cpu/simd/kernels.h"

void DGL_FOR_ISA(install)(dgl_device *d) {
  d->map = DGL_FOR_ISA(map);
  d->sum = DGL_FOR_ISA(sum);
  d->walk = DGL_FOR_ISA(walk);
  d->product = DGL_FOR_ISA(product);
  d->outer = DGL_FOR_ISA(outer);
  d->row = DGL_FOR_ISA(row);
  d->random = DGL_FOR_ISA(random);
  d->norm = DGL_FOR_ISA(norm);
  d->update = DGL_FOR_ISA(update);
}
