/* Sums over elements, dimensions and the batch. */
#include "ops/call.h"

/* n[0] has a bit for each dimension that is summed, and the batch's follows them. */
enum { ALL_DIMENSIONS = (1 << DGL_MAX_RANK) - 1, THE_BATCH = 1 << DGL_MAX_RANK };

static dgl_status sum_over(dgl_form *f, int32_t summed) {
  f->n[0] = summed;
  for (int d = DGL_MAX_RANK - 1; d >= 0; d--)
    if (summed >> d & 1) dgl_shape_drop(&f->y, d);
  if (summed & THE_BATCH) f->y.batch = 1;
  return DGL_OK;
}

static dgl_status sum_elems_shape(dgl_form *f) { return sum_over(f, ALL_DIMENSIONS); }
static dgl_status sum_batches_shape(dgl_form *f) { return sum_over(f, THE_BATCH); }

static dgl_status sum_dim_shape(dgl_form *f) {
  dgl_shape dims = dgl_shape_from_attrs(f->attr);
  int32_t summed = f->attr[DGL_SHAPE_ATTRS] != 0 ? THE_BATCH : 0;
  if (dims.batch) return dgl_reject(f, "dims has no field `batch`; give true as the next argument");
  for (int i = 0; i < dims.rank; i++) {
    int d = dims.dim[i];
    if (d > DGL_MAX_RANK) return dgl_reject(f, "dimension %d is past the limit of %d", d, DGL_MAX_RANK);
    if (summed >> (d - 1) & 1) return dgl_reject(f, "dimension %d is listed twice", d);
    summed |= 1 << (d - 1);
  }
  return sum_over(f, summed);
}

static dgl_walk_command sum_walk(const dgl_form *f) {
  dgl_shape kept = f->x[0];
  for (int d = 0; d < kept.rank; d++)
    if (f->n[0] >> d & 1) kept.dim[d] = 1;
  kept.batch = f->y.batch;
  return dgl_plain_walk(&f->x[0], &f->x[0], &kept, f->op->flags & DGL_WHOLE);
}

#define SUMS .walk = sum_walk, .forward = dgl_walk_forward, .backward = dgl_walk_backward

/* clang-format off */
const dgl_op dgl_reduce_ops[] = {
  {.name = "sum_elems", .args = "x:expr", .help = "The sum of the elements.", .shape = sum_elems_shape, SUMS},
  {.name = "sum_batches", .args = "x:expr", .help = "The sum over the batch.",
   .flags = DGL_WHOLE, .shape = sum_batches_shape, SUMS},
  {.name = "sum_dim", .args = "x:expr dims:ints batch:bool=false",
   .help = "The sum over `dims`, which are dropped, and over the batch if `batch` is true.",
   .flags = DGL_WHOLE, .shape = sum_dim_shape, SUMS},
  {0},
};
/* clang-format on */
