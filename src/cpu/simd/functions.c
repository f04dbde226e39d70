#include "cpu/simd/functions.h"

#include <math.h>

/* glibc has vector versions of these in libmvec, but declares them only under -ffast-math. Its libm.so links them. */
#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__)
#define VECTORISED __attribute__((simd("notinbranch"))) float
VECTORISED sinf(float), cosf(float), powf(float, float);
__attribute__((simd("notinbranch"))) double log(double), sin(double);
#if __GLIBC_PREREQ(2, 35)
VECTORISED tanf(float), asinf(float), acosf(float), atanf(float), atan2f(float, float);
VECTORISED sinhf(float), coshf(float), asinhf(float), acoshf(float), atanhf(float);
VECTORISED erff(float), erfcf(float), cbrtf(float), hypotf(float, float);
#endif
#endif

#include "device/formulas.h"

/* Every element goes through the same vector code, with no scalar tail, so its result does not depend on where in a
 * tile it falls: the last vector overlaps the one before. Loads of registers that a formula ignores are optimised away.
 */
#define LOOP(formula)                                                                                                  \
  static void formula##_loop(const dgl_instruction *in, const float *const *at, float *out, ptrdiff_t length) {        \
    const float *a = at[in->a], *b = at[in->b], *c = at[in->c], *y = at[in->y], *dy = at[in->dy];                      \
    float k0 = in->k0, k1 = in->k1;                                                                                    \
    for (ptrdiff_t v = 0, end = length & -LANES;; v = length - LANES, end = length) {                                  \
      do {                                                                                                             \
        EACH_LANE for (int l = 0; l < LANES; l++) {                                                                    \
          out[v + l] = formula(a[v + l], b[v + l], c[v + l], y[v + l], dy[v + l], k0, k1);                             \
        }                                                                                                              \
      } while ((v += LANES) < end);                                                                                    \
      if (v == length) break;                                                                                          \
    }                                                                                                                  \
  }
#define DGL_FUNCTION(name, ...)                                                                                        \
  LOOP(dgl_##name##_value) LOOP(dgl_##name##_slope_a) LOOP(dgl_##name##_slope_b) LOOP(dgl_##name##_slope_c)
#include "device/functions.def"

dgl_loop *const DGL_FOR_ISA(loops)[DGL_FUNCTION_COUNT][4] = {
#define DGL_FUNCTION(name, ...)                                                                                        \
  {dgl_##name##_value_loop, dgl_##name##_slope_a_loop, dgl_##name##_slope_b_loop, dgl_##name##_slope_c_loop},
#include "device/functions.def"
};
