#include "train/initializers.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/lapack.h"
#include "base/number.h"

/* Values made on the host go up in pieces, so that a large parameter is never held twice. */
enum { PIECE = 4096 };

dgl_status dgl_init_uniform(dgl_parameter *p, double low, double high) {
  return dgl_parameter_randomize(p, DGL_UNIFORM, (float)low, (float)high);
}

dgl_status dgl_init_normal(dgl_parameter *p, double mean, double variance) {
  return dgl_parameter_randomize(p, DGL_NORMAL, (float)mean, (float)sqrt(variance));
}

dgl_status dgl_init_glorot(dgl_parameter *p, double gain) {
  dgl_shape s = p->entries ? dgl_parameter_entry_shape(p) : p->shape;
  double mean_fan = 0;
  if (s.rank == 4) /* a filter: {height, width, in, out} */
    mean_fan = (double)s.dim[0] * s.dim[1] * ((double)s.dim[2] + s.dim[3]) / 2;
  else
    for (int d = 0; d < s.rank; d++) mean_fan += (double)s.dim[d] / s.rank;
  double bound = gain * sqrt(3 / mean_fan);
  DGL_TRY(dgl_check_range(&p->context->env, "glorot's bound", bound, DGL_POSITIVE));
  return dgl_init_uniform(p, -bound, bound);
}

/* Writes `value` at every multiple of `period`, and zeros between. */
static dgl_status write_periodic(dgl_parameter *p, float value, int32_t period) {
  float piece[PIECE];
  for (int32_t first = 0, count; first < p->size; first += count) {
    count = DGL_MIN(p->size - first, PIECE);
    memset(piece, 0, (size_t)count * sizeof *piece);
    for (int32_t i = (period - first % period) % period; i < count; i += period) piece[i] = value;
    DGL_TRY(dgl_parameter_write(p, first, count, piece));
  }
  return DGL_OK;
}

dgl_status dgl_init_constant(dgl_parameter *p, double value) { return write_periodic(p, (float)value, 1); }

static dgl_status check_square(dgl_parameter *p, const char *method) {
  if (p->shape.rank == 2 && p->shape.dim[0] == p->shape.dim[1]) return DGL_OK;
  return dgl_fail(&p->context->env, DGL_EARG, "%s needs a square matrix, not %s", method, dgl_shape_text(&p->shape).s);
}

dgl_status dgl_init_identity(dgl_parameter *p) {
  DGL_TRY(check_square(p, "identity"));
  return write_periodic(p, 1, p->shape.dim[0] + 1);
}

/* Replaces the values with gain times their left singular vectors. */
static dgl_status orthogonalize(dgl_parameter *p, float gain, dgl_arena *memory) {
  int32_t n = p->shape.dim[0];
  float *a = dgl_arena_array(memory, float, p->size), *u = dgl_arena_array(memory, float, p->size);
  float *s = dgl_arena_array(memory, float, n), *vt = dgl_arena_array(memory, float, p->size);
  if (!a || !u || !s || !vt) return DGL_ENOMEM;
  DGL_TRY(dgl_parameter_read(p, 0, p->size, a));
  DGL_TRY(dgl_svd(memory, n, n, a, u, s, vt));
  for (int32_t i = 0; i < p->size; i++) u[i] *= gain;
  return dgl_parameter_write(p, 0, p->size, u);
}

dgl_status dgl_init_saxe(dgl_parameter *p, double gain) {
  DGL_TRY(check_square(p, "saxe"));
  DGL_TRY(dgl_init_uniform(p, -1, 1));
  dgl_arena memory = {.env = &p->context->env}; /* the context's scratch would stay this large */
  dgl_status status = orthogonalize(p, (float)gain, &memory);
  dgl_arena_clear(&memory);
  return status;
}

typedef struct {
  FILE *file;
  int64_t line;
  size_t length;
  char text[128];
} word_reader;

static bool is_space(int c) { return c == ' ' || (c >= '\t' && c <= '\r'); }

/* False at the end of the file. A word too long for any number is cut short, and will not parse. */
static bool read_word(word_reader *r) {
  int c;
  while (is_space(c = getc_unlocked(r->file))) r->line += c == '\n';
  for (r->length = 0; c != EOF && !is_space(c) && r->length < sizeof r->text; c = getc_unlocked(r->file))
    r->text[r->length++] = (char)c;
  r->text[DGL_MIN(r->length, sizeof r->text - 1)] = '\0';
  (void)ungetc(c, r->file);
  return r->length > 0;
}

static dgl_status read_numbers(dgl_parameter *p, const char *path, FILE *file) {
  static const char byte_order_mark[3] = {'\xef', '\xbb', '\xbf'};
  dgl_env *env = &p->context->env;
  word_reader r = {.file = file, .line = 1};
  float piece[PIECE];
  int32_t count = 0;
  while (read_word(&r)) {
    size_t skip =
        count == 0 && memcmp(r.text, byte_order_mark, sizeof byte_order_mark) == 0 ? sizeof byte_order_mark : 0;
    if (skip == r.length) continue;
    double x;
    if (!dgl_parse_number(r.text + skip, r.length - skip, &x) || !isfinite((float)x))
      return dgl_fail(env, DGL_EIO, "%s:%" PRId64 ": \"%.40s\" is not a finite number", path, r.line, r.text + skip);
    if (count == p->size)
      return dgl_fail(env, DGL_EIO, "%s holds more than the %d numbers that %s takes", path, p->size,
                      dgl_shape_text(&p->shape).s);
    int32_t held = count++ % PIECE;
    piece[held++] = (float)x;
    if (held == PIECE || count == p->size) DGL_TRY(dgl_parameter_write(p, count - held, held, piece));
  }
  if (ferror(file)) return dgl_fail(env, DGL_EIO, "cannot read %s: %s", path, strerror(errno));
  if (count < p->size)
    return dgl_fail(env, DGL_EIO, "%s holds %d numbers, but %s takes %d", path, count, dgl_shape_text(&p->shape).s,
                    p->size);
  return DGL_OK;
}

dgl_status dgl_init_from_file(dgl_parameter *p, const char *path) {
  FILE *file = fopen(path, "rbe");
  if (!file) return dgl_fail(&p->context->env, DGL_EIO, "cannot open %s: %s", path, strerror(errno));
  dgl_status status = read_numbers(p, path, file);
  (void)fclose(file);
  return status;
}
