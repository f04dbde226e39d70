/* Convolutions, and other windows that slide along the columns of a matrix.
 *
 * A window of neighbouring columns is one run of memory, and a product reads its columns through a table of addresses.
 * So `correlate`, a convolution along one dimension, is a product that copies nothing, over sequences of any lengths.
 * An image is unfolded along its width only, which makes each column of the result such a sequence. */
#include <string.h>

#include "ops/builder.h"
#include "ops/call.h"
#include "ops/sliding.h"

enum { X, FILTER, BIAS };
enum { ROWS, WIDTH, STRIDE, FILTERS }; /* the form's n */

/* ---- The columns of a ragged step ---- */

/* For each column of y: that column, its window of x, or an item that all the columns share. */
typedef enum { OF_Y, OF_X, OF_ITEM } column_kind;

static int32_t columns_of(const dgl_shape *s) { return s->dim[1] * s->dim[2]; }

static dgl_status count_columns(const dgl_call *c, int32_t *count) {
  *count = 0;
  for (int32_t i = 0; i < c->count; i++)
    if (__builtin_add_overflow(*count, columns_of(&c->forms[i]->y), count))
      return dgl_fail(c->device->env, DGL_ENOMEM, "a batched step is past the limit of %d columns", INT32_MAX);
  return DGL_OK;
}

/* Whether the results lie one after another, so that their columns need no table. */
static bool are_adjacent(const dgl_call *c, const dgl_span *span) {
  int32_t i = 1;
  while (i < c->count && dgl_item(span, i) == dgl_item(span, i - 1) + dgl_shape_size(&c->forms[i - 1]->y)) i++;
  return i == c->count;
}

/* Turns a span of items into one with an address for each column of y, the items taken in `order` if there is one. */
static dgl_status list_columns(const dgl_call *c, int32_t count, const int32_t *order, column_kind kind,
                               dgl_span *span) {
  if (kind == OF_ITEM && !span->table && !span->step) return DGL_OK;
  if (kind == OF_Y && !order && are_adjacent(c, span)) {
    *span = dgl_strided(dgl_item(span, 0), c->forms[0]->y.dim[0]);
    return DGL_OK;
  }
  float **table = dgl_arena_array(c->scratch, float *, count), **next = table;
  if (!table) return DGL_ENOMEM;
  for (int32_t i = 0; i < c->count; i++) {
    int32_t item = order ? order[i] : i;
    const dgl_form *f = c->forms[item];
    const dgl_shape *s = kind == OF_X ? &f->x[X] : &f->y;
    ptrdiff_t rows = kind == OF_ITEM ? 0 : s->dim[0], step = kind == OF_X ? rows * f->n[STRIDE] : rows;
    float *line = dgl_item(span, item);
    for (int32_t l = 0; l < f->y.dim[2]; l++, line += rows * s->dim[1])
      for (int32_t t = 0; t < f->y.dim[1]; t++) *next++ = line + t * step;
  }
  *span = dgl_listed(table);
  return DGL_OK;
}

/* ---- correlate: {C, T, L} and {C, w, K} give {K, T', L} ---- */

static dgl_status correlate_shape(dgl_form *f) {
  const dgl_shape *filter = &f->x[FILTER];
  f->n[ROWS] = filter->dim[0];
  f->n[WIDTH] = filter->dim[1];
  f->n[STRIDE] = (int32_t)f->attr[0];
  f->n[FILTERS] = f->y.dim[0] = filter->dim[2];
  return dgl_slide_along(f, 1, "filter", f->n[WIDTH], f->n[STRIDE], true);
}

/* The distinct filters of a step as matrices {C w, K}, and the order of items that brings their columns together. */
typedef struct {
  int32_t count, columns;
  dgl_matrix *matrix;
  const int32_t *order;
} filter_list;

static dgl_status list_filters(const dgl_call *c, dgl_span items, filter_list *list) {
  dgl_groups groups;
  DGL_TRY(dgl_group(c, c->count, items, &groups));
  *list = (filter_list){groups.count, 0, dgl_arena_array(c->scratch, dgl_matrix, groups.count), groups.order};
  if (!list->matrix) return DGL_ENOMEM;
  DGL_TRY(count_columns(c, &list->columns));
  int32_t depth = c->form->n[ROWS] * c->form->n[WIDTH];
  for (int32_t g = 0; g < groups.count; g++) {
    list->matrix[g] = (dgl_matrix){dgl_item(&groups.at, g), depth, c->form->n[FILTERS], depth, 0};
    for (int32_t i = groups.first[g]; i < groups.first[g + 1]; i++)
      list->matrix[g].count += columns_of(&c->forms[groups.order ? groups.order[i] : i]->y);
  }
  return DGL_OK;
}

