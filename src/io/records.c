#include "io/records.h"

#include <errno.h>
#include <string.h>

#include "graph/node.h"
#include "io/transfer.h"

static dgl_status find_tensor(const dgl_record *r, dgl_parameter *p, float **values) {
  if (r->part == DGL_PART_STATE) return dgl_trainer_reserve_state(r->trainer, r->place, r->state, values);
  if (r->part == DGL_PART_GRADIENT) return dgl_parameter_whole_gradient(p, values);
  *values = p->values;
  return DGL_OK;
}

/* The piece that a record is about. */
static dgl_parameter *piece_of(const dgl_record *r) { return dgl_planned_piece(r->parameter, r->place.piece); }

static dgl_status check_piece(const dgl_record *r) {
  if (!piece_of(r)) return dgl_fail(&r->parameter->context->env, DGL_ESTATE, "%s is not factored", r->parameter->name);
  return r->trainer ? dgl_trainer_list_state(r->trainer) : DGL_OK;
}

dgl_status dgl_save_record(FILE *file, const dgl_record *r, uint64_t *digest) {
  DGL_TRY(check_piece(r));
  dgl_parameter *p = r->trainer ? piece_of(r) : r->parameter;
  float *values;
  if (p->postponed) DGL_TRY(dgl_settle(p->context));
  DGL_TRY(dgl_is_factored(p) ? dgl_multiply_factors(p, &values) : find_tensor(r, p, &values));
  float scale = r->part == DGL_PART_VALUES ? (float)p->scale : 1;
  dgl_transfer t = {p->context};
  dgl_status status = dgl_transfer_begin(&t, p->size);
  if (status == DGL_OK) status = dgl_transfer_reach(&t, p->device);
  if (status == DGL_OK) status = dgl_transfer_out(&t, file, r->encoding, p, values, scale, digest);
  dgl_transfer_end(&t);
  if (dgl_is_factored(p)) dgl_device_release(p->device, values);
  return status;
}

/* ---- Loading: each phase visits all the records before the next begins ---- */

static dgl_status read_into(dgl_transfer *t, FILE *file, const dgl_record *r, float *values) {
  if (fseeko(file, r->offset, SEEK_SET) != 0) return dgl_fail(&t->context->env, DGL_EIO, "%s", strerror(errno));
  return dgl_transfer_in(t, file, r->encoding, piece_of(r), values);
}

static bool is_values(const dgl_record *r) { return r->part == DGL_PART_VALUES || r->part == DGL_PART_UNSCALED; }

static dgl_status plan(dgl_transfer *t, FILE *file, dgl_record *r) {
  (void)t, (void)file;
  return is_values(r) && r->place.piece == 0 ? dgl_plan_rank(r->parameter, r->rank) : DGL_OK;
}

static dgl_status check(dgl_transfer *t, FILE *file, dgl_record *r) {
  DGL_TRY(check_piece(r));
  return dgl_encoding_can_fail(r->encoding) ? read_into(t, file, r, NULL) : DGL_OK;
}

static dgl_status allocate(dgl_transfer *t, FILE *file, dgl_record *r) {
  (void)file;
  dgl_parameter *p = piece_of(r);
  float *values;
  if (p->postponed) DGL_TRY(dgl_settle(t->context));
  DGL_TRY(dgl_transfer_reach(t, p->device));
  if (r->offset < 0) return DGL_OK;
  if (!r->trainer || !dgl_has_plan(r->parameter)) return find_tensor(r, p, &values);
  r->fresh = dgl_device_floats(p->device, (size_t)p->size);
  return r->fresh ? DGL_OK : DGL_ENOMEM;
}

/* Tells the graphs of all the changes at once, since each telling walks them. */
static dgl_status announce(dgl_context *context, const dgl_record *records, size_t count) {
  dgl_status status = DGL_OK;
  bool used = false;
  for (const dgl_record *r = records; r < records + count; r++) {
    DGL_EACH_PIECE(p, r->parameter) {
      if (status != DGL_OK || !is_values(r) || !(dgl_has_plan(r->parameter) || p == piece_of(r))) continue;
      status = dgl_parameter_mark_changing(p);
      used |= p->leaves != 0;
    }
  }
  if (status == DGL_OK && used) status = dgl_outdate_graphs(context);
  for (const dgl_record *r = records; r < records + count; r++) {
    DGL_EACH_PIECE(p, r->parameter) p->changing = false;
  }
  return status;
}

static dgl_status commit(dgl_transfer *t, FILE *file, dgl_record *r) {
  dgl_carry_out_plan(r->parameter);
  dgl_parameter *p = piece_of(r);
  if (r->offset < 0 || r->fresh) dgl_trainer_replace_state(r->trainer, r->place, r->state, r->fresh);
  r->fresh = NULL;
  if (r->offset < 0) return DGL_OK;
  float *values = is_values(r) ? dgl_parameter_replace_values(p, r->scale)
                  : r->part == DGL_PART_GRADIENT
                      ? dgl_parameter_replace_gradient(p, r->touched, r->touched_count)
                      : r->trainer->state.at[r->place.position].tensor[r->place.piece][r->state];
  dgl_status status = read_into(t, file, r, values);
  dgl_env *env = &t->context->env;
  return status == DGL_OK ? DGL_OK : dgl_fail(env, status, "%s; the load was left half done", env->message);
}

typedef dgl_status phase(dgl_transfer *t, FILE *file, dgl_record *r);

static dgl_status visit(phase *each, dgl_transfer *t, FILE *file, dgl_record *records, size_t count, size_t *culprit) {
  for (size_t i = 0; i < count; i++) DGL_TRY(each(t, file, &records[ *culprit = i]));
  return DGL_OK;
}

dgl_status dgl_load_records(FILE *file, dgl_record *records, size_t count, size_t *culprit) {
  *culprit = 0;
  if (!count) return DGL_OK;
  int32_t largest = 1;
  for (size_t i = 0; i < count; i++) largest = DGL_MAX(largest, records[i].parameter->size);
  dgl_transfer t = {records[0].parameter->context};
  dgl_status status = dgl_transfer_begin(&t, largest);
  if (status == DGL_OK) status = visit(plan, &t, file, records, count, culprit);
  if (status == DGL_OK) status = visit(check, &t, file, records, count, culprit);
  if (status == DGL_OK) status = visit(allocate, &t, file, records, count, culprit);
  if (status == DGL_OK) status = announce(t.context, records, count);
  if (status == DGL_OK) status = visit(commit, &t, file, records, count, culprit);
  for (const dgl_record *r = records; r < records + count; r++) {
    if (status == DGL_OK && r->freeze) dgl_parameter_freeze(piece_of(r), true);
    dgl_drop_plan(r->parameter);
    dgl_device_release(r->parameter->device, r->fresh);
  }
  dgl_transfer_end(&t);
  return status;
}
