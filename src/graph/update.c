/* The device's side of a trainer's update: the norm, and the postponed steps. */
#include "graph/plan.h"

#include <math.h>

/* Below this, a lookup's running scale is folded into its values. */
#define SMALLEST_SCALE 0.25

static dgl_status add_squares(dgl_parameter *p, bool started[DGL_MAX_DEVICES]) {
  dgl_device *device = p->device;
  double **total = &p->context->norm[device->index];
  if (!*total) *total = device->memory.allocate(&device->memory, sizeof **total);
  if (!*total) return DGL_ENOMEM;
  dgl_norm_command norm = {p->dense ? p->size : p->entry_size, started[device->index], *total,
                           dgl_strided(p->gradient, 0)};
  if (!p->dense) DGL_TRY(dgl_parameter_entries(p, p->gradient, p->touched.at, p->touched.count, &norm.x));
  started[device->index] = true;
  return device->norm(device, p->dense ? 1 : (int32_t)p->touched.count, &norm);
}

dgl_status dgl_gradient_norm(dgl_context *context, dgl_parameter *const *list, size_t count, double *norm) {
  bool started[DGL_MAX_DEVICES] = {false};
  dgl_arena_mark mark = context->scratch.top;
  dgl_status status = DGL_OK;
  dgl_begin_devices(context);
  /* The gradients that backward wrote last are the likeliest to be in the cache still. */
  for (size_t i = count; i-- > 0;) {
    DGL_EACH_PIECE(p, list[i]) {
      if (status == DGL_OK && !p->postponed && (p->dense || p->touched.count)) status = add_squares(p, started);
    }
  }
  dgl_arena_rewind(&context->scratch, mark);
  DGL_TRY(dgl_end_devices(context, status));
  double total = 0, part = 0;
  for (int d = 0; d < context->device_count; d++) {
    if (!started[d]) continue;
    DGL_TRY(context->devices[d]->download(context->devices[d], &part, context->norm[d], sizeof part));
    total += part;
  }
  *norm = sqrt(total);
  return DGL_OK;
}

dgl_status dgl_prepare_steps(dgl_context *context, dgl_parameter *const *list, size_t count) {
  DGL_TRY(dgl_check_idle(context));
  DGL_TRY(dgl_check_unmapped(context));
  if (context->graph->trace) return dgl_fail(&context->env, DGL_ESTATE, "parameters cannot change inside a block");
  for (size_t i = 0; i < count; i++) {
    DGL_EACH_PIECE(p, list[i]) {
      if (p->postponed) DGL_TRY(dgl_settle(context));
    }
  }
  return dgl_reserve(&context->env, &context->postponed, context->postponed.count + DGL_FACTORS * count);
}

void dgl_parameter_step(dgl_parameter *p, const dgl_step *step) {
  dgl_parameter_retain(p);
  p->context->postponed.at[p->context->postponed.count++] = p;
  p->postponed = true;
  p->epoch = 0;
  p->step = *step;
}

/* A softmax of each column of each item, in place. */
static dgl_status normalize(const dgl_parameter *p, int32_t count, const dgl_update_command *update) {
  int32_t rows = p->shape.dim[0], columns = update->size / rows;
  dgl_row_command row = {.kernel = DGL_ROW_softmax, .work = rows, .n = {rows}};
  for (int32_t column = 0; column < (update->value.table ? columns : 1); column++) {
    row.operand[0] = row.operand[1] =
        update->value.table ? dgl_shifted(update->value, column * rows) : dgl_strided(p->values, rows);
    DGL_TRY(p->device->row(p->device, update->value.table ? count : columns, &row));
  }
  return DGL_OK;
}

static dgl_status apply_step(dgl_parameter *p) {
  const dgl_step *step = &p->step;
  bool sparse = p->entries && step->sparse && !p->dense, has_gradient = p->dense || p->touched.count;
  if (p->scale * step->keep < SMALLEST_SCALE) DGL_TRY(dgl_parameter_fold(p));
  if (!sparse && has_gradient) DGL_TRY(dgl_parameter_touch_all(p, &has_gradient));

  dgl_update_command update = {sparse ? p->entry_size : p->size, (int32_t)step->rule, (float)p->scale,
                               (float)(sparse ? 1 / p->scale : step->keep), step->gradient_scale};
  memcpy(update.k, step->k, sizeof update.k);
  float *base[] = {p->values, has_gradient ? p->gradient : NULL, step->state[0], step->state[1], step->state[2]};
  dgl_span *span[] = {&update.value, &update.gradient, &update.state[0], &update.state[1], &update.state[2]};
  for (int i = 0; i < DGL_LENGTH(base); i++) {
    *span[i] = dgl_strided(base[i], 0);
    if (sparse && base[i]) DGL_TRY(dgl_parameter_entries(p, base[i], p->touched.at, p->touched.count, span[i]));
  }
  int32_t count = sparse ? (int32_t)p->touched.count : 1;
  if (count) DGL_TRY(p->device->update(p->device, count, &update));
  if (count && step->normalize) DGL_TRY(normalize(p, count, &update));
  p->scale = sparse ? p->scale * step->keep : 1;
  dgl_parameter_changed(p);
  return DGL_OK;
}

static void end_last_step(dgl_context *context) {
  dgl_parameter *p = context->postponed.at[--context->postponed.count];
  p->postponed = false;
  dgl_parameter_zero_gradient(p);
  dgl_parameter_release(p);
}

void dgl_drop_steps(dgl_context *context) {
  while (context->postponed.count) end_last_step(context);
}

dgl_status dgl_settle(dgl_context *context) {
  DGL_TRY(dgl_check_idle(context));
  if (!context->postponed.count) return DGL_OK;
  for (size_t i = 0; i < context->postponed.count; i++) context->postponed.at[i]->changing = true;
  dgl_status status = dgl_outdate_graphs(context);
  for (size_t i = 0; i < context->postponed.count; i++) context->postponed.at[i]->changing = false;

  dgl_arena_mark mark = context->scratch.top;
  dgl_begin_devices(context);
  while (context->postponed.count && status == DGL_OK) {
    status = apply_step(context->postponed.at[context->postponed.count - 1]);
    dgl_arena_rewind(&context->scratch, mark);
    if (status == DGL_OK) end_last_step(context);
  }
  return dgl_end_devices(context, status);
}
