/* DyNet's LSTM steps, as compositions that the engine fuses. */
#include <math.h>

#include "ops/builder.h"

enum { INPUT, FORGET, OUTPUT, CANDIDATE, GATES };

/* The operands that follow x. */
enum { H, WX, WH, BIAS, MASK_X, MASK_H, UNMASKED = MASK_X, MASKED = MASK_H + 1 };

static dgl_id gate(dgl_builder *b, dgl_id gates, int which) {
  int32_t size = dgl_shape_of(b, gates).dim[0] / GATES;
  return dgl_make(b, "pick_range", gates, which * size + 1, (which + 1) * size);
}

static void require(dgl_builder *b, const char *name, dgl_id x, int64_t rows, int32_t columns) {
  dgl_shape got = dgl_shape_of(b, x);
  if (got.dim[0] == rows && got.dim[1] == columns && dgl_shape_true_rank(&got) <= 2) return;
  if (columns == 1)
    (void)dgl_refuse(b, "%s must be {%lld}, got %s", name, (long long)rows, dgl_shape_text(&got).s);
  else
    (void)dgl_refuse(b, "%s must be {%lld, %d}, got %s", name, (long long)rows, columns, dgl_shape_text(&got).s);
}

static int32_t vector_length(dgl_builder *b, const char *name, dgl_id x) {
  dgl_shape got = dgl_shape_of(b, x);
  if (dgl_shape_true_rank(&got) > 1) (void)dgl_refuse(b, "%s must be a vector, got %s", name, dgl_shape_text(&got).s);
  return got.dim[0];
}

static dgl_id masked(dgl_builder *b, const char *name, dgl_id x, dgl_id mask) {
  require(b, name, mask, dgl_shape_of(b, x).dim[0], 1);
  return dgl_make(b, "masked", x, mask);
}

/* The last `others` operands follow x, which the rest make up. */
static dgl_id gates(dgl_builder *b, const dgl_request *r, int others) {
  int32_t parts = r->inputs - others;
  const dgl_id *given = r->x + parts;
  double noise = r->attr[0];
  if (noise < 0 || !isfinite((float)noise))
    return dgl_refuse(b, "weight_noise must be finite and at least 0, got %g", noise);
  dgl_id x = parts == 1 ? r->x[0] : dgl_build(b, "concatenate", &(dgl_parts){.list = r->x, .length = parts}),
         h = given[H];
  int32_t input = vector_length(b, "x", x), hidden = vector_length(b, "h", h);
  require(b, "Wx", given[WX], (int64_t)GATES * hidden, input);
  require(b, "Wh", given[WH], (int64_t)GATES * hidden, hidden);
  require(b, "b", given[BIAS], (int64_t)GATES * hidden, 1);
  if (others == MASKED) {
    x = masked(b, "mask_x", x, given[MASK_X]);
    h = masked(b, "mask_h", h, given[MASK_H]);
  }
  dgl_id weight[UNMASKED];
  for (int k = WX; k <= BIAS; k++)
    weight[k] = noise > 0 && !b->inference ? dgl_make(b, "noise", given[k], noise) : given[k];
  dgl_id terms[] = {weight[BIAS], weight[WX], x, weight[WH], h}, block[GATES];
  dgl_id z = dgl_build(b, "affine_transform", &(dgl_parts){.list = terms, .length = DGL_LENGTH(terms)});
  for (int k = 0; k < GATES; k++) {
    dgl_id logit = k == FORGET ? dgl_make(b, "shift", gate(b, z, k), 1) : gate(b, z, k);
    block[k] = dgl_make(b, k == CANDIDATE ? "tanh" : "logistic", logit);
  }
  return dgl_build(b, "concatenate", &(dgl_parts){.list = block, .length = GATES});
}

static dgl_id gates_expand(dgl_builder *b, const dgl_request *r) {
  int others = r->inputs - 1;
  if (others != UNMASKED && others != MASKED) return dgl_refuse(b, "expected both mask_x and mask_h, or neither");
  return gates(b, r, others);
}

static dgl_id list_expand(dgl_builder *b, const dgl_request *r) { return gates(b, r, UNMASKED); }
static dgl_id masked_list_expand(dgl_builder *b, const dgl_request *r) { return gates(b, r, MASKED); }

static dgl_id checked_gates(dgl_builder *b, const dgl_request *r) {
  require(b, "gates", r->x[1], (int64_t)GATES * vector_length(b, "c", r->x[0]), 1);
  return r->x[1];
}

static dgl_id cell_expand(dgl_builder *b, const dgl_request *r) {
  dgl_id all = checked_gates(b, r);
  dgl_id fresh = dgl_make(b, "cmult", gate(b, all, INPUT), gate(b, all, CANDIDATE));
  return dgl_make(b, "add", fresh, dgl_make(b, "cmult", gate(b, all, FORGET), r->x[0]));
}

static dgl_id output_expand(dgl_builder *b, const dgl_request *r) {
  dgl_id open = gate(b, checked_gates(b, r), OUTPUT);
  return dgl_make(b, "cmult", open, dgl_make(b, "tanh", r->x[0]));
}

#define STATE_AND_WEIGHTS " h:expr Wx:expr Wh:expr b:expr "

/* clang-format off */
const dgl_op dgl_lstm_ops[] = {
  {.name = "vanilla_lstm_gates", .args = "x:expr" STATE_AND_WEIGHTS "mask_x:expr? mask_h:expr? weight_noise:number=0",
   .help = "The blocks σ(i), σ(f + 1), σ(o) and tanh(g) of Wx (x ⊙ `mask_x`) + Wh (h ⊙ `mask_h`) + b. The masks get no "
           "gradient. `weight_noise` is the standard deviation of noise added to Wx, Wh and b, except in an inference graph.",
   .expand = gates_expand},
  {.name = "vanilla_lstm_gates", .args = "xs:exprs" STATE_AND_WEIGHTS "mask_x:expr mask_h:expr weight_noise:number=0",
   .help = "The same for a list of vectors, joined end to end.", .expand = masked_list_expand},
  {.name = "vanilla_lstm_gates", .args = "xs:exprs" STATE_AND_WEIGHTS "weight_noise:number=0",
   .help = "The same for a list, without masks.", .expand = list_expand},
  {.name = "vanilla_lstm_c", .args = "c:expr gates:expr", .help = "The next cell, i ⊙ g + f ⊙ c, from `vanilla_lstm_gates`.",
   .expand = cell_expand},
  {.name = "vanilla_lstm_h", .args = "c:expr gates:expr", .help = "The output, o ⊙ tanh(c), from the new cell and its gates.",
   .expand = output_expand},
  {0},
};
/* clang-format on */
