/* What the forward and backward functions of many operations share: short ways to issue commands. */
#ifndef DGL_OPS_CALL_H
#define DGL_OPS_CALL_H

#include "ops/op.h"

enum {
  DGL_THIN = 16,          /* a run of fewer floats costs less to move than to list */
  DGL_MANY_COLUMNS = 256, /* a node with more is worth commands of its own */
};

static inline bool dgl_wanted(const dgl_operand *gradient) { return dgl_span_exists(&gradient->at); }

/* Device memory until the step ends. NULL on failure. */
static inline float *dgl_temporary(const dgl_call *c, size_t floats) {
  return dgl_arena_take(c->temporary, floats * sizeof(float), DGL_ALIGNMENT);
}

/* Such memory for each item, aligned as far as its size is. */
dgl_status dgl_room_for_each(const dgl_call *c, int64_t bytes, dgl_operand *room);

/* to[i] = from[i], or += if `to.add`, over items of `to.size` floats. */
static inline dgl_status dgl_copy(const dgl_call *c, int32_t count, dgl_operand to, dgl_span from) {
  return c->device->sum(c->device, count, &(dgl_sum_command){.size = to.size, .add = to.add, .x = from, .y = to.at});
}

static inline dgl_status dgl_zero(dgl_device *device, int32_t count, dgl_span items, int32_t size) {
  return device->sum(device, count, &(dgl_sum_command){.size = size, .y = items});
}

/* Items sorted by address: group g is the address at[g], and the items order[first[g]] .. order[first[g + 1] - 1].
 * Groups and their items keep the order of first appearance. `order` is NULL if that leaves every item in place. */
typedef struct {
  int32_t count;
  dgl_span at;
  const int32_t *first, *order;
} dgl_groups;

dgl_status dgl_group(const dgl_call *c, int32_t count, dgl_span items, dgl_groups *groups);

/* Puts the items of a span in a group's order. */
dgl_status dgl_reorder(const dgl_call *c, int32_t count, const int32_t *order, dgl_span *items);

/* to[i] += from[i], where items of `to` may coincide. They are summed in a fixed order, so that runs repeat. */
dgl_status dgl_scatter(const dgl_call *c, int32_t count, dgl_span to, dgl_span from, int32_t size);

/* The route through the host, for what is too rare to have a kernel: `fetch` gives an operand's items one after another
 * in scratch memory, and `deliver` sets or adds them from there. Each fetch waits for the device. */
dgl_status dgl_fetch(const dgl_call *c, dgl_operand from, float **on_host);
dgl_status dgl_deliver(const dgl_call *c, dgl_operand to, const float *on_host);
dgl_status dgl_upload_items(const dgl_call *c, const float *on_host, int32_t size, dgl_span *items); /* temporary */

/* Runs a row kernel on each item, with the step's indices. `n` holds the kernel's sizes, the first of which is taken
 * as the work of one item. */
dgl_status dgl_run_rows(const dgl_call *c, dgl_row_command command, const dgl_operand *operand, int operands);
#define dgl_rows(c, name, size, ...)                                                                                   \
  dgl_run_rows(c, (dgl_row_command){.kernel = DGL_ROW_##name, .n = {size}}, (const dgl_operand[]){__VA_ARGS__},        \
               DGL_LENGTH(((const dgl_operand[]){__VA_ARGS__})))

/* For a row with `walk`: the gradient takes the same walk the other way. */
dgl_status dgl_walk_forward(const dgl_call *c);
dgl_status dgl_walk_backward(const dgl_call *c);

/* A walk over the elements of `over`, the batch last if `whole`, that repeats x or sums into y wherever that has
 * size 1. */
dgl_walk_command dgl_plain_walk(const dgl_shape *over, const dgl_shape *x, const dgl_shape *y, bool whole);

#endif
