/* What DGL_RAGGED rows share. Their items are matrices with equally many rows and any number of columns. */
#ifndef DGL_OPS_RAGGED_H
#define DGL_OPS_RAGGED_H

#include "ops/call.h"

/* The columns of operand k in item i. */
static inline int32_t dgl_width(const dgl_call *c, int32_t i, int k) { return c->forms[i]->x[k].dim[1]; }

/* The columns of operand k in all items, each counted `times` times. Fails if that is too many for one command. */
dgl_status dgl_count_columns(const dgl_call *c, int k, int32_t times, int32_t *count);

/* Cuts each item into runs of `rows` floats, one for each column of operand k. */
dgl_status dgl_list_columns(const dgl_call *c, int k, int32_t rows, dgl_span *items);

/* Gives item j of a command of `count` items the one index index[j]. */
dgl_status dgl_one_index_each(const dgl_call *c, int32_t count, const int32_t *index, dgl_row_command *command);

/* Temporary memory, `floats(c, i)` for item i. */
dgl_status dgl_ragged_temporary(const dgl_call *c, size_t (*floats)(const dgl_call *c, int32_t i), dgl_span *items);

/* Items that never coincide, for one command to add operand k's gradient to: those of dx[k] if they will do, and
 * otherwise zeros in temporary memory, which dgl_close_gradient then adds to dx[k]. */
dgl_status dgl_open_gradient(const dgl_call *c, int k, dgl_span *items);
dgl_status dgl_open_blank_gradient(const dgl_call *c, int k, dgl_span *items); /* always the zeros */
dgl_status dgl_close_gradient(const dgl_call *c, int k, dgl_span items);

#endif