static dgl_status correlate_forward(const dgl_call *c) {
  filter_list f;
  DGL_TRY(list_filters(c, c->x[FILTER].at, &f));
  dgl_product_command p = {f.count, true, f.matrix, .x = c->x[X].at, .y = c->y.at};
  if (c->form->inputs > BIAS) p.addend = c->x[BIAS].at;
  DGL_TRY(list_columns(c, f.columns, f.order, OF_X, &p.x));
  DGL_TRY(list_columns(c, f.columns, f.order, OF_Y, &p.y));
  DGL_TRY(list_columns(c, f.columns, f.order, OF_ITEM, &p.addend));
  return c->device->product(c->device, f.columns, &p);
}

/* Windows overlap, but their j-th columns do not, so each column of the filter adds its product straight to dx. Only
 * when items share a dx do the products go through temporary memory. */
static dgl_status sequence_backward(const dgl_call *c) {
  filter_list f;
  dgl_groups targets;
  dgl_span dy = c->dy.at, dx = c->dx[X].at;
  DGL_TRY(list_filters(c, c->x[FILTER].at, &f));
  DGL_TRY(dgl_group(c, c->count, dx, &targets));
  DGL_TRY(list_columns(c, f.columns, f.order, OF_Y, &dy));
  DGL_TRY(list_columns(c, f.columns, f.order, OF_X, &dx));
  int32_t rows = c->form->n[ROWS];
  bool shared = targets.count < c->count;
  dgl_product_command p = {f.count, false, f.matrix, .x = dy};
  if (shared) p.y = dgl_strided(dgl_temporary(c, (size_t)f.columns * (size_t)rows), rows);
  if (shared && !p.y.base) return DGL_ENOMEM;
  for (int32_t g = 0; g < f.count; g++) f.matrix[g].rows = rows;
  for (int32_t j = 0; j < c->form->n[WIDTH]; j++, dx = dgl_shifted(dx, rows)) {
    if (!shared) p.y = p.addend = dx;
    DGL_TRY(c->device->product(c->device, f.columns, &p));
    if (shared) DGL_TRY(dgl_scatter(c, f.columns, dx, p.y, rows));
    for (int32_t g = 0; g < f.count; g++) f.matrix[g].values += rows;
  }
  return DGL_OK;
}

static dgl_status filter_backward(const dgl_call *c) {
  filter_list f;
  DGL_TRY(list_filters(c, c->dx[FILTER].at, &f));
  dgl_outer_command o = {f.count, true, f.matrix, c->x[X].at, c->dy.at};
  DGL_TRY(list_columns(c, f.columns, f.order, OF_X, &o.u));
  DGL_TRY(list_columns(c, f.columns, f.order, OF_Y, &o.v));
  return c->device->outer(c->device, f.columns, &o);
}

static dgl_status bias_backward(const dgl_call *c) {
  int32_t count;
  dgl_span db = c->dx[BIAS].at, dy = c->dy.at;
  DGL_TRY(count_columns(c, &count));
  DGL_TRY(list_columns(c, count, NULL, OF_ITEM, &db));
  DGL_TRY(list_columns(c, count, NULL, OF_Y, &dy));
  return dgl_scatter(c, count, db, dy, c->form->n[FILTERS]);
}

static dgl_status correlate_backward(const dgl_call *c) {
  if (dgl_wanted(&c->dx[X])) DGL_TRY(sequence_backward(c));
  if (dgl_wanted(&c->dx[FILTER])) DGL_TRY(filter_backward(c));
  return c->form->inputs > BIAS && dgl_wanted(&c->dx[BIAS]) ? bias_backward(c) : DGL_OK;
}

/* ---- pad_columns: the zeros that a window needs around a sequence when it is not `valid` ---- */

static dgl_sliding padding_of(const dgl_form *f) {
  return dgl_sliding_of(f->x[X].dim[1], (int32_t)f->attr[0], (int32_t)f->attr[1], false);
}

static dgl_status pad_shape(dgl_form *f) {
  f->n[ROWS] = f->y.dim[0];
  dgl_shape_set(&f->y, 1, f->y.dim[1] + padding_of(f).padding);
  return DGL_OK;
}

