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
  bool whole; /* they make whole vectors */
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

INLINE void borrow(machine *m, int r, float *memory) {
  m->borrowing |= (uint64_t)1 << r;
  m->at[r] = memory;
}

/* An operand that is updated in place must not change under the registers that borrow it. */
INLINE void before_writing(machine *m, const float *memory, ptrdiff_t length) {
  for (uint64_t rest = m->borrowing; rest; rest &= rest - 1) {
    int r = __builtin_ctzll(rest);
    if (m->at[r] == memory) copy_padded(own_memory(m, r), memory, length);
  }
}

INLINE float *start_of(const dgl_span *s, tile t, int32_t offset) { return dgl_item(s, t.first) + t.from + offset; }
INLINE bool is_one_run(const dgl_span *s, tile t) { return t.count == 1 || dgl_is_dense(s, t.width); }
INLINE bool can_borrow(const dgl_span *s, tile t) { return t.whole && is_one_run(s, t); }

INLINE void gather(float *to, dgl_span s, tile t, int32_t offset) {
  ptrdiff_t from = (ptrdiff_t)t.from + offset;
  if (is_one_run(&s, t)) {
    copy_padded(to, start_of(&s, t, offset), t.count * t.width);
  } else if (t.width == 1) {
    store(to + t.count / LANES * LANES, splat(0));
    for (int32_t i = 0; i < t.count; i++) to[i] = dgl_item(&s, t.first + i)[from];
  } else {
    for (int32_t i = 0; i < t.count; i++) copy_padded(to + i * t.width, dgl_item(&s, t.first + i) + from, t.width);
  }
}

INLINE void scatter(dgl_span s, const float *values, tile t, int32_t offset, bool add) {
  ptrdiff_t from = (ptrdiff_t)t.from + offset;
  if (is_one_run(&s, t)) {
    put_line(start_of(&s, t, offset), values, t.count * t.width, add);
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
      const dgl_span *s = &c->operand[in->operand];
      if (can_borrow(s, t))
        borrow(m, in->out, start_of(s, t, in->offset));
      else
        gather(own_memory(m, in->out), *s, t, in->offset);
    } else if (in->action == DGL_STORE) {
      const dgl_span *s = &c->operand[in->operand];
      before_writing(m, start_of(s, t, in->offset), length);
      scatter(*s, m->at[in->a], t, in->offset, adds(c, in));
    } else {
      /* A result that the next instruction stores is computed straight into its place. */
      const dgl_instruction *next = in + 1;
      bool stored = next < end && next->action == DGL_STORE && next->a == in->out && !adds(c, next) &&
                    can_borrow(&c->operand[next->operand], t);
      float *out = stored ? start_of(&c->operand[next->operand], t, next->offset) : own_memory(m, in->out);
      if (stored) {
        before_writing(m, out, length);
        borrow(m, in->out, out);
      }
      DGL_FOR_ISA(loops)[in->function][in->action - DGL_VALUE](in, m->at, out, length);
      if (stored) in = next;
    }
  }
}

/* The usual tile gets a copy of the interpreter with the gathering folded away. */
static void run_direct(const dgl_map_command *c, machine *m, int32_t item, int32_t from, int32_t width) {
  run_tile(c, m, (tile){item, 1, from, width, true});
}

static void run_gathered(const dgl_map_command *c, machine *m, int32_t first, int32_t count, int32_t from,
                         int32_t width) {
  run_tile(c, m, (tile){first, count, from, width, count * width % LANES == 0});
}

/* The whole vectors of long items are used where they lie. What is left of them, or all of short ones, is gathered. */
static void run_patch(const void *command, dgl_patch patch) {
  const dgl_map_command *c = command;
  machine m;
  int32_t room = LONGEST_TILE;
  while (c->program.registers * (room + LANES) > WORKSPACE) room /= 2;
  m.pitch = room + LANES; /* gathering an item may write a vector past its end */
  m.borrowing = 0;
  for (int r = 0; r < c->program.registers; r++) m.at[r] = m.workspace;

  int32_t width = patch.to - patch.from, items = patch.end - patch.first;
  bool direct = width >= DGL_MIN(LONG_ITEM, room) || (items == 1 && width % LANES == 0);
  int32_t left = direct ? width % LANES : width, rest = patch.to - left;
  for (int32_t i = patch.first; direct && i < patch.end; i++) {
    for (int32_t from = patch.from; from < rest; from += DGL_MIN(room, rest - from))
      run_direct(c, &m, i, from, DGL_MIN(room, rest - from));
  }
  for (int32_t i = patch.first, count; left && i < patch.end; i += count) {
    count = DGL_MIN(room / left, patch.end - i);
    run_gathered(c, &m, i, count, rest, left);
  }
}

dgl_status DGL_FOR_ISA(map)(dgl_device *d, int32_t count, const dgl_map_command *c) {
  int64_t elements = (int64_t)count * c->size, cycles = elements * c->program.length * 2 / LANES;
  bool dense = count > 1 && elements <= INT32_MAX;
  for (int o = 0; dense && o < c->operands; o++)
    dense = dgl_is_dense(&c->operand[o], c->size) || !dgl_span_exists(&c->operand[o]);
  if (dense) return dgl_spread(d, 1, (int32_t)elements, cycles, run_patch, c);
  return dgl_spread(d, count, c->size, cycles, run_patch, c);
}
