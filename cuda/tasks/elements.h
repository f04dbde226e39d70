/* The tasks in which each element is on its own: map, random and update. A job is a piece. */
#ifndef DGL_CUDA_TASKS_ELEMENTS_H
#define DGL_CUDA_TASKS_ELEMENTS_H

#include "device/draws.h"
#include "device/formulas.h"
#include "tasks/pieces.h"

/* A formula loads only the registers that it reads. */
#define DGL_CASE(name, part, number)                                                                                   \
  case DGL_FN_##name * 4 + (number):                                                                                   \
    DGL_EACH_QUAD(q, p) {                                                                                              \
      dgl_quad a = *dgl_register(p, in.a, q), b = *dgl_register(p, in.b, q), c = *dgl_register(p, in.c, q);            \
      dgl_quad y = *dgl_register(p, in.y, q), dy = *dgl_register(p, in.dy, q), out;                                    \
      DGL_UNROLLED for (int32_t i = 0; i < DGL_QUAD; i++) out.at[i] =                                                  \
          dgl_##name##_##part(a.at[i], b.at[i], c.at[i], y.at[i], dy.at[i], in.k0, in.k1);                             \
      *dgl_register(p, in.out, q) = out;                                                                               \
    }                                                                                                                  \
    break;

DGL_SHARED void dgl_apply(const dgl_piece *p, dgl_instruction in) {
  switch (in.function * 4 + in.action - DGL_VALUE) {
#define DGL_FUNCTION(name, ...)                                                                                        \
  DGL_CASE(name, value, 0) DGL_CASE(name, slope_a, 1) DGL_CASE(name, slope_b, 2) DGL_CASE(name, slope_c, 3)
#include "device/functions.def"
  default: break;
  }
}
#undef DGL_CASE

DGL_SHARED void dgl_apply_store(const dgl_piece *p, dgl_instruction in, bool add) {
  DGL_EACH_QUAD(q, p) {
    dgl_quad value = *dgl_register(p, in.a, q);
    if (add) value = dgl_add_quads(*dgl_register(p, in.b, q), value);
    dgl_store(p, value, dgl_spot_of(p, q), in.operand, in.offset);
  }
}

DGL_APART void dgl_run_map(const dgl_task *t) {
  const dgl_instruction *code = (const dgl_instruction *)(dgl_operands_of(t) + t->cut.operands);
  const int32_t length = t->as.map.length, loads = t->as.map.loads;
  const dgl_load *load = (const dgl_load *)(code + length);
  DGL_EACH_JOB(job, t) {
    dgl_piece p = dgl_open_piece(t, job);
    DGL_EACH_QUAD(q, &p) {
      dgl_spot s = dgl_spot_of(&p, q);
      for (int32_t i = 0; i < loads; i++)
        dgl_fetch(&p, dgl_register(&p, load[i].out, q), s, load[i].operand, load[i].offset);
    }
    dgl_await_copies();
    dgl_instruction next = code[0];
    for (int32_t i = 1; i <= length && dgl_thread() < p.quads; i++) {
      dgl_instruction in = next;
      if (i < length) next = code[i]; /* while this one runs */
      if (in.action == DGL_STORE)
        dgl_apply_store(&p, in, t->as.map.add >> in.operand & 1);
      else
        dgl_apply(&p, in);
    }
  }
}

DGL_APART void dgl_run_random(const dgl_task *t) {
  const dgl_random_command *c = &t->as.random;
  DGL_EACH_JOB(job, t) {
    dgl_piece p = dgl_open_piece(t, job);
    DGL_EACH_QUAD(q, &p) {
      dgl_spot s = dgl_spot_of(&p, q);
      dgl_quad drawn;
      DGL_UNROLLED for (int32_t i = 0; i < DGL_QUAD; i++) drawn.at[i] =
          dgl_draw(c->distribution, c->key[p.first + s.item], (uint32_t)(p.from + s.at + i), c->k0, c->k1);
      dgl_store(&p, drawn, s, 0, 0);
    }
  }
}

DGL_SHARED dgl_trained dgl_take_step(const dgl_update_command *c, dgl_trained old, float gradient) {
#define DGL_RULE(name, ...)                                                                                            \
  if (c->rule == DGL_RULE_##name) return dgl_##name##_step(c, old, gradient);
#include "device/rules.def"
  return old;
}

DGL_APART void dgl_run_update(const dgl_task *t) {
  DGL_EACH_JOB(job, t) {
    dgl_piece p = dgl_open_piece(t, job);
    DGL_EACH_QUAD(q, &p) {
      DGL_UNROLLED for (int32_t o = 0; o < DGL_UPDATE_OPERANDS; o++)
          dgl_fetch(&p, dgl_register(&p, o, q), dgl_spot_of(&p, q), o, 0);
    }
    dgl_await_copies();
    DGL_EACH_QUAD(q, &p) {
      dgl_quad r[DGL_UPDATE_OPERANDS], *state = &r[DGL_STATE];
      DGL_UNROLLED for (int32_t o = 0; o < DGL_UPDATE_OPERANDS; o++) r[o] = *dgl_register(&p, o, q);
      DGL_UNROLLED for (int32_t i = 0; i < DGL_QUAD; i++) {
        dgl_trained e = {r[DGL_WEIGHTS].at[i], state[0].at[i], state[1].at[i], state[2].at[i]};
        e = dgl_take_step(&t->as.update, e, r[DGL_GRADIENT].at[i]);
        r[DGL_WEIGHTS].at[i] = e.value;
        state[0].at[i] = e.s0;
        state[1].at[i] = e.s1;
        state[2].at[i] = e.s2;
      }
      DGL_UNROLLED for (int32_t o = 0; o < DGL_UPDATE_OPERANDS; o++) {
        if (o != DGL_GRADIENT) dgl_store(&p, r[o], dgl_spot_of(&p, q), o, 0);
      }
    }
  }
}

#endif
