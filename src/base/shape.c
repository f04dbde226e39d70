#include "base/shape.h"

#include <stdio.h>
#include <string.h>

dgl_status dgl_shape_check(dgl_env *env, const dgl_shape *s) {
  int64_t total = 1;
  for (int d = 0; d <= s->rank; d++) {
    int32_t size = d < s->rank ? s->dim[d] : s->batch;
    if (size < 1) return dgl_fail(env, DGL_EARG, "the sizes of %s must be at least 1", dgl_shape_text(s).s);
    total *= size;
    if (total > DGL_MAX_ELEMENTS)
      return dgl_fail(env, DGL_EARG, "%s is past the limit of %d elements", dgl_shape_text(s).s, DGL_MAX_ELEMENTS);
  }
  return DGL_OK;
}

int dgl_shape_true_rank(const dgl_shape *s) {
  int rank = s->rank;
  while (rank > 1 && s->dim[rank - 1] == 1) rank--;
  return rank;
}

bool dgl_shape_fits(const dgl_shape *a, const dgl_shape *b) { return memcmp(a->dim, b->dim, sizeof a->dim) == 0; }

void dgl_shape_set(dgl_shape *s, int d, int32_t size) {
  s->dim[d] = size;
  s->rank = DGL_MAX(s->rank, d + 1);
}

void dgl_shape_drop(dgl_shape *s, int d) {
  if (d >= s->rank) return;
  for (; d + 1 < DGL_MAX_RANK; d++) s->dim[d] = s->dim[d + 1];
  s->dim[DGL_MAX_RANK - 1] = 1;
  s->rank = DGL_MAX(s->rank - 1, 1);
}

dgl_shape_string dgl_shape_text(const dgl_shape *s) {
  dgl_shape_string text = {"{"};
  size_t n = 1;
  for (int d = 0; d < s->rank; d++) n += (size_t)snprintf(text.s + n, sizeof text.s - n, d ? ", %d" : "%d", s->dim[d]);
  if (s->batch != 1) n += (size_t)snprintf(text.s + n, sizeof text.s - n, ", batch = %d", s->batch);
  if (n < sizeof text.s) (void)snprintf(text.s + n, sizeof text.s - n, "}");
  return text;
}
