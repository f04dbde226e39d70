/* Shapes: up to seven dimensions, first index fastest, and a batch size kept apart. */
#ifndef DGL_BASE_SHAPE_H
#define DGL_BASE_SHAPE_H

#include "base/env.h"

enum { DGL_MAX_RANK = 7 };
#define DGL_MAX_ELEMENTS INT32_MAX /* of one tensor, batch included */

/* Dimensions past the rank hold 1, so that code may read any of them. */
typedef struct {
  int32_t rank, dim[DGL_MAX_RANK], batch;
} dgl_shape;

typedef struct {
  char s[112];
} dgl_shape_string;

static inline dgl_shape dgl_vector_shape(int32_t n) { return (dgl_shape){1, {n, 1, 1, 1, 1, 1, 1}, 1}; }
static inline dgl_shape dgl_matrix_shape(int32_t m, int32_t n) { return (dgl_shape){2, {m, n, 1, 1, 1, 1, 1}, 1}; }

/* The product of the dimensions from..to-1, counted from 0. The shape must have passed dgl_shape_check. */
static inline int32_t dgl_shape_span(const dgl_shape *s, int from, int to) {
  int32_t n = 1;
  for (int d = from; d < to; d++) n *= s->dim[d];
  return n;
}

/* The elements of one batch element, and of all. */
static inline int32_t dgl_shape_size(const dgl_shape *s) { return dgl_shape_span(s, 0, s->rank); }
static inline int32_t dgl_shape_total(const dgl_shape *s) { return dgl_shape_size(s) * s->batch; }

/* Fails unless every size is positive and the total is within DGL_MAX_ELEMENTS. */
dgl_status dgl_shape_check(dgl_env *env, const dgl_shape *s);

/* The rank without trailing dimensions of size 1; at least 1. */
int dgl_shape_true_rank(const dgl_shape *s);

/* Whether the dimensions agree. Trailing ones of size 1 and the batch do not count. */
bool dgl_shape_fits(const dgl_shape *a, const dgl_shape *b);

/* Sets or removes dimension d, counted from 0. */
void dgl_shape_set(dgl_shape *s, int d, int32_t size);
void dgl_shape_drop(dgl_shape *s, int d);

/* "{3, 4}" or "{3, 4, batch = 8}", as a script writes it. */
dgl_shape_string dgl_shape_text(const dgl_shape *s);

#endif
