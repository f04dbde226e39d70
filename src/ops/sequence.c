/* The linear-chain CRF and CTC. An item is one sequence, and sequences of any lengths batch together. */
#include "ops/expect.h"
#include "ops/ragged.h"

enum { SCORES, TRANSITIONS };

/* A kernel on matrices of n[0] rows, which touches `per_column` elements for each of their columns. */
static dgl_status describe(const dgl_call *c, dgl_row_kernel kernel, int64_t per_column, dgl_row_command *command) {
  int32_t columns;
  DGL_TRY(dgl_count_columns(c, SCORES, 1, &columns));
  *command = (dgl_row_command){.kernel = kernel, .work = per_column * (columns / c->count), .n = {c->form->n[0]}};
  return DGL_OK;
}

/* ---- CRF ---- */

static dgl_status chain_shape(dgl_form *f) {
  DGL_TRY(dgl_expect_matrix(f, SCORES, "emissions"));
  int32_t tags = f->n[0] = f->x[SCORES].dim[0];
  dgl_shape square = dgl_matrix_shape(tags, tags);
  if (dgl_shape_fits(&f->x[TRANSITIONS], &square)) return DGL_OK;
  return dgl_reject(f, "transitions must be %s for emissions %s, got %s", dgl_shape_text(&square).s,
                    dgl_shape_text(&f->x[SCORES]).s, dgl_shape_text(&f->x[TRANSITIONS]).s);
}

static int32_t transition_count(const dgl_call *c) { return c->form->n[0] * c->form->n[0]; }

/* For a double for each emission. */
static size_t chain_floats(const dgl_form *f) { return 2 * (size_t)dgl_shape_size(&f->x[SCORES]) + 1; }

static dgl_status crf_shape(dgl_form *f) {
  DGL_TRY(chain_shape(f));
  f->y = dgl_vector_shape(1);
  f->index_limit = f->n[0];
  if (__builtin_add_overflow(chain_floats(f), f->n[0] + 2, &f->saved))
    return dgl_reject(f, "emissions %s are too large", dgl_shape_text(&f->x[SCORES]).s);
  return DGL_OK;
}

static dgl_status crf_check(const dgl_form *f, const dgl_indices *tags) {
  for (int32_t i = 0; i < tags->lists; i++) {
    int32_t count = tags->first[i + 1] - tags->first[i];
    if (count < 1 || count > f->x[SCORES].dim[1])
      return dgl_reject(f, "expected 1 to %d tags for emissions %s, got %d", f->x[SCORES].dim[1],
                        dgl_shape_text(&f->x[SCORES]).s, count);
  }
  return DGL_OK;
}

static dgl_status crf_forward(const dgl_call *c) {
  dgl_row_command command;
  DGL_TRY(describe(c, DGL_ROW_crf_loss, transition_count(c), &command));
  return dgl_run_rows(c, command, (dgl_operand[]){c->x[SCORES], c->x[TRANSITIONS], c->y, {c->saved}}, 4);
}

static dgl_status crf_backward(const dgl_call *c) {
  int32_t square = transition_count(c), columns = 2 * c->form->n[0];
  dgl_span d_transitions = dgl_strided(dgl_temporary(c, (size_t)c->count * (size_t)square), square), d_emissions;
  dgl_span room = dgl_strided(dgl_temporary(c, (size_t)c->count * (size_t)columns), columns);
  if (!d_transitions.base || !room.base) return DGL_ENOMEM;
  dgl_row_command command;
  DGL_TRY(describe(c, DGL_ROW_crf_slope, square, &command));
  DGL_TRY(dgl_open_gradient(c, SCORES, &d_emissions));
  dgl_operand operand[] = {c->x[SCORES], c->x[TRANSITIONS], {c->saved}, c->dy, {d_emissions}, {d_transitions}, {room}};
  DGL_TRY(dgl_run_rows(c, command, operand, DGL_LENGTH(operand)));
  DGL_TRY(dgl_close_gradient(c, SCORES, d_emissions));
  if (!dgl_wanted(&c->dx[TRANSITIONS])) return DGL_OK;
  return dgl_scatter(c, c->count, c->dx[TRANSITIONS].at, d_transitions, square);
}

static dgl_status decode_shape(dgl_form *f) {
  f->y = dgl_vector_shape(f->x[SCORES].dim[1]);
  return chain_shape(f);
}

static size_t decode_floats(const dgl_call *c, int32_t i) { return chain_floats(c->forms[i]); }

static dgl_status decode_forward(const dgl_call *c) {
  dgl_row_command command;
  dgl_span room;
  DGL_TRY(describe(c, DGL_ROW_crf_decode, transition_count(c), &command));
  DGL_TRY(dgl_ragged_temporary(c, decode_floats, &room));
  int32_t *length = dgl_arena_array(c->scratch, int32_t, c->count);
  if (!length) return DGL_ENOMEM;
  for (int32_t i = 0; i < c->count; i++) length[i] = dgl_width(c, i, SCORES);
  DGL_TRY(dgl_one_index_each(c, c->count, length, &command));
  return dgl_run_rows(c, command, (dgl_operand[]){c->x[SCORES], c->x[TRANSITIONS], c->y, {room}}, 4);
}

/* ---- CTC. Its lattice depends on the targets, which a shape rule does not see, so backward fills it in anew. ---- */

static int32_t blank_of(const dgl_form *f) { return (int32_t)f->attr[0] - 1; }

