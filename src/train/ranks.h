/* Synchronous training over the ranks of a launcher such as mpirun.
 *
 * Each call below first meets the other ranks and tells them what it has come for. If they have come for different
 * things, the most urgent is done by all, and they meet again. So a rank that has run out of data takes its part in the
 * others' updates from wherever it waits, and no order of calls can deadlock. */
#ifndef DGL_TRAIN_RANKS_H
#define DGL_TRAIN_RANKS_H

#include "train/exchange.h"
#include "train/trainer.h"

/* Starts as zeros, but for `context`. */
typedef struct {
  dgl_context *context;
  dgl_seat seat; /* its size is 0 until it has joined */
  dgl_exchange exchange;

  /* The rest belongs to ranks.c. */
  struct dgl_note_of_rank *notes;
  DGL_ARRAY(struct dgl_member) members;
  int64_t trainers; /* made so far */
  bool broken;
} dgl_ranks;

/* Does nothing the second time. Without a launcher there is one rank, and MPI is not loaded. */
dgl_status dgl_ranks_join(dgl_ranks *r);
void dgl_ranks_close(dgl_ranks *r);

/* Joins. If there are several ranks, gives the trainer's parameters the first one's values, this rank a random stream
 * of its own, and the trainer a `number`. */
dgl_status dgl_ranks_enrol(dgl_ranks *r, dgl_trainer *trainer);

/* If the trainer has a number, takes it over, and frees it once no other rank can still be updating it. */
bool dgl_ranks_abandon(dgl_ranks *r, dgl_trainer *trainer);

/* ---- Only for several ranks ---- */

/* Sums the gradients, and updates with the settings of the first rank that has come to update. */
dgl_status dgl_ranks_update(dgl_ranks *r, dgl_trainer *trainer);

/* The bytes of each rank that is present, in the scratch, which the caller rewinds. One that waits gives none. */
dgl_status dgl_ranks_gather(dgl_ranks *r, const void *own, size_t bytes, dgl_gathered *all);

/* Returns when all the ranks that are present have called it. */
dgl_status dgl_ranks_wait(dgl_ranks *r);

#endif
