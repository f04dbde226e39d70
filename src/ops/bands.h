/* Row kernels over wide items. One call is one thread's work, or one block's on a GPU, so such an item is cut into
 * bands. The cuts depend on nothing but the width. */
#ifndef DGL_OPS_BANDS_H
#define DGL_OPS_BANDS_H

#include "ops/call.h"

enum { DGL_BAND = 1024 };

/* As dgl_run_rows, for a kernel that finds its width with dgl_row_width, and whose items are n[0] wide. For each band,
 * the operands start as far into their items as it does, except those with a bit in `fixed`. */
dgl_status dgl_run_bands_of(const dgl_call *c, dgl_row_command command, int32_t band, uint32_t fixed,
                            const dgl_operand *operand, int operands);

static inline dgl_status dgl_run_bands(const dgl_call *c, dgl_row_command command, uint32_t fixed,
                                       const dgl_operand *operand, int operands) {
  return dgl_run_bands_of(c, command, DGL_BAND, fixed, operand, operands);
}

/* The same where the last operand is one number for each item: the sum of what the kernel makes of its bands. */
dgl_status dgl_sum_bands(const dgl_call *c, dgl_row_command command, uint32_t fixed, const dgl_operand *operand,
                         int operands);

/* For items of n[1] slices of n[0] elements, where those and n[2] are the form's, and k[0] is `number`. */
#define dgl_over_slices(c, name, number, ...)                                                                          \
  dgl_run_bands(c,                                                                                                     \
                (dgl_row_command){.kernel = DGL_ROW_##name,                                                            \
                                  .work = (c)->x[0].size,                                                              \
                                  .n = {(c)->form->n[0], (c)->form->n[1], (c)->form->n[2]},                            \
                                  .k = {number}},                                                                      \
                0, (const dgl_operand[]){__VA_ARGS__}, DGL_LENGTH(((const dgl_operand[]){__VA_ARGS__})))

/* In a shape rule: makes the dimensions first..end-1 of x[0] count the slices, and the later ones the columns. */
static inline void dgl_cut_into_slices(dgl_form *f, int first, int end) {
  f->n[0] = dgl_shape_span(&f->x[0], 0, first);
  f->n[1] = dgl_shape_span(&f->x[0], first, end);
  f->columns = dgl_shape_span(&f->x[0], end, DGL_MAX_RANK);
}

#endif
