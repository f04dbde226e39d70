/* Trainers: what every rule shares. Clipping, the cycle of learning rates, weight decay and the rule's state. */
#ifndef DGL_TRAIN_TRAINER_H
#define DGL_TRAIN_TRAINER_H

#include "graph/factors.h"
#include "train/collection.h"
#include "train/rules.h"

typedef struct {
  double learning_rate; /* of the next update */
  double clip;          /* 0: none */
  bool sparse;
  double option[DGL_TRAINER_OPTIONS];
  struct {
    bool on;
    double floor, peak, step_size, gamma;
  } cycle;
} dgl_trainer_settings;

/* For each piece of a parameter. A tensor is NULL, and stands for zeros, until the piece's first update. */
typedef struct {
  float *tensor[DGL_FACTORS][DGL_RULE_STATES];
  uint64_t generation; /* the parameter's; state from an earlier one is void */
} dgl_trainer_state;

/* A parameter of the trainer's collection, and one of its pieces. */
typedef struct {
  size_t position;
  int piece;
} dgl_place_in_trainer;

/* For reports, which reset it. */
typedef struct {
  int64_t clips, updates;
} dgl_trainer_tally;

typedef struct {
  const dgl_trainer_kind *kind;
  dgl_collection *collection;
  dgl_trainer_settings settings;
  int64_t t; /* updates since the start or the last restart */
  dgl_trainer_tally tally;
  DGL_ARRAY(dgl_trainer_state) state; /* for the first so many of the collection's parameters */
  bool pinned;                        /* workers share the state, so its memory must stay where it is */
  int64_t number; /* from 1, among the trainers that the ranks have in common; 0 for one of this process alone */
} dgl_trainer;

dgl_status dgl_trainer_new(dgl_collection *c, const dgl_trainer_kind *kind, const dgl_trainer_settings *settings,
                           dgl_trainer **made);

/* Fails, and frees nothing, if postponed steps that may need the trainer's state cannot be applied now. */
dgl_status dgl_trainer_free(dgl_trainer *trainer);

/* Clips, steps, decays and zeroes the gradients; or fails, and changes nothing. */
dgl_status dgl_trainer_update(dgl_trainer *trainer);

/* The two halves of that, for updates whose settings or count come from other processes. */
dgl_status dgl_trainer_prepare(dgl_trainer *trainer, const dgl_trainer_settings *settings, double *gradient_scale);
void dgl_trainer_commit(dgl_trainer *trainer, const dgl_trainer_settings *settings, double gradient_scale);

/* Zeroes the state and t, so that a cycle is back at its floor. */
dgl_status dgl_trainer_restart(dgl_trainer *trainer);

/* Where a plain parameter or a factor is. */
dgl_status dgl_trainer_find(const dgl_trainer *trainer, const dgl_parameter *p, dgl_place_in_trainer *place);

dgl_trainer_state dgl_trainer_state_at(const dgl_trainer *trainer, size_t position);

/* Copies one of a piece's state tensors to the host. */
dgl_status dgl_trainer_read_state(const dgl_trainer *trainer, dgl_place_in_trainer place, int tensor, float *to);

/* Makes room to list the state of every parameter. */
dgl_status dgl_trainer_list_state(dgl_trainer *trainer);

/* After that: the tensor on its device, made now if it stood for zeros; and replacing it by memory that the trainer
 * takes over, or by NULL. The piece must have no postponed step. */
dgl_status dgl_trainer_reserve_state(dgl_trainer *trainer, dgl_place_in_trainer place, int tensor, float **values);
void dgl_trainer_replace_state(dgl_trainer *trainer, dgl_place_in_trainer place, int tensor, float *values);

#endif
