/* Factored parameters. A matrix {m, n} may hold no values of its own, and stand for the product of two other
 * parameters, B {m, r} and C {r, n}. Those then have the gradients, and take the trainer's steps. */
#ifndef DGL_GRAPH_FACTORS_H
#define DGL_GRAPH_FACTORS_H

#include "graph/parameter.h"

enum { DGL_FACTORS = 2 };

static inline bool dgl_is_factored(const dgl_parameter *p) { return p->factor[0] != NULL; }

/* r, or 0 for a plain parameter. */
static inline int32_t dgl_rank_of(const dgl_parameter *p) {
  return dgl_is_factored(p) ? p->factor[1]->shape.dim[0] : 0;
}

/* The pieces of a parameter are those that hold values: its factors, or else itself. NULL past the last. */
static inline dgl_parameter *dgl_piece(dgl_parameter *p, int k) {
  return !dgl_is_factored(p) ? (k ? NULL : p) : k < DGL_FACTORS ? p->factor[k] : NULL;
}

/* Declares `piece`, and runs the next statement for each. */
#define DGL_EACH_PIECE(piece, p)                                                                                       \
  for (dgl_parameter *piece = dgl_piece(p, 0); piece; piece = piece == (p)->factor[0] ? (p)->factor[1] : NULL)

/* Whether all its pieces are. */
bool dgl_is_frozen(dgl_parameter *p);

/* Fails for a factored parameter, saying that only its factors have `what`. */
dgl_status dgl_check_plain(const dgl_parameter *p, const char *what);

/* B C, in new memory on the parameter's device, which the caller releases. */
dgl_status dgl_multiply_factors(dgl_parameter *p, float **product);

/* ---- Changing the rank, in steps, so that many parameters can change together or not at all ---- */

/* Makes room for new pieces, unless the parameter has this rank already. Their values are undefined. */
dgl_status dgl_plan_rank(dgl_parameter *p, int32_t rank);
static inline bool dgl_has_plan(const dgl_parameter *p) { return p->planned.values || p->planned.factor[0]; }

/* As dgl_piece, once the plan is carried out. */
dgl_parameter *dgl_planned_piece(dgl_parameter *p, int k);

/* These do nothing without a plan. Before the first, the graphs that use the old pieces must have been outdated. */
void dgl_carry_out_plan(dgl_parameter *p);
void dgl_drop_plan(dgl_parameter *p);

/* All those steps, to rank 0. */
dgl_status dgl_make_plain(dgl_parameter *p);

#endif
