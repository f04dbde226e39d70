/* Arithmetic of a run of elements with one number. n[1] is the function, one of the four below. */
#ifdef DGL_ROW
DGL_ROW(with_number)
DGL_ROW(with_number_slope)
#else

#include "device/formulas.h"
#include "device/row.h"

#define DGL_ARITHMETIC(each) each(add) each(subtract) each(cmult) each(cdiv)

/* x, the number, y. Always sets y. */
DGL_SHARED void dgl_row_with_number(const dgl_row *r) {
  const float *x = r->p[0], number = r->p[1][0];
  float *y = r->p[2];
  int32_t n = dgl_row_width(r);
#define DGL_VALUES_OF(name)                                                                                            \
  if (r->n[1] == DGL_FN_##name) {                                                                                      \
    DGL_EACH(i, n) y[i] = dgl_##name##_value(x[i], number, 0, 0, 0, 0, 0);                                             \
  }
  DGL_ARITHMETIC(DGL_VALUES_OF)
}

/* x, the number, y, dy, and the gradients of the first two, either of which may be absent. */
DGL_SHARED void dgl_row_with_number_slope(const dgl_row *r) {
  const float *x = r->p[0], number = r->p[1][0], *y = r->p[2], *dy = r->p[3];
  int32_t n = dgl_row_width(r), for_x = r->p[4] ? n : 0, for_number = r->p[5] ? n : 0;
  double total = 0;
#define DGL_SLOPES_OF(name)                                                                                            \
  if (r->n[1] == DGL_FN_##name) {                                                                                      \
    DGL_EACH(i, for_x) dgl_row_put(r, 4, i, dgl_##name##_slope_a(x[i], number, 0, y[i], dy[i], 0, 0));                 \
    DGL_EACH_SUM(i, for_number, total) total += dgl_##name##_slope_b(x[i], number, 0, y[i], dy[i], 0, 0);              \
  }
  DGL_ARITHMETIC(DGL_SLOPES_OF)
  total = dgl_team_sum(total);
  if (for_number && dgl_team_leads()) dgl_row_put(r, 5, 0, (float)total);
}

#endif
