/* Formulas: what an elementwise node computes, whether it is one operation or a fused group. A formula is compiled into
 * the device's programs: one for its value, and one for each set of gradients that is asked of it. */
#ifndef DGL_OPS_FORMULA_H
#define DGL_OPS_FORMULA_H

#include "ops/op.h"

/* Bounds under which both programs always fit the device's limits. */
enum { DGL_FORMULA_OPERANDS = (DGL_MAX_OPERANDS - 2) / 2, DGL_FORMULA_FUNCTIONS = 20 };
enum { DGL_FORMULA_TERMS = DGL_FORMULA_OPERANDS + DGL_FORMULA_FUNCTIONS, DGL_TERM_LOAD = -1 };

/* A function of earlier terms, or the run of operand arg[0] that starts at `offset`. It has no padding, so it can go
 * into a key as bytes. */
typedef struct {
  int32_t function, arity, arg[3], offset;
  float k[2];
} dgl_term;

struct dgl_formula {
  int32_t terms; /* the last is the result */
  dgl_term *term;
  dgl_arena *memory;
  dgl_program forward;
  struct dgl_slopes *backward;
};

/* In a shape rule: the result is a function of all the operands, or the part of each item of x[0] from `offset`. */
dgl_status dgl_use_function(dgl_form *f, dgl_function function, double k0, double k1);
dgl_status dgl_use_window(dgl_form *f, int32_t offset);

dgl_formula *dgl_formula_new(dgl_arena *memory, const dgl_term *term, int32_t terms);

/* Bits for the operands that a gradient reaches. */
uint32_t dgl_formula_reach(const dgl_formula *formula);

/* Whether the gradient covers all of an operand whose items hold `size` floats, when the result's hold `y_size`. */
bool dgl_formula_covers(const dgl_formula *formula, int operand, int32_t size, int32_t y_size);

dgl_status dgl_formula_forward(const dgl_call *c);
dgl_status dgl_formula_backward(const dgl_call *c);

#endif
