/* Pooling: the largest or the mean of windows, the k largest of a line, and sums of neighbouring rows. */
#include "ops/bands.h"
#include "ops/sliding.h"

/* ---- Windows of an image. An item is one channel, or with many channels, a whole image that has them first. ---- */

enum { WINDOW = 0, STRIDE = DGL_SHAPE_ATTRS, VALID = 2 * DGL_SHAPE_ATTRS }; /* attributes */
enum { DEPTH = 2 };                                                         /* the form's n, after the image's sides */
enum { CHANNELS_OF_A_CALL = 32 };

/* The image's sides are the dimensions from `first` on. */
static dgl_status slide_over(dgl_form *f, int first, bool chooses) {
  dgl_shape window, stride;
  DGL_TRY(dgl_read_pair(f, "window", f->attr + WINDOW, &window));
  DGL_TRY(dgl_read_pair(f, "stride", f->attr + STRIDE, &stride));
  if (dgl_shape_true_rank(&f->y) > 3) return dgl_reject(f, "expected {H, W, C}, got %s", dgl_shape_text(&f->y).s);
  for (int d = 0; d < 2; d++) {
    DGL_TRY(dgl_slide_along(f, first + d, "window", window.dim[d], stride.dim[d], f->attr[VALID] != 0));
    f->n[d] = f->x[0].dim[first + d];
  }
  f->n[DEPTH] = dgl_shape_span(&f->y, 0, first);
  f->columns = dgl_shape_span(&f->y, first + 2, DGL_MAX_RANK);
  f->expand = f->columns >= DGL_MANY_CHANNELS && f->y.rank == 3;
  if (chooses) f->saved = dgl_shape_span(&f->y, 0, first + 2);
  return DGL_OK;
}

static dgl_status largest_shape(dgl_form *f) { return slide_over(f, 0, true); }
static dgl_status mean_shape(dgl_form *f) { return slide_over(f, 0, false); }
static dgl_status largest_cells_shape(dgl_form *f) { return slide_over(f, 1, true); }
static dgl_status mean_cells_shape(dgl_form *f) { return slide_over(f, 1, false); }

static dgl_id by_cells(dgl_builder *b, const char *name, const dgl_request *r) {
  dgl_id x = dgl_channels_first(b, r->x[0]);
  dgl_shape pairs[] = {dgl_shape_from_attrs(r->attr + WINDOW), dgl_shape_from_attrs(r->attr + STRIDE)};
  return dgl_channels_last(b, dgl_build(b, name, &(dgl_parts){DGL_VALUES(x, r->attr[VALID]), .shape = pairs}));
}

static dgl_id largest_expand(dgl_builder *b, const dgl_request *r) { return by_cells(b, "maxpooling_cells", r); }
static dgl_id mean_expand(dgl_builder *b, const dgl_request *r) { return by_cells(b, "avgpooling_cells", r); }

static dgl_status pool(const dgl_call *c, dgl_row_kernel kernel, dgl_operand image, dgl_operand pooled) {
  const dgl_form *f = c->form;
  dgl_shape window = dgl_shape_from_attrs(f->attr + WINDOW), stride = dgl_shape_from_attrs(f->attr + STRIDE);
  dgl_row_command command = {.kernel = (int32_t)kernel, .work = pooled.size, .n = {f->n[DEPTH]}};
  for (int d = 0, i = 1; d < 2; d++) {
    dgl_sliding s = dgl_sliding_of(f->n[d], window.dim[d], stride.dim[d], f->attr[VALID] != 0);
    int32_t axis[] = {s.size, s.window, s.stride, s.places, s.before}; /* as dgl_axis lists them */
    for (int k = 0; k < DGL_LENGTH(axis); k++) command.n[i++] = axis[k];
    command.work *= DGL_MIN(s.window, s.size);
  }
  const dgl_operand operand[] = {image, pooled, {.at = c->saved}};
  return dgl_run_bands_of(c, command, CHANNELS_OF_A_CALL, 0, operand, DGL_LENGTH(operand));
}

