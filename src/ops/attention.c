/* Attention. An item is one batch element, of any lengths. It saves its weights: a column over the keys for each head
 * and query. Each product is one command for the step, whose matrices are the heads of k or v where they lie. */
#include "ops/expect.h"
#include "ops/ragged.h"

#include <math.h>

enum { QUERIES, KEYS, VALUES, MASK };
enum { HEADS, CAUSAL };
enum { COLUMN_SIZES = 3 }; /* that the kernels get as indices */

static dgl_status check_shapes(const dgl_form *f) {
  const dgl_shape *q = &f->x[QUERIES], *k = &f->x[KEYS], *v = &f->x[VALUES];
  DGL_TRY(dgl_expect_matrix(f, QUERIES, "q"));
  DGL_TRY(dgl_expect_matrix(f, KEYS, "k"));
  DGL_TRY(dgl_expect_matrix(f, VALUES, "v"));
  if (q->dim[0] != k->dim[0])
    return dgl_reject(f, "q %s and k %s differ in their rows", dgl_shape_text(q).s, dgl_shape_text(k).s);
  if (k->dim[1] != v->dim[1])
    return dgl_reject(f, "k %s and v %s differ in their columns", dgl_shape_text(k).s, dgl_shape_text(v).s);
  int32_t heads = (int32_t)f->attr[HEADS];
  if (heads < 1 || k->dim[0] % heads || v->dim[0] % heads)
    return dgl_reject(f, "heads must be positive and divide the rows of k %s and v %s, got %d", dgl_shape_text(k).s,
                      dgl_shape_text(v).s, heads);
  if (f->inputs <= MASK) return DGL_OK;
  const dgl_shape *mask = &f->x[MASK];
  if (dgl_shape_true_rank(mask) > 2 || (mask->dim[0] != 1 && mask->dim[0] != k->dim[1]) ||
      (mask->dim[1] != 1 && mask->dim[1] != q->dim[1]))
    return dgl_reject(f, "mask %s does not broadcast to {%d, %d}, the keys by the queries", dgl_shape_text(mask).s,
                      k->dim[1], q->dim[1]);
  return DGL_OK;
}

static dgl_status attention_shape(dgl_form *f) {
  DGL_TRY(check_shapes(f));
  int32_t heads = (int32_t)f->attr[HEADS], queries = f->x[QUERIES].dim[1], keys = f->x[KEYS].dim[1];
  if (__builtin_mul_overflow(heads * queries, keys, &f->saved))
    return dgl_reject(f, "%d keys, %d queries and %d heads are past the limit of %d scores", keys, queries, heads,
                      DGL_MAX_ELEMENTS);
  f->n[KEYS] = f->x[KEYS].dim[0];
  f->n[VALUES] = f->y.dim[0] = f->x[VALUES].dim[0];
  return DGL_OK;
}

static int32_t heads_of(const dgl_call *c) { return (int32_t)c->form->attr[HEADS]; }
static bool is_causal(const dgl_call *c) { return c->form->attr[CAUSAL] != 0; }

/* How many of the first keys a query of item i may see. */
static int32_t keys_seen(const dgl_call *c, int32_t i, int32_t query) {
  int32_t later = is_causal(c) ? dgl_width(c, i, QUERIES) - 1 - query : 0;
  return DGL_MAX(dgl_width(c, i, KEYS) - later, 0);
}

/* The column of item i for a head and a query. */
static float *score_column(const dgl_call *c, const dgl_span *scores, int32_t i, int32_t head, int32_t query) {
  return dgl_item(scores, i) + ((ptrdiff_t)head * dgl_width(c, i, QUERIES) + query) * dgl_width(c, i, KEYS);
}

/* ---- Products ---- */

/* What a product relates, for each item. `memory` has the shape of operand `like`, which is k or v, and `vectors` have
 * as many rows and a column for each query. */
typedef struct {
  int like;
  dgl_span memory, vectors, scores;
} factors;

/* The same, cut into heads. */
typedef struct {
  int32_t matrices, columns;
  dgl_matrix *matrix;
  dgl_span vectors, scores;
} head_list;

/* Items with the same memory share its matrices, so that it is read once, and its gradient written once. A matrix takes
 * up to `block` queries, and stops at the last key that they see. */
