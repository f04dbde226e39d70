#include "ops/formula.h"

#include <assert.h>
#include <ctype.h>
#include <string.h>

/* The slopes as text. What each reads is taken from it, so a list of them cannot fall out of step with the maths. */
static const char *const slopes[][3] = {
#define DGL_FUNCTION(name, arguments, value, slope_a, slope_b, slope_c, help) {#slope_a, #slope_b, #slope_c},
#include "device/functions.def"
};

struct dgl_slopes {
  uint32_t wanted;
  dgl_program program;
  struct dgl_slopes *next;
};

static bool passes_gradient(const dgl_term *t, int k) {
  assert(t->function != DGL_TERM_LOAD);
  return k < DGL_LENGTH(*slopes) && strcmp(slopes[t->function][k], "DGL_NONE") != 0;
}

static bool in_name(char c) { return isalnum((unsigned char)c) || c == '_'; }

static bool mentions(const char *text, char variable) {
  for (const char *at = text; (at = strchr(at, variable)); at++)
    if ((at == text || !in_name(at[-1])) && !in_name(at[1])) return true;
  return false;
}

/* A function whose slope is written with its value is one that is dear to compute, such as tanh. */
int32_t dgl_save_terms(dgl_term *term, int32_t terms, int32_t size) {
  int64_t floats = 0;
  for (dgl_term *t = term; t < term + terms - 1 && floats + size <= INT32_MAX; t++) {
    if (t->kept || t->arity != 1 || !mentions(slopes[t->function][0], 'y')) continue;
    t->kept = DGL_TERM_SAVED;
    t->offset = (int32_t)floats;
    floats += size;
  }
  return (int32_t)floats;
}

/* A term that is not at hand when a slope reads it is computed again, from the terms before it. */
static uint32_t read_by_slopes(const dgl_term *term, int32_t terms) {
  bool read[DGL_FORMULA_TERMS] = {false};
  uint32_t operands = 0;
  for (int i = terms - 1; i >= 0; i--) {
    const dgl_term *t = &term[i];
    if (t->function == DGL_TERM_LOAD) {
      operands |= (uint32_t)read[i] << t->arg[0];
      continue;
    }
    for (int k = 0; k < t->arity && k < DGL_LENGTH(*slopes); k++) read[i] |= mentions(slopes[t->function][k], 'y');
    for (int j = 0; j < t->arity; j++) {
      read[t->arg[j]] |= read[i] && !t->kept && i < terms - 1;
      for (int k = 0; k < t->arity; k++) read[t->arg[j]] |= mentions(slopes[t->function][k], (char)('a' + j));
    }
  }
  return operands;
}

dgl_formula *dgl_formula_new(dgl_arena *memory, const dgl_term *term, int32_t terms) {
  dgl_formula formula = {.terms = terms,
                         .term = dgl_arena_copy(memory, dgl_term, term, terms),
                         .backward_reads = read_by_slopes(term, terms),
                         .memory = memory};
  for (int32_t i = 0; i < terms; i++)
    if (term[i].kept == DGL_TERM_BYPRODUCT) formula.byproduct = i;
  return formula.term ? dgl_arena_copy(memory, dgl_formula, &formula, 1) : NULL;
}

dgl_status dgl_use_function(dgl_form *f, dgl_function function, double k0, double k1) {
  dgl_term term[4], result = {.function = (int32_t)function, .arity = f->inputs, .k = {(float)k0, (float)k1}};
  assert(f->inputs < DGL_LENGTH(term));
  for (int k = 0; k < f->inputs; k++) {
    term[k] = (dgl_term){.function = DGL_TERM_LOAD, .arg = {k}};
    result.arg[k] = k;
  }
  term[f->inputs] = result;
  f->formula = dgl_formula_new(f->memory, term, f->inputs + 1);
  return f->formula ? DGL_OK : DGL_ENOMEM;
}

dgl_status dgl_use_window(dgl_form *f, int32_t offset) {
  f->formula = dgl_formula_new(f->memory, &(dgl_term){.function = DGL_TERM_LOAD, .offset = offset}, 1);
  return f->formula ? DGL_OK : DGL_ENOMEM;
}

/* Bits for the terms that the result's gradient reaches. */
static uint64_t reached_terms(const dgl_formula *formula) {
  uint64_t reached = (uint64_t)1 << (formula->terms - 1);
  for (int i = formula->terms - 1; i >= 0; i--)
    for (int k = 0; k < formula->term[i].arity && (reached >> i & 1); k++)
      if (passes_gradient(&formula->term[i], k)) reached |= (uint64_t)1 << formula->term[i].arg[k];
  return reached;
}

bool dgl_formula_passes_byproduct(const dgl_formula *formula) {
  return reached_terms(formula) >> formula->byproduct & 1;
}

