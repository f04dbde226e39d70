#include "graph/gradients.h"

#include "graph/node.h"

dgl_status dgl_widen_gradient(dgl_parameter *p, dgl_entry_list entries) {
  if (!entries.at) {
    DGL_TRY(dgl_parameter_whole_gradient(p, &(float *){NULL}));
  } else if (entries.count) {
    DGL_TRY(dgl_parameter_reserve_gradient(p));
    p->device->begin(p->device);
    DGL_TRY(dgl_device_end(p->device, dgl_parameter_touch(p, entries.at, entries.count)));
  }
  dgl_parameter_replace_gradient(p, entries.at, entries.count);
  return DGL_OK;
}

static size_t touched_bytes(const dgl_parameter *p) { return p->touched.count * (size_t)p->entry_size * sizeof(float); }

/* Entries go through one block on the device, since a GPU would wait for each copy of its own. */
static float *take_block(const dgl_parameter *p) {
  dgl_arena *temporary = &p->context->graph->store[p->device->index].temporary;
  dgl_arena_reset(temporary);
  return dgl_arena_take(temporary, touched_bytes(p), DGL_ALIGNMENT);
}

static dgl_status copy_entries(dgl_parameter *p, float *block, bool into_block) {
  dgl_span packed = dgl_strided(block, p->entry_size), entries;
  DGL_TRY(dgl_parameter_entries(p, p->gradient, p->touched.at, p->touched.count, &entries));
  dgl_sum_command copy = {
      .size = p->entry_size, .x = into_block ? entries : packed, .y = into_block ? packed : entries};
  p->device->begin(p->device);
  return dgl_device_end(p->device, p->device->sum(p->device, (int32_t)p->touched.count, &copy));
}

dgl_status dgl_export_gradient(dgl_parameter *p, float *to) {
  if (p->dense) return p->device->download(p->device, to, p->gradient, (size_t)p->size * sizeof *to);
  if (!p->touched.count) return DGL_OK;
  float *block = take_block(p);
  if (!block) return DGL_ENOMEM;
  DGL_TRY(copy_entries(p, block, true));
  return p->device->download(p->device, to, block, touched_bytes(p));
}

dgl_status dgl_import_gradient(dgl_parameter *p, const float *from) {
  if (p->dense) return p->device->upload(p->device, p->gradient, from, (size_t)p->size * sizeof *from);
  if (!p->touched.count) return DGL_OK;
  float *block = take_block(p);
  if (!block) return DGL_ENOMEM;
  DGL_TRY(p->device->upload(p->device, block, from, touched_bytes(p)));
  return copy_entries(p, block, false);
}
