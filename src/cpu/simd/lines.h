/* Loops over runs of floats that several commands share. */
#ifndef DGL_CPU_SIMD_LINES_H
#define DGL_CPU_SIMD_LINES_H

#include "cpu/simd/vector.h"
#include "cpu/spread.h"

/* y (+)= x. The last vector overlaps the one before, which is quicker than a part of one; so it is read first. */
INLINE void put_line(float *y, const float *x, ptrdiff_t length, bool add) {
  ptrdiff_t last = length - LANES;
  if (last < 0) {
    vec some = load_some(x, (int)length);
    store_some(y, add ? load_some(y, (int)length) + some : some, (int)length);
  } else if (add) {
    vec end = load(y + last) + load(x + last);
    for (ptrdiff_t i = 0; i < last; i += LANES) store(y + i, load(y + i) + load(x + i));
    store(y + last, end);
  } else {
    vec end = load(x + last);
    for (ptrdiff_t i = 0; i < last; i += LANES) {
      vec v = load(x + i);
      KEEP_IN_REGISTER(v); /* or the loop becomes a call of memmove */
      store(y + i, v);
    }
    store(y + last, end);
  }
}

/* Asks for a later one of a patch's items, if they are listed and short. A large lookup's entries are each a miss in
 * the cache, and too short for the processor to see it coming. */
INLINE void prefetch_item(const dgl_span *s, int32_t i, dgl_patch patch) {
  enum { AHEAD = 6, LONGEST = 256, LINE = 16 };
  if (!s->table || i + AHEAD >= patch.end || patch.to - patch.from > LONGEST) return;
  const float *item = dgl_item(s, i + AHEAD);
  for (int32_t at = patch.from; at < patch.to; at += LINE) __builtin_prefetch(item + at);
}

/* The same as setting, where y has room for a whole last vector. */
INLINE void copy_padded(float *y, const float *x, ptrdiff_t length) {
  EACH_VECTOR(i, n, 0, length, store(y + i, load_lanes(x + i, n)));
}

/* How many terms to add up as floats before going on in doubles, so that a long sum stays accurate. */
enum { FLOAT_RUN = 1024 };

/* The sum of up to FLOAT_RUN elements, or of their squares. Four accumulators hide the latency of an addition. */
INLINE float sum_of_run(const float *x, ptrdiff_t length, bool squares) {
  vec total[4] = {0};
  ptrdiff_t whole = length & -(4 * LANES);
  for (ptrdiff_t i = 0; i < whole; i += 4 * LANES) {
    UNROLLED for (int j = 0; j < 4; j++) {
      vec v = load(x + i + j * LANES);
      total[j] += squares ? v * v : v;
    }
  }
  EACH_VECTOR(i, n, whole, length, vec v = load_lanes(x + i, n); total[0] += squares ? v * v : v);
  return sum_of_lanes((total[0] + total[1]) + (total[2] + total[3]));
}

/* to[e * step + i] = element `from + e` of item `first + i`, for e below `length` and i below `count`. It writes whole
 * vectors, so `step` must leave room for `count` rounded up. */
void DGL_FOR_ISA(transpose)(float *to, ptrdiff_t step, const dgl_span *lines, int32_t first, int32_t count,
                            int32_t from, int32_t length);

#endif
