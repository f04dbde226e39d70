/* A block's piece of an elementwise task (dgl_cut). The block fetches all that the piece reads into registers in its
 * working memory at once, and so waits for the GPU's memory only twice: for the items' addresses, and for their values.
 * Each thread keeps to its own quads of every register. */
#ifndef DGL_CUDA_TASKS_PIECES_H
#define DGL_CUDA_TASKS_PIECES_H

#include "grid.h"

typedef struct {
  int64_t first;        /* item */
  int32_t from, length; /* of the floats of each item */
  int32_t operands, each, quads;
  float **address; /* of each item of each operand, or NULL */
  dgl_quad *registers;
} dgl_piece;

DGL_SHARED const dgl_span *dgl_operands_of(const dgl_task *t) { return (const dgl_span *)(t + 1); }

DGL_SHARED dgl_piece dgl_open_piece(const dgl_task *t, int64_t number) {
  const dgl_cut *cut = &t->cut;
  dgl_place place = dgl_place_of(number, cut->parts);
  dgl_piece p;
  p.first = place.item * cut->items;
  p.from = (int32_t)place.at * cut->quads * DGL_QUAD;
  p.length = cut->size - p.from < cut->quads * DGL_QUAD ? cut->size - p.from : cut->quads * DGL_QUAD;
  p.operands = cut->operands;
  p.each = (p.length + DGL_QUAD - 1) / DGL_QUAD;
  int32_t items = t->count - p.first < cut->items ? (int32_t)(t->count - p.first) : cut->items;
  p.quads = items * p.each;
  p.address = (float **)dgl_work();
  p.registers = dgl_work() + (items * p.operands + 1) / 2;
  dgl_block_sync(); /* with those still at the last piece */
  for (uint32_t i = (uint32_t)dgl_thread(); i < (uint32_t)(items * p.operands); i += DGL_THREADS) {
    const dgl_span *s = &dgl_operands_of(t)[i % (uint32_t)p.operands];
    p.address[i] = dgl_span_exists(s) ? dgl_item(s, p.first + i / (uint32_t)p.operands) + p.from : NULL;
  }
  dgl_block_sync();
  return p;
}

#define DGL_EACH_QUAD(q, piece) DGL_ROLLED for (int32_t q = dgl_thread(); q < (piece)->quads; q += DGL_THREADS)

DGL_SHARED dgl_quad *dgl_register(const dgl_piece *p, int32_t r, int32_t q) { return &p->registers[r * p->quads + q]; }

/* Where a quad lies in the piece. */
typedef struct {
  int32_t item, at;
} dgl_spot;

DGL_SHARED dgl_spot dgl_spot_of(const dgl_piece *p, int32_t q) {
  int32_t item = (int32_t)((uint32_t)q / (uint32_t)p->each);
  dgl_spot spot = {item, (q - item * p->each) * DGL_QUAD};
  return spot;
}

/* An absent operand reads as zeros, and is not written. */
DGL_SHARED void dgl_fetch(const dgl_piece *p, dgl_quad *to, dgl_spot s, int32_t operand, int32_t offset) {
  const float *item = p->address[s.item * p->operands + operand];
  dgl_fetch_quad(to, item ? item + offset + s.at : item, item ? p->length - s.at : 0);
}

DGL_SHARED void dgl_store(const dgl_piece *p, dgl_quad value, dgl_spot s, int32_t operand, int32_t offset) {
  float *item = p->address[s.item * p->operands + operand];
  if (item) dgl_store_quad(item + offset + s.at, value, p->length - s.at);
}

#endif
