/* Selecting by index. An item of x is one or more lines of equal slices, and the indices say which make up y. */
#include <string.h>

#include "ops/call.h"

enum { SLICE, LINES, PICKS }; /* the form's n: floats in a slice, lines in an item, and slices taken from a line */

/* ---- Thin slices, which a row kernel gathers ---- */

static bool is_gathered(const dgl_form *f) { return f->n[SLICE] < DGL_THIN && (f->n[LINES] > 1 || f->n[PICKS] > 1); }

static dgl_row_command gather_command(const dgl_call *c, dgl_row_kernel kernel) {
  const int32_t *n = c->form->n;
  return (dgl_row_command){(int32_t)kernel, .work = c->y.size,
                           .n = {n[SLICE], n[LINES], n[PICKS], c->x[0].size / n[LINES]}};
}

/* Items that share a dx become one, with their indices and copies of their dy side by side. */
static dgl_status merge_items(const dgl_call *c, const dgl_groups *groups, dgl_row_command *command) {
  int32_t picks = c->form->n[PICKS], size = c->dy.size;
  int32_t *first = dgl_arena_array(c->scratch, int32_t, (size_t)groups->count + 1);
  int32_t *index = dgl_arena_array(c->scratch, int32_t, c->first[c->count]);
  float **start = dgl_arena_array(c->scratch, float *, groups->count);
  dgl_span dy = c->dy.at, copies = dgl_strided(dgl_temporary(c, (size_t)c->count * (size_t)size), size);
  if (!first || !index || !start || !copies.base) return DGL_ENOMEM;
  for (int32_t g = 0; g <= groups->count; g++) first[g] = groups->first[g] * picks;
  for (int32_t g = 0; g < groups->count; g++) start[g] = dgl_item(&copies, groups->first[g]);
  for (int32_t i = 0; i < c->count; i++)
    memcpy(index + c->first[i], c->index + c->first[groups->order ? groups->order[i] : i], picks * sizeof *index);
  command->first = first;
  command->index = index;
  command->operand[1] = dgl_listed(start);
  command->work *= groups->first[1]; /* as if all groups were like the first */
  DGL_TRY(dgl_reorder(c, c->count, groups->order, &dy));
  return dgl_copy(c, c->count, (dgl_operand){copies, size, false}, dy);
}

static dgl_status gather_backward(const dgl_call *c) {
  dgl_groups groups;
  DGL_TRY(dgl_group(c, c->count, c->dx[0].at, &groups));
  dgl_row_command command = gather_command(c, DGL_ROW_gather_slope);
  command.first = c->first;
  command.index = c->index;
  command.operand[0] = groups.at;
  command.operand[1] = c->dy.at;
  if (groups.count < c->count) DGL_TRY(merge_items(c, &groups, &command));
  return c->device->row(c->device, groups.count, &command);
}

/* ---- Other slices, which are copied from a list of their addresses ---- */

/* Lists the selected slices of `from`, and the place of each in `to`. */
static dgl_status list_slices(const dgl_call *c, dgl_span *from, dgl_span *to) {
  int32_t total = c->first[c->count], slice = c->form->n[SLICE];
  float **source = dgl_arena_array(c->scratch, float *, total);
  if (!source) return DGL_ENOMEM;
  const dgl_span items = *from; /* no store can change a copy */
  const int32_t *index = c->index;
  *from = dgl_listed(source);
  if (total == c->count) { /* one slice of each item, which then is its place */
    for (int32_t i = 0; i < total; i++) source[i] = dgl_item(&items, i) + (ptrdiff_t)index[i] * slice;
    return DGL_OK;
  }
  float **target = dgl_arena_array(c->scratch, float *, total);
  if (!target) return DGL_ENOMEM;
  for (int32_t i = 0; i < c->count; i++) {
    for (int32_t j = c->first[i]; j < c->first[i + 1]; j++) {
      source[j] = dgl_item(&items, i) + (ptrdiff_t)index[j] * slice;
      target[j] = dgl_item(to, i) + (ptrdiff_t)(j - c->first[i]) * slice;
    }
  }
  *to = dgl_listed(target);
  return DGL_OK;
}

static dgl_status select_forward(const dgl_call *c) {
  if (is_gathered(c->form))
    return dgl_run_rows(c, gather_command(c, DGL_ROW_gather), (const dgl_operand[]){c->x[0], c->y}, 2);
  dgl_span from = c->x[0].at, to = c->y.at;
  DGL_TRY(list_slices(c, &from, &to));
  int32_t total = c->first[c->count], slice = c->form->n[SLICE];
  if (c->weight_scale == 1) return dgl_copy(c, total, (dgl_operand){to, slice, false}, from);
  dgl_walk_command scaled = {1, {slice}, {1}, {1}, c->weight_scale, false, from, to};
  return c->device->walk(c->device, total, &scaled);
}

