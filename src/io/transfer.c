#include "io/transfer.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

/* In values: enough rows of a wide matrix to fill the cache lines of its columns. */
enum { PIECE = 1 << 20 };

dgl_status dgl_transfer_begin(dgl_transfer *t, int32_t size) {
  t->room = DGL_MIN(size, PIECE);
  t->host = dgl_alloc(&t->context->env, (size_t)t->room * sizeof *t->host);
  return t->host ? DGL_OK : DGL_ENOMEM;
}

dgl_status dgl_transfer_reach(dgl_transfer *t, dgl_device *device) {
  float **staged = &t->staged[device->index];
  if (!*staged) *staged = dgl_device_floats(device, (size_t)t->room);
  return *staged ? DGL_OK : DGL_ENOMEM;
}

void dgl_transfer_end(dgl_transfer *t) {
  dgl_free(&t->context->env, t->host);
  for (int d = 0; d < t->context->device_count; d++) dgl_device_release(t->context->devices[d], t->staged[d]);
}

/* A box of a tensor's values that lie together in the file. Its axes are the file's, fastest first. */
typedef struct {
  int32_t rank, dim[DGL_MAX_RANK], stride[DGL_MAX_RANK]; /* the strides are the device's */
  int32_t start, size;
} piece;

static piece whole_tensor(const dgl_parameter *p, dgl_encoding e) {
  if (e == DGL_AS_TEXT) return (piece){1, {p->size}, {1}};
  piece whole = {p->shape.rank};
  int reversed = p->entries ? whole.rank - 1 : whole.rank;
  for (int axis = 0; axis < whole.rank; axis++) {
    int d = axis < reversed ? reversed - 1 - axis : axis;
    whole.dim[axis] = p->shape.dim[d];
    whole.stride[axis] = dgl_shape_span(&p->shape, 0, d);
  }
  return whole;
}

/* The largest piece that fits the room, after the `done` values of earlier ones. */
static piece next_piece(const dgl_parameter *p, dgl_encoding e, int32_t done, int32_t room) {
  piece next = whole_tensor(p, e);
  next.size = 1;
  for (int axis = 0; axis < next.rank; axis++) {
    int32_t dim = next.dim[axis], index = done % dim;
    done /= dim;
    next.start += index * next.stride[axis];
    next.dim[axis] = DGL_MIN(dim - index, room / next.size);
    next.size *= next.dim[axis];
    if (next.dim[axis] < dim) room = next.size;
  }
  return next;
}

static bool is_in_order(const piece *box) {
  for (int32_t axis = 0, dense = 1; axis < box->rank; dense *= box->dim[axis++])
    if (box->dim[axis] > 1 && box->stride[axis] != dense) return false;
  return true;
}

/* The device does the transposing, so that a piece crosses to or from it in one copy. */
static dgl_status rearrange(dgl_device *device, const piece *box, float *values, float *staged, float scale, bool in) {
  dgl_walk_command walk = {.rank = box->rank, .scale = scale};
  *(in ? &walk.x : &walk.y) = dgl_strided(staged, 0);
  *(in ? &walk.y : &walk.x) = dgl_strided(values + box->start, 0);
  for (int32_t axis = 0, dense = 1; axis < box->rank; dense *= box->dim[axis++]) {
    walk.dim[axis] = box->dim[axis];
    walk.x_stride[axis] = in ? dense : box->stride[axis];
    walk.y_stride[axis] = in ? box->stride[axis] : dense;
  }
  device->begin(device);
  return dgl_device_end(device, device->walk(device, 1, &walk));
}

dgl_status dgl_transfer_in(dgl_transfer *t, FILE *file, dgl_encoding e, const dgl_parameter *p, float *values) {
  float *staged = t->staged[p->device->index];
  for (int32_t done = 0; done < p->size;) {
    piece box = next_piece(p, e, done, t->room);
    DGL_TRY(dgl_decode(&t->context->env, file, e, t->host, done, box.size, p->size));
    done += box.size;
    if (!values) continue;
    bool direct = is_in_order(&box);
    DGL_TRY(
        p->device->upload(p->device, direct ? values + box.start : staged, t->host, (size_t)box.size * sizeof *staged));
    if (!direct) DGL_TRY(rearrange(p->device, &box, values, staged, 1, true));
  }
  return DGL_OK;
}

dgl_status dgl_transfer_out(dgl_transfer *t, FILE *file, dgl_encoding e, const dgl_parameter *p, float *values,
                            float scale, uint64_t *digest) {
  float *staged = t->staged[p->device->index];
  XXH3_state_t hash;
  XXH3_INITSTATE(&hash);
  XXH3_64bits_reset(&hash);
  for (int32_t done = 0; done < p->size;) {
    piece box = next_piece(p, e, done, t->room);
    size_t bytes = (size_t)box.size * sizeof *staged;
    bool direct = scale == 1 && is_in_order(&box);
    if (!direct) DGL_TRY(rearrange(p->device, &box, values, staged, scale, false));
    DGL_TRY(p->device->download(p->device, t->host, direct ? values + box.start : staged, bytes));
    XXH3_64bits_update(&hash, t->host, bytes);
    DGL_TRY(dgl_encode(&t->context->env, file, e, t->host, done, box.size, p->size));
    done += box.size;
  }
  *digest = XXH3_64bits_digest(&hash);
  return DGL_OK;
}

uint64_t dgl_digest(const void *bytes, size_t length) { return XXH3_64bits(bytes, length); }

dgl_status dgl_digest_file(dgl_env *env, FILE *file, uint64_t length, uint64_t *digest) {
  char run[1 << 16];
  XXH3_state_t hash;
  XXH3_INITSTATE(&hash);
  XXH3_64bits_reset(&hash);
  for (size_t n; length > 0; length -= n) {
    n = DGL_MIN(length, sizeof run);
    DGL_TRY(dgl_read_bytes(env, file, run, n));
    XXH3_64bits_update(&hash, run, n);
  }
  *digest = XXH3_64bits_digest(&hash);
  return DGL_OK;
}
