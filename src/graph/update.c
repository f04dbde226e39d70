/* The device's side of a trainer's update: the norm, and the postponed steps. */
#include "graph/plan.h"
#include "graph/shared.h"

#include <math.h>

/* Below this, a lookup's running scale is folded into its values. That is a pass over the whole table, so it should be
 * rare; but the stored values are larger by this factor, and must not overflow. Other processes see a fold half done,
 * and are off by the factor for as long as it takes. */
#define SMALLEST_SCALE 0x1p-20
#define SMALLEST_CONTENDED_SCALE 0.98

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
  p->agreed = false;
  p->epoch = 0;
  p->step = *step;
}

/* A softmax of each column of each item, in place. */
static dgl_status normalize(const dgl_parameter *p, int32_t count, const dgl_update_command *update) {
  int32_t rows = p->shape.dim[0], columns = update->size / rows;
  dgl_row_command row = {.kernel = DGL_ROW_softmax, .work = rows, .n = {rows}};
  for (int32_t column = 0; column < (update->value.table ? columns : 1); column++) {
    row.operand[0] = row.operand[1] =
        update->value.table ? dgl_shifted(update->value, column * rows) : dgl_strided(update->value.base, rows);
    DGL_TRY(p->device->row(p->device, update->value.table ? count : columns, &row));
  }
  return DGL_OK;
}

/* One rule on a parameter's values, from its gradient and state where those are given. */
typedef struct {
  dgl_update_command command;
  float *gradient, *state[DGL_RULE_STATES];
  bool sparse, normalize;
} pass;

/* On `count` listed entries, or without a list, on `count` values from position `first`. */
static dgl_status run_part(dgl_parameter *p, const pass *pass, const int32_t *entries, int32_t first, int32_t count) {
  dgl_update_command update = pass->command;
  update.size = entries ? p->entry_size : count;
  float *base[] = {p->values, pass->gradient, pass->state[0], pass->state[1], pass->state[2]};
  dgl_span *span[] = {&update.value, &update.gradient, &update.state[0], &update.state[1], &update.state[2]};
  for (int i = 0; i < DGL_LENGTH(base); i++) {
    if (!base[i]) continue;
    *span[i] = dgl_strided(base[i] + first, 0);
    if (entries) DGL_TRY(dgl_parameter_entries(p, base[i], entries, (size_t)count, span[i]));
  }
  DGL_TRY(p->device->update(p->device, entries ? count : 1, &update));
  return pass->normalize ? normalize(p, count, &update) : DGL_OK;
}

/* The touched entries of stripe s become sorted[start[s]] .. sorted[start[s + 1] - 1]. `start` begins as zeros. */
static void sort_by_stripe(const dgl_parameter *p, int32_t *sorted, int32_t start[DGL_MAX_STRIPES + 2]) {
  int32_t each = p->shared->stripe_size / p->entry_size;
  for (size_t i = 0; i < p->touched.count; i++) start[p->touched.at[i] / each + 2]++;
  for (int s = 2; s <= p->shared->stripes; s++) start[s] += start[s - 1];
  for (size_t i = 0; i < p->touched.count; i++) sorted[start[p->touched.at[i] / each + 1]++] = p->touched.at[i];
}

static dgl_status run_by_stripes(dgl_parameter *p, const pass *pass) {
  dgl_shared *shared = p->shared;
  int32_t start[DGL_MAX_STRIPES + 2] = {0}, *sorted = NULL;
  if (pass->sparse) {
    sorted = dgl_arena_array(&p->context->scratch, int32_t, p->touched.count);
    if (!sorted) return DGL_ENOMEM;
    sort_by_stripe(p, sorted, start);
  } else {
    for (int s = 0; s < shared->stripes; s++) start[s] = s * shared->stripe_size;
    start[shared->stripes] = p->size;
  }
  uint64_t left = 0;
  for (int s = 0; s < shared->stripes; s++) left |= (uint64_t)(start[s + 1] > start[s]) << s;
  while (left) {
    int s = dgl_lock_stripe(shared, &left);
    int32_t count = start[s + 1] - start[s];
    dgl_status status =
        sorted ? run_part(p, pass, sorted + start[s], 0, count) : run_part(p, pass, NULL, start[s], count);
    dgl_unlock_stripe(shared, s);
    DGL_TRY(status);
  }
  return DGL_OK;
}

static dgl_status run_pass(dgl_parameter *p, const pass *pass) {
  if (pass->sparse && !p->touched.count) return DGL_OK;
  if (p->shared) return run_by_stripes(p, pass);
  return pass->sparse ? run_part(p, pass, p->touched.at, 0, (int32_t)p->touched.count)
                      : run_part(p, pass, NULL, 0, p->size);
}

/* A pass over all the values, which also multiplies them by their scale. */
static dgl_status run_whole(dgl_parameter *p, pass *pass) {
  double scale = dgl_take_scale(p);
  pass->command.in_scale = (float)scale;
  dgl_status status = run_pass(p, pass);
  if (status != DGL_OK) dgl_multiply_scale(p, scale);
  dgl_parameter_changed(p);
  return status;
}

dgl_status dgl_parameter_fold(dgl_parameter *p) {
  if (dgl_current_scale(p) == 1) return DGL_OK;
  p->device->begin(p->device);
  return dgl_device_end(p->device, run_whole(p, &(pass){{.rule = DGL_RULE_sgd, .out_scale = 1}}));
}

static dgl_status apply_step(dgl_parameter *p) {
  const dgl_step *step = &p->step;
  bool sparse = p->entries && step->sparse && !p->dense, has_gradient = p->dense || p->touched.count;
  double smallest = p->shared && p->shared->contended ? SMALLEST_CONTENDED_SCALE : SMALLEST_SCALE;
  if (dgl_current_scale(p) * step->keep < smallest) DGL_TRY(dgl_parameter_fold(p));
  if (!sparse && has_gradient) DGL_TRY(dgl_parameter_touch_all(p, &has_gradient));

  pass pass = {{.rule = (int32_t)step->rule,
                .in_scale = (float)p->scale,
                .out_scale = (float)(sparse ? 1 / p->scale : step->keep),
                .gradient_scale = step->gradient_scale},
               has_gradient ? p->gradient : NULL,
               .sparse = sparse,
               .normalize = step->normalize};
  memcpy(pass.command.k, step->k, sizeof step->k);
  memcpy(pass.state, step->state, sizeof step->state);
  if (!sparse) return run_whole(p, &pass);
  DGL_TRY(run_pass(p, &pass));
  dgl_multiply_scale(p, step->keep);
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