static dgl_status ctc_shape(dgl_form *f) {
  DGL_TRY(dgl_expect_matrix(f, SCORES, "log_probs"));
  f->index_limit = f->n[0] = f->x[SCORES].dim[0];
  f->y = dgl_vector_shape(1);
  if (f->attr[0] >= 1 && f->attr[0] <= f->n[0]) return DGL_OK;
  return dgl_reject(f, "blank %.0f is not inside 1..%d, for %s", f->attr[0], f->n[0], dgl_shape_text(&f->x[SCORES]).s);
}

static dgl_status ctc_check(const dgl_form *f, const dgl_indices *targets) {
  for (int32_t i = 0; i < targets->lists; i++) {
    const int32_t *label = targets->at + targets->first[i];
    int32_t count = targets->first[i + 1] - targets->first[i];
    long long positions = count;
    for (int32_t j = 0; j < count; j++) {
      if (label[j] == blank_of(f)) return dgl_reject(f, "target %d is the blank, %d", j + 1, label[j] + 1);
      positions += j > 0 && label[j] == label[j - 1];
    }
    if (positions > f->x[SCORES].dim[1])
      return dgl_reject(f, "the %d targets need %lld positions, but log_probs is %s", count, positions,
                        dgl_shape_text(&f->x[SCORES]).s);
  }
  return DGL_OK;
}

/* The states, with their margins. */
static size_t lattice_rows(const dgl_call *c, int32_t i) { return 2 * (size_t)(c->first[i + 1] - c->first[i]) + 5; }

static size_t lattice_floats(const dgl_call *c, int32_t i) {
  return 2 * lattice_rows(c, i) * ((size_t)dgl_width(c, i, SCORES) + 3) + 1;
}

/* Runs a kernel on log_probs, room for the lattice, and two operands more. */
static dgl_status over_lattices(const dgl_call *c, dgl_row_kernel kernel, dgl_span third, dgl_span fourth) {
  size_t total = 0;
  for (int32_t i = 0; i < c->count; i++) total += 1 + lattice_rows(c, i);
  if (total > INT32_MAX) return dgl_fail(c->device->env, DGL_ENOMEM, "a batched step has too many CTC targets");
  int32_t *first = dgl_arena_zeroed(c->scratch, int32_t, (size_t)c->count + 1);
  int32_t *index = dgl_arena_array(c->scratch, int32_t, total);
  if (!first || !index) return DGL_ENOMEM;
  for (size_t j = 0; j < total; j++) index[j] = blank_of(c->form);
  for (int32_t i = 0; i < c->count; i++) {
    index[first[i]] = dgl_width(c, i, SCORES);
    for (int32_t j = c->first[i], place = first[i] + 4; j < c->first[i + 1]; j++, place += 2)
      index[place] = c->index[j];
    first[i + 1] = first[i] + 1 + (int32_t)lattice_rows(c, i);
  }
  dgl_row_command command;
  dgl_span room;
  DGL_TRY(describe(c, kernel, 4 * (int64_t)(total / (size_t)c->count), &command));
  DGL_TRY(dgl_ragged_temporary(c, lattice_floats, &room));
  command.first = first;
  command.index = index;
  return dgl_run_rows(c, command, (dgl_operand[]){c->x[SCORES], {room}, {third}, {fourth}}, 4);
}

static dgl_status ctc_forward(const dgl_call *c) { return over_lattices(c, DGL_ROW_ctc_loss, c->y.at, (dgl_span){0}); }

static dgl_status ctc_backward(const dgl_call *c) {
  dgl_span dx;
  DGL_TRY(dgl_open_gradient(c, SCORES, &dx));
  DGL_TRY(over_lattices(c, DGL_ROW_ctc_slope, c->dy.at, dx));
  return dgl_close_gradient(c, SCORES, dx);
}

/* clang-format off */
const dgl_op dgl_sequence_ops[] = {
  {.name = "crf_loss", .args = "emissions:expr transitions:expr tags:indices",
   .help = "The negative log-likelihood of `tags` in a linear-chain CRF, with emissions `{K, T}` and transitions "
           "`{K, K}` whose row is the next tag and column the previous. There are no start or end scores. Fewer "
           "than T tags use only that many columns, so a batch can hold padded sentences.",
   .flags = DGL_RAGGED, .shape = crf_shape, .check = crf_check, .forward = crf_forward, .backward = crf_backward,
   .scatters = 1 << SCORES | 1 << TRANSITIONS},
  {.name = "crf_decode", .args = "emissions:expr transitions:expr",
   .help = "The best tags under the scores of `crf_loss`, as a vector `{T}` of numbers from 1, by Viterbi's "
           "algorithm. Ties go to the lowest tag, from the last position back. It has no gradient.",
   .flags = DGL_RAGGED, .shape = decode_shape, .forward = decode_forward, .blocks = DGL_ALL},
  {.name = "ctc_loss", .args = "log_probs:expr targets:indices blank:int=1",
   .help = "−ln of the summed probability of the paths through log_probs `{K, T}` that spell `targets`, once runs "
           "of a label are merged and blanks removed. It is not divided by any length, and the columns need not be "
           "normalised.",
   .flags = DGL_RAGGED, .shape = ctc_shape, .check = ctc_check, .forward = ctc_forward, .backward = ctc_backward,
   .scatters = 1 << SCORES},
  {0},
};
/* clang-format on */
