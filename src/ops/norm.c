/* Normalisation. One pair of kernels serves both kinds of layer_norm and rms_norm. */
#include <math.h>

#include "ops/builder.h"
#include "ops/call.h"

/* What the kernel keeps for each item: see device/rows/statistics.h. */
enum { SAVED = 3 };

static dgl_row_command norm_command(const dgl_call *c, dgl_row_kernel kernel) {
  const dgl_form *f = c->form;
  bool by_columns = f->columns != 0;
  return (dgl_row_command){.kernel = (int32_t)kernel,
                           .work = 3 * (int64_t)c->y.size,
                           .n = {c->y.size, f->inputs == 3},
                           .k = {by_columns ? (float)f->attr[f->n[0]] : 0, by_columns ? 0 : 1e-8f}};
}

static dgl_status norm_forward(const dgl_call *c) {
  dgl_operand bias = c->form->inputs == 3 ? c->x[2] : (dgl_operand){0};
  const dgl_operand operand[] = {c->x[0], c->x[1], bias, c->y, {.at = c->saved}};
  return dgl_run_rows(c, norm_command(c, DGL_ROW_normalise), operand, DGL_LENGTH(operand));
}

static dgl_status norm_backward(const dgl_call *c) {
  const dgl_operand operand[] = {c->x[0], c->x[1], {.at = c->saved}, c->dy, c->dx[0], c->dx[1]};
  return dgl_run_rows(c, norm_command(c, DGL_ROW_normalise_slope), operand, DGL_LENGTH(operand));
}

/* ---- A whole batch element as one block ---- */

static dgl_status block_shape(dgl_form *f) {
  f->expand = !dgl_shape_fits(&f->x[1], &f->y) || !dgl_shape_fits(&f->x[2], &f->y);
  f->saved = SAVED;
  return DGL_OK;
}

static dgl_id block_expand(dgl_builder *b, const dgl_request *r) {
  dgl_shape shape = dgl_shape_of(b, r->x[0]);
  shape.batch = 1;
  dgl_id ones = dgl_make_shaped(b, "constant", shape, 1), zeros = dgl_make_shaped(b, "constant", shape, 0);
  dgl_id standard = dgl_make(b, "layer_norm", r->x[0], ones, zeros);
  return dgl_make(b, "add", dgl_make(b, "cmult", standard, r->x[1]), r->x[2]);
}

/* ---- Along dimension d, from 1. n[0] says which attribute is eps. ---- */

static dgl_status along_shape(dgl_form *f, int d, int eps_at) {
  double eps = f->attr[eps_at];
  if (eps < 0 || !isfinite((float)eps)) return dgl_reject(f, "eps must be finite and at least 0, got %g", eps);
  dgl_shape vector = dgl_vector_shape(f->y.dim[d - 1]);
  for (int k = 1; k < f->inputs; k++)
    if (!dgl_shape_fits(&f->x[k], &vector))
      return dgl_reject(f, "%s must be %s to fit dimension %d of %s, got %s", k == 1 ? "g" : "b",
                        dgl_shape_text(&vector).s, d, dgl_shape_text(&f->y).s, dgl_shape_text(&f->x[k]).s);
  f->expand = d != 1;
  f->columns = dgl_shape_span(&f->y, 1, f->y.rank);
  f->shared = ~1U;
  f->saved = SAVED;
  f->n[0] = eps_at;
  return DGL_OK;
}

static dgl_status rms_shape(dgl_form *f) { return along_shape(f, 1, 0); }
static dgl_status layer_shape(dgl_form *f) { return along_shape(f, (int)f->attr[0], 1); }

static dgl_id layer_expand(dgl_builder *b, const dgl_request *r) {
  int d = (int)r->attr[0];
  dgl_id x[] = {dgl_swap_with_first(b, r->x[0], d), r->x[1], r->x[2]};
  dgl_id y = b->add(b, &(dgl_request){r->op, 3, 2, x, (const double[]){1, r->attr[1]}});
  dgl_shape shape = dgl_shape_of(b, r->x[0]);
  shape.batch = 1;
  y = dgl_swap_with_first(b, y, d);
  return d > shape.rank ? dgl_make_shaped(b, "reshape", shape, y) : y;
}

static dgl_id weight_norm_expand(dgl_builder *b, const dgl_request *r) {
  dgl_shape g = dgl_shape_of(b, r->x[1]);
  if (dgl_shape_size(&g) != 1) return dgl_refuse(b, "g must be {1}, got %s", dgl_shape_text(&g).s);
  return dgl_make(b, "cmult", r->x[0], dgl_make(b, "cdiv", r->x[1], dgl_make(b, "l2_norm", r->x[0])));
}

#define NORMALISES .forward = norm_forward, .backward = norm_backward, .passes = 1 << 2

/* clang-format off */
const dgl_op dgl_norm_ops[] = {
  {.name = "layer_norm", .args = "x:expr g:expr b:expr",
   .help = "g ⊙ (x − μ) / (s + 10⁻⁸) + b, as in DyNet: μ and s are the mean and standard deviation of a whole batch "
           "element, and g and b broadcast.",
   .shape = block_shape, .expand = block_expand, NORMALISES},
  {.name = "layer_norm", .args = "x:expr g:expr b:expr { dim:dim=1 eps:number=1e-5 }",
   .help = "With a table of options, g ⊙ (x − μ) / √(s² + `eps`) + b, as in PyTorch: μ and s are taken along `dim`, by "
           "default for each column on its own. g and b are vectors of that length.",
   .shape = layer_shape, .expand = layer_expand, NORMALISES},
  {.name = "rms_norm", .args = "x:expr g:expr eps:number=1e-6",
   .help = "g ⊙ x / √(mean(x²) + `eps`), for each column on its own. g is a vector of a column's length.",
   .shape = rms_shape, NORMALISES},
  {.name = "weight_norm", .args = "w:expr g:expr", .help = "g · w / √(Σ w²), over all of w, for a scalar g.",
   .expand = weight_norm_expand},
  {0},
};
/* clang-format on */
