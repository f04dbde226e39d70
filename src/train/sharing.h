/* A trainer in memory that forked workers share: its parameters' values, its state, its settings and its counts.
 * Gradients stay private. The memory has no name, so it goes when the last process does. */
#ifndef DGL_TRAIN_SHARING_H
#define DGL_TRAIN_SHARING_H

#include "train/trainer.h"

typedef struct dgl_sharing dgl_sharing;

/* ---- In the parent, while no worker runs ---- */

/* The trainer must outlive the sharing. Ending it moves everything back into private memory, and cannot fail. */
dgl_status dgl_sharing_begin(dgl_trainer *trainer, int workers, dgl_sharing **made);
void dgl_sharing_end(dgl_sharing *s);

/* Before workers run, and after. The first also starts dgl_sharing_next again. */
dgl_status dgl_sharing_hand_over(dgl_sharing *s);
void dgl_sharing_take_back(dgl_sharing *s);

/* At any time: from now on, dgl_sharing_next gives numbers beyond any list. */
void dgl_sharing_call_off(dgl_sharing *s);

/* ---- In a worker ---- */

/* Once, after the fork. Worker 0 takes over the gradients that the parent had not applied yet. */
void dgl_sharing_enter(dgl_sharing *s, int worker);

/* Applies this worker's last step, catches up with the others, and gives out 0, 1, 2 and so on, each to one worker. */
dgl_status dgl_sharing_next(dgl_sharing *s, int64_t *number);

/* As dgl_trainer_update. */
dgl_status dgl_sharing_update(dgl_sharing *s);

#endif
