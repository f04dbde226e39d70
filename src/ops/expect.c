#include "ops/expect.h"

dgl_status dgl_expect_vector(const dgl_form *f) {
  if (dgl_shape_true_rank(&f->x[0]) == 1) return DGL_OK;
  return dgl_reject(f, "expected a vector, got %s", dgl_shape_text(&f->x[0]).s);
}

dgl_status dgl_expect_vectors(const dgl_form *f) {
  if (dgl_shape_true_rank(&f->x[0]) == 1 && dgl_shape_fits(&f->x[0], &f->x[1])) return DGL_OK;
  return dgl_reject(f, "expected two vectors of one size, got %s and %s", dgl_shape_text(&f->x[0]).s,
                    dgl_shape_text(&f->x[1]).s);
}

dgl_status dgl_expect_matrix(const dgl_form *f, int k, const char *name) {
  if (dgl_shape_true_rank(&f->x[k]) <= 2) return DGL_OK;
  return dgl_reject(f, "%s must be a matrix, got %s", name, dgl_shape_text(&f->x[k]).s);
}

/* `listed` has a bit for each index, which is clear before and after a list that passes. */
static dgl_status expect_set(const dgl_form *f, const int32_t *at, int32_t count, uint8_t *listed) {
  if (count == 0) return dgl_reject(f, "expected at least one index, got an empty list");
  for (int32_t j = 0; j < count; j++) {
    if (listed[at[j] / 8] >> at[j] % 8 & 1) return dgl_reject(f, "index %d is listed twice", at[j] + 1);
    listed[at[j] / 8] |= (uint8_t)(1 << at[j] % 8);
  }
  for (int32_t j = 0; j < count; j++) listed[at[j] / 8] = 0;
  return DGL_OK;
}

dgl_status dgl_expect_sets(const dgl_form *f, const dgl_indices *indices) {
  uint8_t *listed = dgl_alloc_zeroed(f->env, (size_t)f->index_limit / 8 + 1);
  dgl_status status = listed ? DGL_OK : DGL_ENOMEM;
  for (int32_t i = 0; i < indices->lists && status == DGL_OK; i++)
    status = expect_set(f, indices->at + indices->first[i], indices->first[i + 1] - indices->first[i], listed);
  dgl_free(f->env, listed);
  return status;
}
