/* The largest elements in each column of a tensor. Decoders ask at every step, over a whole vocabulary. */
#include <math.h>

#include "bind/tensor.h"

/* The best positions of x so far, as a heap with the worst of them at the root. */
typedef struct {
  const float *x;
  int32_t *best, count;
} ranking;

static bool ranks_below(const float *x, int32_t i, int32_t j) { return x[i] < x[j] || (x[i] == x[j] && i > j); }

/* Puts a position in the slot, or as far below it as it belongs. */
static void sink(ranking *r, int64_t slot, int32_t position) {
  for (int64_t child; (child = 2 * slot + 1) < r->count; slot = child) {
    if (child + 1 < r->count && ranks_below(r->x, r->best[child + 1], r->best[child])) child++;
    if (!ranks_below(r->x, r->best[child], position)) break;
    r->best[slot] = r->best[child];
  }
  r->best[slot] = position;
}

enum { BLOCK = 64 };

/* Few blocks can change the ranking, and this test vectorises. It is false if there is a NaN. */
static bool all_at_most(const float *x, float bound) {
  int32_t count = 0;
  for (int i = 0; i < BLOCK; i++) count += x[i] <= bound;
  return count == BLOCK;
}

/* The first position of the largest, found without a branch that depends on the data until the end. -1 for a NaN. */
static int32_t largest_of_few(const float *x, int32_t n) {
  float most = x[0];
  int32_t numbers = 0, at = 0;
#pragma omp simd reduction(max : most) reduction(+ : numbers)
  for (int32_t i = 0; i < n; i++) {
    most = x[i] > most ? x[i] : most;
    numbers += !isnan(x[i]);
  }
  if (numbers < n) return -1;
  while (x[at] != most) at++;
  return at;
}

/* Fills `best` with the positions of the k largest of n values, largest first. False if any is NaN. */
static bool find_largest(const float *x, int32_t n, int32_t k, int32_t *best) {
  if (k == 1 && n <= 4 * BLOCK) return (*best = largest_of_few(x, n)) >= 0;
  ranking r = {x, best, k};
  for (int32_t i = k - 1; i >= 0; i--) {
    if (isnan(x[i])) return false;
    sink(&r, i, i);
  }
  for (int32_t start = k, end; start < n; start = end) {
    end = start + DGL_MIN(n - start, BLOCK);
    if (end - start == BLOCK && all_at_most(x + start, x[best[0]])) continue;
    for (int32_t i = start; i < end; i++) {
      if (x[i] <= x[best[0]]) continue;
      if (isnan(x[i])) return false;
      sink(&r, 0, i);
    }
  }
  while (--r.count > 0) {
    int32_t last = best[r.count];
    best[r.count] = best[0];
    sink(&r, 0, last);
  }
  return true;
}

static int32_t count_columns(const dgl_tensor *t) { return dgl_shape_total(&t->shape) / t->shape.dim[0]; }

/* Returns the column's values. */
static const float *rank_column(lua_State *L, const char *what, const dgl_tensor *t, int32_t column, int32_t k,
                                int32_t *best) {
  const float *x = t->values + (ptrdiff_t)column * t->shape.dim[0];
  if (!find_largest(x, t->shape.dim[0], k, best))
    dgl_raise(L, "%s: the tensor holds a NaN, so no element is the largest", what);
  return x;
}

static void push_argmax(lua_State *L, const dgl_tensor *t, int32_t column) {
  int32_t best;
  rank_column(L, "tensor:argmax", t, column, 1, &best);
  lua_pushinteger(L, best + 1);
}

int dgl_tensor_argmax(lua_State *L) {
  const dgl_tensor *t = dgl_check_object(L, "tensor:argmax", 1, DGL_TENSOR);
  int32_t columns = count_columns(t);
  if (columns == 1) {
    push_argmax(L, t, 0);
    return 1;
  }
  lua_createtable(L, columns, 0);
  for (int32_t column = 0; column < columns; column++) {
    push_argmax(L, t, column);
    lua_rawseti(L, -2, column + 1);
  }
  return 1;
}

/* Pushes a list of indices and a list of values. */
static void push_topk(lua_State *L, const dgl_tensor *t, int32_t column, int32_t k, int32_t *best) {
  const float *x = rank_column(L, "tensor:topk", t, column, k, best);
  lua_createtable(L, k, 0);
  lua_createtable(L, k, 0);
  for (int32_t i = 0; i < k; i++) {
    lua_pushinteger(L, best[i] + 1);
    lua_rawseti(L, -3, i + 1);
    lua_pushnumber(L, x[best[i]]);
    lua_rawseti(L, -2, i + 1);
  }
}

int dgl_tensor_topk(lua_State *L) {
  const dgl_tensor *t = dgl_check_object(L, "tensor:topk", 1, DGL_TENSOR);
  int32_t k = (int32_t)dgl_check_integer(L, "tensor:topk", "k", 2, 1, t->shape.dim[0]), columns = count_columns(t);
  int32_t *best = lua_newuserdatauv(L, (size_t)k * sizeof *best, 0);
  if (columns == 1) {
    push_topk(L, t, 0, k, best);
    return 2;
  }
  lua_createtable(L, columns, 0);
  lua_createtable(L, columns, 0);
  for (int32_t column = 0; column < columns; column++) {
    push_topk(L, t, column, k, best);
    lua_rawseti(L, -3, column + 1);
    lua_rawseti(L, -3, column + 1);
  }
  return 2;
}
