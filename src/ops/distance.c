/* Distances and losses between two tensors. Each is a formula, which fuses with what made its operands, and a sum. */
#include "ops/elementwise.h"

/* The row `name` of two operands that may not broadcast. */
static dgl_id paired(dgl_builder *b, const char *name, const dgl_request *r) {
  dgl_shape x = dgl_shape_of(b, r->x[0]), y = dgl_shape_of(b, r->x[1]);
  if (!dgl_shape_fits(&x, &y))
    return dgl_refuse(b, "expected equal shapes, got %s and %s", dgl_shape_text(&x).s, dgl_shape_text(&y).s);
  return dgl_make(b, name, r->x[0], r->x[1]);
}

static dgl_id total(dgl_builder *b, dgl_id terms) { return dgl_make(b, "sum_elems", terms); }

static dgl_id dot_expand(dgl_builder *b, const dgl_request *r) { return total(b, paired(b, "cmult", r)); }
static dgl_id log_loss_expand(dgl_builder *b, const dgl_request *r) { return total(b, paired(b, "log_loss_term", r)); }
static dgl_id logit_loss_expand(dgl_builder *b, const dgl_request *r) {
  return total(b, paired(b, "logit_loss_term", r));
}

static dgl_id squared_expand(dgl_builder *b, const dgl_request *r) {
  return total(b, dgl_make(b, "square", paired(b, "subtract", r)));
}

static dgl_id l1_expand(dgl_builder *b, const dgl_request *r) {
  return total(b, dgl_make(b, "abs", paired(b, "subtract", r)));
}

static dgl_id huber_expand(dgl_builder *b, const dgl_request *r) {
  if (r->attr[0] < 0) return dgl_refuse(b, "c must be at least 0, got %g", r->attr[0]);
  return total(b, dgl_make(b, "huber_term", paired(b, "subtract", r), r->attr[0]));
}

/* clang-format off */
const dgl_op dgl_distance_ops[] = {
  {.name = "dot_product", .args = "x:expr y:expr", .help = "Σ x ⊙ y over all elements, for equal shapes.", .expand = dot_expand},
  {.name = "squared_distance", .args = "x:expr y:expr", .help = "Σ (x − y)², for equal shapes.", .expand = squared_expand},
  {.name = "l1_distance", .args = "x:expr y:expr", .help = "Σ abs(x − y), for equal shapes.", .expand = l1_expand},
  {.name = "huber_distance", .args = "x:expr y:expr c:number=1.345",
   .help = "Σ h(abs(x − y)) for equal shapes, where h(t) is t² / 2 if t < c, else c · (t − c / 2).", .expand = huber_expand},
  {.name = "binary_log_loss", .args = "x:expr y:expr",
   .help = "−Σ (y ln x + (1 − y) ln(1 − x)) for probabilities x and targets y of equal shapes. Each logarithm stops at "
           "−87.34, so the loss is finite at 0 and 1.",
   .expand = log_loss_expand},
  {.name = "binary_cross_entropy_with_logits", .args = "x:expr y:expr",
   .help = "Σ (softplus(x) − x ⊙ y): `binary_log_loss(σ(x), y)`, accurate for logits of any size.", .expand = logit_loss_expand},
  {.name = "pairwise_rank_loss", .args = "x:expr y:expr m:number=1",
   .help = "max(0, m − x + y) elementwise, with broadcasting. It is not summed.",
   DGL_FORMULA_ROW(rank_term, dgl_elementwise_shape)},
  {0},
};
/* clang-format on */
