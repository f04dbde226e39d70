#include "base/lapack.h"

#include <dlfcn.h>
#include <math.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

static const char LIBRARY[] = "libopenblas.so.0";

/* Fortran's interface: everything by address, and the length of each string at the end. */
typedef void dgetrf_function(const int *m, const int *n, double *a, const int *lda, int *pivot, int *info);
typedef void dgetri_function(const int *n, double *a, const int *lda, const int *pivot, double *work, const int *lwork,
                             int *info);
typedef void sgemm_function(const char *turn_a, const char *turn_b, const int *m, const int *n, const int *k,
                            const float *alpha, const float *a, const int *lda, const float *b, const int *ldb,
                            const float *beta, float *c, const int *ldc, size_t, size_t);
typedef void sgesdd_function(const char *job, const int *m, const int *n, float *a, const int *lda, float *s, float *u,
                             const int *ldu, float *vt, const int *ldvt, float *work, const int *lwork, int *iwork,
                             int *info, size_t);

/* ---- Loading ---- */

/* At its first call OpenBLAS maps a buffer of 128 MB, and where a limit forbids that, it tries again for ever. So the
 * room for it and for the library is tried first, and the buffer is then taken at once. */
static dgl_status check_address_space(dgl_env *env) {
  enum { NEEDED = 192 << 20 };
  void *room = mmap(NULL, NEEDED, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (room == MAP_FAILED) return dgl_out_of_memory(env, NEEDED, "the CPU, for OpenBLAS");
  (void)munmap(room, NEEDED);
  return DGL_OK;
}

static void take_buffer(void *library) {
  dgetrf_function *factor;
  void *function = dlsym(library, "dgetrf_");
  memcpy((void *)&factor, (const void *)&function, sizeof function);
  const int one = 1;
  if (factor) factor(&one, &one, &(double){1}, &one, &(int){0}, &(int){0});
}

/* As it loads, OpenBLAS starts a thread for each core that the caller may use, and they would spin beside ours. Setting
 * its environment variable instead would race with the host's other threads. */
static dgl_status load_without_threads(dgl_env *env, void **library) {
  DGL_TRY(check_address_space(env));
  cpu_set_t allowed, here;
  CPU_ZERO(&here);
  CPU_SET(sched_getcpu(), &here);
  bool pinned = sched_getaffinity(0, sizeof allowed, &allowed) == 0 && sched_setaffinity(0, sizeof here, &here) == 0;
  *library = dlopen(LIBRARY, RTLD_LAZY | RTLD_LOCAL | RTLD_NODELETE);
  if (pinned) (void)sched_setaffinity(0, sizeof allowed, &allowed);
  if (*library) take_buffer(*library);
  if (*library) return DGL_OK;
  return dgl_fail(env, DGL_EDEVICE, "inverse, logdet, saxe and the SVD need OpenBLAS (Debian's libopenblas0): %s",
                  dlerror());
}

/* The loader remembers the library, and never unloads it, so nothing need be kept here. */
static dgl_status find(dgl_env *env, const char *name, void *address_of_function) {
  void *library = dlopen(LIBRARY, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
  if (!library) DGL_TRY(load_without_threads(env, &library));
  void *function = dlsym(library, name);
  (void)dlclose(library);
  memcpy(address_of_function, (const void *)&function, sizeof function);
  return function ? DGL_OK : dgl_fail(env, DGL_EDEVICE, "%s was built without LAPACK: it lacks %s", LIBRARY, name);
}

const char *dgl_describe_lapack(dgl_env *env) {
  const char *(*configuration)(void);
  return find(env, "openblas_get_config", &configuration) == DGL_OK ? configuration() : env->message;
}

/* ---- Inverses and determinants ---- */

/* Rounding seldom leaves a singular matrix's pivot at exactly 0. Factoring in doubles leaves it so far below anything
 * that floats can tell apart that it can be recognised: by its ratio to the terms that cancelled in it. */
static const double CANCELLED = 0x1p-40;

static bool is_singular(int n, const double *lu) {
  for (ptrdiff_t k = 0; k < n; k++) {
    double terms = 0;
    for (ptrdiff_t j = 0; j < k; j++) terms += fabs(lu[k + j * n] * lu[j + k * n]);
    if (fabs(lu[k + k * n]) <= CANCELLED * terms) return true;
  }
  return false;
}

/* One logarithm serves as many pivots as can be multiplied without risk of overflow. */
static double log_determinant(int n, const double *lu, const int *pivot) {
  double total = 0, product = 1;
  bool negative = false;
  for (ptrdiff_t k = 0; k < n; k++) {
    double size = fabs(lu[k + k * n]), next = product * size;
    bool safe = next > 0x1p-900 && next < 0x1p900;
    if (!safe) total += log(product);
    product = safe ? next : size;
    negative ^= (lu[k + k * n] < 0) != (pivot[k] != k + 1);
  }
  return negative ? NAN : total + log(product);
}

/* Up to this side, LAPACK takes longer over its own calls than these two do over the arithmetic. */
enum { SMALL_SIDE = 8 };

/* As dgetrf. */
static void factor_small(ptrdiff_t n, double *a, int *pivot) {
  for (ptrdiff_t k = 0; k < n; k++) {
    ptrdiff_t best = k;
    for (ptrdiff_t i = k + 1; i < n; i++) best = fabs(a[i + k * n]) > fabs(a[best + k * n]) ? i : best;
    pivot[k] = (int)best + 1;
    for (double *column = a; column < a + n * n; column += n) {
      double chosen = column[best];
      column[best] = column[k];
      column[k] = chosen;
    }
    for (ptrdiff_t i = k + 1; i < n && a[k + k * n] != 0; i++) {
      double ratio = a[i + k * n] /= a[k + k * n];
      for (ptrdiff_t j = k + 1; j < n; j++) a[i + j * n] -= ratio * a[k + j * n];
    }
  }
}

/* As dgetri. It solves for all the columns at once, a row at a time. */
static void invert_small(ptrdiff_t n, double *lu, const int *pivot) {
  double x[SMALL_SIDE][SMALL_SIDE];
  int order[SMALL_SIDE];
  for (int i = 0; i < n; i++) order[i] = i;
  for (ptrdiff_t i = 0; i < n; i++) {
    int chosen = order[pivot[i] - 1];
    order[pivot[i] - 1] = order[i];
    for (int j = 0; j < SMALL_SIDE; j++) x[i][j] = j == chosen;
    for (ptrdiff_t k = 0; k < i; k++)
      for (int j = 0; j < SMALL_SIDE; j++) x[i][j] -= lu[i + k * n] * x[k][j];
  }
  for (ptrdiff_t i = n - 1; i >= 0; i--) {
    for (ptrdiff_t k = i + 1; k < n; k++)
      for (int j = 0; j < SMALL_SIDE; j++) x[i][j] -= lu[i + k * n] * x[k][j];
    double reciprocal = 1 / lu[i + i * n];
    for (int j = 0; j < SMALL_SIDE; j++) x[i][j] *= reciprocal;
  }
  for (ptrdiff_t j = 0; j < n; j++)
    for (ptrdiff_t i = 0; i < n; i++) lu[i + j * n] = x[i][j];
}

static dgl_status invert_each(dgl_arena *scratch, int32_t count, int n, const float *a, float *inverse,
                              float *log_det) {
  dgetrf_function *factor;
  dgetri_function *invert;
  DGL_TRY(find(scratch->env, "dgetrf_", (void *)&factor));
  DGL_TRY(find(scratch->env, "dgetri_", (void *)&invert));
  size_t size = (size_t)n * (size_t)n;
  int room = 64 * n, info, *pivot = dgl_arena_array(scratch, int, n); /* 64 is LAPACK's block */
  double *lu = dgl_arena_array(scratch, double, size), *work = dgl_arena_array(scratch, double, room);
  if (!pivot || !lu || !work) return DGL_ENOMEM;
  for (size_t m = 0; m < (size_t)count; m++) {
    bool finite = true;
    for (size_t i = 0; i < size; i++) finite &= isfinite(lu[i] = a[m * size + i]) != 0;
    if (finite && n <= SMALL_SIDE) factor_small(n, lu, pivot);
    if (finite && n > SMALL_SIDE) factor(&n, &n, lu, &n, pivot, &info);
    bool regular = finite && !is_singular(n, lu);
    if (log_det) log_det[m] = regular ? (float)log_determinant(n, lu, pivot) : finite ? -INFINITY : NAN;
    if (!inverse) continue;
    if (regular && n <= SMALL_SIDE) invert_small(n, lu, pivot);
    if (regular && n > SMALL_SIDE) invert(&n, lu, &n, pivot, work, &room, &info);
    for (size_t i = 0; i < size; i++) inverse[m * size + i] = regular ? (float)lu[i] : NAN;
  }
  return DGL_OK;
}

dgl_status dgl_invert(dgl_arena *scratch, int32_t count, int32_t n, const float *a, float *inverse, float *log_det) {
  dgl_arena_mark mark = scratch->top;
  dgl_status status = invert_each(scratch, count, n, a, inverse, log_det);
  dgl_arena_rewind(scratch, mark);
  return status;
}

dgl_status dgl_multiply_squares(dgl_env *env, int32_t count, int32_t n, float scale, const float *a, bool turn_a,
                                const float *b, bool turn_b, float *c) {
  sgemm_function *multiply;
  DGL_TRY(find(env, "sgemm_", (void *)&multiply));
  for (size_t size = (size_t)n * (size_t)n, at = 0; at < size * (size_t)count; at += size)
    multiply(turn_a ? "T" : "N", turn_b ? "T" : "N", &n, &n, &n, &scale, a + at, &n, b + at, &n, &(float){0}, c + at,
             &n, 1, 1);
  return DGL_OK;
}

/* ---- The singular value decomposition ---- */

static dgl_status decompose(dgl_arena *scratch, int m, int n, float *a, float *u, float *s, float *vt) {
  dgl_env *env = scratch->env;
  sgesdd_function *svd;
  DGL_TRY(find(env, "sgesdd_", (void *)&svd));
  for (size_t i = 0; i < (size_t)m * (size_t)n; i++)
    if (!isfinite(a[i])) return dgl_fail(env, DGL_EARG, "cannot decompose a matrix that holds %g", a[i]);
  int rank = DGL_MIN(m, n), info;
  /* LAPACK's minimum, and room to work in blocks. Asking it would give a float, rounded perhaps downwards. */
  int64_t floats = 4 * (int64_t)rank * rank + 7 * (int64_t)rank + 64 * ((int64_t)m + n);
  if (floats > INT32_MAX) return dgl_fail(env, DGL_EARG, "{%d, %d} is too large for LAPACK to decompose", m, n);
  int room = (int)floats, *integers = dgl_arena_array(scratch, int, 8 * (size_t)rank);
  float *work = dgl_arena_array(scratch, float, room);
  if (!integers || !work) return DGL_ENOMEM;
  svd("S", &m, &n, a, &m, s, u, &m, vt, &rank, work, &room, integers, &info, 1);
  return info ? dgl_fail(env, DGL_EARG, "the decomposition of {%d, %d} did not converge", m, n) : DGL_OK;
}

dgl_status dgl_svd(dgl_arena *scratch, int32_t m, int32_t n, float *a, float *u, float *s, float *vt) {
  dgl_arena_mark mark = scratch->top;
  dgl_status status = decompose(scratch, m, n, a, u, s, vt);
  dgl_arena_rewind(scratch, mark);
  return status;
}
