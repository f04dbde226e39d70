#include "cpu/simd/lines.h"

void DGL_FOR_ISA(transpose)(float *to, ptrdiff_t step, const dgl_span *lines, int32_t first, int32_t count,
                            int32_t from, int32_t length) {
  for (int32_t i = 0; i < count; i += LANES, to += LANES) {
    const float *line[LANES];
    for (int l = 0; l < LANES; l++) line[l] = dgl_item(lines, first + DGL_MIN(i + l, count - 1)) + from;
    ptrdiff_t e = 0;
    for (; e + 4 <= length; e += 4) {
      vec v[4];
      UNROLLED for (int j = 0; j < 4; j++) v[j] = load_quads(line + j, e);
      transpose_quads(v);
      UNROLLED for (int j = 0; j < 4; j++) store(to + (e + j) * step, v[j]);
    }
    for (; e < length; e++)
      for (int l = 0; l < LANES; l++) to[e * step + l] = line[l][e];
  }
}
