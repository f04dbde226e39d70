/* What ranks need of a network. MPI's module provides it, and is loaded only under a launcher such as mpirun, so that
 * one build runs with and without MPI. All ranks that are present must make the same calls, in the same order. */
#ifndef DGL_TRAIN_NETWORK_H
#define DGL_TRAIN_NETWORK_H

#include "base/env.h"

enum { DGL_NETWORK_VERSION = 1, DGL_NOTE_BYTES = 96 };

/* Numbers count from 0. */
typedef struct {
  int rank, size;
  int local_rank; /* among the ranks of this machine */
  int neighbours; /* how many of those may run on this one's processors, itself included */
} dgl_seat;

/* The module exports one of these as dgl_network_entry. */
typedef struct {
  int version;
  dgl_status (*join)(dgl_env *env, dgl_seat *seat);

  /* Every exchange starts with this: each rank gets each one's note, in order. A rank whose process has ended well
   * drops out here, and is not `present` from then on. One that has ended badly ends them all. */
  dgl_status (*meet)(dgl_env *env, const void *note, void *notes, int *present);

  dgl_status (*gather)(dgl_env *env, const void *own, size_t bytes, void *all); /* as many bytes from each */
  dgl_status (*sum)(dgl_env *env, float *values, size_t count);
  dgl_status (*broadcast)(dgl_env *env, float *values, size_t count); /* from the first that is present */

  /* This rank has failed in the middle of an exchange, so however its process ends, it ends badly. */
  void (*break_off)(void);
} dgl_network;

#endif
