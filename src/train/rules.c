#include "train/rules.h"

#include <math.h>

/* The weights of a running average. In float32, 1 - 0.999 would be off in its fifth digit. */
static void set_average(float *k, double keep) {
  k[0] = (float)keep;
  k[1] = (float)(1 - keep);
}

enum { BETA_1, BETA_2, EPSILON, WEIGHT_DECAY };

/* How far an average that began at 0 falls short after t updates. */
static double bias(double beta, int64_t t) { return 1 - pow(beta, (double)t); }

static void adam_numbers(float *k, double rate, const double *option, int64_t t) {
  k[0] = (float)(rate * sqrt(bias(option[BETA_2], t)) / bias(option[BETA_1], t));
  set_average(&k[1], option[BETA_1]);
  set_average(&k[3], option[BETA_2]);
  k[5] = (float)option[EPSILON];
}

/* Its epsilon stands beside the corrected root, which is the same as a smaller one beside the uncorrected root. */
static void adamw_numbers(float *k, double rate, const double *option, int64_t t) {
  adam_numbers(k, rate, option, t);
  k[5] = (float)fmax(option[EPSILON] * sqrt(bias(option[BETA_2], t)), FLT_MIN);
  k[6] = (float)(rate * option[WEIGHT_DECAY]);
}

const dgl_trainer_kind dgl_trainer_kinds[] = {
#define DGL_KIND(name, rule, rate, help, ...) {#name, DGL_RULE_##rule, rate, help, __VA_ARGS__},
#include "device/rules.def"
    {0},
};

void dgl_rule_numbers(const dgl_trainer_kind *kind, float *k, double rate, const double *option, int64_t t) {
  enum { OPTIONS = 3 };
  k[0] = (float)rate;
  for (int i = 0; i < OPTIONS; i++) {
    k[1 + i] = (float)option[i];
    k[1 + OPTIONS + i] = (float)(1 - option[i]);
  }
  if (kind->numbers) kind->numbers(k, rate, option, t);
}
