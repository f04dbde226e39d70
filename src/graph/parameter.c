/* A parameter's values and gradient. */
#include "graph/node.h"
#include "graph/shared.h"
#include "ops/call.h"

dgl_status dgl_parameter_new(dgl_context *context, dgl_device *device, const char *name, const dgl_shape *shape,
                             int32_t entries, dgl_parameter **made) {
  dgl_env *env = &context->env;
  dgl_shape whole = *shape;
  if (shape->batch != 1) return dgl_fail(env, DGL_EARG, "a parameter has no batch, got %s", dgl_shape_text(shape).s);
  if (entries && shape->rank == DGL_MAX_RANK)
    return dgl_fail(env, DGL_EARG, "an entry has at most %d dimensions, got %s", DGL_MAX_RANK - 1,
                    dgl_shape_text(shape).s);
  if (entries) dgl_shape_set(&whole, shape->rank, entries);
  DGL_TRY(dgl_shape_check(env, &whole));
  dgl_parameter *p = dgl_alloc(env, sizeof *p);
  if (!p) return DGL_ENOMEM;
  dgl_context_retain(context);
  *p = (dgl_parameter){.context = context,
                       .device = device,
                       .references = 1,
                       .id = context->next_parameter++,
                       .shape = whole,
                       .size = dgl_shape_size(&whole),
                       .entries = entries,
                       .entry_size = entries ? dgl_shape_size(shape) : 0,
                       .scale = 1};
  p->name = dgl_copy_text(env, name);
  if (p->name) p->values = dgl_device_floats(device, (size_t)p->size);
  if (!p->values) {
    dgl_parameter_release(p);
    return DGL_ENOMEM;
  }
  *made = p;
  return DGL_OK;
}

void dgl_parameter_retain(dgl_parameter *p) { p->references++; }

void dgl_parameter_release_memory(dgl_parameter *p) {
  void *on_device[] = {p->values, p->gradient, p->prepared.form[0].memory, p->prepared.form[1].memory};
  for (int i = 0; i < DGL_LENGTH(on_device); i++) dgl_device_release(p->device, on_device[i]);
  p->values = p->gradient = NULL;
  p->prepared = (dgl_prepared){0};
}

void dgl_parameter_release(dgl_parameter *p) { // NOLINT(misc-no-recursion)
  if (!p || --p->references > 0) return;
  dgl_context *context = p->context;
  dgl_intern_reset(&context->kinds->templates);
  for (int k = 0; k < DGL_FACTORS; k++) dgl_parameter_release(p->factor[k]);
  dgl_parameter_release_memory(p);
  void *on_host[] = {p->name, p->touched.at, p->is_touched, p};
  for (int i = 0; i < DGL_LENGTH(on_host); i++) dgl_free(&context->env, on_host[i]);
  dgl_context_release(context);
}

dgl_shape dgl_parameter_entry_shape(const dgl_parameter *p) {
  dgl_shape shape = p->shape;
  dgl_shape_drop(&shape, shape.rank - 1);
  return shape;
}

/* ---- Values ---- */

void dgl_drop_packed(dgl_parameter *p) {
  for (int i = 0; i < DGL_LENGTH(p->prepared.form); i++) p->prepared.form[i].valid = p->prepared.form[i].uses = 0;
}

void dgl_parameter_changed(dgl_parameter *p) {
  dgl_drop_packed(p);
  if (p->shared) p->shared->version++;
}

static dgl_status read_product(dgl_parameter *p, int32_t first, int32_t count, float *to) {
  float *product;
  DGL_TRY(dgl_multiply_factors(p, &product));
  dgl_status status = p->device->download(p->device, to, product + first, (size_t)count * sizeof *to);
  dgl_device_release(p->device, product);
  return status;
}

dgl_status dgl_parameter_read(dgl_parameter *p, int32_t first, int32_t count, float *to) {
  if (dgl_is_factored(p)) return read_product(p, first, count, to);
  if (p->postponed) DGL_TRY(dgl_settle(p->context));
  DGL_TRY(p->device->download(p->device, to, p->values + first, (size_t)count * sizeof *to));
  for (int32_t i = 0; i < count && p->scale != 1; i++) to[i] *= (float)p->scale;
  return DGL_OK;
}

dgl_status dgl_parameter_mark_changing(dgl_parameter *p) {
  DGL_TRY(dgl_check_idle(p->context));
  DGL_TRY(dgl_check_unmapped(p->context));
  if (p->postponed || p->leaves) DGL_TRY(dgl_settle(p->context));
  p->agreed = false;
  p->changing = true;
  return DGL_OK;
}

dgl_status dgl_parameter_will_change(dgl_parameter *p) {
  DGL_TRY(dgl_parameter_mark_changing(p));
  dgl_status status = p->leaves ? dgl_outdate_graphs(p->context) : DGL_OK;
  p->changing = false;
  return status;
}

float *dgl_parameter_replace_values(dgl_parameter *p, double scale) {
  dgl_set_scale(p, scale);
  dgl_parameter_changed(p);
  dgl_parameter_zero_gradient(p);
  return p->values;
}

static dgl_status prepare_to_write(dgl_parameter *p, bool all) {
  DGL_TRY(all ? dgl_make_plain(p) : dgl_check_plain(p, "elements to set"));
  DGL_TRY(dgl_parameter_will_change(p));
  if (all) dgl_set_scale(p, 1);
  return dgl_parameter_fold(p);
}

dgl_status dgl_parameter_write(dgl_parameter *p, int32_t first, int32_t count, const float *from) {
  DGL_TRY(prepare_to_write(p, count == p->size));
  dgl_status status = p->device->upload(p->device, p->values + first, from, (size_t)count * sizeof *from);
  dgl_parameter_changed(p);
  return status;
}

