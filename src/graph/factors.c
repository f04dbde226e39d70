#include "graph/factors.h"

#include "graph/node.h"

#include <stdio.h>

bool dgl_is_frozen(dgl_parameter *p) {
  return dgl_is_factored(p) ? p->factor[0]->frozen && p->factor[1]->frozen : p->frozen;
}

dgl_status dgl_check_plain(const dgl_parameter *p, const char *what) {
  if (!dgl_is_factored(p)) return DGL_OK;
  return dgl_fail(&p->context->env, DGL_EARG, "%s is factored, so only its factors have %s; see parameter:factors",
                  p->name, what);
}

dgl_status dgl_multiply_factors(dgl_parameter *p, float **product) {
  const dgl_parameter *b = p->factor[0], *c = p->factor[1];
  if (b->postponed || c->postponed) DGL_TRY(dgl_settle(p->context));
  dgl_device *device = p->device;
  float *made = dgl_device_floats(device, (size_t)p->size);
  if (!made) return DGL_ENOMEM;
  int32_t rows = p->shape.dim[0], columns = p->shape.dim[1], rank = dgl_rank_of(p);
  dgl_matrix matrix = {b->values, rows, rank, rows, columns};
  dgl_product_command command = {
      .matrices = 1, .matrix = &matrix, .x = dgl_strided(c->values, rank), .y = dgl_strided(made, rows)};
  device->begin(device);
  dgl_status status = dgl_device_end(device, device->product(device, columns, &command));
  if (status == DGL_OK)
    *product = made;
  else
    dgl_device_release(device, made);
  return status;
}

/* ---- Changing the rank ---- */

static dgl_status plan_factor(dgl_parameter *p, int k, dgl_shape shape) {
  dgl_arena *scratch = &p->context->scratch;
  dgl_arena_mark mark = scratch->top;
  size_t size = strlen(p->name) + sizeof "#B";
  char *name = dgl_arena_array(scratch, char, size);
  if (!name) return DGL_ENOMEM;
  (void)snprintf(name, size, "%s#%c", p->name, "BC"[k]);
  dgl_status status = dgl_parameter_new(p->context, p->device, name, &shape, 0, &p->planned.factor[k]);
  dgl_arena_rewind(scratch, mark);
  if (status == DGL_OK) p->planned.factor[k]->frozen = dgl_is_frozen(p);
  return status;
}

dgl_status dgl_plan_rank(dgl_parameter *p, int32_t rank) {
  dgl_drop_plan(p);
  if (rank == dgl_rank_of(p)) return DGL_OK;
  if (dgl_piece(p, 0)->shared)
    return dgl_fail(&p->context->env, DGL_ESTATE, "the rank of %s cannot change while workers share it", p->name);
  if (!rank) {
    p->planned.values = dgl_device_floats(p->device, (size_t)p->size);
    return p->planned.values ? DGL_OK : DGL_ENOMEM;
  }
  if (p->entries || dgl_shape_true_rank(&p->shape) > 2 || strchr(p->name, '#'))
    return dgl_fail(&p->context->env, DGL_EARG, "%s cannot be factored", p->name);
  dgl_status status = plan_factor(p, 0, dgl_matrix_shape(p->shape.dim[0], rank));
  if (status == DGL_OK) status = plan_factor(p, 1, dgl_matrix_shape(rank, p->shape.dim[1]));
  if (status != DGL_OK) dgl_drop_plan(p);
  return status;
}

dgl_parameter *dgl_planned_piece(dgl_parameter *p, int k) {
  if (!dgl_has_plan(p)) return dgl_piece(p, k);
  return p->planned.values && !k ? p : p->planned.factor[k];
}

static dgl_status announce_plan(dgl_parameter *p) {
  if (!dgl_has_plan(p)) return DGL_OK;
  DGL_EACH_PIECE(piece, p) DGL_TRY(dgl_parameter_will_change(piece));
  return DGL_OK;
}

void dgl_carry_out_plan(dgl_parameter *p) {
  if (!dgl_has_plan(p)) return;
  p->frozen = dgl_is_frozen(p);
  DGL_EACH_PIECE(piece, p) dgl_retire_leaves(piece);
  dgl_parameter_zero_gradient(p);
  if (!dgl_is_factored(p)) dgl_parameter_release_memory(p);
  for (int k = 0; k < DGL_FACTORS; k++) {
    dgl_parameter_release(p->factor[k]);
    p->factor[k] = p->planned.factor[k];
  }
  p->values = p->planned.values;
  p->planned = (dgl_rank_plan){0};
  p->epoch = 0;
  p->agreed = false;
  p->generation++;
}

void dgl_drop_plan(dgl_parameter *p) {
  for (int k = 0; k < DGL_FACTORS; k++) dgl_parameter_release(p->planned.factor[k]);
  dgl_device_release(p->device, p->planned.values);
  p->planned = (dgl_rank_plan){0};
}

dgl_status dgl_make_plain(dgl_parameter *p) {
  DGL_TRY(dgl_plan_rank(p, 0));
  dgl_status status = announce_plan(p);
  if (status == DGL_OK) dgl_carry_out_plan(p);
  dgl_drop_plan(p);
  return status;
}
