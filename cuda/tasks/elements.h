/* The tasks in which a thread has an element to itself: map, random and update. */
#ifndef DGL_CUDA_TASKS_ELEMENTS_H
#define DGL_CUDA_TASKS_ELEMENTS_H

#include "device/draws.h"
#include "device/formulas.h"
#include "grid.h"

DGL_SHARED dgl_place dgl_my_element(int64_t job, int32_t size) {
  return dgl_place_of(job * DGL_THREADS + dgl_thread(), size);
}

DGL_SHARED float dgl_apply(const dgl_instruction *in, const float *r) {
  switch (in->function * 4 + in->action - DGL_VALUE) {
#define DGL_CASE(name, part, number)                                                                                   \
  case DGL_FN_##name * 4 + (number):                                                                                   \
    return dgl_##name##_##part(r[in->a], r[in->b], r[in->c], r[in->y], r[in->dy], in->k0, in->k1);
#define DGL_FUNCTION(name, ...)                                                                                        \
  DGL_CASE(name, value, 0) DGL_CASE(name, slope_a, 1) DGL_CASE(name, slope_b, 2) DGL_CASE(name, slope_c, 3)
#include "device/functions.def"
#undef DGL_CASE
  default: return 0.0f;
  }
}

DGL_APART void dgl_run_map(const dgl_task *t) {
  const dgl_map_command *c = &t->as.map;
  const dgl_span *operand = (const dgl_span *)(t + 1);
  const dgl_instruction *code = (const dgl_instruction *)(operand + c->operands);
  float r[DGL_MAX_REGISTERS];
  r[0] = 0.0f;
  DGL_EACH_JOB(job, t) {
    dgl_place e = dgl_my_element(job, c->size);
    for (const dgl_instruction *in = code; e.item < t->count && in < code + c->program.length; in++) {
      if (in->action >= DGL_VALUE) {
        r[in->out] = dgl_apply(in, r);
        continue;
      }
      float *at = dgl_item(&operand[in->operand], e.item) + in->offset + e.at;
      if (in->action == DGL_LOAD)
        r[in->out] = *at;
      else
        *at = c->add >> in->operand & 1 ? *at + r[in->a] : r[in->a];
    }
  }
}

DGL_APART void dgl_run_random(const dgl_task *t) {
  const dgl_random_command *c = &t->as.random;
  DGL_EACH_JOB(job, t) {
    dgl_place e = dgl_my_element(job, c->size);
    if (e.item < t->count)
      dgl_item(&c->y, e.item)[e.at] = dgl_draw(c->distribution, c->key[e.item], (uint32_t)e.at, c->k0, c->k1);
  }
}

DGL_SHARED dgl_trained dgl_take_step(const dgl_update_command *c, dgl_trained old, float gradient) {
#define DGL_RULE(name, ...)                                                                                            \
  if (c->rule == DGL_RULE_##name) return dgl_##name##_step(c, old, gradient);
#include "device/rules.def"
  return old;
}

DGL_SHARED float dgl_element_or_zero(const dgl_span *s, dgl_place e) {
  return dgl_span_exists(s) ? dgl_item(s, e.item)[e.at] : 0.0f;
}

DGL_SHARED void dgl_store_if_present(const dgl_span *s, dgl_place e, float value) {
  if (dgl_span_exists(s)) dgl_item(s, e.item)[e.at] = value;
}

DGL_APART void dgl_run_update(const dgl_task *t) {
  const dgl_update_command *c = &t->as.update;
  DGL_EACH_JOB(job, t) {
    dgl_place e = dgl_my_element(job, c->size);
    if (e.item >= t->count) continue;
    dgl_trained old = {dgl_element_or_zero(&c->value, e), dgl_element_or_zero(&c->state[0], e),
                       dgl_element_or_zero(&c->state[1], e), dgl_element_or_zero(&c->state[2], e)};
    dgl_trained stepped = dgl_take_step(c, old, dgl_element_or_zero(&c->gradient, e));
    dgl_store_if_present(&c->value, e, stepped.value);
    dgl_store_if_present(&c->state[0], e, stepped.s0);
    dgl_store_if_present(&c->state[1], e, stepped.s1);
    dgl_store_if_present(&c->state[2], e, stepped.s2);
  }
}

#endif
