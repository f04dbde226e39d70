/* The softmax of attention, over the keys of one head and query. k[0] scales the scores. The indices are the number of
 * keys, how many of the first of them a causal query may see, and the rows of the mask, or 0 without one. */
#ifdef DGL_ROW
DGL_ROW(attention_weights)
DGL_ROW(attention_slope)
DGL_ROW(attention_mend)
#else

#include <float.h>

#include "device/row.h"

/* scores, mask. Turns the scores into weights. */
DGL_SHARED void dgl_row_attention_weights(const dgl_row *r) {
  float *w = r->p[0], scale = r->k[0], total = 0.0f;
  const float *mask = r->p[1];
  int32_t keys = r->index[0], mask_rows = r->index[2], seen = mask_rows == 1 && mask[0] == 0.0f ? 0 : r->index[1];
  if (mask_rows > 1) {
    DGL_EACH(i, seen) w[i] = mask[i] == 0.0f ? -INFINITY : w[i];
    dgl_team_sync();
  }
  float most = seen ? dgl_at_least(dgl_row_largest(w, seen), -FLT_MAX) : 0.0f; /* finite, though all be hidden */
  dgl_team_sync();
  DGL_EACH_SUM(i, seen, total) total += w[i] = dgl_exp_of_negative(scale * (w[i] - most));
  total = dgl_team_sum(total);
  float share = total == 0.0f ? 0.0f : 1.0f / total;
  DGL_EACH(i, seen) w[i] *= share;
  DGL_EACH(i, keys - seen) w[seen + i] = 0.0f;
}

/* weights, their gradient. Turns that into the gradient of the scores. */
DGL_SHARED void dgl_row_attention_slope(const dgl_row *r) {
  const float *w = r->p[0];
  float *slope = r->p[1], scale = r->k[0], mean = 0.0f;
  int32_t seen = r->index[1], unseen = r->index[0] - seen;
  DGL_EACH_SUM(i, seen, mean) mean += w[i] * (slope[i] = dgl_kept(slope[i], w[i] != 0.0f));
  mean = dgl_team_sum(mean);
  DGL_EACH(i, seen) slope[i] = scale * w[i] * (slope[i] - mean);
  DGL_EACH(i, unseen) slope[seen + i] = 0.0f;
}

/* memory, weights, their product: n[0] rows with columns n[1] apart, of which index[0] count. If the product is not
 * finite, works it out again without the columns that have no weight. */
DGL_SHARED void dgl_row_attention_mend(const dgl_row *r) {
  const float *memory = r->p[0], *w = r->p[1];
  float *y = r->p[2];
  int32_t rows = r->n[0], finite = 0;
  DGL_EACH_SUM(i, rows, finite) finite += fabsf(y[i]) <= FLT_MAX;
  if (dgl_team_sum(finite) == rows) return;
  DGL_EACH(i, rows) y[i] = 0.0f;
  for (int64_t j = 0; j < r->index[0]; j++) {
    if (w[j] == 0.0f) continue;
    DGL_EACH(i, rows) y[i] += w[j] * memory[j * r->n[1] + i];
  }
}

#endif