/* Lists each column of x, and its place in y. */
static dgl_status list_padded(const dgl_call *c, dgl_span *x, dgl_span *y, int32_t *count) {
  DGL_TRY(count_columns(c, count));
  float **from = dgl_arena_array(c->scratch, float *, *count), **to = dgl_arena_array(c->scratch, float *, *count);
  if (!from || !to) return DGL_ENOMEM;
  ptrdiff_t rows = c->form->n[ROWS];
  *count = 0;
  for (int32_t i = 0; i < c->count; i++) {
    dgl_sliding s = padding_of(c->forms[i]);
    for (int32_t t = 0; t < s.size; t++, ++*count) {
      from[*count] = dgl_item(x, i) + t * rows;
      to[*count] = dgl_item(y, i) + (t + s.before) * rows;
    }
  }
  *x = dgl_listed(from);
  *y = dgl_listed(to);
  return DGL_OK;
}

static dgl_status pad_forward(const dgl_call *c) {
  int32_t count, rows = c->form->n[ROWS];
  dgl_span x = c->x[X].at, y = c->y.at, whole = y;
  DGL_TRY(count_columns(c, &count));
  DGL_TRY(list_columns(c, count, NULL, OF_Y, &whole));
  DGL_TRY(dgl_zero(c->device, count, whole, rows));
  DGL_TRY(list_padded(c, &x, &y, &count));
  return dgl_copy(c, count, (dgl_operand){y, rows, false}, x);
}

static dgl_status pad_backward(const dgl_call *c) {
  int32_t count;
  dgl_span dx = c->dx[X].at, dy = c->dy.at;
  DGL_TRY(list_padded(c, &dx, &dy, &count));
  return dgl_scatter(c, count, dx, dy, c->form->n[ROWS]);
}

/* ---- unfold: {H, W, C} gives {C w, H + padding, W'}, whose element (c, q, i, j) is the padded x[i, j s + q, c]. The
 * image may also come as {C, H, W}. ---- */

static bool has_channels_first(const dgl_form *f) { return f->attr[5] != 0; }
static int32_t channels_of(const dgl_form *f) { return f->x[X].dim[has_channels_first(f) ? 0 : 2]; }

static dgl_sliding image_axis(const dgl_form *f, int d) {
  int32_t size = f->x[X].dim[has_channels_first(f) + d];
  return dgl_sliding_of(size, (int32_t)f->attr[d], (int32_t)f->attr[2 + d], f->attr[4] != 0);
}

static dgl_status unfold_shape(dgl_form *f) {
  dgl_sliding down = image_axis(f, 0), across = image_axis(f, 1);
  f->y = dgl_matrix_shape(channels_of(f) * across.window, down.size + down.padding);
  dgl_shape_set(&f->y, 2, across.places);
  return DGL_OK;
}

/* One walk for each q, over the places j at which it lies inside x. */
static dgl_status walk_unfolded(const dgl_call *c, dgl_span image, dgl_span unfolded, bool back) {
  const dgl_form *f = c->form;
  dgl_sliding down = image_axis(f, 0), across = image_axis(f, 1);
  int32_t channels = channels_of(f), cell = has_channels_first(f) ? channels : 1;
  int32_t rows = f->y.dim[0], line = rows * f->y.dim[1];
  int32_t image_stride[] = {has_channels_first(f) ? 1 : down.size * across.size, cell,
                            DGL_MIN(across.stride, across.size) * down.size * cell};
  int32_t unfolded_stride[] = {1, rows, line};
  dgl_walk_command walk = {.rank = 3, .dim = {channels, down.size}, .scale = 1, .add = back};
  memcpy(back ? walk.y_stride : walk.x_stride, image_stride, sizeof image_stride);
  memcpy(back ? walk.x_stride : walk.y_stride, unfolded_stride, sizeof unfolded_stride);
  for (int32_t q = 0; q < across.window; q++) {
    int32_t shift = q - across.before;
    if (shift >= across.size) break;
    int32_t first = shift < 0 ? (-shift - 1) / across.stride + 1 : 0;
    walk.dim[2] = DGL_MIN((across.size - 1 - shift) / across.stride + 1, across.places) - first;
    if (walk.dim[2] < 1) continue;
    *(back ? &walk.y : &walk.x) = dgl_shifted(image, (first * across.stride + shift) * down.size * cell);
    *(back ? &walk.x : &walk.y) = dgl_shifted(unfolded, q * channels + down.before * rows + first * line);
    DGL_TRY(c->device->walk(c->device, c->count, &walk));
  }
  return DGL_OK;
}

