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
_Static_assert(WORKSPACE / DGL_MAX_REGISTERS >= 2 * LANES, "each register needs a vector, and another of slack");

/* `width` elements, starting at `from`, of each of `count` items. */
typedef struct {
  int32_t first, count, from, width;
} tile;

/* A register is in its own part of the workspace, or borrows an operand's memory to save a copy. */
typedef struct {
  const float *at[DGL_MAX_REGISTERS];
  uint64_t borrowing;
  ptrdiff_t pitch;
  _Alignas(DGL_ALIGNMENT) float workspace[WORKSPACE];
} machine;

INLINE float *own_memory(machine *m, int r) {
  m->borrowing &= ~((uint64_t)1 << r);
  m->at[r] = m->workspace + r * m->pitch;
  return m->workspace + r * m->pitch;
}

INLINE float *borrow(machine *m, int r, float *memory) {
  m->borrowing |= (uint64_t)1 << r;
  m->at[r] = memory;
  return memory;
}

/* An operand that is updated in place must not change under the registers that borrow it. */
INLINE void before_writing(machine *m, const float *memory, ptrdiff_t length) {
  for (uint64_t rest = m->borrowing; rest; rest &= rest - 1) {
    int r = __builtin_ctzll(rest);
    if (m->at[r] == memory) copy_padded(own_memory(m, r), memory, length);
  }
}

/* The operand's part of the tile, if that is one run of whole vectors; else NULL. */
INLINE float *as_register(const dgl_span *s, tile t, int32_t offset) {
  bool whole = t.count * t.width % LANES == 0 && (t.count == 1 || dgl_is_dense(s, t.width));
  return whole ? dgl_item(s, t.first) + t.from + offset : NULL;
}

INLINE void gather(float *to, dgl_span s, tile t, int32_t offset) {
  ptrdiff_t from = (ptrdiff_t)t.from + offset;
  if (t.count == 1 || dgl_is_dense(&s, t.width)) {
    copy_padded(to, dgl_item(&s, t.first) + from, t.count * t.width);
  } else if (t.width == 1) {
    store(to + t.count / LANES * LANES, splat(0));
    for (int32_t i = 0; i < t.count; i++) to[i] = dgl_item(&s, t.first + i)[from];
  } else {
    for (int32_t i = 0; i < t.count; i++) copy_padded(to + i * t.width, dgl_item(&s, t.first + i) + from, t.width);
  }
}

INLINE void scatter(dgl_span s, const float *values, tile t, int32_t offset, bool add) {
  ptrdiff_t from = (ptrdiff_t)t.from + offset;
  if (t.count == 1 || dgl_is_dense(&s, t.width)) {
    put_line(dgl_item(&s, t.first) + from, values, t.count * t.width, add);
  } else if (t.width == 1) {
    for (int32_t i = 0; i < t.count; i++) {
      float *y = dgl_item(&s, t.first + i) + from;
      *y = add ? *y + values[i] : values[i];
    }
  } else {
    for (int32_t i = 0; i < t.count; i++)
      put_line(dgl_item(&s, t.first + i) + from, values + i * t.width, t.width, add);
  }
}

INLINE bool adds(const dgl_map_command *c, const dgl_instruction *in) { return c->add >> in->operand & 1; }

INLINE void run_tile(const dgl_map_command *c, machine *m, tile t) {
  ptrdiff_t length = t.count * t.width;
  for (const dgl_instruction *in = c->program.code, *end = in + c->program.length; in < end; in++) {
    if (in->action == DGL_LOAD) {
      float *memory = as_register(&c->operand[in->operand], t, in->offset);
      if (memory)
        borrow(m, in->out, memory);
      else
        gather(own_memory(m, in->out), c->operand[in->operand], t, in->offset);
    } else if (in->action == DGL_STORE) {
      before_writing(m, as_register(&c->operand[in->operand], t, in->offset), length);
      scatter(c->operand[in->operand], m->at[in->a], t, in->offset, adds(c, in));
    } else {
      /* A result that the next instruction stores is computed straight into its place. */
      const dgl_instruction *next = in + 1;
      bool stored = next < end && next->action == DGL_STORE && next->a == in->out && !adds(c, next);
      float *place = stored ? as_register(&c->operand[next->operand], t, next->offset) : NULL;
      if (place) before_writing(m, place, length);
      float *out = place ? borrow(m, in->out, place) : own_memory(m, in->out);
      DGL_FOR_ISA(loops)[in->function][in->action - DGL_VALUE](in, m->at, out, length);
      if (place) in = next;
    }
  }
}

static void run_patch(const void *command, dgl_patch patch) {
  const dgl_map_command *c = command;
  machine m;
  /* Gathering an item may write a vector past its end, hence the slack. */
  int32_t room = LONGEST_TILE;
  while (c->program.registers * (room + LANES) > WORKSPACE) room /= 2;
  m.pitch = room + LANES;
  m.borrowing = 0;
  for (int r = 0; r < c->program.registers; r++) m.at[r] = m.workspace;

  int32_t width = patch.to - patch.from, together = 1;
  if (patch.end - patch.first > 1 && 2 * width <= room && (width < LONG_ITEM || width % LANES)) together = room / width;
  for (tile t = {.first = patch.first}; t.first < patch.end; t.first += t.count) {
    t.count = DGL_MIN(together, patch.end - t.first);
    for (t.from = patch.from; t.from < patch.to; t.from += t.width) {
      t.width = DGL_MIN(room, patch.to - t.from);
      run_tile(c, &m, t);
    }
  }
}

dgl_status DGL_FOR_ISA(map)(dgl_device *d, int32_t count, const dgl_map_command *c) {
  int64_t elements = (int64_t)count * c->size, cycles = elements * c->program.length * 2 / LANES;
  bool dense = count > 1 && elements <= INT32_MAX;
  for (int o = 0; dense && o < c->operands; o++) dense = dgl_is_dense(&c->operand[o], c->size);
  if (dense) return dgl_spread(d, 1, (int32_t)elements, cycles, run_patch, c);
  return dgl_spread(d, count, c->size, cycles, run_patch, c);
}