static dgl_status select_backward(const dgl_call *c) {
  if (is_gathered(c->form)) return gather_backward(c);
  dgl_span dx = c->dx[0].at, dy = c->dy.at;
  DGL_TRY(list_slices(c, &dx, &dy));
  return dgl_scatter(c, c->first[c->count], dx, dy, c->form->n[SLICE]);
}

/* ---- Shapes ---- */

/* An item is one line, so that nodes batch whatever their widths. Many lines of thin slices are bundled instead, which
 * spreads the cost of an item; all into one, if they are short and no even bundles are large enough. */
static void slice_along(dgl_form *f, int d, int32_t picks) {
  int32_t slice = dgl_shape_span(&f->y, 0, d), lines = dgl_shape_span(&f->y, d + 1, DGL_MAX_RANK);
  bool bundled = slice < DGL_THIN && lines > DGL_MANY_COLUMNS;
  int32_t bundle = bundled ? DGL_MANY_COLUMNS : 1;
  while (lines % bundle) bundle--;
  if (bundled && (int64_t)bundle * picks * slice < 4L * DGL_THIN) bundle = lines;
  f->n[SLICE] = slice;
  f->n[LINES] = bundle;
  f->n[PICKS] = picks;
  f->index_limit = f->y.dim[d];
  f->columns = lines / bundle;
}

static dgl_status pick_along(dgl_form *f, int d) {
  slice_along(f, d, 1);
  dgl_shape_drop(&f->y, d);
  return DGL_OK;
}

static dgl_status pick_shape(dgl_form *f) { return pick_along(f, (int)f->attr[0] - 1); }
static dgl_status lookup_shape(dgl_form *f) { return pick_along(f, f->y.rank - 1); }

static dgl_status no_indices(const dgl_form *f) { return dgl_reject(f, "the list of indices is empty"); }

static dgl_status select_along(dgl_form *f, int d) {
  if (!f->indices) return no_indices(f);
  slice_along(f, d, f->indices);
  dgl_shape_set(&f->y, d, f->indices);
  return DGL_OK;
}

static dgl_status rows_shape(dgl_form *f) { return select_along(f, 0); }
static dgl_status cols_shape(dgl_form *f) { return select_along(f, 1); }

static dgl_status batch_shape(dgl_form *f) {
  if (!f->indices) return no_indices(f);
  f->n[SLICE] = dgl_shape_size(&f->y);
  f->n[LINES] = 1;
  f->index_limit = f->y.batch;
  f->n[PICKS] = f->y.batch = f->indices;
  return DGL_OK;
}

static dgl_status one_index(const dgl_form *f, const dgl_indices *indices) {
  if (indices->lists == 1) return DGL_OK;
  return dgl_reject(f, "expected one index, got %d; pick_batch_elems takes a list", indices->lists);
}

static dgl_status one_list(const dgl_form *f, const dgl_indices *indices) {
  return indices->lists == 1 ? DGL_OK : dgl_reject(f, "expected one list of indices, got %d", indices->lists);
}

#define SELECTS .forward = select_forward, .backward = select_backward, .scatters = 1

/* clang-format off */
const dgl_op dgl_select_ops[] = {
  {.name = "lookup", .args = "table:expr i:index",
   .flags = DGL_WEIGHTED | DGL_ENTRIES, .shape = lookup_shape, .backward_weight = select_backward, SELECTS},
  {.name = "pick", .args = "x:expr i:index d:dim=1", .help = "The slice at `i` along dimension `d`, which is dropped.",
   .shape = pick_shape, SELECTS},
  {.name = "select_rows", .args = "x:expr rows:indices", .help = "The listed rows, in that order. They may repeat.",
   .flags = DGL_COUNTED, .shape = rows_shape, SELECTS},
  {.name = "select_cols", .args = "x:expr cols:indices", .help = "The listed columns, in that order. They may repeat.",
   .flags = DGL_COUNTED, .shape = cols_shape, SELECTS},
  {.name = "pick_batch_elem", .args = "x:expr i:index", .help = "Batch element `i`, with a batch of 1.",
   .flags = DGL_WHOLE | DGL_COUNTED, .shape = batch_shape, .check = one_index, SELECTS},
  {.name = "pick_batch_elems", .args = "x:expr indices:indices",
   .help = "A batch of the listed batch elements, in that order. They may repeat.",
   .flags = DGL_WHOLE | DGL_COUNTED, .shape = batch_shape, .check = one_list, SELECTS},
  {0},
};
/* clang-format on */