static dgl_status list_heads(const dgl_call *c, factors of, int32_t block, head_list *list) {
  int32_t heads = heads_of(c), rows = c->form->n[of.like], head_rows = rows / heads, columns, matrices = 0;
  dgl_groups groups;
  DGL_TRY(dgl_count_columns(c, QUERIES, heads, &columns));
  DGL_TRY(dgl_group(c, c->count, of.memory, &groups));
  dgl_matrix *matrix = dgl_arena_array(c->scratch, dgl_matrix, (int64_t)groups.count * heads + columns / block);
  float **vector = dgl_arena_array(c->scratch, float *, columns);
  float **score = dgl_arena_array(c->scratch, float *, columns);
  if (!matrix || !vector || !score) return DGL_ENOMEM;
  *list = (head_list){0, columns, matrix, dgl_listed(vector), dgl_listed(score)};
  for (int32_t g = 0; g < groups.count; g++) {
    for (int32_t head = 0; head < heads; head++) {
      ptrdiff_t top = (ptrdiff_t)head * head_rows;
      dgl_matrix empty = {dgl_item(&groups.at, g) + top, head_rows, 1, rows, 0}, *m = NULL;
      for (int32_t place = groups.first[g]; place < groups.first[g + 1]; place++) {
        int32_t i = groups.order ? groups.order[place] : place;
        for (int32_t query = 0; query < dgl_width(c, i, QUERIES); query++, m->count++) {
          if (!m || m->count == block) *(m = &matrix[matrices++]) = empty;
          m->columns = DGL_MAX(m->columns, keys_seen(c, i, query));
          *vector++ = dgl_item(&of.vectors, i) + (ptrdiff_t)query * rows + top;
          *score++ = score_column(c, &of.scores, i, head, query);
        }
      }
    }
  }
  list->matrices = matrices;
  return DGL_OK;
}

/* Blocks of causal queries skip most of the hidden half of the scores. Smaller ones would reread the keys too often. */
static int32_t query_block(const dgl_call *c) { return is_causal(c) ? 128 : INT32_MAX; }

/* scores = memoryᵀ vectors. */
static dgl_status compare(const dgl_call *c, factors of) {
  head_list l;
  DGL_TRY(list_heads(c, of, query_block(c), &l));
  dgl_product_command p = {l.matrices, true, l.matrix, .x = l.vectors, .y = l.scores};
  return c->device->product(c->device, l.columns, &p);
}

static bool hides_keys(const dgl_call *c) { return is_causal(c) || c->form->inputs > MASK; }

/* A hidden key has a score of 0, which in a product does not stop a NaN or an infinity. */
static dgl_status mend(const dgl_call *c, const head_list *l) {
  float **memory = dgl_arena_array(c->scratch, float *, l->columns);
  int32_t *keys = dgl_arena_array(c->scratch, int32_t, l->columns), listed = 0;
  if (!memory || !keys) return DGL_ENOMEM;
  for (const dgl_matrix *m = l->matrix; m < l->matrix + l->matrices; m++) {
    for (int32_t j = 0; j < m->count; j++, listed++) {
      memory[listed] = m->values;
      keys[listed] = m->columns;
    }
  }
  dgl_row_command command = {.kernel = DGL_ROW_attention_mend,
                             .work = l->matrix->rows,
                             .n = {l->matrix->rows, l->matrix->step},
                             .operand = {dgl_listed(memory), l->scores, l->vectors}};
  DGL_TRY(dgl_one_index_each(c, l->columns, keys, &command));
  return c->device->row(c->device, l->columns, &command);
}

/* vectors (+)= memory scores. Where keys are hidden, it cannot add. */
static dgl_status mix(const dgl_call *c, factors of, bool add) {
  head_list l;
  DGL_TRY(list_heads(c, of, query_block(c), &l));
  dgl_product_command p = {l.matrices, false, l.matrix, .x = l.scores, .y = l.vectors};
  if (add) p.addend = p.y;
  DGL_TRY(c->device->product(c->device, l.columns, &p));
  return hides_keys(c) ? mend(c, &l) : DGL_OK;
}

/* memory += vectors scoresᵀ. */
static dgl_status credit(const dgl_call *c, factors of) {
  head_list l;
  DGL_TRY(list_heads(c, of, INT32_MAX, &l));
  return c->device->outer(c->device, l.columns, &(dgl_outer_command){l.matrices, true, l.matrix, l.vectors, l.scores});
}

/* ---- The softmax ---- */

static void describe_column(const dgl_call *c, int32_t i, int32_t query, int32_t *size) {
  size[0] = dgl_width(c, i, KEYS);
  size[1] = keys_seen(c, i, query);
  size[2] = c->form->inputs > MASK ? c->forms[i]->x[MASK].dim[0] : 0;
}

static float *mask_column(const dgl_call *c, int32_t i, int32_t query) {
  const dgl_shape *mask = &c->forms[i]->x[MASK];
  return dgl_item(&c->x[MASK].at, i) + (mask->dim[1] > 1 ? (ptrdiff_t)query * mask->dim[0] : 0);
}