uint32_t dgl_formula_reach(const dgl_formula *formula) {
  uint64_t reached = reached_terms(formula);
  uint32_t operands = 0;
  for (int i = 0; i < formula->terms; i++)
    if (formula->term[i].function == DGL_TERM_LOAD && (reached >> i & 1)) operands |= 1U << formula->term[i].arg[0];
  return operands;
}

/* The loads of one operand never overlap, so their sizes add up. */
bool dgl_formula_covers(const dgl_formula *formula, int operand, int32_t size, int32_t y_size) {
  uint64_t reached = reached_terms(formula);
  for (int i = 0; i < formula->terms; i++)
    if (formula->term[i].function == DGL_TERM_LOAD && formula->term[i].arg[0] == operand && (reached >> i & 1))
      size -= y_size;
  return size == 0;
}

/* ---- Compiling. Each instruction first writes a register of its own, numbered from 1, and 0 is "not read". A map
 * command's operands are x, then these, and then dx. ---- */

enum { Y, SAVED, BYPRODUCT, DY, BYPRODUCT_GRADIENT, DX };

typedef struct {
  const dgl_formula *formula;
  int inputs;
  bool backward;
  int length;
  dgl_instruction code[DGL_MAX_INSTRUCTIONS];
  uint8_t value[DGL_FORMULA_TERMS];
} compiler;

static uint8_t emit(compiler *c, dgl_instruction instruction) {
  assert(c->length < DGL_MAX_INSTRUCTIONS);
  c->code[c->length++] = instruction;
  return (uint8_t)c->length;
}

static uint8_t emit_load(compiler *c, int operand, int32_t offset) {
  return emit(c, (dgl_instruction){.action = DGL_LOAD, .operand = (uint8_t)operand, .offset = offset});
}

static void emit_store(compiler *c, int operand, int32_t offset, uint8_t from) {
  emit(c, (dgl_instruction){.action = DGL_STORE, .operand = (uint8_t)operand, .offset = offset, .a = from});
}

/* Values are made when first read, so a backward program fetches or recomputes only what its slopes need. */
static uint8_t value_of(compiler *c, int i) { // NOLINT(misc-no-recursion): at most DGL_FORMULA_TERMS deep
  if (c->value[i]) return c->value[i];
  const dgl_term *t = &c->formula->term[i];
  if (t->function == DGL_TERM_LOAD) return c->value[i] = emit_load(c, t->arg[0], t->offset);
  int place = i == c->formula->terms - 1 ? Y : t->kept == DGL_TERM_SAVED ? SAVED : t->kept ? BYPRODUCT : -1;
  if (c->backward && place >= 0) return c->value[i] = emit_load(c, c->inputs + place, t->offset);
  dgl_instruction made = {.action = DGL_VALUE, .function = (uint8_t)t->function, .k0 = t->k[0], .k1 = t->k[1]};
  uint8_t *in[] = {&made.a, &made.b, &made.c};
  for (int k = 0; k < DGL_LENGTH(in) && k < t->arity; k++) *in[k] = value_of(c, t->arg[k]);
  c->value[i] = emit(c, made);
  if (t->kept) emit_store(c, c->inputs + place, t->offset, c->value[i]);
  return c->value[i];
}

static uint8_t emit_slope(compiler *c, int i, int k, uint8_t dy) {
  const dgl_term *t = &c->formula->term[i];
  const char *text = slopes[t->function][k];
  if (strcmp(text, "dy") == 0) return dy;
  dgl_instruction made = {
      .action = (uint8_t)(DGL_SLOPE_A + k), .function = (uint8_t)t->function, .dy = dy, .k0 = t->k[0], .k1 = t->k[1]};
  uint8_t *in[] = {&made.a, &made.b, &made.c};
  for (int j = 0; j < DGL_LENGTH(in) && j < t->arity; j++)
    if (mentions(text, "abc"[j])) *in[j] = value_of(c, t->arg[j]);
  if (mentions(text, 'y')) made.y = value_of(c, i);
  return emit(c, made);
}

static void add_to(compiler *c, uint8_t *sum, uint8_t part) {
  *sum = *sum ? emit(c, (dgl_instruction){.action = DGL_VALUE, .function = DGL_FN_add, .a = *sum, .b = part}) : part;
}

