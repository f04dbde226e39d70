/* The update command: one pass over the values, the gradient and the state for each rule of rules.def. */
#include "cpu/simd/kernels.h"
#include "cpu/simd/lines.h"
#include "device/formulas.h"

typedef dgl_trained rule(const dgl_update_command *c, dgl_trained old, float gradient);

/* An element's value is followed by its state. */
enum { CHANGED = 1 + DGL_RULE_STATES };

INLINE void step_vector(rule *step, int states, const dgl_update_command *c, float *const *p, ptrdiff_t at,
                        const float *gradient) {
  EACH_LANE for (int l = 0; l < LANES; l++) {
    ptrdiff_t i = at + l;
    dgl_trained old = {p[0][i], states > 0 ? p[1][i] : 0, states > 1 ? p[2][i] : 0, states > 2 ? p[3][i] : 0};
    dgl_trained stepped = step(c, old, gradient[l]);
    p[0][i] = stepped.value;
    if (states > 0) p[1][i] = stepped.s0;
    if (states > 1) p[2][i] = stepped.s1;
    if (states > 2) p[3][i] = stepped.s2;
  }
}

/* The last n elements are padded to a vector. */
INLINE void step_tail(rule *step, int states, const dgl_update_command *c, float *const *p, ptrdiff_t at,
                      const float *gradient, int n) {
  float padded[CHANGED + 1][LANES] = {{0}};
  UNROLLED for (int s = 0; s <= states; s++) store(padded[s], load_some(p[s] + at, n));
  store(padded[CHANGED], load_some(gradient, n));
  step_vector(step, states, c, (float *[]){padded[0], padded[1], padded[2], padded[3]}, 0, padded[CHANGED]);
  UNROLLED for (int s = 0; s <= states; s++) store_some(p[s] + at, load(padded[s]), n);
}

INLINE void step_patch(rule *step, int states, const dgl_update_command *command, dgl_patch patch) {
  static const float zeros[LANES];
  const dgl_update_command c = *command; /* no store can change a copy, so its numbers stay in registers */
  bool has_gradient = dgl_span_exists(&c.gradient);
  for (int32_t i = patch.first; i < patch.end; i++) {
    prefetch_item(&c.value, i, patch);
    UNROLLED for (int s = 0; s < states; s++) prefetch_item(&c.state[s], i, patch);
    float *p[CHANGED] = {dgl_item(&c.value, i)};
    UNROLLED for (int s = 0; s < states; s++) p[1 + s] = dgl_item(&c.state[s], i);
    const float *gradient = has_gradient ? dgl_item(&c.gradient, i) + patch.from : zeros;
    ptrdiff_t at = patch.from;
    for (; at + LANES <= patch.to; at += LANES, gradient += has_gradient * LANES)
      step_vector(step, states, &c, p, at, gradient);
    if (at < patch.to) step_tail(step, states, &c, p, at, gradient, (int)(patch.to - at));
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
  int64_t elements = (int64_t)count * c->size;
  return dgl_spread(d, count, c->size, (dgl_work){elements, elements}, rules[c->rule], c);
}
