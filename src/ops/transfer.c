/* Moving values between devices. A step's items are gathered first, so that it costs one transfer and one wait. */
#include "ops/call.h"

static dgl_status to_device_shape(dgl_form *f) {
  f->columns = 1;
  return DGL_OK;
}

/* The same step, on the device that its operand is on. */
static dgl_call at_source(const dgl_call *c) {
  dgl_call source = *c;
  source.device = c->source;
  source.temporary = c->source_temporary;
  return source;
}

/* Brings the items of one device together on another. */
static dgl_status carry(const dgl_call *from, dgl_span items, const dgl_call *to, dgl_span *carried) {
  float *on_host;
  DGL_TRY(dgl_fetch(from, (dgl_operand){items, from->y.size}, &on_host));
  return dgl_upload_items(to, on_host, from->y.size, carried);
}

static dgl_status to_device_forward(const dgl_call *c) {
  dgl_call source = at_source(c);
  dgl_span x = c->x[0].at;
  if (c->source != c->device) DGL_TRY(carry(&source, x, c, &x));
  return dgl_copy(c, c->count, c->y, x);
}

static dgl_status to_device_backward(const dgl_call *c) {
  dgl_call source = at_source(c);
  dgl_span dy = c->dy.at;
  if (c->source != c->device) DGL_TRY(carry(c, dy, &source, &dy));
  return dgl_scatter(&source, c->count, c->dx[0].at, dy, c->dx[0].size);
}

/* clang-format off */
const dgl_op dgl_transfer_ops[] = {
  {.name = "to_device", .args = "x:expr device:device",
   .help = "x, held on `device`, such as \"CPU\" or \"GPU:0\". The gradient travels back.",
   .flags = DGL_MOVES, .shape = to_device_shape, .forward = to_device_forward, .backward = to_device_backward,
   .scatters = 1},
  {0},
};
/* clang-format on */
