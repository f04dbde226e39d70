/* Moving tensors between a device and a file, a piece at a time, so that neither side holds a second copy. */
#ifndef DGL_IO_TRANSFER_H
#define DGL_IO_TRANSFER_H

#include "graph/parameter.h"
#include "io/encoding.h"

/* Room for one piece. Ready for use once `context` is set. */
typedef struct {
  dgl_context *context;
  int32_t room;
  float *host, *staged[DGL_MAX_DEVICES];
} dgl_transfer;

/* Makes room for tensors of up to `size` values, on any devices that are then passed to dgl_transfer_reach. After
 * those two, only the file or the device can make a transfer fail. */
dgl_status dgl_transfer_begin(dgl_transfer *t, int32_t size);
dgl_status dgl_transfer_reach(dgl_transfer *t, dgl_device *device);
void dgl_transfer_end(dgl_transfer *t);

/* `values` is on p's device, and laid out as p's. Text runs first index fastest. The other encodings run last index
 * fastest, with a lookup's entries first. Without `values`, the file is only checked. */
dgl_status dgl_transfer_in(dgl_transfer *t, FILE *file, dgl_encoding e, const dgl_parameter *p, float *values);

/* Writes scale * values, and gives the digest of what F32 would hold. */
dgl_status dgl_transfer_out(dgl_transfer *t, FILE *file, dgl_encoding e, const dgl_parameter *p, float *values,
                            float scale, uint64_t *digest);

/* The 64-bit XXH3 hash of some bytes, or of the file's next. */
uint64_t dgl_digest(const void *bytes, size_t length);
dgl_status dgl_digest_file(dgl_env *env, FILE *file, uint64_t length, uint64_t *digest);

#endif
