/* The table of trainers. A new one is a line of device/rules.def and a row of rules.c; its Lua constructor, the checks
 * of its options and `trainer:state` are read off the row. */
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
  double learning_rate;                           /* the default */
  dgl_trainer_option option[DGL_TRAINER_OPTIONS]; /* beyond those that all trainers, or all cycles, have */
  const char *state[DGL_RULE_STATES];             /* what users call s0, s1 and s2 */

  /* Sets k0 to k7 for update number t, counted from 1. `option` holds the options' values in the order above. */
  void (*numbers)(float *k, double rate, const double *option, int64_t t);

  enum { DGL_NO_CYCLE, DGL_CYCLE_IF_ASKED, DGL_CYCLE } cycle;
  bool distributions; /* each column is one: the rule leaves logarithms, and there is no weight decay */
} dgl_trainer_kind;

/* Ends in a row without a name. */
extern const dgl_trainer_kind dgl_trainer_kinds[];

#endif