/* Runs a kernel on each column of the weights, with that of `slopes` if given, or else with that of any mask. */
static dgl_status over_weights(const dgl_call *c, dgl_row_kernel kernel, const dgl_span *slopes) {
  int32_t heads = heads_of(c), head_rows = c->form->n[KEYS] / heads, sizes;
  DGL_TRY(dgl_count_columns(c, QUERIES, (int32_t)DGL_MIN((int64_t)heads * COLUMN_SIZES, INT32_MAX), &sizes));
  int32_t columns = sizes / COLUMN_SIZES, listed = 0;
  int32_t *first = dgl_arena_zeroed(c->scratch, int32_t, columns + 1),
          *size = dgl_arena_array(c->scratch, int32_t, sizes);
  float **weight = dgl_arena_array(c->scratch, float *, columns),
        **other = dgl_arena_array(c->scratch, float *, columns);
  if (!first || !size || !weight || !other) return DGL_ENOMEM;
  bool masked = c->form->inputs > MASK;
  int64_t scores = 0;
  for (int32_t i = 0; i < c->count; scores += c->forms[i++]->saved) {
    for (int32_t head = 0; head < heads; head++) {
      for (int32_t query = 0; query < dgl_width(c, i, QUERIES); query++, listed++) {
        weight[listed] = score_column(c, &c->saved, i, head, query);
        other[listed] = slopes ? score_column(c, slopes, i, head, query) : masked ? mask_column(c, i, query) : NULL;
        describe_column(c, i, query, size + first[listed]);
        first[listed + 1] = first[listed] + COLUMN_SIZES;
      }
    }
  }
  dgl_row_command command = {.kernel = kernel,
                             .work = scores / columns,
                             .k = {1 / sqrtf((float)head_rows)},
                             .first = first,
                             .index = size,
                             .operand = {dgl_listed(weight), dgl_listed(slopes || masked ? other : NULL)}};
  return c->device->row(c->device, columns, &command);
}

/* ---- The operation ---- */

static dgl_status attention_forward(const dgl_call *c) {
  DGL_TRY(compare(c, (factors){KEYS, c->x[KEYS].at, c->x[QUERIES].at, c->saved}));
  DGL_TRY(over_weights(c, DGL_ROW_attention_weights, NULL));
  return mix(c, (factors){VALUES, c->x[VALUES].at, c->y.at, c->saved}, false);
}

static size_t score_floats(const dgl_call *c, int32_t i) { return (size_t)c->forms[i]->saved; }

static dgl_status attention_backward(const dgl_call *c) {
  const dgl_operand *dx = c->dx;
  if (dgl_wanted(&dx[VALUES])) DGL_TRY(credit(c, (factors){VALUES, dx[VALUES].at, c->dy.at, c->saved}));
  if (!dgl_wanted(&dx[QUERIES]) && !dgl_wanted(&dx[KEYS])) return DGL_OK;

  dgl_span slopes, dq;
  DGL_TRY(dgl_ragged_temporary(c, score_floats, &slopes));
  DGL_TRY(compare(c, (factors){VALUES, c->x[VALUES].at, c->dy.at, slopes}));
  DGL_TRY(over_weights(c, DGL_ROW_attention_slope, &slopes));
  if (dgl_wanted(&dx[KEYS])) DGL_TRY(credit(c, (factors){KEYS, dx[KEYS].at, c->x[QUERIES].at, slopes}));
  if (!dgl_wanted(&dx[QUERIES])) return DGL_OK;

  DGL_TRY((hides_keys(c) ? dgl_open_blank_gradient : dgl_open_gradient)(c, QUERIES, &dq));
  DGL_TRY(mix(c, (factors){KEYS, c->x[KEYS].at, dq, slopes}, !hides_keys(c)));
  return dgl_close_gradient(c, QUERIES, dq);
}

/* clang-format off */
const dgl_op dgl_attention_ops[] = {
  {.name = "attention", .args = "q:expr k:expr v:expr { heads:int=1 causal:bool=false mask:expr? }",
   .help = "v · softmax(kᵀ q / √(D / heads)) for each head, from q `{D, Tq}`, k `{D, Tk}` and v `{Dv, Tk}` to "
           "`{Dv, Tq}`; a head is a block of neighbouring rows. With `causal`, query i sees the keys up to "
           "i + Tk − Tq, and a 0 in `mask`, which broadcasts to `{Tk, Tq}`, hides a key. A query that sees no key "
           "gives zeros.",
   .flags = DGL_RAGGED, .shape = attention_shape, .forward = attention_forward, .backward = attention_backward,
   .blocks = 1 << MASK, .scatters = 1 << QUERIES | 1 << KEYS | 1 << VALUES},
  {0},
};
/* clang-format on */
