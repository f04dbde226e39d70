/* An operation is one row of a table. It either has a forward and a backward that call the device's primitives, or
 * expands into other operations. The Lua function, its argument checks and its batching are all read off the row. */
#ifndef DGL_OPS_OP_H
#define DGL_OPS_OP_H

#include "base/shape.h"
#include "device/device.h"

typedef struct dgl_op dgl_op;
typedef struct dgl_builder dgl_builder;
typedef struct dgl_formula dgl_formula;

typedef uint32_t dgl_id; /* a node of a graph; 0 is none */

/* What varies from example to example without splitting a batch: labels, word ids, positions. They count from 0. There
 * is one list, or one for each batch element; list i is at[first[i]] .. at[first[i + 1] - 1]. */
typedef struct {
  int32_t lists;
  const int32_t *first, *at;
} dgl_indices;

/* One use of an operation. The attributes are its other arguments in order, as the script wrote them: one number each,
 * or DGL_SHAPE_ATTRS for a shape or a list of integers. */
typedef struct {
  const dgl_op *op;
  int32_t inputs, attrs;
  const dgl_id *x;
  const double *attr;
  dgl_indices indices;
  dgl_device *device; /* where it runs if it has no operands; NULL for the default */
} dgl_request;

enum { DGL_SHAPE_ATTRS = DGL_MAX_RANK + 2, DGL_MAX_ATTRS = 4 * DGL_SHAPE_ATTRS };

dgl_shape dgl_shape_from_attrs(const double *attr);
void dgl_shape_to_attrs(const dgl_shape *shape, double *attr);

/* An operation on given shapes and attributes. The shape rule completes it once, and all such nodes share it.
 *
 * A step runs over items. By default a node has one item for each batch element, and nodes batch together when their
 * attributes and dimensions are equal. A rule that sets `columns` cuts each batch element into that many items. Nodes
 * then batch when their attributes, item sizes and `n` are equal, and the step must not look at their shapes. */
typedef struct {
  const dgl_op *op;
  dgl_env *env;
  int32_t inputs;
  const dgl_shape *x;
  const double *attr;
  int32_t terms;   /* DGL_LIST: how many operands x[0] stands for */
  int32_t indices; /* DGL_COUNTED: the length of each index list */
  bool weighted;   /* DGL_WEIGHTED: x[0] is a parameter */

  /* Set by the rule. */
  dgl_shape y; /* starts as x[0]. The engine sets the batch, unless the row has DGL_OWN_BATCH or DGL_WHOLE */
  int32_t columns;
  uint32_t shared;     /* the operands that are not cut into columns: every column gets all of them */
  int32_t index_limit; /* indices must be below it */
  int32_t saved;       /* floats for each item that forward keeps for backward */
  int32_t n[4];        /* for the operation's own use */
  const char *title;   /* if it is not the row's name */
  bool extends;        /* y is one item that starts with x[0]. The engine sees to that part, and forward gets no x[0] */
  bool expand;         /* use the row's `expand` for these shapes */

  dgl_formula *formula; /* DGL_ELEMENTWISE: set by the rule through dgl_use_function or dgl_use_window */
  dgl_arena *memory;    /* lives as long as the form */
} dgl_form;

typedef struct {
  dgl_span at;  /* for a gradient that is not wanted, it does not exist */
  int32_t size; /* floats in each item; 0 if that varies */
  bool add;     /* a gradient that must be added to, not set */
} dgl_operand;

enum { DGL_TALLEST_STACK = 8 };

typedef struct {
  float *values;
  dgl_prepared *prepared;
} dgl_weight;

/* One step: an operation on `count` items of any number of nodes. */
typedef struct {
  dgl_device *device;
  dgl_arena *scratch, *temporary; /* host and device memory, until the step ends */
  dgl_device *source;             /* DGL_MOVES: the device that x is on, and its temporary memory */
  dgl_arena *source_temporary;
  const dgl_form *form;
  int32_t count;
  const dgl_operand *x, *dx;
  dgl_operand y, dy;
  dgl_span saved;
  dgl_span byproduct, byproduct_gradient; /* a formula's second result */
  const int32_t *first, *index;           /* item i has the indices index[first[i]] .. index[first[i + 1] - 1] */
  const int32_t *run;                     /* DGL_LIST: item i has the items run[i] .. run[i + 1] - 1 of x[0] */
  const uint64_t *key;                    /* DGL_RANDOM: one for each item */
  const dgl_form *const *forms;           /* DGL_RAGGED: one for each item */
  const dgl_weight *weight;               /* when weighted: x[0] is these, of equal height, on top of one another */
  int32_t weights;
  float weight_scale; /* DGL_ENTRIES: the true values of x[0] are this times the stored ones */
} dgl_call;

enum {
  DGL_ELEMENTWISE = 1 << 0, /* a formula, which fuses with its neighbours and needs no forward or backward */
  DGL_OWN_BATCH = 1 << 1,   /* the rule sets the result's batch size */
  DGL_WHOLE = 1 << 2,       /* the same, and an item is a whole node with all its batch elements */
  DGL_LIST = 1 << 3,        /* operands of one shape, seen as one; lists of any length batch together */
  DGL_RAGGED = 1 << 4,      /* nodes batch whatever their shapes, if attributes and `n` are equal */
  DGL_COUNTED = 1 << 5,     /* the rule needs to know how many indices there are */
  DGL_RANDOM = 1 << 6,      /* each node gets a key */
  DGL_WEIGHTED = 1 << 7, /* if x[0] is a parameter, it is shared by the step, and `backward` sees no other x, nor y */
  DGL_ENTRIES = 1 << 8,  /* x[0] is a lookup, and only the indexed entries are read */
  DGL_MOVES = 1 << 9,    /* the result is on the device of the first attribute */
  DGL_MINUS_INFINITY = 1 << 10, /* it gives -inf for probability 0, which check_validity accepts */
  DGL_FOREIGN = 1 << 11,        /* it runs the script's code, so equal nodes may not be equal */
};

struct dgl_op {
  const char *name; /* rows of one name are overloads: the first whose arguments fit is used */
  const char *args; /* see ops/catalog.h */
  const char *help; /* NULL for an operation that only other operations use */
  uint32_t flags;
  dgl_status (*shape)(dgl_form *f);
  dgl_status (*check)(const dgl_form *f, const dgl_indices *indices); /* beyond index_limit, for each node */
  dgl_id (*expand)(dgl_builder *b, const dgl_request *r);             /* alone, or when the rule asks */
  dgl_status (*forward)(const dgl_call *c);
  dgl_status (*backward)(const dgl_call *c);
  dgl_status (*backward_weight)(const dgl_call *c); /* dx[0], once for all uses of a weight, from its rows of dy */

  /* Bits for operands. By default `backward` sets or adds the whole of each item of dx, and no two items coincide.
   * Operands past the 32nd follow the 32nd. */
  uint32_t blocks;   /* gets no gradient */
  uint32_t passes;   /* its gradient is dy itself, which the engine sees to */
  uint32_t sparse;   /* backward adds to a part of each item */
  uint32_t scatters; /* the same, and items may coincide: backward uses dgl_scatter or dgl_group */

  dgl_function function;                      /* for dgl_elementwise_shape */
  dgl_walk_command (*walk)(const dgl_form *); /* for dgl_walk_forward and dgl_walk_backward */
};

#define DGL_ALL UINT32_MAX
static inline bool dgl_bit(uint32_t bits, int k) { return bits >> DGL_MIN(k, 31) & 1; }

#define dgl_reject(f, ...) dgl_fail((f)->env, DGL_EARG, __VA_ARGS__)

#endif
