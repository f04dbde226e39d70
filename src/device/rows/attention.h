/* The softmax of attention, over the keys of one head and query. k[0] scales the scores. The indices are the number of
 * keys, how many of the first of them a causal query may see, and the rows of the mask, or 0 without one. */
#ifdef DGL_ROW
DGL_ROW(attention_weights)
DGL_ROW(attention_slope)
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
  DGL_EACH_SUM(i, seen, total) total += w[i] = dgl_exp(scale * (w[i] - most));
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
  DGL_EACH_SUM(i, seen, mean) mean += w[i] * slope[i];
  mean = dgl_team_sum(mean);
  DGL_EACH(i, seen) slope[i] = scale * w[i] * (slope[i] - mean);
  DGL_EACH(i, unseen) slope[seen + i] = 0.0f;
}

#endif
