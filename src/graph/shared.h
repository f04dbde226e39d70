/* Values on the CPU that several processes step at once.
 *
 * Reading takes no lock. Stepping locks one stripe at a time, and passes over those that are taken, so processes seldom
 * wait. Without the locks, one could pair another's new first moment with the old second one, and take a step that is
 * thousands of times too long. */
#ifndef DGL_GRAPH_SHARED_H
#define DGL_GRAPH_SHARED_H

#include <pthread.h>

#include "graph/parameter.h"

enum { DGL_MAX_STRIPES = 64 };

/* Lies in the shared memory. A process's own `scale` is only what it last saw of this one. */
struct dgl_shared {
  _Atomic double scale;
  atomic_uint_fast64_t version; /* moves on after each change of the values */
  bool contended;
  int32_t stripes, stripe_size; /* a stripe holds whole entries, or whole columns */
  struct {
    _Alignas(DGL_ALIGNMENT) pthread_mutex_t lock;
  } stripe[];
};

size_t dgl_shared_bytes(const dgl_parameter *p);
void dgl_init_shared_lock(pthread_mutex_t *lock);

/* Points a piece at a copy of its values. The caller keeps the old memory, and later brings it back up to date and
 * hands it to dgl_unshare. `shared` has room for dgl_shared_bytes. */
void dgl_share(dgl_parameter *p, dgl_shared *shared, float *values, bool contended);
void dgl_unshare(dgl_parameter *p, float *values);

/* Before others begin to step the values: outdates this process's graphs. */
dgl_status dgl_release_to_others(dgl_parameter *p);

/* Takes up the scale, and drops packed copies that are out of date. */
void dgl_catch_up(dgl_parameter *p);

/* Locks one of the stripes in `left`, which has a bit for each, and takes it out. */
int dgl_lock_stripe(dgl_shared *shared, uint64_t *left);
void dgl_unlock_stripe(dgl_shared *shared, int stripe);

/* ---- The scale of any parameter, shared or not ---- */

double dgl_current_scale(dgl_parameter *p);
void dgl_set_scale(dgl_parameter *p, double scale);
void dgl_multiply_scale(dgl_parameter *p, double factor);

/* Makes it 1, and returns what the caller must multiply the values by. */
double dgl_take_scale(dgl_parameter *p);

#endif