static dgl_status unfold_forward(const dgl_call *c) {
  if (image_axis(c->form, 0).padding || image_axis(c->form, 1).padding)
    DGL_TRY(dgl_zero(c->device, c->count, c->y.at, c->y.size));
  return walk_unfolded(c, c->x[X].at, c->y.at, false);
}

static dgl_status unfold_backward(const dgl_call *c) { return walk_unfolded(c, c->dx[X].at, c->dy.at, true); }

/* ---- The convolutions ---- */

/* x has `rank` dimensions and the filter one more, which counts the filters. Both hold the channels in `channels`. */
static dgl_status check_filter(dgl_form *f, int rank, int channels, const char *expected) {
  const dgl_shape *x = &f->x[X], *filter = &f->x[FILTER];
  if (dgl_shape_true_rank(x) > rank || dgl_shape_true_rank(filter) > rank + 1 ||
      x->dim[channels] != filter->dim[channels])
    return dgl_reject(f, "expected %s, got %s and %s", expected, dgl_shape_text(x).s, dgl_shape_text(filter).s);
  dgl_shape bias = dgl_vector_shape(filter->dim[rank]);
  if (f->inputs > BIAS && !dgl_shape_fits(&f->x[BIAS], &bias))
    return dgl_reject(f, "the filter %s needs a bias of %s, got %s", dgl_shape_text(filter).s, dgl_shape_text(&bias).s,
                      dgl_shape_text(&f->x[BIAS]).s);
  dgl_shape_set(&f->y, channels, bias.dim[0]);
  return DGL_OK;
}

static dgl_id bias_of(const dgl_request *r) { return r->inputs > BIAS ? r->x[BIAS] : 0; }

static dgl_status sequence_shape(dgl_form *f, int32_t stride, bool valid) {
  DGL_TRY(check_filter(f, 2, 0, "{C, T} and a filter {C, w, K}"));
  return dgl_slide_along(f, 1, "filter", f->x[FILTER].dim[1], stride, valid);
}

static dgl_status narrow_shape(dgl_form *f) { return sequence_shape(f, 1, true); }
static dgl_status conv1d_shape(dgl_form *f) { return sequence_shape(f, (int32_t)f->attr[0], f->attr[1] != 0); }

static dgl_id narrow_expand(dgl_builder *b, const dgl_request *r) {
  return dgl_make(b, "correlate", r->x[X], r->x[FILTER], 0, 1);
}

static dgl_id conv1d_expand(dgl_builder *b, const dgl_request *r) {
  double width = dgl_shape_of(b, r->x[FILTER]).dim[1], stride = r->attr[0];
  dgl_id x = r->attr[1] != 0 ? r->x[X] : dgl_make(b, "pad_columns", r->x[X], width, stride);
  return dgl_make(b, "correlate", x, r->x[FILTER], bias_of(r), stride);
}

static dgl_status conv2d_shape(dgl_form *f) {
  dgl_shape stride;
  DGL_TRY(dgl_read_pair(f, "stride", f->attr, &stride));
  DGL_TRY(check_filter(f, 3, 2, "{H, W, C} and a filter {h, w, C, K}"));
  for (int d = 0; d < 2; d++)
    DGL_TRY(dgl_slide_along(f, d, "filter", f->x[FILTER].dim[d], stride.dim[d], f->attr[DGL_SHAPE_ATTRS] != 0));
  return DGL_OK;
}

static dgl_id conv2d_expand(dgl_builder *b, const dgl_request *r) {
  static const dgl_shape channels_first = {4, {3, 2, 1, 4}};
  dgl_shape stride = dgl_shape_from_attrs(r->attr), f = dgl_shape_of(b, r->x[FILTER]);
  dgl_shape merged = dgl_matrix_shape(f.dim[2] * f.dim[1], f.dim[0]);
  dgl_shape_set(&merged, 2, f.dim[3]);
  dgl_id filter = dgl_make_shaped(b, "reshape", merged, dgl_make_shaped(b, "transpose", channels_first, r->x[FILTER]));
  bool many = f.dim[2] >= DGL_MANY_CHANNELS;
  dgl_id x = many ? dgl_channels_first(b, r->x[X]) : r->x[X];
  x = dgl_make(b, "unfold", x, f.dim[0], f.dim[1], stride.dim[0], stride.dim[1], r->attr[DGL_SHAPE_ATTRS], many);
  return dgl_channels_last(b, dgl_make(b, "correlate", x, filter, bias_of(r), stride.dim[0]));
}

/* ---- kmh_ngram ---- */

