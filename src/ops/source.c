/* Operations without operands: constants, one-hot vectors and random draws. */
#include "ops/call.h"
#include "ops/elementwise.h"

#include <math.h>

static const double *numbers_after_shape(const double *attr) { return attr + DGL_SHAPE_ATTRS; }

static dgl_status filled_shape(dgl_form *f, double value) {
  f->y = dgl_shape_from_attrs(f->attr);
  f->columns = dgl_elementwise_columns(&f->y);
  return dgl_use_function(f, DGL_FN_fill, value, 0);
}

static dgl_status zeros_shape(dgl_form *f) { return filled_shape(f, 0); }
static dgl_status ones_shape(dgl_form *f) { return filled_shape(f, 1); }
static dgl_status constant_shape(dgl_form *f) { return filled_shape(f, numbers_after_shape(f->attr)[0]); }

static dgl_status one_hot_shape(dgl_form *f) {
  f->index_limit = (int32_t)f->attr[0];
  if (f->index_limit < 1) return dgl_reject(f, "n must be at least 1, got %d", f->index_limit);
  f->y = dgl_vector_shape(f->index_limit);
  return DGL_OK;
}

static dgl_status one_hot_forward(const dgl_call *c) { return dgl_rows(c, one_hot, c->y.size, c->y); }

static dgl_status random_shape(dgl_form *f, dgl_distribution distribution, bool valid, const char *rule) {
  const double *k = numbers_after_shape(f->attr);
  if (!valid || !isfinite((float)k[0]) || !isfinite((float)k[1]))
    return dgl_reject(f, "expected finite numbers with %s, got %g and %g", rule, k[0], k[1]);
  f->y = dgl_shape_from_attrs(f->attr);
  f->n[0] = (int32_t)distribution;
  return DGL_OK;
}

static dgl_status normal_shape(dgl_form *f) {
  return random_shape(f, DGL_NORMAL, numbers_after_shape(f->attr)[1] >= 0, "stddev >= 0");
}

static dgl_status bernoulli_shape(dgl_form *f) {
  double p = numbers_after_shape(f->attr)[0];
  return random_shape(f, DGL_BERNOULLI, p >= 0 && p <= 1, "0 <= p <= 1");
}

static dgl_status uniform_shape(dgl_form *f) {
  const double *k = numbers_after_shape(f->attr);
  return random_shape(f, DGL_UNIFORM, (float)k[0] < (float)k[1], "left < right");
}

static dgl_status gumbel_shape(dgl_form *f) {
  return random_shape(f, DGL_GUMBEL, numbers_after_shape(f->attr)[1] > 0, "beta > 0");
}

static dgl_status random_forward(const dgl_call *c) {
  const double *k = numbers_after_shape(c->form->attr);
  dgl_random_command draw = {c->y.size, c->form->n[0], (float)k[0], (float)k[1], c->key, c->y.at};
  return c->device->random(c->device, c->count, &draw);
}

enum { FILLED = DGL_ELEMENTWISE | DGL_OWN_BATCH, DRAWN = DGL_RANDOM | DGL_OWN_BATCH };

/* clang-format off */
const dgl_op dgl_source_ops[] = {
  {.name = "zeros", .args = "shape:shape", .help = "All 0.", .flags = FILLED, .shape = zeros_shape},
  {.name = "ones", .args = "shape:shape", .help = "All 1.", .flags = FILLED, .shape = ones_shape},
  {.name = "constant", .args = "shape:shape value:number", .help = "All `value`.", .flags = FILLED, .shape = constant_shape},
  {.name = "one_hot", .args = "n:int i:index", .help = "A vector of `n` that is 1 at `i` and 0 elsewhere.",
   .shape = one_hot_shape, .forward = one_hot_forward},
  {.name = "random_normal", .args = "shape:shape mean:number=0 stddev:number=1", .help = "Independent normal draws.",
   .flags = DRAWN, .shape = normal_shape, .forward = random_forward},
  {.name = "random_bernoulli", .args = "shape:shape p:number scale:number=1",
   .help = "`scale` with probability `p`, else 0.",
   .flags = DRAWN, .shape = bernoulli_shape, .forward = random_forward},
  {.name = "random_uniform", .args = "shape:shape left:number right:number",
   .help = "Uniform draws from `left` up to, but never, `right`.",
   .flags = DRAWN, .shape = uniform_shape, .forward = random_forward},
  {.name = "random_gumbel", .args = "shape:shape mu:number=0 beta:number=1",
   .help = "mu − beta · ln(−ln u), with u uniform between 0 and 1.",
   .flags = DRAWN, .shape = gumbel_shape, .forward = random_forward},
  {0},
};
/* clang-format on */
