#include "train/rules.h"

#include <math.h>

/* The weights of a running average. In float32, 1 - 0.999 would be off in its fifth digit. */
static void set_average(float *k, double keep) {
  k[0] = (float)keep;
  k[1] = (float)(1 - keep);
}

/* The rate, and the first option if there is one. */
static void plain_numbers(float *k, double rate, const double *option, int64_t t) {
  (void)t;
  k[0] = (float)rate;
  k[1] = (float)option[0];
}

static void rho_numbers(float *k, double rate, const double *option, int64_t t) {
  plain_numbers(k, rate, option, t);
  set_average(&k[2], option[1]);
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

/* clang-format off */
#define MOMENTUM {"momentum", 0.9, DGL_BELOW_ONE}
#define RHO      {"rho", 0.95, DGL_BELOW_ONE}
#define ADAM     {"beta_1", 0.9, DGL_BELOW_ONE}, {"beta_2", 0.999, DGL_BELOW_ONE}, {"epsilon", 1e-8, DGL_POSITIVE}

const dgl_trainer_kind dgl_trainer_kinds[] = {
  {.name = "sgd", .rule = DGL_RULE_sgd, .numbers = plain_numbers, .learning_rate = 0.1},
  {.name = "cyclical_sgd", .rule = DGL_RULE_sgd, .numbers = plain_numbers, .learning_rate = 0.01, .cycle = DGL_CYCLE},
  {.name = "momentum", .rule = DGL_RULE_momentum, .numbers = plain_numbers, .learning_rate = 0.01,
   .option = {MOMENTUM}, .state = {"velocity"}},
  {.name = "adagrad", .rule = DGL_RULE_adagrad, .numbers = plain_numbers, .learning_rate = 0.1,
   .option = {{"epsilon", 1e-20, DGL_POSITIVE}}, .state = {"sum_squares"}},
  {.name = "adadelta", .rule = DGL_RULE_adadelta, .numbers = rho_numbers, .learning_rate = 1,
   .option = {{"epsilon", 1e-6, DGL_POSITIVE}, RHO}, .state = {"mean_square", "mean_square_delta"}},
  {.name = "rmsprop", .rule = DGL_RULE_rmsprop, .numbers = rho_numbers, .learning_rate = 0.1,
   .option = {{"epsilon", 1e-20, DGL_POSITIVE}, RHO}, .state = {"mean_square"}},
  {.name = "adam", .rule = DGL_RULE_adam, .numbers = adam_numbers, .learning_rate = 0.001,
   .option = {ADAM}, .state = {"m", "v"}},
  {.name = "amsgrad", .rule = DGL_RULE_amsgrad, .numbers = adam_numbers, .learning_rate = 0.001,
   .option = {ADAM}, .state = {"m", "v", "v_max"}},
  {.name = "adamw", .rule = DGL_RULE_adamw, .numbers = adamw_numbers, .learning_rate = 0.001,
   .option = {ADAM, {"weight_decay", 0.01, DGL_NOT_NEGATIVE}}, .state = {"m", "v"}},
  {.name = "eg", .rule = DGL_RULE_eg, .numbers = plain_numbers, .learning_rate = 0.1,
   .option = {MOMENTUM}, .state = {"velocity"}, .cycle = DGL_CYCLE_IF_ASKED, .distributions = true},
  {0},
};
/* clang-format on */
