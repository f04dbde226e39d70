/* Dropout and noise. The draws are a node of their own, which the gradient then reads like any other. */
#include <math.h>

#include "ops/builder.h"

/* x times a mask of the given shape, which broadcasts against it. */
static dgl_id drop(dgl_builder *b, dgl_id x, dgl_shape mask, double p) {
  if (!(p >= 0 && p <= 1)) return dgl_refuse(b, "p must be from 0 to 1, got %g", p);
  if (b->inference || p == 0) return x;
  return dgl_make(b, "masked", x, dgl_make_shaped(b, "random_bernoulli", mask, 1 - p, p < 1 ? 1 / (1 - p) : 0));
}

static dgl_id dropout_expand(dgl_builder *b, const dgl_request *r) {
  return drop(b, r->x[0], dgl_shape_of(b, r->x[0]), r->attr[0]);
}

static dgl_id dropout_dim_expand(dgl_builder *b, const dgl_request *r) {
  dgl_shape mask = dgl_shape_of(b, r->x[0]);
  mask.dim[(int)r->attr[0] - 1] = 1;
  return drop(b, r->x[0], mask, r->attr[1]);
}

static dgl_id dropout_batch_expand(dgl_builder *b, const dgl_request *r) {
  dgl_shape mask = dgl_vector_shape(1);
  mask.batch = dgl_shape_of(b, r->x[0]).batch;
  return drop(b, r->x[0], mask, r->attr[0]);
}

static dgl_id block_dropout_expand(dgl_builder *b, const dgl_request *r) {
  return drop(b, r->x[0], dgl_vector_shape(1), r->attr[0]);
}

static dgl_id noise_expand(dgl_builder *b, const dgl_request *r) {
  double stddev = r->attr[0];
  if (stddev < 0 || !isfinite((float)stddev))
    return dgl_refuse(b, "stddev must be finite and at least 0, got %g", stddev);
  if (b->inference || stddev == 0) return r->x[0];
  return dgl_make(b, "add", r->x[0], dgl_make_shaped(b, "random_normal", dgl_shape_of(b, r->x[0]), 0, stddev));
}

/* clang-format off */
const dgl_op dgl_noise_ops[] = {
  {.name = "dropout", .args = "x:expr p:number",
   .help = "Each element is 0 with probability `p`, and else divided by 1 − p. In an inference graph, x.",
   .expand = dropout_expand},
  {.name = "dropout_dim", .args = "x:expr d:dim p:number",
   .help = "`dropout` with one draw shared along dimension `d`, so that `d` = 1 drops whole columns. Batch elements draw apart.",
   .expand = dropout_dim_expand},
  {.name = "dropout_batch", .args = "x:expr p:number", .help = "`dropout` with one draw for each batch element.",
   .expand = dropout_batch_expand},
  {.name = "block_dropout", .args = "x:expr p:number", .help = "`dropout` with one draw for all of x, batch included.",
   .expand = block_dropout_expand},
  {.name = "noise", .args = "x:expr stddev:number",
   .help = "x plus an independent normal draw of mean 0 for each element. In an inference graph, x.", .expand = noise_expand},
  {0},
};
/* clang-format on */
