/* The update command: one pass over the values, the gradient and the state for each rule of rules.def. */
#include "cpu/simd/kernels.h"
#include "device/formulas.h"

typedef dgl_trained rule(const dgl_update_command *c, dgl_trained old, float gradient);

typedef struct {
  float *value, *state[DGL_RULE_STATES];
  const float *gradient;
} item;

INLINE void step_lanes(rule *step, int states, const dgl_update_command *c, const item *p, ptrdiff_t at, int n) {
  float value[LANES], gradient[LANES], state[DGL_RULE_STATES][LANES];
  store(value, load_lanes(p->value + at, n));
  store(gradient, p->gradient ? load_lanes(p->gradient + at, n) : splat(0));
  UNROLLED for (int s = 0; s < DGL_RULE_STATES; s++) {
    store(state[s], s < states ? load_lanes(p->state[s] + at, n) : splat(0));
  }
  EACH_LANE for (int l = 0; l < LANES; l++) {
    dgl_trained stepped = step(c, (dgl_trained){value[l], state[0][l], state[1][l], state[2][l]}, gradient[l]);
    value[l] = stepped.value;
    state[0][l] = stepped.s0;
    state[1][l] = stepped.s1;
    state[2][l] = stepped.s2;
  }
  store_lanes(p->value + at, load(value), n);
  UNROLLED for (int s = 0; s < states; s++) store_lanes(p->state[s] + at, load(state[s]), n);
}

INLINE void step_patch(rule *step, int states, const dgl_update_command *command, dgl_patch patch) {
  const dgl_update_command c = *command; /* no store can change a copy, so its numbers stay in registers */
  for (int32_t i = patch.first; i < patch.end; i++) {
    item p = {.value = dgl_item(&c.value, i),
              .gradient = dgl_span_exists(&c.gradient) ? dgl_item(&c.gradient, i) : NULL};
    UNROLLED for (int s = 0; s < states; s++) p.state[s] = dgl_item(&c.state[s], i);
    EACH_VECTOR(at, n, patch.from, patch.to, step_lanes(step, states, &c, &p, at, n));
  }
}

#define DGL_RULE(name, states, ...)                                                                                    \
  static void name##_patch(const void *c, dgl_patch patch) { step_patch(dgl_##name##_step, states, c, patch); }
#include "device/rules.def"

static dgl_patch_task *const rules[] = {
#define DGL_RULE(name, ...) name##_patch,
#include "device/rules.def"
};

dgl_status DGL_FOR_ISA(update)(dgl_device *d, int32_t count, const dgl_update_command *c) {
  return dgl_spread(d, count, c->size, (int64_t)count * c->size, rules[c->rule], c);
}
