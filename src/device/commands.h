/* The primitives that every device runs, as plain data. They know no operation and no graph.
 *
 * A command works on `count` items: runs of floats in the device's memory, such as one vector of each example. Every
 * `float *` here is a device address. Tables, programs and other arrays are host memory, valid only during the call
 * that submits the command. The items that one command writes never overlap one another, and overlap what it reads
 * only where an item is updated in place. Results do not depend on the number of threads. */
#ifndef DGL_DEVICE_COMMANDS_H
#define DGL_DEVICE_COMMANDS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __CUDACC__
#define DGL_SHARED static __device__ __forceinline__ __attribute__((unused))
#else
#define DGL_SHARED static inline __attribute__((always_inline, unused))
#endif

/* Where the items are: at even steps from `base` (a step of 0 repeats one item), or `offset` floats past the addresses
 * in `table`. Tables let a step read its operands where they lie, with no gather. Items need no alignment. */
typedef struct {
  float *base;
  float *const *table;
  int32_t step, offset;
} dgl_span;

DGL_SHARED float *dgl_item(const dgl_span *s, int64_t i) {
  return s->table ? s->table[i] + s->offset : s->base + i * s->step;
}

DGL_SHARED bool dgl_span_exists(const dgl_span *s) { return s->base || s->table; }

/* ---- map: a program of elementwise functions, run once for each element of each item ---- */

typedef enum {
#define DGL_FUNCTION(name, ...) DGL_FN_##name,
#include "device/functions.def"
  DGL_FUNCTION_COUNT
} dgl_function;

typedef enum {
  DGL_LOAD,    /* out = operand[operand][offset + i] */
  DGL_STORE,   /* operand[operand][offset + i] = a, or += if the operand's bit of `add` is set */
  DGL_VALUE,   /* out = function(a, b, c; k0, k1) */
  DGL_SLOPE_A, /* out = the gradient of a, from a, b, c, the value y and its gradient dy */
  DGL_SLOPE_B,
  DGL_SLOPE_C,
} dgl_action;

enum { DGL_MAX_REGISTERS = 64, DGL_MAX_OPERANDS = 32, DGL_MAX_INSTRUCTIONS = 192 };

/* `out` differs from the registers that the instruction reads. Those that it does not read are 0. */
typedef struct {
  uint8_t action, function, operand;
  uint8_t out, a, b, c, y, dy; /* registers */
  int32_t offset;
  float k0, k1;
} dgl_instruction;

/* A program ends with a store, and what it stores never overlaps what it loads. An operand that it does not use may be
 * absent. */
typedef struct {
  int32_t length, registers;
  const dgl_instruction *code;
} dgl_program;

typedef struct {
  int32_t size, operands; /* elements of each item; length of `operand` */
  uint32_t add;
  dgl_program program;
  const dgl_span *operand;
} dgl_map_command;

/* ---- sum: y[i] (+)= x[first[i]] + ... + x[first[i + 1] - 1], in a fixed order. An empty run gives zeros. Without
 * `first`, y[i] (+)= x[i], which is a gather or a scatter; without x as well, y[i] = 0. ---- */

typedef struct {
  int32_t size;
  bool add;
  const int32_t *first;
  dgl_span x, y;
} dgl_sum_command;

/* ---- walk: over all indices j of `dim`, y[j . y_stride] (+)= scale * x[j . x_stride]. An x_stride of 0 repeats, and a
 * y_stride of 0 sums, so this is transposing, slicing, broadcasting and reducing. Strides may be negative. Apart from
 * such sums, different indices reach different elements of y. ---- */

enum { DGL_WALK_RANK = 8 };

typedef struct {
  int32_t rank, dim[DGL_WALK_RANK], x_stride[DGL_WALK_RANK], y_stride[DGL_WALK_RANK];
  float scale;
  bool add;
  dgl_span x, y;
} dgl_walk_command;

/* ---- product and outer: the items are columns, and each matrix in turn takes the next `count`, at least 1 ---- */

typedef struct {
  float *values; /* element (i, j) is values[i + j * step] */
  int32_t rows, columns, step, count;
} dgl_matrix;

/* A device's own copies of a weight (packed, or in another precision), plain and transposed. The owner starts it
 * zeroed, clears `valid` and `uses` when the values change, and gives `memory` back to the device at the end. */
typedef struct {
  struct {
    void *memory;
    int32_t valid;      /* 0, or the device's name for the layout that `memory` holds */
    int32_t uses, last; /* for the device: products since the last change, and what it learned before that */
    bool flip;          /* for the device too */
  } form[2];
} dgl_prepared;

/* y[i] = A x[i] + addend[i], or with A transposed. The addend may be absent, or y itself. */
typedef struct {
  int32_t matrices;
  bool transposed;
  const dgl_matrix *matrix;
  dgl_prepared *prepared; /* NULL unless there is one matrix and it is a weight */
  dgl_span x, y, addend;
} dgl_product_command;

/* A (+)= the sum of u[i] v[i]'. */
typedef struct {
  int32_t matrices;
  bool add;
  const dgl_matrix *matrix;
  dgl_span u, v;
} dgl_outer_command;

/* ---- row: a kernel of device/rows.def, called once for each item ---- */

typedef enum {
#define DGL_ROW(name) DGL_ROW_##name,
#include "device/rows.def"
  DGL_ROW_COUNT
} dgl_row_kernel;

enum { DGL_ROW_OPERANDS = 8, DGL_ROW_SIZES = 12, DGL_ROW_NUMBERS = 2 };

typedef struct {
  int32_t kernel;
  uint32_t add; /* a bit for each operand */
  int64_t work; /* about how many elements one call touches, to decide on threads */
  int32_t n[DGL_ROW_SIZES];
  float k[DGL_ROW_NUMBERS];
  const int32_t *first, *index; /* optional: item i gets index[first[i]] .. index[first[i + 1] - 1] */
  dgl_span operand[DGL_ROW_OPERANDS];
} dgl_row_command;

/* ---- random: element j of item i is dgl_draw(distribution, key[i], j, k0, k1), of device/draws.h ---- */

typedef enum { DGL_UNIFORM, DGL_NORMAL, DGL_BERNOULLI, DGL_GUMBEL } dgl_distribution;

typedef struct {
  int32_t size, distribution;
  float k0, k1;
  const uint64_t *key;
  dgl_span y;
} dgl_random_command;

/* ---- norm: *total (+)= the sum of squares of all items. `total` is a device address. It is finite whenever the
 * elements are. ---- */

typedef struct {
  int32_t size;
  bool add;
  double *total;
  dgl_span x;
} dgl_norm_command;

/* ---- update: one pass of a rule of device/rules.def. With w = in_scale * value and g = gradient_scale * gradient
 * (0 if the gradient is absent), the rule changes w and its state, and value = out_scale * w. ---- */

typedef enum {
#define DGL_RULE(name, ...) DGL_RULE_##name,
#include "device/rules.def"
  DGL_RULE_COUNT
} dgl_rule;

enum { DGL_RULE_STATES = 3, DGL_RULE_NUMBERS = 8 };

typedef struct {
  int32_t size, rule;
  float in_scale, out_scale, gradient_scale, k[DGL_RULE_NUMBERS];
  dgl_span value, gradient, state[DGL_RULE_STATES];
} dgl_update_command;

#endif
