/* Formulas: what an elementwise node computes, whether it is one operation or a fused group. A formula is compiled into
 * the device's programs: one for its value, and one for each set of gradients that is asked of it. */
#ifndef DGL_OPS_FORMULA_H
#define DGL_OPS_FORMULA_H

#include "ops/op.h"

/* Bounds under which both programs always fit the device's limits. */
enum { DGL_FORMULA_OPERANDS = (DGL_MAX_OPERANDS - 5) / 2, DGL_FORMULA_FUNCTIONS = 20 };
enum { DGL_FORMULA_TERMS = DGL_FORMULA_OPERANDS + DGL_FORMULA_FUNCTIONS, DGL_TERM_LOAD = -1 };

/* Where a term's value goes, if it outlives the forward pass without being the result. */
enum { DGL_TERM_SAVED = 1, DGL_TERM_BYPRODUCT };

/* A function of earlier terms, or the run of operand arg[0] that starts at `offset`. It has no padding, so it can go
 * into a key as bytes. */
typedef struct {
  int32_t function, arity, arg[3], offset, kept;
  float k[2];
} dgl_term;

struct dgl_formula {
  int32_t terms; /* the last is the result */
  dgl_term *term;
  int32_t byproduct;       /* a term that is a second result, or 0 */
  uint32_t backward_reads; /* bits for the operands whose values some slope needs */
  dgl_arena *memory;
  dgl_program forward;
  struct dgl_slopes *backward;
};

/* In a shape rule: the result is a function of all the operands, or the part of each item of x[0] from `offset`. */
dgl_status dgl_use_function(dgl_form *f, dgl_function function, double k0, double k1);
dgl_status dgl_use_window(dgl_form *f, int32_t offset);

dgl_formula *dgl_formula_new(dgl_arena *memory, const dgl_term *term, int32_t terms);

/* Marks the terms that cost more to compute again than to save, each `size` floats after the last. Returns the floats
 * that they take. */
int32_t dgl_save_terms(dgl_term *term, int32_t terms, int32_t size);

/* Whether the gradient of the result passes through the byproduct. */
bool dgl_formula_passes_byproduct(const dgl_formula *formula);

/* Bits for the operands that a gradient reaches. */
uint32_t dgl_formula_reach(const dgl_formula *formula);

/* Whether the gradient covers all of an operand whose items hold `size` floats, when the result's hold `y_size`. */
bool dgl_formula_covers(const dgl_formula *formula, int operand, int32_t size, int32_t y_size);

dgl_status dgl_formula_forward(const dgl_call *c);
dgl_status dgl_formula_backward(const dgl_call *c);

#endif
