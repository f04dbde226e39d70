/* The norm command. */
#include "cpu/simd/kernels.h"
#include "cpu/simd/lines.h"

/* Floats do unless squares overflowed, or underflowed where that could matter. */
static double sum_of_squares(const float *x, ptrdiff_t length) {
  float quick = sum_of_run(x, length, true);
  if (quick > 1e-25f && quick < 1e38f) return quick;
  double total = 0;
#pragma omp simd reduction(+ : total)
  for (ptrdiff_t i = 0; i < length; i++) total += (double)x[i] * x[i];
  return total;
}

/* The terms are numbered through all the items. */
static double partial_norm(const void *command, int64_t from, int64_t to) {
  const dgl_norm_command *c = command;
  double total = 0;
  for (int64_t item = from / c->size, at = from % c->size; from < to;) {
    ptrdiff_t length = DGL_MIN(DGL_MIN(c->size - at, to - from), FLOAT_RUN);
    total += sum_of_squares(dgl_item(&c->x, item) + at, length);
    from += length;
    at += length;
    if (at == c->size) item++, at = 0;
  }
  return total;
}

dgl_status DGL_FOR_ISA(norm)(dgl_device *d, int32_t count, const dgl_norm_command *c) {
  double total = dgl_spread_sum(d, (int64_t)count * c->size, partial_norm, c);
  *c->total = c->add ? *c->total + total : total;
  return DGL_OK;
}
