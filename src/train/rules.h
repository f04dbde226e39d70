/* The table of trainers. Its rows are in device/rules.def. A trainer's Lua constructor, the checks of its options, its
 * help and `trainer:state` are read off the row. */
#ifndef DGL_TRAIN_RULES_H
#define DGL_TRAIN_RULES_H

#include "base/number.h"
#include "device/commands.h"

enum { DGL_TRAINER_OPTIONS = 4 };

typedef struct {
  const char *name;
  double fallback;
  dgl_range range;
} dgl_trainer_option;

typedef struct {
  const char *name;
  dgl_rule rule;
  double learning_rate; /* the default */
  const char *help;
  dgl_trainer_option option[DGL_TRAINER_OPTIONS]; /* beyond those that all trainers, or all cycles, have */
  const char *state[DGL_RULE_STATES];             /* what users call s0, s1 and s2 */

  /* For a rule that needs other numbers than its options. */
  void (*numbers)(float *k, double rate, const double *option, int64_t t);

  enum { DGL_NO_CYCLE, DGL_CYCLE_IF_ASKED, DGL_CYCLE } cycle;
  bool distributions; /* each column is one: the rule leaves logarithms, and there is no weight decay */
} dgl_trainer_kind;

/* Ends in a row without a name. */
extern const dgl_trainer_kind dgl_trainer_kinds[];

/* Sets k0 to k7 for update number t, counted from 1. `option` holds the values of the kind's options, in order. */
void dgl_rule_numbers(const dgl_trainer_kind *kind, float *k, double rate, const double *option, int64_t t);

#endif