/* Reuses each register after its last read, so that a tile's registers stay few enough for the L1 cache. */
static dgl_status finish(compiler *c, dgl_program *program) {
  int last_read[DGL_MAX_INSTRUCTIONS + 1] = {0}, registers = 1;
  uint8_t place[DGL_MAX_INSTRUCTIONS + 1] = {0};
  uint64_t busy = 0;
  for (int i = 0; i < c->length; i++) {
    const dgl_instruction *at = &c->code[i];
    last_read[at->a] = last_read[at->b] = last_read[at->c] = last_read[at->y] = last_read[at->dy] = i;
  }
  for (int i = 0; i < c->length; i++) {
    dgl_instruction *at = &c->code[i];
    if (at->action != DGL_STORE) {
      at->out = place[i + 1] = (uint8_t)__builtin_ctzll(~busy);
      busy |= (uint64_t)1 << at->out;
      registers = DGL_MAX(registers, at->out + 1);
    }
    uint8_t *in[] = {&at->a, &at->b, &at->c, &at->y, &at->dy};
    for (int k = 0; k < DGL_LENGTH(in); k++) {
      if (*in[k] && last_read[*in[k]] == i) busy &= ~((uint64_t)1 << place[*in[k]]);
      *in[k] = place[*in[k]];
    }
  }
  *program =
      (dgl_program){c->length, registers, dgl_arena_copy(c->formula->memory, dgl_instruction, c->code, c->length)};
  return program->code ? DGL_OK : DGL_ENOMEM;
}

static dgl_status compile_backward(const dgl_formula *formula, int inputs, uint32_t wanted, dgl_program *program) {
  compiler c = {formula, inputs, true};
  bool leads_to_wanted[DGL_FORMULA_TERMS] = {false};
  for (int i = 0; i < formula->terms; i++) {
    const dgl_term *t = &formula->term[i];
    if (t->function == DGL_TERM_LOAD) leads_to_wanted[i] = wanted >> t->arg[0] & 1;
    for (int k = 0; k < t->arity; k++) leads_to_wanted[i] |= passes_gradient(t, k) && leads_to_wanted[t->arg[k]];
  }
  uint8_t gradient[DGL_FORMULA_TERMS] = {0};

  for (int i = formula->terms - 1; i >= 0; i--) {
    const dgl_term *t = &formula->term[i];
    if (i == formula->terms - 1) gradient[i] = emit_load(&c, inputs + DY, 0);
    if (!gradient[i]) continue;
    if (t->kept == DGL_TERM_BYPRODUCT) add_to(&c, &gradient[i], emit_load(&c, inputs + BYPRODUCT_GRADIENT, 0));
    if (t->function == DGL_TERM_LOAD) emit_store(&c, inputs + DX + t->arg[0], t->offset, gradient[i]);
    for (int k = 0; k < t->arity; k++)
      if (passes_gradient(t, k) && leads_to_wanted[t->arg[k]])
        add_to(&c, &gradient[t->arg[k]], emit_slope(&c, i, k, gradient[i]));
  }
  return finish(&c, program);
}

static dgl_status compile_forward(dgl_formula *formula, int inputs) {
  compiler c = {formula, inputs, false};
  emit_store(&c, inputs + Y, 0, value_of(&c, formula->terms - 1));
  return finish(&c, &formula->forward);
}

static void list_values(const dgl_call *c, dgl_span *operand) {
  int inputs = c->form->inputs;
  for (int k = 0; k < inputs; k++) operand[k] = c->x[k].at;
  operand[inputs + Y] = c->y.at;
  operand[inputs + SAVED] = c->saved;
  operand[inputs + BYPRODUCT] = c->byproduct;
}

dgl_status dgl_formula_forward(const dgl_call *c) {
  dgl_formula *formula = c->form->formula;
  int inputs = c->form->inputs;
  if (!formula->forward.code) DGL_TRY(compile_forward(formula, inputs));
  dgl_span operand[DGL_MAX_OPERANDS];
  list_values(c, operand);
  return c->device->map(c->device, c->count, &(dgl_map_command){c->y.size, inputs + DY, 0, formula->forward, operand});
}

dgl_status dgl_formula_backward(const dgl_call *c) {
  dgl_formula *formula = c->form->formula;
  int inputs = c->form->inputs;
  dgl_span operand[DGL_MAX_OPERANDS];
  list_values(c, operand);
  operand[inputs + DY] = c->dy.at;
  operand[inputs + BYPRODUCT_GRADIENT] = c->byproduct_gradient;
  uint32_t wanted = 0, add = 0;
  for (int k = 0; k < inputs; k++) {
    operand[inputs + DX + k] = c->dx[k].at;
    wanted |= (uint32_t)dgl_span_exists(&c->dx[k].at) << k;
    add |= (uint32_t)c->dx[k].add << (inputs + DX + k);
  }

  struct dgl_slopes *found = formula->backward;
  while (found && found->wanted != wanted) found = found->next;
  if (!found) {
    struct dgl_slopes made = {.wanted = wanted, .next = formula->backward};
    DGL_TRY(compile_backward(formula, inputs, wanted, &made.program));
    found = dgl_arena_copy(formula->memory, struct dgl_slopes, &made, 1);
    if (!found) return DGL_ENOMEM;
    formula->backward = found;
  }
  return c->device->map(c->device, c->count,
                        &(dgl_map_command){c->y.size, 2 * inputs + DX, add, found->program, operand});
}
