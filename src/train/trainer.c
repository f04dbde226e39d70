#include "train/trainer.h"

#include <math.h>
#include <string.h>

dgl_status dgl_trainer_new(dgl_collection *c, const dgl_trainer_kind *kind, const dgl_trainer_settings *settings,
                           dgl_trainer **made) {
  dgl_trainer *trainer = dgl_alloc(&c->context->env, sizeof *trainer);
  if (!trainer) return DGL_ENOMEM;
  *trainer = (dgl_trainer){.kind = kind, .collection = c, .settings = *settings};
  dgl_collection_retain(c);
  *made = trainer;
  return DGL_OK;
}

/* ---- State ---- */

static dgl_status make_zeros(dgl_device *device, int32_t size, float **made) {
  float *zeros = dgl_device_floats(device, (size_t)size);
  if (!zeros) return DGL_ENOMEM;
  device->begin(device);
  dgl_sum_command fill = {.size = size, .y = dgl_strided(zeros, size)};
  dgl_status status = dgl_device_end(device, device->sum(device, 1, &fill));
  if (status == DGL_OK)
    *made = zeros;
  else
    dgl_device_release(device, zeros);
  return status;
}

dgl_status dgl_trainer_list_state(dgl_trainer *trainer) {
  const dgl_collection *c = trainer->collection;
  DGL_TRY(dgl_reserve(&c->context->env, &trainer->state, c->parameters.count));
  while (trainer->state.count < c->parameters.count) trainer->state.at[trainer->state.count++] = (dgl_trainer_state){0};
  return DGL_OK;
}

static void clear_state(dgl_trainer_state *state, const dgl_parameter *p) {
  for (int k = 0; k < DGL_FACTORS; k++)
    for (int s = 0; s < DGL_RULE_STATES; s++) dgl_device_release(p->device, state->tensor[k][s]);
  *state = (dgl_trainer_state){.generation = p->generation};
}

/* A change of rank has settled the old pieces' steps, so nothing needs their state any more. */
static float **tensors_at(dgl_trainer *trainer, dgl_place_in_trainer place) {
  const dgl_parameter *p = trainer->collection->parameters.at[place.position];
  dgl_trainer_state *state = &trainer->state.at[place.position];
  if (state->generation != p->generation) clear_state(state, p);
  return state->tensor[place.piece];
}

static dgl_parameter *piece_at(const dgl_trainer *trainer, dgl_place_in_trainer place) {
  return dgl_piece(trainer->collection->parameters.at[place.position], place.piece);
}

dgl_status dgl_trainer_reserve_state(dgl_trainer *trainer, dgl_place_in_trainer place, int tensor, float **values) {
  const dgl_parameter *p = piece_at(trainer, place);
  float **slot = &tensors_at(trainer, place)[tensor];
  if (!*slot) DGL_TRY(make_zeros(p->device, p->size, slot));
  *values = *slot;
  return DGL_OK;
}

void dgl_trainer_replace_state(dgl_trainer *trainer, dgl_place_in_trainer place, int tensor, float *values) {
  float **slot = &tensors_at(trainer, place)[tensor];
  const dgl_parameter *p = piece_at(trainer, place);
  if (trainer->pinned && *slot) { /* on the CPU; and no rank can change, so zeros are all that can replace it */
    memset(*slot, 0, (size_t)p->size * sizeof **slot);
    return;
  }
  dgl_device_release(p->device, *slot);
  *slot = values;
}

/* Frozen parameters get none, so a large pretrained table costs nothing here. */
static dgl_status make_state(dgl_trainer *trainer) {
  const dgl_parameter *p;
  float *values;
  DGL_TRY(dgl_trainer_list_state(trainer));
  for (int s = 0; s < DGL_RULE_STATES && trainer->kind->state[s]; s++)
    for (size_t i = 0; i < trainer->state.count; i++)
      for (dgl_place_in_trainer place = {i}; (p = piece_at(trainer, place)); place.piece++)
        if (!p->frozen) DGL_TRY(dgl_trainer_reserve_state(trainer, place, s, &values));
  return DGL_OK;
}

