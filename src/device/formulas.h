/* The lines of functions.def and rules.def as functions, for a device to put in its loops. */
#ifndef DGL_DEVICE_FORMULAS_H
#define DGL_DEVICE_FORMULAS_H

#include "device/special.h"

#define DGL_NONE 0.0f
#define DGL_NAMED __attribute__((unused)) float /* a name that a formula is free to ignore */

/* dgl_NAME_value, dgl_NAME_slope_a, dgl_NAME_slope_b and dgl_NAME_slope_c. */
#define DGL_FORMULA(name, formula)                                                                                     \
  DGL_SHARED float name(DGL_NAMED a, DGL_NAMED b, DGL_NAMED c, DGL_NAMED y, DGL_NAMED dy, DGL_NAMED k0,                \
                        DGL_NAMED k1) {                                                                                \
    return (formula);                                                                                                  \
  }
#define DGL_FUNCTION(name, arguments, value, slope_a, slope_b, slope_c, help)                                          \
  DGL_FORMULA(dgl_##name##_value, value)                                                                               \
  DGL_FORMULA(dgl_##name##_slope_a, slope_a)                                                                           \
  DGL_FORMULA(dgl_##name##_slope_b, slope_b)                                                                           \
  DGL_FORMULA(dgl_##name##_slope_c, slope_c)
#include "device/functions.def"
#undef DGL_FORMULA

/* One element of a parameter, with its state. */
typedef struct {
  float value, s0, s1, s2;
} dgl_trained;

/* dgl_NAME_step: the element after an update. */
#define DGL_RULE(name, states, ...)                                                                                    \
  DGL_SHARED dgl_trained dgl_##name##_step(const dgl_update_command *c, dgl_trained old, float gradient) {             \
    DGL_NAMED k0 = c->k[0], k1 = c->k[1], k2 = c->k[2], k3 = c->k[3];                                                  \
    DGL_NAMED k4 = c->k[4], k5 = c->k[5], k6 = c->k[6], k7 = c->k[7];                                                  \
    DGL_NAMED w = c->in_scale * old.value, g = c->gradient_scale * gradient, s0 = old.s0, s1 = old.s1, s2 = old.s2;    \
    __VA_ARGS__                                                                                                        \
    dgl_trained stepped = {c->out_scale * w, s0, s1, s2};                                                              \
    return stepped;                                                                                                    \
  }
#include "device/rules.def"
#undef DGL_NAMED

#endif