dgl_status dgl_parameter_randomize(dgl_parameter *p, dgl_distribution distribution, float k0, float k1) {
  DGL_TRY(prepare_to_write(p, true));
  dgl_parameter_changed(p);
  uint64_t key = dgl_random_key(&p->context->random);
  dgl_random_command draw = {p->size, (int32_t)distribution, k0, k1, &key, dgl_strided(p->values, 0)};
  p->device->begin(p->device);
  return dgl_device_end(p->device, p->device->random(p->device, 1, &draw));
}

/* ---- Gradients ---- */

dgl_status dgl_parameter_reserve_gradient(dgl_parameter *p) {
  dgl_env *env = &p->context->env;
  if (!p->gradient) p->gradient = dgl_device_floats(p->device, (size_t)p->size);
  if (p->entries && !p->is_touched) p->is_touched = dgl_alloc_zeroed(env, (size_t)p->entries * sizeof *p->is_touched);
  if (!p->gradient || (p->entries && !p->is_touched)) return DGL_ENOMEM;
  return dgl_reserve(env, &p->touched, (size_t)p->entries);
}

dgl_status dgl_parameter_entries(const dgl_parameter *p, float *base, const int32_t *entry, size_t count,
                                 dgl_span *items) {
  float **table = dgl_arena_array(&p->context->scratch, float *, count);
  if (!table) return DGL_ENOMEM;
  for (size_t i = 0; i < count; i++) table[i] = base + (ptrdiff_t)entry[i] * p->entry_size;
  *items = dgl_listed(table);
  return DGL_OK;
}

static void mark_touched(dgl_parameter *p, const int32_t *entries, int32_t count) {
  for (int32_t i = 0; i < count; i++) {
    int32_t entry = entries ? entries[i] : i;
    if (!p->is_touched[entry]) p->touched.at[p->touched.count++] = entry;
    p->is_touched[entry] = true;
  }
}

static void keep_touched(dgl_parameter *p, size_t count) {
  while (p->touched.count > count) p->is_touched[p->touched.at[--p->touched.count]] = false;
}

/* Touches those of the entries that are not touched yet, or without a list, of all, and zeroes their gradients. */
static dgl_status touch(dgl_parameter *p, const int32_t *entries, int32_t count) {
  size_t before = p->touched.count;
  mark_touched(p, entries, count);
  size_t fresh = p->touched.count - before;
  if (!fresh) return DGL_OK;
  dgl_span items;
  dgl_status status = dgl_parameter_entries(p, p->gradient, p->touched.at + before, fresh, &items);
  if (status == DGL_OK) status = dgl_zero(p->device, (int32_t)fresh, items, p->entry_size);
  if (status != DGL_OK) keep_touched(p, before);
  return status;
}

dgl_status dgl_parameter_touch(dgl_parameter *p, const int32_t *entries, int32_t count) {
  return p->dense ? DGL_OK : touch(p, entries, count);
}

dgl_status dgl_parameter_touch_all(dgl_parameter *p, bool *add) {
  *add = p->dense || p->touched.count;
  if (!p->dense && p->touched.count) DGL_TRY(touch(p, NULL, p->entries));
  p->dense = true;
  return DGL_OK;
}

void dgl_parameter_zero_gradient(dgl_parameter *p) {
  DGL_EACH_PIECE(piece, p) {
    if (piece->postponed) continue; /* the step will, and still needs it */
    keep_touched(piece, 0);
    piece->dense = false;
  }
}

dgl_status dgl_parameter_read_gradient(dgl_parameter *p, float *to) {
  DGL_TRY(dgl_check_plain(p, "gradients"));
  size_t bytes = (size_t)p->size * sizeof *to;
  if (p->postponed || !(p->dense || p->touched.count)) {
    memset(to, 0, bytes);
    return DGL_OK;
  }
  DGL_TRY(p->device->download(p->device, to, p->gradient, bytes));
  for (int32_t entry = 0; entry < p->entries && !p->dense; entry++)
    if (!p->is_touched[entry]) memset(to + (ptrdiff_t)entry * p->entry_size, 0, (size_t)p->entry_size * sizeof *to);
  return DGL_OK;
}

dgl_status dgl_parameter_whole_gradient(dgl_parameter *p, float **gradient) {
  DGL_TRY(dgl_parameter_reserve_gradient(p));
  *gradient = p->gradient;
  if (p->dense) return DGL_OK;
  dgl_arena_mark mark = p->context->scratch.top;
  size_t before = p->touched.count;
  p->device->begin(p->device);
  dgl_status status =
      p->entries ? touch(p, NULL, p->entries) : dgl_zero(p->device, 1, dgl_strided(*gradient, 0), p->size);
  keep_touched(p, before);
  dgl_arena_rewind(&p->context->scratch, mark);
  return dgl_device_end(p->device, status);
}

float *dgl_parameter_replace_gradient(dgl_parameter *p, const int32_t *touched, int32_t count) {
  if (p->frozen) return p->gradient;
  keep_touched(p, 0);
  mark_touched(p, touched, count);
  p->dense = !touched;
  return p->gradient;
}

void dgl_parameter_freeze(dgl_parameter *p, bool frozen) {
  DGL_EACH_PIECE(piece, p) {
    if (piece->frozen == frozen) continue;
    piece->frozen = frozen;
    dgl_parameter_zero_gradient(piece);
    if (piece->leaves) dgl_refresh_learning(p->context);
  }
}