static dgl_status release_state(dgl_trainer *trainer) {
  const dgl_collection *c = trainer->collection;
  for (size_t i = 0; i < trainer->state.count; i++) {
    DGL_EACH_PIECE(p, c->parameters.at[i]) {
      if (p->postponed) DGL_TRY(dgl_settle(c->context));
    }
  }
  for (size_t i = 0; i < trainer->state.count; i++)
    for (dgl_place_in_trainer place = {i}; piece_at(trainer, place); place.piece++)
      for (int s = 0; s < DGL_RULE_STATES; s++) dgl_trainer_replace_state(trainer, place, s, NULL);
  return DGL_OK;
}

dgl_status dgl_trainer_free(dgl_trainer *trainer) {
  if (!trainer) return DGL_OK;
  dgl_collection *c = trainer->collection;
  if (trainer->pinned) return dgl_fail(&c->context->env, DGL_ESTATE, "workers are using the trainer");
  DGL_TRY(release_state(trainer));
  dgl_free(&c->context->env, trainer->state.at);
  dgl_free(&c->context->env, trainer);
  dgl_collection_release(c);
  return DGL_OK;
}

/* Parameters lie in the order of their ids, unless one was made while another was being initialised. */
static size_t likely_position(const dgl_collection *c, const dgl_parameter *p) {
  size_t low = 0, high = c->parameters.count;
  while (low < high) {
    size_t middle = (low + high) / 2;
    if (c->parameters.at[middle]->id < p->id)
      low = middle + 1;
    else
      high = middle;
  }
  return low;
}

dgl_status dgl_trainer_find(const dgl_trainer *trainer, const dgl_parameter *p, dgl_place_in_trainer *place) {
  const dgl_collection *c = trainer->collection;
  DGL_TRY(dgl_check_plain(p, "state"));
  for (size_t i = 0, start = likely_position(c, p); i < c->parameters.count; i++)
    for (*place = (dgl_place_in_trainer){(start + i) % c->parameters.count}; place->piece < DGL_FACTORS; place->piece++)
      if (piece_at(trainer, *place) == p) return DGL_OK;
  return dgl_fail(&c->context->env, DGL_EARG, "%s is not in the trainer's collection", p->name);
}

dgl_trainer_state dgl_trainer_state_at(const dgl_trainer *trainer, size_t position) {
  uint64_t generation = trainer->collection->parameters.at[position]->generation;
  bool valid = position < trainer->state.count && trainer->state.at[position].generation == generation;
  return valid ? trainer->state.at[position] : (dgl_trainer_state){0};
}

dgl_status dgl_trainer_read_state(const dgl_trainer *trainer, dgl_place_in_trainer place, int tensor, float *to) {
  const dgl_parameter *p = piece_at(trainer, place);
  const float *from = dgl_trainer_state_at(trainer, place.position).tensor[place.piece][tensor];
  size_t bytes = (size_t)p->size * sizeof *to;
  if (!from) {
    memset(to, 0, bytes);
    return DGL_OK;
  }
  DGL_TRY(dgl_settle(p->context));
  return p->device->download(p->device, to, from, bytes);
}

/* ---- Distributions ---- */

/* A negative value, or a column of zeros, would turn the whole column into NaN. */
static dgl_status check_columns(const dgl_parameter *p, const float *x, int32_t count) {
  dgl_env *env = &p->context->env;
  const int32_t rows = p->shape.dim[0];
  for (const float *end = x + count; x < end; x += rows) {
    bool any_positive = false;
    for (int32_t i = 0; i < rows; i++) {
      if (!(x[i] >= 0 && x[i] <= FLT_MAX))
        return dgl_fail(env, DGL_ESTATE, "eg needs probabilities, but %s holds %s", p->name,
                        dgl_number_text(x[i], FLT_DIG).s);
      any_positive |= x[i] >= FLT_MIN;
    }
    if (!any_positive)
      return dgl_fail(env, DGL_ESTATE, "eg needs probabilities, but %s has a column of zeros", p->name);
  }
  return DGL_OK;
}

static dgl_status check_values(dgl_parameter *p, int32_t first, int32_t count) {
  dgl_arena *scratch = &p->context->scratch;
  dgl_arena_mark mark = scratch->top;
  float *values = dgl_arena_array(scratch, float, count);
  dgl_status status = values ? dgl_parameter_read(p, first, count, values) : DGL_ENOMEM;
  if (status == DGL_OK) status = check_columns(p, values, count);
  dgl_arena_rewind(scratch, mark);
  return status;
}