static dgl_status ngram_shape(dgl_form *f) {
  if (dgl_shape_true_rank(&f->y) > 2) return dgl_reject(f, "expected a matrix, got %s", dgl_shape_text(&f->y).s);
  f->n[ROWS] = f->y.dim[0];
  f->n[WIDTH] = (int32_t)f->attr[0];
  f->n[STRIDE] = 1;
  return dgl_slide_along(f, 1, "window", f->n[WIDTH], 1, true);
}

/* The j-th columns of an item's windows are one run of memory. */
static dgl_status add_runs(const dgl_call *c, dgl_span x, dgl_span y, bool back) {
  for (int32_t i = 0; i < c->count; i++) {
    dgl_span from = dgl_strided(dgl_item(&x, i), 0), sums = dgl_strided(dgl_item(&y, i), 0);
    int32_t size = dgl_shape_size(&c->forms[i]->y);
    for (int32_t j = 0; j < c->form->n[WIDTH]; j++, from = dgl_shifted(from, c->form->n[ROWS]))
      DGL_TRY(dgl_copy(c, 1, (dgl_operand){back ? from : sums, size, back || j > 0}, back ? sums : from));
  }
  return DGL_OK;
}

static dgl_status add_windows(const dgl_call *c, dgl_span x, dgl_span y, bool back) {
  int32_t count, rows = c->form->n[ROWS];
  DGL_TRY(count_columns(c, &count));
  if (count / c->count > DGL_MANY_COLUMNS) return add_runs(c, x, y, back);
  DGL_TRY(list_columns(c, count, NULL, OF_X, &x));
  DGL_TRY(list_columns(c, count, NULL, OF_Y, &y));
  dgl_arena_mark mark = c->scratch->top;
  for (int32_t j = 0; j < c->form->n[WIDTH]; j++, x = dgl_shifted(x, rows)) {
    DGL_TRY(back ? dgl_scatter(c, count, x, y, rows) : dgl_copy(c, count, (dgl_operand){y, rows, j > 0}, x));
    dgl_arena_rewind(c->scratch, mark);
  }
  return DGL_OK;
}

static dgl_status ngram_forward(const dgl_call *c) { return add_windows(c, c->x[X].at, c->y.at, false); }
static dgl_status ngram_backward(const dgl_call *c) { return add_windows(c, c->dx[X].at, c->dy.at, true); }

#define ANY_LENGTH .flags = DGL_RAGGED, .scatters = DGL_ALL

/* clang-format off */
const dgl_op dgl_convolution_ops[] = {
  {.name = "conv2d", .args = "x:expr f:expr b:expr? stride:ints valid:bool=true",
   .help = "Slides the K filters `{h, w, C, K}`, unflipped, over the image `{H, W, C}` and adds the bias `{K}`, which "
           "gives `{H′, W′, K}`. `stride` is `{rows, columns}`. If `valid`, H′ is ⌊(H − h) / stride⌋ + 1; otherwise it is "
           "⌈H / stride⌉, and x is padded with zeros evenly, an odd one going last.",
   .shape = conv2d_shape, .expand = conv2d_expand},
  {.name = "conv1d", .args = "x:expr f:expr b:expr? stride:int=1 valid:bool=true",
   .help = "Slides the K filters `{C, w, K}`, unflipped, along the columns of `{C, T}` and adds the bias `{K}`, which "
           "gives `{K, T′}`. T′ and the padding are as for `conv2d`.",
   .shape = conv1d_shape, .expand = conv1d_expand},
  {.name = "filter1d_narrow", .args = "x:expr f:expr",
   .help = "`conv1d(x, f)`: `{C, T}` and the filters `{C, w, K}` give `{K, T − w + 1}`.",
   .shape = narrow_shape, .expand = narrow_expand},
  {.name = "kmh_ngram", .args = "x:expr n:int", .help = "Column j is the sum of the columns j to j + `n` − 1 of a matrix.",
   .shape = ngram_shape, .forward = ngram_forward, .backward = ngram_backward, ANY_LENGTH},
  {.name = "correlate", .args = "x:expr f:expr b:expr? stride:int",
   .shape = correlate_shape, .forward = correlate_forward, .backward = correlate_backward, ANY_LENGTH},
  {.name = "pad_columns", .args = "x:expr width:int stride:int",
   .shape = pad_shape, .forward = pad_forward, .backward = pad_backward, ANY_LENGTH},
  {.name = "unfold", .args = "x:expr height:int width:int down:int across:int valid:bool channels_first:bool",
   .shape = unfold_shape, .forward = unfold_forward, .backward = unfold_backward, .sparse = 1},
  {0},
};
/* clang-format on */
