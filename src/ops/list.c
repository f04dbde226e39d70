/* Operations on lists of expressions: sums, extremes and concatenation. */
#include "ops/builder.h"
#include "ops/call.h"

/* ---- Lists of one shape, which batch whatever their lengths ---- */

/* For each term, the item of `whole` that it belongs to, advanced by `step` for each term before it. */
static dgl_status spread(const dgl_call *c, dgl_span whole, int32_t step, dgl_span *parts) {
  float **table = dgl_arena_array(c->scratch, float *, c->run[c->count]);
  if (!table) return DGL_ENOMEM;
  for (int32_t i = 0; i < c->count; i++)
    for (int32_t j = c->run[i]; j < c->run[i + 1]; j++)
      table[j] = dgl_item(&whole, i) + (ptrdiff_t)(j - c->run[i]) * step;
  *parts = dgl_listed(table);
  return DGL_OK;
}

static dgl_status list_backward(const dgl_call *c, int32_t step) {
  dgl_span dy;
  DGL_TRY(spread(c, c->dy.at, step, &dy));
  return dgl_scatter(c, c->run[c->count], c->dx[0].at, dy, c->dx[0].size);
}

static dgl_status sum_forward(const dgl_call *c) {
  return c->device->sum(c->device, c->count, &(dgl_sum_command){c->x[0].size, false, c->run, c->x[0].at, c->y.at});
}

static dgl_status sum_backward(const dgl_call *c) { return list_backward(c, 0); }

static dgl_status grow_along(dgl_form *f, int d, int64_t size) {
  if (size > DGL_MAX_ELEMENTS) return dgl_reject(f, "the result is past the limit of %d elements", DGL_MAX_ELEMENTS);
  if (d < DGL_MAX_RANK)
    dgl_shape_set(&f->y, d, (int32_t)size);
  else
    f->y.batch = (int32_t)size;
  return dgl_shape_check(f->env, &f->y);
}

static dgl_status stack_shape(dgl_form *f) {
  int d = (int)f->attr[0] - 1;
  f->columns = dgl_shape_span(&f->y, d + 1, DGL_MAX_RANK);
  return grow_along(f, d, (int64_t)f->y.dim[d] * f->terms);
}

static dgl_status stack_forward(const dgl_call *c) {
  dgl_operand y = {.size = c->x[0].size};
  DGL_TRY(spread(c, c->y.at, y.size, &y.at));
  return dgl_copy(c, c->run[c->count], y, c->x[0].at);
}

static dgl_status stack_backward(const dgl_call *c) { return list_backward(c, c->dx[0].size); }

/* ---- Compositions ---- */

static dgl_id average_expand(dgl_builder *b, const dgl_request *r) {
  return dgl_make(b, "scale", dgl_build(b, "sum", &(dgl_parts){.list = r->x, .length = r->inputs}), 1.0 / r->inputs);
}

/* The terms become the slices of a new dimension, or if there is no room for one, the columns of a matrix. */
static dgl_id logsumexp_expand(dgl_builder *b, const dgl_request *r) {
  dgl_shape shape = dgl_shape_of(b, r->x[0]);
  int d = DGL_MIN(shape.rank + 1, DGL_MAX_RANK);
  dgl_id all = dgl_build(b, "stack", &(dgl_parts){DGL_VALUES(d), .list = r->x, .length = r->inputs});
  if (d > shape.rank) return dgl_make(b, "logsumexp_dim", all, d);
  all = dgl_make_shaped(b, "reshape", dgl_matrix_shape(dgl_shape_size(&shape), r->inputs), all);
  shape.batch = 1;
  return dgl_make_shaped(b, "reshape", shape, dgl_make(b, "logsumexp_dim", all, 2));
}

/* The row of the same name, on neighbours in rounds: the graph stays shallow, and a tie still goes to the later. */
static dgl_id tournament_expand(dgl_builder *b, const dgl_request *r) {
  dgl_id *x = dgl_arena_copy(b->scratch, dgl_id, r->x, r->inputs);
  if (!x) {
    b->status = DGL_ENOMEM;
    return 0;
  }
  for (int64_t gap = 1; gap < r->inputs; gap *= 2)
    for (int64_t i = 0; i + gap < r->inputs; i += 2 * gap) x[i] = dgl_make(b, r->op->name, x[i], x[i + gap]);
  return x[0];
}

/* ---- Concatenation of any shapes: one copy for each operand ---- */

/* Lists up to this long are as fast unstacked, and cheaper to record. */
enum { SHORT_LIST = 4 };

enum { LINES }; /* the form's n: of an item, if it is several thin columns, which a walk joins */