/* Looks only at what the step will reach, so that a sparse update stays sparse. */
static dgl_status check_distributions(dgl_parameter *p, bool sparse) {
  if (p->frozen) return DGL_OK;
  if (!p->entries || !sparse || p->dense) return check_values(p, 0, p->size);
  for (size_t i = 0; i < p->touched.count; i++)
    DGL_TRY(check_values(p, p->touched.at[i] * p->entry_size, p->entry_size));
  return DGL_OK;
}

/* ---- Updates ---- */

/* Sets t, and on a cycle the rate of the next update. */
static void move_to(dgl_trainer *trainer, int64_t t) {
  dgl_trainer_settings *s = &trainer->settings;
  trainer->t = t;
  if (!s->cycle.on) return;
  double height = 1 - fabs(fmod((double)t / s->cycle.step_size, 2) - 1);
  s->learning_rate = s->cycle.floor + (s->cycle.peak - s->cycle.floor) * height * pow(s->cycle.gamma, (double)t);
}

static dgl_status find_gradient_scale(const dgl_collection *c, double clip, double *scale) {
  double norm = 0;
  if (clip > 0) DGL_TRY(dgl_gradient_norm(c->context, c->parameters.at, c->parameters.count, &norm));
  if (!isfinite(norm))
    return dgl_fail(&c->context->env, DGL_ESTATE,
                    "the gradient's norm is %s, so nothing was changed; zero_gradients() skips this update",
                    dgl_number_text(norm, FLT_DIG).s);
  *scale = norm > clip ? clip / norm : 1;
  return DGL_OK;
}

dgl_status dgl_trainer_prepare(dgl_trainer *trainer, const dgl_trainer_settings *settings, double *gradient_scale) {
  const dgl_collection *c = trainer->collection;
  DGL_TRY(find_gradient_scale(c, settings->clip, gradient_scale));
  for (size_t i = 0; trainer->kind->distributions && i < c->parameters.count; i++) {
    DGL_EACH_PIECE(p, c->parameters.at[i]) DGL_TRY(check_distributions(p, settings->sparse));
  }
  DGL_TRY(make_state(trainer));
  return dgl_prepare_steps(c->context, c->parameters.at, c->parameters.count);
}

void dgl_trainer_commit(dgl_trainer *trainer, const dgl_trainer_settings *settings, double gradient_scale) {
  const dgl_collection *c = trainer->collection;
  const dgl_trainer_kind *kind = trainer->kind;
  dgl_step step = {.rule = kind->rule,
                   .gradient_scale = (float)gradient_scale,
                   .keep = kind->distributions ? 1 : 1 - c->weight_decay,
                   .sparse = settings->sparse,
                   .normalize = kind->distributions};
  dgl_rule_numbers(kind, step.k, settings->learning_rate, settings->option, trainer->t + 1);
  for (size_t i = 0; i < c->parameters.count; i++) {
    dgl_parameter *p;
    for (dgl_place_in_trainer place = {i}; (p = piece_at(trainer, place)); place.piece++) {
      if (p->frozen) continue;
      memcpy(step.state, tensors_at(trainer, place), sizeof step.state);
      dgl_parameter_step(p, &step);
    }
  }
  move_to(trainer, trainer->t + 1);
  trainer->tally.clips += gradient_scale < 1;
  trainer->tally.updates++;
}

/* In a worker, a script may train only what it has made there: any other step would be lost, or taken twice. */
static dgl_status check_not_inherited(const dgl_trainer *trainer) {
  const dgl_collection *c = trainer->collection;
  if (!c->parameters.count || c->parameters.at[0]->id >= c->context->inherited) return DGL_OK;
  return dgl_fail(&c->context->env, DGL_ESTATE,
                  "learn may not call this: parallel.train updates its one trainer itself");
}

dgl_status dgl_trainer_update(dgl_trainer *trainer) {
  double gradient_scale;
  DGL_TRY(check_not_inherited(trainer));
  DGL_TRY(dgl_trainer_prepare(trainer, &trainer->settings, &gradient_scale));
  dgl_trainer_commit(trainer, &trainer->settings, gradient_scale);
  return DGL_OK;
}

dgl_status dgl_trainer_restart(dgl_trainer *trainer) {
  DGL_TRY(check_not_inherited(trainer));
  DGL_TRY(release_state(trainer));
  move_to(trainer, 0);
  return DGL_OK;
}
