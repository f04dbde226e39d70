#include "graph/shared.h"

#include "graph/node.h"

enum { LEAST_STRIPE = 8192 }; /* floats; a step on fewer takes little longer than the lock */

static int32_t stripe_size(const dgl_parameter *p) {
  int32_t grain = p->entries ? p->entry_size : p->shape.dim[0];
  int64_t wanted = DGL_MAX((p->size - 1) / DGL_MAX_STRIPES + 1, LEAST_STRIPE);
  return (int32_t)DGL_MIN((wanted + grain - 1) / grain * grain, p->size);
}

static int32_t count_stripes(const dgl_parameter *p) { return (p->size - 1) / stripe_size(p) + 1; }

size_t dgl_shared_bytes(const dgl_parameter *p) {
  return sizeof *p->shared + (size_t)count_stripes(p) * sizeof *p->shared->stripe;
}

/* On Linux such a lock holds no resource, so nothing here can fail, and unmapping it is enough. */
void dgl_init_shared_lock(pthread_mutex_t *lock) {
  pthread_mutexattr_t attributes;
  pthread_mutexattr_init(&attributes);
  pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
  pthread_mutex_init(lock, &attributes);
  pthread_mutexattr_destroy(&attributes);
}

void dgl_share(dgl_parameter *p, dgl_shared *shared, float *values, bool contended) {
  atomic_init(&shared->scale, p->scale);
  atomic_init(&shared->version, 0);
  shared->contended = contended;
  shared->stripes = count_stripes(p);
  shared->stripe_size = stripe_size(p);
  for (int s = 0; s < shared->stripes; s++) dgl_init_shared_lock(&shared->stripe[s].lock);
  p->shared = shared;
  p->version = 0;
  dgl_move_values(p, values);
}

void dgl_unshare(dgl_parameter *p, float *values) {
  dgl_catch_up(p);
  p->shared = NULL;
  dgl_parameter_changed(p); /* a process that was killed in a step has not said so */
  dgl_move_values(p, values);
}

dgl_status dgl_release_to_others(dgl_parameter *p) {
  DGL_TRY(dgl_parameter_will_change(p));
  dgl_parameter_changed(p);
  return p->shared->contended ? dgl_parameter_fold(p) : DGL_OK;
}

void dgl_catch_up(dgl_parameter *p) {
  uint64_t version = p->shared->version;
  if (version != p->version) dgl_drop_packed(p);
  p->version = version;
  p->scale = p->shared->scale;
}

int dgl_lock_stripe(dgl_shared *shared, uint64_t *left) {
  uint64_t untried = *left;
  while (untried && pthread_mutex_trylock(&shared->stripe[__builtin_ctzll(untried)].lock) != 0) untried &= untried - 1;
  int stripe = __builtin_ctzll(untried ? untried : *left);
  if (!untried) pthread_mutex_lock(&shared->stripe[stripe].lock);
  *left &= ~((uint64_t)1 << stripe);
  return stripe;
}

void dgl_unlock_stripe(dgl_shared *shared, int stripe) { pthread_mutex_unlock(&shared->stripe[stripe].lock); }

/* ---- The scale ---- */

double dgl_current_scale(dgl_parameter *p) {
  if (p->shared) p->scale = p->shared->scale;
  return p->scale;
}

void dgl_set_scale(dgl_parameter *p, double scale) {
  p->scale = scale;
  if (p->shared) p->shared->scale = scale;
}

void dgl_multiply_scale(dgl_parameter *p, double factor) {
  while (p->shared && !atomic_compare_exchange_weak(&p->shared->scale, &p->scale, p->scale * factor)) continue;
  p->scale *= factor;
}

double dgl_take_scale(dgl_parameter *p) {
  double scale = p->shared ? atomic_exchange(&p->shared->scale, 1) : p->scale;
  p->scale = 1;
  return scale;
}
