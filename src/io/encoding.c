#include "io/encoding.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/number.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "values are copied to and from files as they lie in memory");

static dgl_status fail_to_read(dgl_env *env, FILE *file) {
  return dgl_fail(env, DGL_EIO, "%s", ferror(file) ? strerror(errno) : "the file is cut short");
}

dgl_status dgl_read_bytes(dgl_env *env, FILE *file, void *to, size_t bytes) {
  return fread(to, 1, bytes, file) == bytes ? DGL_OK : fail_to_read(env, file);
}

static dgl_status narrow(dgl_env *env, double x, float *to) {
  *to = (float)x;
  if (isinf(*to) && !isinf(x))
    return dgl_fail(env, DGL_EIO, "%s is too large for a float32", dgl_number_text(x, DBL_DIG).s);
  return DGL_OK;
}

/* ---- Binary ---- */

static float from_bits(uint32_t bits) {
  float x;
  memcpy(&x, &bits, sizeof x);
  return x;
}

static float from_half(uint16_t half) {
  uint32_t exponent = half >> 10 & 31, fraction = half & 1023;
  float size = exponent == 0 ? (float)fraction * 0x1p-24f
                             : from_bits((exponent == 31 ? 255 : exponent + 127 - 15) << 23 | fraction << 13);
  return half >> 15 ? -size : size;
}

static dgl_status convert(dgl_env *env, FILE *file, dgl_encoding e, float *to, int32_t count) {
  enum { RUN = 4096 };
  union {
    uint16_t halves[RUN];
    double doubles[RUN];
  } raw;
  for (int32_t n; count > 0; count -= n, to += n) {
    n = DGL_MIN(count, RUN);
    DGL_TRY(dgl_read_bytes(env, file, &raw, (size_t)n * (e == DGL_AS_F64 ? sizeof(double) : sizeof(uint16_t))));
    for (int32_t i = 0; i < n && e == DGL_AS_F16; i++) to[i] = from_half(raw.halves[i]);
    for (int32_t i = 0; i < n && e == DGL_AS_BF16; i++) to[i] = from_bits((uint32_t)raw.halves[i] << 16);
    for (int32_t i = 0; i < n && e == DGL_AS_F64; i++) DGL_TRY(narrow(env, raw.doubles[i], &to[i]));
  }
  return DGL_OK;
}

/* ---- Text ---- */

static bool is_digit(char c) { return c >= '0' && c <= '9'; }

/* Up to 15 digits and a power of ten up to 22 are exact in a double, so their product or quotient is correctly rounded.
 * strtod takes five times as long, and gets the rest. */
bool dgl_parse_decimal(const char *text, size_t length, double *x) {
  static const double powers[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,  1e8,  1e9,  1e10, 1e11,
                                  1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};
  const char *at = text + (*text == '-' || *text == '+'), *end = text + length;
  int64_t digits = 0;
  int count = 0, exponent = 0;
  for (; is_digit(*at) && count <= DBL_DIG; count++) digits = 10 * digits + (*at++ - '0');
  if (*at == '.')
    for (at++; is_digit(*at) && count <= DBL_DIG; count++, exponent--) digits = 10 * digits + (*at++ - '0');
  if (end - at == 4 && *at == 'e' && (at[1] == '-' || at[1] == '+') && is_digit(at[2]) && is_digit(at[3])) {
    exponent += (at[1] == '-' ? -1 : 1) * (10 * (at[2] - '0') + (at[3] - '0')); /* as printf writes it */
    at = end;
  }
  if (at != end || count == 0 || count > DBL_DIG || abs(exponent) >= DGL_LENGTH(powers))
    return dgl_parse_number(text, length, x);
  double size = exponent < 0 ? (double)digits / powers[-exponent] : (double)digits * powers[exponent];
  *x = copysign(size, *text == '-' ? -1 : 1);
  return true;
}

static bool is_blank(int c) { return c == ' ' || c == '\t' || c == '\r'; }

static int after_blanks(FILE *file) {
  int c;
  do c = getc_unlocked(file);
  while (is_blank(c));
  return c;
}

/* `c` is the number's first byte. */
static dgl_status parse_value(dgl_env *env, FILE *file, int c, float *to) {
  char word[128];
  size_t length = 0;
  for (; c != EOF && c != '\n' && !is_blank(c) && length < sizeof word - 1; c = getc_unlocked(file))
    word[length++] = (char)(c < ' ' || c > '~' ? '?' : c);
  word[length] = '\0';
  if (c == EOF) return fail_to_read(env, file);
  if (c == '\n') (void)ungetc(c, file);
  double x;
  if (length == sizeof word - 1 || !dgl_parse_decimal(word, length, &x))
    return dgl_fail(env, DGL_EIO, "\"%.40s\" is not a number", word);
  return narrow(env, x, to);
}

static dgl_status parse_values(dgl_env *env, FILE *file, float *to, int32_t done, int32_t count, int32_t total) {
  for (int32_t i = 0; i < count; i++) {
    int c = after_blanks(file);
    if (c == '\n') return dgl_fail(env, DGL_EIO, "the line has too few values: %d of %d", done + i, total);
    DGL_TRY(parse_value(env, file, c, &to[i]));
  }
  if (done + count == total && after_blanks(file) != '\n')
    return dgl_fail(env, DGL_EIO, "the line has too many values: more than %d", total);
  return DGL_OK;
}

bool dgl_skip_line(FILE *file) {
  int c;
  do c = getc_unlocked(file);
  while (c != '\n' && c != EOF);
  return c == '\n';
}

dgl_status dgl_decode(dgl_env *env, FILE *file, dgl_encoding e, float *to, int32_t done, int32_t count, int32_t total) {
  if (e == DGL_AS_TEXT) return parse_values(env, file, to, done, count, total);
  if (e == DGL_AS_F32) return dgl_read_bytes(env, file, to, (size_t)count * sizeof *to);
  return convert(env, file, e, to, count);
}

/* Every value takes 16 bytes, infinities and NaN too, because DyNet skips records by their length. */
static bool print_values(FILE *file, const float *from, int32_t count, bool last) {
  for (int32_t i = 0; i < count; i++)
    if (fprintf(file, "%-16s", dgl_float_text(from[i]).s) < 0) return false;
  return !last || fputc('\n', file) != EOF;
}

dgl_status dgl_encode(dgl_env *env, FILE *file, dgl_encoding e, const float *from, int32_t done, int32_t count,
                      int32_t total) {
  bool written = e == DGL_AS_TEXT ? print_values(file, from, count, done + count == total)
                                  : fwrite(from, sizeof *from, (size_t)count, file) == (size_t)count;
  return written ? DGL_OK : dgl_fail(env, DGL_EIO, "%s", strerror(errno));
}
