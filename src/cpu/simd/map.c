/* The map command: an interpreter whose registers are tiles that stay in L1. It dispatches once for each instruction
 * and tile. A tile is a stretch of one item, or several short items laid end to end. */
#include "cpu/simd/functions.h"
#include "cpu/simd/kernels.h"
#include "cpu/simd/lines.h"

enum {
  WORKSPACE = 6144,      /* floats for all the registers together: most of L1 */
  LONGEST_TILE = 512,    /* beyond this, dispatch is already free, and loads stop overlapping with arithmetic */
  LONG_ITEM = 8 * LANES, /* from here on, a dispatch for each item costs less than gathering several */
};
_Static_assert(WORKSPACE / DGL_MAX_REGISTERS >= 3 * LANES, "each register needs two vectors, and another of slack");

/* A register is in its own part of the workspace, or borrows an operand's memory to save a copy. */
typedef struct {
  const float *at[DGL_MAX_REGISTERS];
  ptrdiff_t pitch;
  _Alignas(DGL_ALIGNMENT) float workspace[WORKSPACE];
} machine;

INLINE float *own_memory(machine *m, int r) { return m->workspace + r * m->pitch; }
INLINE bool adds(const dgl_map_command *c, const dgl_instruction *in) { return c->add >> in->operand & 1; }

INLINE void compute(machine *m, const dgl_instruction *in, float *out, ptrdiff_t length) {
  m->at[in->out] = out;
  DGL_FOR_ISA(loops)[in->function][in->action - DGL_VALUE](in, m->at, out, length);
}

/* At least a vector of one item, used where it lies. A result that the next instruction stores is computed in place. */
static void run_direct(const dgl_map_command *c, machine *m, int32_t item, ptrdiff_t from, ptrdiff_t length) {
  for (const dgl_instruction *in = c->program.code, *end = in + c->program.length; in < end; in++) {
    if (in->action == DGL_LOAD) {
      m->at[in->out] = dgl_item(&c->operand[in->operand], item) + from + in->offset;
    } else if (in->action == DGL_STORE) {
      put_line(dgl_item(&c->operand[in->operand], item) + from + in->offset, m->at[in->a], length, adds(c, in));
    } else if (in[1].action == DGL_STORE && in[1].a == in->out && !adds(c, in + 1)) {
      compute(m, in, dgl_item(&c->operand[in[1].operand], item) + from + in[1].offset, length);
      in++;
    } else {
      compute(m, in, own_memory(m, in->out), length);
    }
  }
}

INLINE void gather(float *to, dgl_span s, dgl_patch tile, ptrdiff_t from) {
  int32_t width = tile.to - tile.from, count = tile.end - tile.first;
  if (width == 1) {
    store(to + count / LANES * LANES, splat(0));
    for (int32_t i = 0; i < count; i++) to[i] = dgl_item(&s, tile.first + i)[from];
  } else {
    for (int32_t i = 0; i < count; i++) copy_padded(to + i * width, dgl_item(&s, tile.first + i) + from, width);
  }
}

INLINE void scatter(dgl_span s, const float *values, dgl_patch tile, ptrdiff_t from, bool add) {
  int32_t width = tile.to - tile.from;
  for (int32_t i = tile.first; i < tile.end; i++, values += width) {
    float *y = dgl_item(&s, i) + from;
    if (width == 1)
      *y = add ? *y + *values : *values;
    else
      put_line(y, values, width, add);
  }
}

/* Several short items, laid end to end. Those of some operands already are. */
static void run_gathered(const dgl_map_command *c, machine *m, dgl_patch tile) {
  ptrdiff_t width = tile.to - tile.from, filled = (tile.end - tile.first) * width, length = DGL_MAX(filled, LANES);
  for (const dgl_instruction *in = c->program.code, *end = in + c->program.length; in < end; in++) {
    if (in->action >= DGL_VALUE) {
      compute(m, in, own_memory(m, in->out), length);
      continue;
    }
    const dgl_span *s = &c->operand[in->operand];
    ptrdiff_t from = (ptrdiff_t)tile.from + in->offset;
    float *run = filled == length && dgl_is_dense(s, (int32_t)width) ? dgl_item(s, tile.first) + from : NULL;
    if (in->action == DGL_LOAD) {
      m->at[in->out] = run ? run : own_memory(m, in->out);
      if (!run) gather(own_memory(m, in->out), *s, tile, from);
    } else if (run) {
      put_line(run, m->at[in->a], length, adds(c, in));
    } else {
      scatter(*s, m->at[in->a], tile, from, adds(c, in));
    }
  }
}

static void run_patch(const void *command, dgl_patch patch) {
  const dgl_map_command *c = command;
  machine m;
  int32_t room = LONGEST_TILE;
  while (c->program.registers * (room + LANES) > WORKSPACE) room /= 2;
  m.pitch = room + LANES; /* for a last tile that takes the remainder, or a gather that writes a whole last vector */
  m.at[0] = m.workspace;

  int32_t width = patch.to - patch.from, items = patch.end - patch.first;
  if (width >= DGL_MIN(items == 1 ? LANES : LONG_ITEM, room)) {
    for (int32_t i = patch.first; i < patch.end; i++) {
      for (int32_t from = patch.from, length; from < patch.to; from += length) {
        length = patch.to - from < room + LANES ? patch.to - from : room;
        run_direct(c, &m, i, from, length);
      }
    }
    return;
  }
  for (dgl_patch tile = patch; tile.first < patch.end; tile.first = tile.end) {
    tile.end = tile.first + DGL_MIN(room / width, patch.end - tile.first);
    run_gathered(c, &m, tile);
  }
}

dgl_status DGL_FOR_ISA(map)(dgl_device *d, int32_t count, const dgl_map_command *c) {
  int64_t elements = (int64_t)count * c->size;
  dgl_work work = {elements * c->program.length * 2 / LANES, elements * (1 + c->program.length / 4)};
  bool dense = count > 1 && elements <= INT32_MAX;
  for (int o = 0; dense && o < c->operands; o++)
    dense = dgl_is_dense(&c->operand[o], c->size) || !dgl_span_exists(&c->operand[o]);
  if (dense) return dgl_spread(d, 1, (int32_t)elements, work, run_patch, c);
  return dgl_spread(d, count, c->size, work, run_patch, c);
}
