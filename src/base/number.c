#include "base/number.h"

#include <locale.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

/* Changes this thread's locale only. The C library keeps the "C" locale ready, so nothing is allocated. */
static locale_t enter_c_locale(void) { return uselocale(newlocale(LC_ALL_MASK, "C", (locale_t)0)); }

static void leave_c_locale(locale_t previous) {
  locale_t ours = uselocale(previous);
  if (ours != previous) freelocale(ours);
}

dgl_number_string dgl_number_text(double x, int digits) {
  dgl_number_string text = {"nan"}; /* printf would show its sign, which differs between processors */
  if (isnan(x)) return text;
  locale_t previous = enter_c_locale();
  (void)snprintf(text.s, sizeof text.s, "%.*g", DGL_MIN(digits, DBL_DECIMAL_DIG), x);
  leave_c_locale(previous);
  return text;
}

dgl_number_string dgl_float_text(float x) {
  dgl_number_string text = {"+nan"};
  if (isnan(x)) return text;
  locale_t previous = enter_c_locale();
  (void)snprintf(text.s, sizeof text.s, "%+.8e", x);
  leave_c_locale(previous);
  return text;
}

bool dgl_parse_number(const char *text, size_t length, double *x) {
  char *end;
  locale_t previous = enter_c_locale();
  *x = strtod(text, &end);
  leave_c_locale(previous);
  return length > 0 && end == text + length;
}

dgl_status dgl_check_range(dgl_env *env, const char *name, double x, dgl_range range) {
  static const struct {
    double least, most;
    const char *text;
  } ranges[] = {
      [DGL_FINITE] = {-FLT_MAX, FLT_MAX, "a finite float32"},
      [DGL_NOT_NEGATIVE] = {0, FLT_MAX, "a finite float32 of at least 0"},
      [DGL_POSITIVE] = {FLT_MIN, FLT_MAX, "a finite float32 above 0"}, /* devices flush smaller ones to 0 */
      [DGL_AT_LEAST_ONE] = {1, FLT_MAX, "a finite float32 of at least 1"},
      [DGL_BELOW_ONE] = {0, 1 - DBL_EPSILON / 2, "at least 0 and below 1"},
      [DGL_UP_TO_ONE] = {0, 1, "from 0 to 1"},
  };
  if (x >= ranges[range].least && x <= ranges[range].most) return DGL_OK;
  return dgl_fail(env, DGL_EARG, "%s must be %s, got %s", name, ranges[range].text, dgl_number_text(x, DBL_DIG).s);
}
