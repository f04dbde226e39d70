/* The geometry of a window that slides along a dimension, as convolutions and pooling share it. */
#ifndef DGL_OPS_SLIDING_H
#define DGL_OPS_SLIDING_H

#include "ops/builder.h"

typedef struct {
  int32_t size, window, stride;
  int32_t places;          /* where the window stops: the size of the result */
  int32_t before, padding; /* cells added at the start, and in all */
} dgl_sliding;

/* The sizes must have passed dgl_slide_along. */
static inline dgl_sliding dgl_sliding_of(int32_t size, int32_t window, int32_t stride, bool valid) {
  int32_t places = (size - (valid ? window : 1)) / stride + 1;
  int32_t padding = DGL_MAX(0, (places - 1) * stride - size + window);
  return (dgl_sliding){size, window, stride, places, padding / 2, padding};
}

/* In a shape rule: checks a window against dimension d (from 0) of x[0], and sets that dimension of the result. `noun`
 * is what the script calls the window. */
static inline dgl_status dgl_slide_along(dgl_form *f, int d, const char *noun, int32_t window, int32_t stride,
                                         bool valid) {
  int32_t size = f->x[0].dim[d];
  if (stride < 1) return dgl_reject(f, "the stride must be at least 1, got %d", stride);
  if (window < 1 || window > (valid ? size : INT32_MAX - size))
    return dgl_reject(f, "a %s of %d %s does not fit in %s", noun, window, d ? "columns" : "rows",
                      dgl_shape_text(&f->x[0]).s);
  dgl_shape_set(&f->y, d, dgl_sliding_of(size, window, stride, valid).places);
  return DGL_OK;
}

/* Reads an `ints` argument that must be {rows, columns}. */
static inline dgl_status dgl_read_pair(dgl_form *f, const char *name, const double *attr, dgl_shape *pair) {
  *pair = dgl_shape_from_attrs(attr);
  return pair->rank == 2 && !pair->batch ? DGL_OK : dgl_reject(f, "%s must be two numbers, {rows, columns}", name);
}

/* Windows slide over an image {H, W, C} of many channels as {C, H, W}, where a cell's channels fill vectors. Between
 * one such operation and the next, the planner cancels the two transpositions. */
enum { DGL_MANY_CHANNELS = 4 };

static inline dgl_id dgl_channels_first(dgl_builder *b, dgl_id x) {
  return dgl_make_shaped(b, "transpose", ((dgl_shape){3, {3, 1, 2}}), x);
}

static inline dgl_id dgl_channels_last(dgl_builder *b, dgl_id x) {
  return dgl_make_shaped(b, "transpose", ((dgl_shape){3, {2, 3, 1}}), x);
}

#endif