static dgl_status join_along(dgl_form *f, int d) {
  int64_t size = 0;
  bool all_alike = true, batched = false;
  for (int k = 0; k < f->inputs; k++) {
    dgl_shape other = f->x[k];
    size += d < DGL_MAX_RANK ? other.dim[d] : other.batch;
    batched |= other.batch > 1;
    all_alike &= dgl_shape_fits(&other, &f->x[0]);
    if (d < DGL_MAX_RANK) other.dim[d] = f->x[0].dim[d];
    if (!dgl_shape_fits(&other, &f->x[0]))
      return dgl_reject(f, "cannot join %s and %s, number %d of the list", dgl_shape_text(&f->x[0]).s,
                        dgl_shape_text(&f->x[k]).s, k + 1);
    f->y.rank = DGL_MAX(f->y.rank, other.rank);
  }
  DGL_TRY(grow_along(f, d, size));
  if (d == DGL_MAX_RANK) return DGL_OK;
  int32_t columns = dgl_shape_span(&f->y, d + 1, DGL_MAX_RANK);
  if (columns > DGL_MANY_COLUMNS && dgl_shape_span(&f->y, 0, d + 1) / f->inputs < DGL_THIN) {
    f->n[LINES] = columns;
  } else {
    f->columns = columns;
    f->expand = all_alike && f->inputs > SHORT_LIST;
    f->extends = d > 0 && columns == 1 && !batched && 3 * (int64_t)f->x[0].dim[d] >= 2 * size && f->inputs > 1;
  }
  return DGL_OK;
}

static dgl_status concatenate_shape(dgl_form *f) { return join_along(f, (int)f->attr[0] - 1); }
static dgl_status to_batch_shape(dgl_form *f) { return join_along(f, DGL_MAX_RANK); }

static dgl_id concatenate_expand(dgl_builder *b, const dgl_request *r) {
  return dgl_build(b, "stack", &(dgl_parts){DGL_VALUES(r->attr[0]), .list = r->x, .length = r->inputs});
}

static dgl_id concatenate_cols_expand(dgl_builder *b, const dgl_request *r) {
  return dgl_build(b, "concatenate", &(dgl_parts){DGL_VALUES(2), .list = r->x, .length = r->inputs});
}

/* Copies each of the parts that exists into its place in the whole, or back. */
static dgl_status join(const dgl_call *c, const dgl_operand *part, dgl_operand whole, bool back) {
  int32_t lines = c->form->n[LINES];
  for (const dgl_operand *p = part; p < part + c->form->inputs; p++) {
    int32_t size = c->x[p - part].size;
    if (lines) size /= lines;
    dgl_operand place = {whole.at, size, false}, to = back ? *p : place;
    dgl_span from = back ? place.at : p->at;
    whole.at = dgl_shifted(whole.at, size);
    if (!dgl_span_exists(&p->at)) continue;
    if (lines) {
      dgl_walk_command walk = {2, {size, lines}, {1, size}, {1, size}, 1, to.add, from, to.at};
      (back ? walk.x_stride : walk.y_stride)[1] = whole.size / lines;
      DGL_TRY(c->device->walk(c->device, c->count, &walk));
    } else {
      DGL_TRY(dgl_copy(c, c->count, to, from));
    }
  }
  return DGL_OK;
}

static dgl_status join_forward(const dgl_call *c) { return join(c, c->x, c->y, false); }
static dgl_status join_backward(const dgl_call *c) { return join(c, c->dx, c->dy, true); }

/* clang-format off */
const dgl_op dgl_list_ops[] = {
  {.name = "sum", .args = "xs:exprs", .help = "x1 + x2 + …, all of one shape.",
   .flags = DGL_LIST, .forward = sum_forward, .backward = sum_backward, .scatters = DGL_ALL},
  {.name = "average", .args = "xs:exprs", .help = "The mean of expressions of one shape.", .expand = average_expand},
  {.name = "logsumexp", .args = "xs:exprs", .help = "ln(exp x1 + exp x2 + …) elementwise, all of one shape, without overflow.",
   .expand = logsumexp_expand},
  {.name = "min", .args = "xs:exprs", .help = "The smallest of a list, elementwise. A tie gives its gradient to the later.",
   .expand = tournament_expand},
  {.name = "max", .args = "xs:exprs", .help = "The largest of a list, elementwise. A tie gives its gradient to the later.",
   .expand = tournament_expand},
  {.name = "stack", .args = "xs:exprs d:dim",
   .flags = DGL_LIST, .shape = stack_shape, .forward = stack_forward, .backward = stack_backward, .scatters = DGL_ALL},
  {.name = "concatenate", .args = "xs:exprs d:dim=1", .help = "Joined in order along dimension `d`, which may be new.",
   .shape = concatenate_shape, .expand = concatenate_expand, .forward = join_forward, .backward = join_backward},
  {.name = "concatenate_cols", .args = "xs:exprs", .help = "Joined side by side: `concatenate(xs, 2)`.",
   .expand = concatenate_cols_expand},
  {.name = "concatenate_to_batch", .args = "xs:exprs", .help = "Joined in order along the batch.",
   .flags = DGL_WHOLE, .shape = to_batch_shape, .forward = join_forward, .backward = join_backward},
  {0},
};
/* clang-format on */
