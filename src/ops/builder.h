/* How an operation expands into others. After the first failure every call does nothing and gives node 0, whose shape
 * is {1}, so an expansion reads like a formula and checks nothing on the way. */
#ifndef DGL_OPS_BUILDER_H
#define DGL_OPS_BUILDER_H

#include "ops/catalog.h"

struct dgl_builder {
  dgl_env *env;
  const dgl_catalog *catalog;
  dgl_arena *scratch; /* host memory until the expansion ends */
  dgl_status status;
  bool inference;
  dgl_id (*add)(dgl_builder *b, const dgl_request *r);
  const dgl_shape *(*shape)(const dgl_builder *b, dgl_id x);
};

/* The arguments of a row, in its order: nodes and numbers in `value`, and the other types in fields of their own. Those
 * left off the end take their defaults, and node 0 leaves out an optional operand. */
typedef struct {
  const double *value;
  int values;
  const dgl_shape *shape; /* one for each `shape` or `ints` */
  const dgl_id *list;
  int32_t length;
  const dgl_indices *indices;
} dgl_parts;

/* Adds a node of the first row of that name. */
dgl_id dgl_build(dgl_builder *b, const char *name, const dgl_parts *parts);

#define DGL_VALUES(...) .value = (const double[]){__VA_ARGS__}, .values = DGL_LENGTH(((const double[]){__VA_ARGS__}))

/* dgl_make(b, "pick_range", x, 1, 3); dgl_make_shaped(b, "reshape", shape, x); dgl_make_indexed(b, "pick", &i, x). */
#define dgl_make(b, name, ...) dgl_build(b, name, &(dgl_parts){DGL_VALUES(__VA_ARGS__)})
#define dgl_make_shaped(b, name, given, ...)                                                                           \
  dgl_build(b, name, &(dgl_parts){DGL_VALUES(__VA_ARGS__), .shape = (const dgl_shape[]){given}})
#define dgl_make_indexed(b, name, given, ...)                                                                          \
  dgl_build(b, name, &(dgl_parts){DGL_VALUES(__VA_ARGS__), .indices = (given)})

/* Fails the expansion, unless it has failed already. Gives node 0. */
#define dgl_refuse(b, ...)                                                                                             \
  ((b)->status == DGL_OK ? (b)->status = dgl_fail((b)->env, DGL_EARG, __VA_ARGS__) : 0, (dgl_id)0)

static inline dgl_shape dgl_shape_of(const dgl_builder *b, dgl_id x) { return *b->shape(b, x); }

/* The row `name` with dimension d (from 1) of x brought to the front for it, and put back afterwards. */
dgl_id dgl_along(dgl_builder *b, const char *name, dgl_id x, int d);

/* x with dimensions 1 and d exchanged. */
dgl_id dgl_swap_with_first(dgl_builder *b, dgl_id x, int d);

#endif
