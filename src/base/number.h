/* Numbers as text, the same in every locale, and the ranges that settings must lie in. */
#ifndef DGL_BASE_NUMBER_H
#define DGL_BASE_NUMBER_H

#include <float.h>

#include "base/env.h"

typedef struct {
  char s[32];
} dgl_number_string;

/* printf's %g, with up to 17 significant digits. */
dgl_number_string dgl_number_text(double x, int digits);

/* printf's %+.8e, which is exact for a float32. */
dgl_number_string dgl_float_text(float x);

/* Whether all `length` bytes of the text, which a NUL or a blank follows, are one number. */
bool dgl_parse_number(const char *text, size_t length, double *x);

/* Each is within float32, which is what devices compute with, and leaves out NaN. */
typedef enum { DGL_FINITE, DGL_NOT_NEGATIVE, DGL_POSITIVE, DGL_AT_LEAST_ONE, DGL_BELOW_ONE, DGL_UP_TO_ONE } dgl_range;

dgl_status dgl_check_range(dgl_env *env, const char *name, double x, dgl_range range);

#endif
