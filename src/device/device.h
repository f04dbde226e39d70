/* A device: memory, and the primitives of commands.h. Nothing above this interface reads or writes device memory. */
#ifndef DGL_DEVICE_DEVICE_H
#define DGL_DEVICE_DEVICE_H

#include "base/arena.h"
#include "device/commands.h"

typedef struct dgl_device dgl_device;

/* How far a device may round the inputs of matrix products, where that is faster. Sums stay float32. */
typedef enum { DGL_FLOAT32, DGL_TF32, DGL_BF16 } dgl_precision;

/* Commands and copies take effect in the order given, though a device may run them later: only `download` waits.
 * Commands are submitted between `begin` and `end`, which nest; `count` is at least 1. */
struct dgl_device {
  dgl_allocator memory; /* released memory may still be in use by earlier commands; the device keeps that safe */
  dgl_env *env;
  char name[16]; /* "CPU", "GPU:0" */
  int index;     /* its place among the context's devices */
  dgl_precision precision;

  void (*begin)(dgl_device *d);
  dgl_status (*end)(dgl_device *d);
  dgl_status (*upload)(dgl_device *d, void *to, const void *from, size_t bytes);
  dgl_status (*download)(dgl_device *d, void *to, const void *from, size_t bytes);

  dgl_status (*map)(dgl_device *d, int32_t count, const dgl_map_command *c);
  dgl_status (*sum)(dgl_device *d, int32_t count, const dgl_sum_command *c);
  dgl_status (*walk)(dgl_device *d, int32_t count, const dgl_walk_command *c);
  dgl_status (*product)(dgl_device *d, int32_t count, const dgl_product_command *c);
  dgl_status (*outer)(dgl_device *d, int32_t count, const dgl_outer_command *c);
  dgl_status (*row)(dgl_device *d, int32_t count, const dgl_row_command *c);
  dgl_status (*random)(dgl_device *d, int32_t count, const dgl_random_command *c);
  dgl_status (*norm)(dgl_device *d, int32_t count, const dgl_norm_command *c);
  dgl_status (*update)(dgl_device *d, int32_t count, const dgl_update_command *c);

  void (*close)(dgl_device *d);
};

static inline float *dgl_device_floats(dgl_device *d, size_t count) {
  return (float *)d->memory.allocate(&d->memory, count * sizeof(float));
}

static inline void dgl_device_release(dgl_device *d, void *memory) { d->memory.release(&d->memory, memory); }

/* Ends what `begin` began, and returns the first failure of the two. */
static inline dgl_status dgl_device_end(dgl_device *d, dgl_status status) {
  dgl_status ended = d->end(d);
  return status != DGL_OK ? status : ended;
}

static inline dgl_span dgl_strided(float *base, int32_t step) {
  dgl_span span = {base, NULL, step, 0};
  return span;
}

static inline dgl_span dgl_listed(float *const *table) {
  dgl_span span = {NULL, table, 0, 0};
  return span;
}

/* The same items, starting with item i. */
static inline dgl_span dgl_from_item(dgl_span s, int32_t i) {
  if (s.table)
    s.table += i;
  else if (s.base)
    s.base += (ptrdiff_t)i * s.step;
  return s;
}

/* The same items, each starting `floats` later. */
static inline dgl_span dgl_shifted(dgl_span span, int32_t floats) {
  if (span.table)
    span.offset += floats;
  else
    span.base += floats;
  return span;
}

#endif
