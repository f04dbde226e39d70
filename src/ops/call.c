#include "ops/call.h"

#include "base/intern.h"

dgl_status dgl_room_for_each(const dgl_call *c, int64_t bytes, dgl_operand *room) {
  int64_t floats = bytes / (int64_t)sizeof(float);
  if (floats > INT32_MAX)
    return dgl_fail(c->device->env, DGL_ENOMEM, "an item needs more than %d floats of working memory", INT32_MAX);
  *room =
      (dgl_operand){dgl_strided(dgl_temporary(c, (size_t)c->count * (size_t)floats), (int32_t)floats), (int32_t)floats};
  return room->at.base ? DGL_OK : DGL_ENOMEM;
}

/* Numbers the distinct addresses of a table, in order of first appearance. */
static dgl_status number_addresses(const dgl_call *c, int32_t count, float *const *table, int32_t *group,
                                   float **address, int32_t *groups) {
  size_t size = 16;
  while (size < 2 * (size_t)count) size *= 2;
  int32_t *slots = dgl_arena_zeroed(c->scratch, int32_t, size); /* a group's number plus 1 */
  if (!slots) return DGL_ENOMEM;
  int32_t found = 0;
  for (int32_t i = 0; i < count; i++) {
    size_t slot = (dgl_hash_step(0, (uintptr_t)table[i]) >> 32) & (size - 1);
    while (slots[slot] && address[slots[slot] - 1] != table[i]) slot = (slot + 1) & (size - 1);
    if (!slots[slot]) {
      address[found] = table[i];
      slots[slot] = ++found;
    }
    group[i] = slots[slot] - 1;
  }
  *groups = found;
  return DGL_OK;
}

static bool ascends(int32_t count, float *const *table) {
  int32_t i = 1;
  while (i < count && (uintptr_t)table[i] > (uintptr_t)table[i - 1]) i++;
  return i == count;
}

dgl_status dgl_group(const dgl_call *c, int32_t count, dgl_span items, dgl_groups *groups) {
  int32_t *first = dgl_arena_zeroed(c->scratch, int32_t, (size_t)count + 2);
  if (!first) return DGL_ENOMEM;
  bool distinct = items.table ? ascends(count, items.table) : items.step != 0;
  *groups = (dgl_groups){distinct ? count : 1, items, first, NULL};
  if (distinct || !items.table) {
    for (int32_t g = 1; g <= groups->count; g++) first[g] = distinct ? g : count;
    return DGL_OK;
  }
  int32_t *group = dgl_arena_array(c->scratch, int32_t, count), *order = dgl_arena_array(c->scratch, int32_t, count);
  float **address = dgl_arena_array(c->scratch, float *, count);
  if (!group || !order || !address) return DGL_ENOMEM;
  DGL_TRY(number_addresses(c, count, items.table, group, address, &groups->count));
  groups->at.table = address;
  for (int32_t i = 0; i < count; i++) first[group[i] + 2]++;
  for (int32_t g = 2; g <= groups->count; g++) first[g] += first[g - 1];
  for (int32_t i = 0; i < count; i++) {
    int32_t place = first[group[i] + 1]++;
    order[place] = i;
    if (place != i) groups->order = order;
  }
  return DGL_OK;
}

dgl_status dgl_reorder(const dgl_call *c, int32_t count, const int32_t *order, dgl_span *items) {
  if (!order || !dgl_span_exists(items)) return DGL_OK;
  float **table = dgl_arena_array(c->scratch, float *, count);
  if (!table) return DGL_ENOMEM;
  for (int32_t i = 0; i < count; i++) table[i] = dgl_item(items, order[i]);
  *items = dgl_listed(table);
  return DGL_OK;
}

dgl_status dgl_scatter(const dgl_call *c, int32_t count, dgl_span to, dgl_span from, int32_t size) {
  dgl_groups groups;
  DGL_TRY(dgl_group(c, count, to, &groups));
  DGL_TRY(dgl_reorder(c, count, groups.order, &from));
  dgl_sum_command sum = {size, true, groups.count < count ? groups.first : NULL, from, groups.at};
  return c->device->sum(c->device, groups.count, &sum);
}

dgl_status dgl_fetch(const dgl_call *c, dgl_operand from, float **on_host) {
  size_t floats = (size_t)c->count * (size_t)from.size;
  float *gathered = dgl_temporary(c, floats);
  *on_host = dgl_arena_array(c->scratch, float, floats);
  if (!gathered || !*on_host) return DGL_ENOMEM;
  DGL_TRY(dgl_copy(c, c->count, (dgl_operand){dgl_strided(gathered, from.size), from.size}, from.at));
  return c->device->download(c->device, *on_host, gathered, floats * sizeof *gathered);
}

dgl_status dgl_upload_items(const dgl_call *c, const float *on_host, int32_t size, dgl_span *items) {
  size_t floats = (size_t)c->count * (size_t)size;
  *items = dgl_strided(dgl_temporary(c, floats), size);
  return items->base ? c->device->upload(c->device, items->base, on_host, floats * sizeof *on_host) : DGL_ENOMEM;
}

dgl_status dgl_deliver(const dgl_call *c, dgl_operand to, const float *on_host) {
  dgl_span items;
  DGL_TRY(dgl_upload_items(c, on_host, to.size, &items));
  return dgl_copy(c, c->count, to, items);
}

dgl_status dgl_run_rows(const dgl_call *c, dgl_row_command command, const dgl_operand *operand, int operands) {
  for (int k = 0; k < operands; k++) {
    command.operand[k] = operand[k].at;
    command.add |= (uint32_t)operand[k].add << k;
  }
  if (!command.work) command.work = command.n[0];
  if (!command.first) {
    command.first = c->first;
    command.index = c->index;
  }
  return c->device->row(c->device, c->count, &command);
}

dgl_walk_command dgl_plain_walk(const dgl_shape *over, const dgl_shape *x, const dgl_shape *y, bool whole) {
  dgl_walk_command walk = {.rank = over->rank + whole, .scale = 1};
  for (int d = 0; d < over->rank; d++) {
    walk.dim[d] = over->dim[d];
    walk.x_stride[d] = x->dim[d] > 1 ? dgl_shape_span(x, 0, d) : 0;
    walk.y_stride[d] = y->dim[d] > 1 ? dgl_shape_span(y, 0, d) : 0;
  }
  if (whole) {
    walk.dim[over->rank] = over->batch;
    walk.x_stride[over->rank] = x->batch > 1 ? dgl_shape_size(x) : 0;
    walk.y_stride[over->rank] = y->batch > 1 ? dgl_shape_size(y) : 0;
  }
  return walk;
}

/* A row's walk says where in x it starts through x.offset. */
dgl_status dgl_walk_forward(const dgl_call *c) {
  dgl_walk_command walk = c->form->op->walk(c->form);
  walk.x = dgl_shifted(c->x[0].at, walk.x.offset);
  walk.y = c->y.at;
  return c->device->walk(c->device, c->count, &walk);
}

dgl_status dgl_walk_backward(const dgl_call *c) {
  dgl_walk_command there = c->form->op->walk(c->form), back = there;
  memcpy(back.x_stride, there.y_stride, sizeof back.x_stride);
  memcpy(back.y_stride, there.x_stride, sizeof back.y_stride);
  back.x = c->dy.at;
  back.y = dgl_shifted(c->dx[0].at, there.x.offset);
  back.add = c->dx[0].add;
  return c->device->walk(c->device, c->count, &back);
}
