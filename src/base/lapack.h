/* Dense linear algebra on the host, by OpenBLAS, which is loaded on first use and runs on the calling thread. Matrices
 * are dense, first index fastest. Work space is taken from `scratch` and given back. */
#ifndef DGL_BASE_LAPACK_H
#define DGL_BASE_LAPACK_H

#include "base/arena.h"

/* For each of `count` matrices {n, n}: its inverse, and the logarithm of its determinant. Either may be NULL, and the
 * inverse may overwrite `a`. A singular matrix gives an inverse of NaN and a logarithm of -inf. */
dgl_status dgl_invert(dgl_arena *scratch, int32_t count, int32_t n, const float *a, float *inverse, float *log_det);

/* c = scale A B for each of `count` pairs of matrices {n, n}, where A is a or its transpose, and likewise B. */
dgl_status dgl_multiply_squares(dgl_env *env, int32_t count, int32_t n, float scale, const float *a, bool turn_a,
                                const float *b, bool turn_b, float *c);

/* a {m, n} = u {m, r} diag(s) vt {r, n}, where r is the lesser of m and n and s descends. It destroys `a`. */
dgl_status dgl_svd(dgl_arena *scratch, int32_t m, int32_t n, float *a, float *u, float *s, float *vt);

/* OpenBLAS's version and kernels, or why it cannot be loaded. The text lasts until the next failure. */
const char *dgl_describe_lapack(dgl_env *env);

#endif
