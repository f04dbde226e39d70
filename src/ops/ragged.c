#include "ops/ragged.h"

dgl_status dgl_count_columns(const dgl_call *c, int k, int32_t times, int32_t *count) {
  int64_t total = 0;
  for (int32_t i = 0; i < c->count && total <= INT32_MAX; i++) total += (int64_t)dgl_width(c, i, k) * times;
  *count = (int32_t)DGL_MIN(total, INT32_MAX);
  if (total <= INT32_MAX) return DGL_OK;
  return dgl_fail(c->device->env, DGL_ENOMEM, "a batched step is past the limit of %d columns", INT32_MAX);
}

dgl_status dgl_list_columns(const dgl_call *c, int k, int32_t rows, dgl_span *items) {
  int32_t count;
  DGL_TRY(dgl_count_columns(c, k, 1, &count));
  float **table = dgl_arena_array(c->scratch, float *, count), **next = table;
  if (!table) return DGL_ENOMEM;
  for (int32_t i = 0; i < c->count; i++)
    for (ptrdiff_t t = 0; t < dgl_width(c, i, k); t++) *next++ = dgl_item(items, i) + t * rows;
  *items = dgl_listed(table);
  return DGL_OK;
}

dgl_status dgl_one_index_each(const dgl_call *c, int32_t count, const int32_t *index, dgl_row_command *command) {
  int32_t *first = dgl_arena_zeroed(c->scratch, int32_t, (size_t)count + 1);
  if (!first) return DGL_ENOMEM;
  for (int32_t j = 0; j < count; j++) first[j + 1] = j + 1;
  command->first = first;
  command->index = index;
  return DGL_OK;
}

dgl_status dgl_ragged_temporary(const dgl_call *c, size_t (*floats)(const dgl_call *c, int32_t i), dgl_span *items) {
  size_t total = 0;
  for (int32_t i = 0; i < c->count; i++) total += floats(c, i);
  float *next = dgl_temporary(c, total), **table = dgl_arena_array(c->scratch, float *, c->count);
  if (!next || !table) return DGL_ENOMEM;
  for (int32_t i = 0; i < c->count; next += floats(c, i++)) table[i] = next;
  *items = dgl_listed(table);
  return DGL_OK;
}

dgl_status dgl_open_gradient(const dgl_call *c, int k, dgl_span *items) {
  *items = c->dx[k].at;
  dgl_groups groups = {0};
  if (dgl_wanted(&c->dx[k])) DGL_TRY(dgl_group(c, c->count, *items, &groups));
  return groups.count == c->count ? DGL_OK : dgl_open_blank_gradient(c, k, items);
}

dgl_status dgl_open_blank_gradient(const dgl_call *c, int k, dgl_span *items) {
  int32_t rows = c->form->x[k].dim[0], columns;
  DGL_TRY(dgl_count_columns(c, k, 1, &columns));
  float *next = dgl_temporary(c, (size_t)rows * (size_t)columns);
  float **table = dgl_arena_array(c->scratch, float *, c->count);
  if (!next || !table) return DGL_ENOMEM;
  for (int32_t i = 0; i < c->count; next += (ptrdiff_t)rows * dgl_width(c, i++, k)) table[i] = next;
  *items = dgl_listed(table);
  return dgl_zero(c->device, columns, dgl_strided(table[0], rows), rows);
}

dgl_status dgl_close_gradient(const dgl_call *c, int k, dgl_span items) {
  dgl_span dx = c->dx[k].at;
  if (!dgl_wanted(&c->dx[k]) || dgl_item(&items, 0) == dgl_item(&dx, 0)) return DGL_OK;
  int32_t rows = c->form->x[k].dim[0], columns;
  DGL_TRY(dgl_count_columns(c, k, 1, &columns));
  DGL_TRY(dgl_list_columns(c, k, rows, &dx));
  return dgl_scatter(c, columns, dx, dgl_strided(dgl_item(&items, 0), rows), rows);
}
