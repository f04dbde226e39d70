/* Moving a collection's values and gradients between the ranks that are present, by way of the host. */
#ifndef DGL_TRAIN_EXCHANGE_H
#define DGL_TRAIN_EXCHANGE_H

#include "train/collection.h"
#include "train/network.h"

typedef struct {
  const dgl_network *network;
  int present;
  DGL_ARRAY(float) buffer; /* kept, since a network may have to pin it */
  uint64_t summed;         /* bytes of gradients so far */
} dgl_exchange;

/* Everyone's `bytes`, which may differ, in the scratch. The part of the i-th starts at `at + i * stride`. */
typedef struct {
  char *at;
  size_t stride;
  uint64_t *bytes;
} dgl_gathered;

dgl_status dgl_gather(dgl_exchange *x, dgl_arena *scratch, const void *own, size_t bytes, dgl_gathered *all);

/* Copies the first rank's values wherever any rank's have changed since they last agreed. Then, if asked, replaces the
 * gradients by their sums. The collections must have the same pieces, and the caller rewinds the scratch. */
dgl_status dgl_reconcile(dgl_exchange *x, const dgl_collection *c, bool sum_gradients);

#endif