static dgl_status largest_forward(const dgl_call *c) { return pool(c, DGL_ROW_max_pool, c->x[0], c->y); }
static dgl_status largest_backward(const dgl_call *c) { return pool(c, DGL_ROW_max_pool_slope, c->dx[0], c->dy); }
static dgl_status mean_forward(const dgl_call *c) { return pool(c, DGL_ROW_mean_pool, c->x[0], c->y); }
static dgl_status mean_backward(const dgl_call *c) { return pool(c, DGL_ROW_mean_pool_slope, c->dx[0], c->dy); }

/* ---- kmax_pooling. An item is n[0] interleaved lines, of a length that may differ from item to item. ---- */

static dgl_status kmax_shape(dgl_form *f) {
  int32_t k = (int32_t)f->attr[0], d = (int32_t)f->attr[1] - 1;
  if (k < 1 || k > f->y.dim[d])
    return dgl_reject(f, "cannot take the %d largest along dimension %d of %s", k, d + 1, dgl_shape_text(&f->y).s);
  f->y.dim[d] = k;
  f->n[0] = dgl_shape_span(&f->y, 0, d);
  f->n[1] = k;
  f->saved = f->n[0] * k;
  f->columns = dgl_shape_span(&f->y, d + 1, DGL_MAX_RANK);
  return DGL_OK;
}

/* Each item's length travels as its one index. */
static dgl_status kmax_forward(const dgl_call *c) {
  int32_t *first = dgl_arena_array(c->scratch, int32_t, (size_t)c->count + 1);
  int32_t *length = dgl_arena_array(c->scratch, int32_t, c->count), longest = 0;
  if (!first || !length) return DGL_ENOMEM;
  first[0] = 0;
  for (int32_t i = 0; i < c->count; i++) {
    first[i + 1] = i + 1;
    length[i] = c->forms[i]->x[0].dim[(int)c->form->attr[1] - 1];
    longest = DGL_MAX(longest, length[i]);
  }
  const int32_t *n = c->form->n;
  dgl_row_command command = {DGL_ROW_k_largest, .work = (int64_t)n[0] * longest, .n = {n[0], n[1]}, .first = first,
                             .index = length};
  dgl_operand ranks;
  DGL_TRY(dgl_room_for_each(c, (int64_t)n[0] * n[1] * (int64_t)sizeof(int64_t), &ranks));
  return dgl_run_rows(c, command, (const dgl_operand[]){c->x[0], c->y, {.at = c->saved}, ranks}, 4);
}

/* Items share a dx only when a node is repeated exactly, and then they take turns. */
static dgl_status kmax_backward(const dgl_call *c) {
  dgl_groups targets;
  DGL_TRY(dgl_group(c, c->count, c->dx[0].at, &targets));
  int32_t together = targets.count == c->count ? c->count : 1;
  dgl_row_command command = {DGL_ROW_k_largest_slope, .work = c->form->saved, .n = {c->form->n[0], c->form->n[1]}};
  for (int32_t i = 0; i < c->count; i += together) {
    command.operand[0] = dgl_from_item(c->dx[0].at, i);
    command.operand[1] = dgl_from_item(c->dy.at, i);
    command.operand[2] = dgl_from_item(c->saved, i);
    DGL_TRY(c->device->row(c->device, together, &command));
  }
  return DGL_OK;
}

/* ---- top_k. An item is a column. ---- */

static dgl_status top_shape(dgl_form *f) {
  enum { EXACT_IN_FLOAT = 1 << 24 };
  int32_t k = (int32_t)f->attr[0];
  if (k < 1 || k > f->y.dim[0]) return dgl_reject(f, "cannot take the %d largest of %s", k, dgl_shape_text(&f->y).s);
  if (f->y.dim[0] > EXACT_IN_FLOAT)
    return dgl_reject(f, "indices past %d are not exact, and %s has more rows", EXACT_IN_FLOAT,
                      dgl_shape_text(&f->y).s);
  f->y.dim[0] = 2 * k;
  f->columns = dgl_shape_span(&f->y, 1, DGL_MAX_RANK);
  return DGL_OK;
}

