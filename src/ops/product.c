/* Matrix products. An item is one column, so products with the same matrix batch whatever their widths. */
#include "ops/builder.h"
#include "ops/call.h"

enum { MATRIX, COLUMN, ADDEND };
enum { ROWS, COLUMNS }; /* the form's n: of the matrix as it lies */

extern const dgl_op dgl_product_ops[];

/* The second row is what fusion makes of transpose(W) * x. */
static bool is_turned(const dgl_form *f) { return f->op == &dgl_product_ops[1]; }

/* The third takes an {I, J, K} as the matrix {I J, K}. */
static bool is_flattened(const dgl_form *f) { return f->op == &dgl_product_ops[2]; }

static dgl_status product_shape(dgl_form *f) {
  const dgl_shape *given = &f->x[MATRIX], *x = &f->x[COLUMN];
  f->n[ROWS] = dgl_shape_span(given, 0, 1 + is_flattened(f));
  f->n[COLUMNS] = given->dim[1 + is_flattened(f)];
  const dgl_shape seen = dgl_matrix_shape(f->n[is_turned(f) ? COLUMNS : ROWS], f->n[is_turned(f) ? ROWS : COLUMNS]);
  const dgl_shape *w = is_turned(f) || is_flattened(f) ? &seen : given;
  if (dgl_shape_true_rank(w) > 2 || dgl_shape_true_rank(x) > 2 || w->dim[1] != x->dim[0])
    return dgl_reject(f, "cannot multiply %s by %s", dgl_shape_text(w).s, dgl_shape_text(x).s);
  f->y = x->rank == 1 ? dgl_vector_shape(w->dim[0]) : dgl_matrix_shape(w->dim[0], x->dim[1]);
  f->columns = x->dim[1];
  f->shared = 1 << MATRIX;
  if (f->inputs <= ADDEND) return DGL_OK;
  const dgl_shape *addend = &f->x[ADDEND];
  if (addend->dim[0] == w->dim[0] && dgl_shape_true_rank(addend) == 1)
    f->shared |= 1 << ADDEND;
  else if (!dgl_shape_fits(addend, &f->y))
    return dgl_reject(f, "cannot add %s to a product of shape %s", dgl_shape_text(addend).s, dgl_shape_text(&f->y).s);
  f->y.rank = DGL_MAX(f->y.rank, addend->rank);
  return DGL_OK;
}

/* Lists the distinct matrices among `items`, and brings the columns of each together in the other spans. */
static dgl_status list_matrices(const dgl_call *c, dgl_span items, dgl_span *const *spans, int32_t *count,
                                const dgl_matrix **list) {
  dgl_groups groups = {1, items, (const int32_t[]){0, c->count}, NULL};
  if (items.table || items.step) DGL_TRY(dgl_group(c, c->count, items, &groups));
  dgl_matrix *matrix = dgl_arena_array(c->scratch, dgl_matrix, groups.count);
  if (!matrix) return DGL_ENOMEM;
  int32_t rows = c->form->n[ROWS], columns = c->form->n[COLUMNS];
  for (int32_t g = 0; g < groups.count; g++)
    matrix[g] = (dgl_matrix){dgl_item(&groups.at, g), rows, columns, rows, groups.first[g + 1] - groups.first[g]};
  for (; groups.order && *spans; spans++) DGL_TRY(dgl_reorder(c, c->count, groups.order, *spans));
  *count = groups.count;
  *list = matrix;
  return DGL_OK;
}

static dgl_matrix one_weight(const dgl_call *c, float *values) {
  int32_t rows = c->weights > 1 ? c->form->n[ROWS] / c->weights : c->form->n[ROWS];
  return (dgl_matrix){values, rows, c->form->n[COLUMNS], rows, c->count};
}

