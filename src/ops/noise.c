/* Dropout and noise. The draws are a node of their own, which the gradient then reads like any other. */
#include "ops/builder.h"

/* x times a mask of the given shape, which broadcasts against it. */
static dgl_id drop(dgl_builder *b, dgl_id x, dgl_shape mask, double p) {
  if (!(p >= 0 && p <= 1)) return dgl_refuse(b, "p must be from 0 to 1, got %g", p);
  if (b->inference || p == 0) return x;
  return dgl_make(b, "cmult", x, dgl_make_shaped(b, "random_bernoulli", mask, 1 - p, p < 1 ? 1 / (1 - p) : 0));
}

static dgl_id dropout_expand(dgl_builder *b, const dgl_request *r) {
  return drop(b, r->x[0], dgl_shape_of(b, r->x[0]), r->attr[0]);
}

/* clang-format off */
const dgl_op dgl_noise_ops[] = {
  {.name = "dropout", .args = "x:expr p:number",
   .help = "Each element is 0 with probability `p`, and else divided by 1 − p. In an inference graph, x.",
   .expand = dropout_expand},
  {0},
};
/* clang-format on */