static dgl_status top_forward(const dgl_call *c) {
  dgl_row_command command = {DGL_ROW_top_k, .work = c->x[0].size, .n = {c->x[0].size, c->y.size / 2}};
  dgl_operand ranks;
  DGL_TRY(dgl_room_for_each(c, command.n[1] * (int64_t)sizeof(int64_t), &ranks));
  return dgl_run_rows(c, command, (const dgl_operand[]){c->x[0], c->y, ranks}, 3);
}

static dgl_status top_backward(const dgl_call *c) {
  return dgl_rows(c, top_k_slope, c->dy.size / 2, c->dx[0], c->dy, c->y);
}

/* ---- fold_rows ---- */

static dgl_status fold_shape(dgl_form *f) {
  int32_t n = (int32_t)f->attr[0];
  if (n < 1 || f->y.dim[0] % n)
    return dgl_reject(f, "cannot cut the rows of %s into runs of %d", dgl_shape_text(&f->y).s, n);
  f->y.dim[0] /= n;
  f->columns = dgl_shape_span(&f->y, 1, DGL_MAX_RANK);
  return DGL_OK;
}

static dgl_walk_command fold_walk(const dgl_form *f) {
  int32_t n = (int32_t)f->attr[0];
  return (dgl_walk_command){2, {n, f->y.dim[0]}, {1, n}, {0, 1}, .scale = 1};
}

#define LARGEST .forward = largest_forward, .backward = largest_backward, .sparse = 1
#define MEAN .forward = mean_forward, .backward = mean_backward, .sparse = 1

/* clang-format off */
const dgl_op dgl_pooling_ops[] = {
  {.name = "maxpooling2d", .args = "x:expr window:ints stride:ints valid:bool=true",
   .help = "The largest of each window of `{H, W, C}`, channel by channel; a tie goes to the lowest row, then column. "
           "`window` and `stride` are `{rows, columns}`. Sizes are as for `conv2d`, and padded cells are ignored.",
   .shape = largest_shape, .expand = largest_expand, LARGEST},
  {.name = "avgpooling2d", .args = "x:expr window:ints stride:ints valid:bool=true",
   .help = "The mean of each window, over the cells that lie inside x. The arguments are those of `maxpooling2d`.",
   .shape = mean_shape, .expand = mean_expand, MEAN},
  {.name = "maxpooling_cells", .args = "x:expr window:ints stride:ints valid:bool", .shape = largest_cells_shape, LARGEST},
  {.name = "avgpooling_cells", .args = "x:expr window:ints stride:ints valid:bool", .shape = mean_cells_shape, MEAN},
  {.name = "kmax_pooling", .args = "x:expr k:int d:dim=2",
   .help = "The `k` largest along dimension `d`, in the order they had in x. A tie goes to the lowest index.",
   .flags = DGL_RAGGED, .shape = kmax_shape, .forward = kmax_forward, .backward = kmax_backward, .scatters = 1},
  {.name = "top_k", .args = "x:expr k:int",
   .help = "For each column, its `k` largest, largest first, and below them their indices: 2k rows. A tie goes to the "
           "lowest index, and a NaN counts as the largest.",
   .shape = top_shape, .forward = top_forward, .backward = top_backward, .sparse = 1},
  {.name = "fold_rows", .args = "x:expr n:int=2", .help = "Each run of `n` neighbouring rows, summed. `n` must divide the rows.",
   .shape = fold_shape, .walk = fold_walk, .forward = dgl_walk_forward, .backward = dgl_walk_backward},
  {0},
};
/* clang-format on */