/* Each weight of a stack makes its own rows of the result; or transposed, it adds the product of its own rows of x. */
static dgl_status multiply_by_weights(const dgl_call *c, dgl_product_command *p) {
  dgl_matrix matrix = one_weight(c, NULL);
  p->matrices = 1;
  p->matrix = &matrix;
  for (const dgl_weight *w = c->weight;;) {
    matrix.values = w->values;
    p->prepared = w->prepared;
    DGL_TRY(c->device->product(c->device, c->count, p));
    if (++w == c->weight + c->weights) return DGL_OK;
    if (p->transposed) {
      p->x = dgl_shifted(p->x, matrix.rows);
      p->addend = p->y;
    } else {
      p->y = dgl_shifted(p->y, matrix.rows);
      if (dgl_span_exists(&p->addend)) p->addend = dgl_shifted(p->addend, matrix.rows);
    }
  }
}

static dgl_status multiply(const dgl_call *c, bool backward, dgl_span x, dgl_span y, dgl_span addend) {
  dgl_product_command p = {.transposed = backward != is_turned(c->form), .x = x, .y = y, .addend = addend};
  if (c->weights) return multiply_by_weights(c, &p);
  DGL_TRY(list_matrices(c, c->x[MATRIX].at, (dgl_span *[]){&p.x, &p.y, &p.addend, NULL}, &p.matrices, &p.matrix));
  return c->device->product(c->device, c->count, &p);
}

static dgl_status product_forward(const dgl_call *c) {
  return multiply(c, false, c->x[COLUMN].at, c->y.at, c->form->inputs > ADDEND ? c->x[ADDEND].at : (dgl_span){0});
}

static dgl_status matrix_backward(const dgl_call *c) {
  dgl_outer_command o = {.add = c->dx[MATRIX].add, .u = c->dy.at, .v = c->x[COLUMN].at};
  if (is_turned(c->form)) o = (dgl_outer_command){.add = o.add, .u = o.v, .v = o.u};
  dgl_matrix weight = one_weight(c, c->dx[MATRIX].at.base);
  o.matrices = 1;
  o.matrix = &weight;
  if (!c->weights)
    DGL_TRY(list_matrices(c, c->dx[MATRIX].at, (dgl_span *[]){&o.u, &o.v, NULL}, &o.matrices, &o.matrix));
  return c->device->outer(c->device, c->count, &o);
}

static dgl_status product_backward(const dgl_call *c) {
  const dgl_operand *dx = &c->dx[COLUMN];
  if (dgl_wanted(dx)) DGL_TRY(multiply(c, true, c->dy.at, dx->at, dx->add ? dx->at : (dgl_span){0}));
  return dgl_wanted(&c->dx[MATRIX]) ? matrix_backward(c) : DGL_OK;
}

/* One product a node, each added to the last, so that the terms that a recurrence does not wait for can be hoisted. */
static dgl_id affine_expand(dgl_builder *b, const dgl_request *r) {
  if (r->inputs % 2 == 0) return dgl_refuse(b, "expected { b, W1, x1, W2, x2, ... }, got %d expressions", r->inputs);
  dgl_id sum = r->x[0];
  for (int k = 1; k < r->inputs; k += 2) {
    const dgl_shape *x = b->shape(b, r->x[k + 1]), *first = b->shape(b, r->x[2]);
    if (x->dim[1] != first->dim[1])
      return dgl_refuse(b, "%s and %s differ in their columns", dgl_shape_text(first).s, dgl_shape_text(x).s);
    sum = b->add(b, &(dgl_request){&dgl_product_ops[0], 3, .x = (const dgl_id[]){r->x[k], r->x[k + 1], sum}});
  }
  return sum;
}

/* clang-format off */
#define PRODUCT .args = "x:expr y:expr addend:expr?", .flags = DGL_WEIGHTED, .shape = product_shape, \
  .forward = product_forward, .backward = product_backward, .backward_weight = matrix_backward,     \
  .scatters = 1 << MATRIX, .passes = 1 << ADDEND

const dgl_op dgl_product_ops[] = {
  {.name = "matmul", PRODUCT},
  {.name = "transposed_matmul", PRODUCT},
  {.name = "flattened_matmul", PRODUCT},
  {.name = "affine_transform", .args = "xs:exprs",
   .help = "b + W1 x1 + W2 x2 + … from `{ b, W1, x1, W2, x2, ... }`. A vector b is added to every column.",
   .expand = affine_expand},
  {0},
};
/* clang-format on */
