/* Types, kinds and signatures: all that equal nodes have in common, worked out once and kept from graph to graph.
 * Recording a node is then one hash lookup, with no shape rule and no signature to compute. */
#ifndef DGL_GRAPH_KIND_H
#define DGL_GRAPH_KIND_H

#include "base/intern.h"
#include "graph/context.h"
#include "ops/op.h"

/* A shape on a device. A parameter's type is its own, which keeps products with different weights apart. */
typedef struct dgl_type {
  dgl_shape shape;
  int32_t size, total; /* floats in one batch element, and in all */
  dgl_device *device;
  uint64_t parameter;           /* an id, or 0 */
  const struct dgl_type *plain; /* the same without the parameter */
  bool factored;                /* it is a factored parameter's */
} dgl_type;

/* Nodes of one signature can run as one step. It holds the row, the device, every attribute, and the operands' sizes
 * or shapes, and is compared in full. */
typedef struct {
  const struct dgl_kind *kind; /* the first that had it */
  uint64_t cell;               /* for a fused group of a block, the id of the block's first weight; else 0 */
  bool one_item;               /* each of its kinds has one item, of the same size */
  uint32_t tally;              /* where a graph last counted its steps; checked before use */
  uint32_t slot;               /* the scheduler's */
} dgl_signature;

/* An operation, its attributes and its operands' types. */
typedef struct dgl_kind {
  const dgl_type *type;
  dgl_signature *signature;
  uint32_t flags;   /* the row's, less DGL_WEIGHTED unless the operand is a weight */
  uint32_t reach;   /* bits for the operands that get a gradient */
  int32_t inputs;   /* of a node; the form sees a list as one */
  int32_t attrs;    /* how many the form has */
  int32_t items;    /* of a node: its columns times its batch */
  int32_t columns;  /* at least 1 */
  int32_t size;     /* floats in an item of the result */
  size_t floats;    /* that a node takes: its value, then what it saves */
  uint32_t partial; /* bits for the operands whose gradient a step writes only in part */
  bool indexed;
  bool copies;           /* the result is its operand's data, as that of a reshape is */
  bool has_byproduct;    /* a node also computes the one before it */
  const int32_t *x_size; /* floats in an item of each operand */
  dgl_form form;
} dgl_kind;

/* A cache in front of the table, for requests with few operands and at most one attribute and one index. */
enum { DGL_RECENT_INPUTS = 3, DGL_RECENT_BITS = 10 };

typedef struct {
  uintptr_t op, x0, x1, x2;
  uint64_t attr;
  const dgl_kind *kind;
} dgl_recent;

typedef struct dgl_kinds {
  dgl_intern_table table;
  dgl_arena_mark retired; /* below this, its arena holds kinds that no lookup finds, but that nodes still use */
  size_t retired_bytes;
  dgl_intern_table templates; /* lasting ones, which point to kinds and to parameters without retaining them */
  dgl_recent recent[1 << DGL_RECENT_BITS];
  const dgl_op *add, *matmul, *transpose, *transposed_matmul, *lookup, *identity, *constant, *concatenate, *pick_range;
} dgl_kinds;

enum {
  DGL_KEY_TYPE,
  DGL_KEY_SOURCE,
  DGL_KEY_SIGNATURE,
  DGL_KEY_FUSED,
  DGL_KEY_FACTORED,
  DGL_KEY_STACK
}; /* a kind's key starts with its row */

dgl_status dgl_kinds_open(dgl_context *context);
void dgl_kinds_close(dgl_context *context);

/* The kind of a node that has a value from the start: an input, or with an id, a parameter. */
dgl_status dgl_source_kind(dgl_context *context, const dgl_op *op, const dgl_shape *shape, dgl_device *device,
                           uint64_t parameter, const dgl_kind **kind);

/* The kind `product` with a type of its own, by which a matmul knows to expand into one for each factor. */
dgl_status dgl_factored_kind(dgl_context *context, const dgl_kind *product, const dgl_kind **kind);

/* The kind of weights of one shape on top of one another. Its type is that of a parameter of its own. */
dgl_status dgl_stack_kind(dgl_context *context, const dgl_type *const *weight, int32_t count, const dgl_kind **kind);

/* Makes the kind for a key that was not found. `x` has a type for each operand, or for a list, one. */
dgl_status dgl_kind_new(dgl_context *context, dgl_key key, const dgl_request *r, const dgl_type *const *x,
                        const dgl_kind **kind);

/* The same for a fused group: `form` has its operands, result and formula. Groups of different `family` never batch. */
dgl_status dgl_fused_kind_new(dgl_context *context, dgl_key key, const dgl_form *form, dgl_device *device,
                              uint64_t family, const dgl_kind **kind);

static inline dgl_status dgl_mixed_devices(const dgl_device *a, const dgl_device *b) {
  return dgl_fail(a->env, DGL_EARG, "the operands are on %s and %s; move one with dgl.to_device", a->name, b->name);
}

#endif
