#include "ops/bands.h"

#include "ops/ragged.h"

static dgl_status list_bands(const dgl_call *c, int32_t bands, ptrdiff_t step, dgl_span *items) {
  if (!dgl_span_exists(items)) return DGL_OK;
  float **table = dgl_arena_array(c->scratch, float *, (size_t)c->count *(size_t)bands), **next = table;
  if (!table) return DGL_ENOMEM;
  for (int32_t i = 0; i < c->count; i++)
    for (int32_t band = 0; band < bands; band++) *next++ = dgl_item(items, i) + band * step;
  *items = dgl_listed(table);
  return DGL_OK;
}

static int32_t bands_of(int32_t width, int32_t band) { return (width - 1) / band + 1; }

/* `ready` is an operand that has an item for each band already, or NULL. */
static dgl_status run_bands(const dgl_call *c, dgl_row_command command, int32_t band, uint32_t fixed,
                            const dgl_operand *operand, int operands, const dgl_operand *ready) {
  int32_t bands = bands_of(command.n[0], band);
  dgl_call banded = *c;
  if (__builtin_mul_overflow(c->count, bands, &banded.count))
    return dgl_fail(c->device->env, DGL_ENOMEM, "a batched step is past the limit of %d items", INT32_MAX);
  int32_t *width = dgl_arena_array(c->scratch, int32_t, banded.count);
  if (!width) return DGL_ENOMEM;
  for (int32_t i = 0; i < banded.count; i++) width[i] = DGL_MIN(command.n[0] - i % bands * band, band);
  DGL_TRY(dgl_one_index_each(c, banded.count, width, &command));
  dgl_operand cut[DGL_ROW_OPERANDS];
  for (int k = 0; k < operands; k++) {
    cut[k] = operand[k];
    DGL_TRY(list_bands(c, bands, dgl_bit(fixed, k) ? 0 : band, &cut[k].at));
  }
  if (ready) cut[operands++] = *ready;
  command.work = command.work / command.n[0] * band;
  return dgl_run_rows(&banded, command, cut, operands);
}

dgl_status dgl_run_bands_of(const dgl_call *c, dgl_row_command command, int32_t band, uint32_t fixed,
                            const dgl_operand *operand, int operands) {
  if (command.n[0] <= band) return dgl_run_rows(c, command, operand, operands);
  return run_bands(c, command, band, fixed, operand, operands, NULL);
}

dgl_status dgl_sum_bands(const dgl_call *c, dgl_row_command command, uint32_t fixed, const dgl_operand *operand,
                         int operands) {
  const dgl_operand *sum = &operand[operands - 1];
  int32_t bands = bands_of(command.n[0], DGL_BAND);
  if (bands == 1 || !dgl_wanted(sum)) return dgl_run_bands(c, command, fixed, operand, operands);
  dgl_operand parts;
  DGL_TRY(dgl_room_for_each(c, bands * (int64_t)sizeof(float), &parts));
  DGL_TRY(run_bands(c, command, DGL_BAND, fixed, operand, operands - 1, &(dgl_operand){dgl_strided(parts.at.base, 1)}));
  return c->device->walk(c->device, c->count,
                         &(dgl_walk_command){1, {bands}, {1}, {0}, 1, sum->add, parts.at, sum->at});
}
