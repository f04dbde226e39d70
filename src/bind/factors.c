/* Factored parameters in Lua: reaching the factors, and working them out. */
#include "base/lapack.h"
#include "bind/model.h"

#include <math.h>

static const char FACTORS[] = "dgl.factors"; /* in the registry: each factor's one Lua value by its id, held weakly */

static void push_known_factors(lua_State *L) {
  if (luaL_getsubtable(L, LUA_REGISTRYINDEX, FACTORS)) return;
  lua_createtable(L, 0, 1);
  lua_pushliteral(L, "v");
  lua_setfield(L, -2, "__mode");
  lua_setmetatable(L, -2);
}

int dgl_push_factors(lua_State *L) {
  const char *what = "parameter:factors";
  lua_settop(L, 1);
  push_known_factors(L);
  for (int k = 0; k < DGL_FACTORS; k++) {
    dgl_parameter_object *object = dgl_new_object(L, DGL_PARAMETER, sizeof *object, 0);
    dgl_parameter *factor = dgl_check_parameter(L, what, 1)->factor[k];
    if (!factor) {
      lua_pushnil(L);
      return 1;
    }
    if (lua_rawgeti(L, 2, (lua_Integer)factor->id) == LUA_TNIL) {
      dgl_parameter_retain(object->parameter = factor);
      lua_copy(L, -2, -1);
      lua_rawseti(L, 2, (lua_Integer)factor->id);
    } else {
      lua_replace(L, -2);
    }
  }
  return DGL_FACTORS;
}

static float *push_matrix(lua_State *L, int32_t rows, int32_t columns) {
  dgl_shape shape = dgl_matrix_shape(rows, columns);
  return dgl_new_tensor(L, &shape)->values;
}

/* Asks the function at `index` how many of the singular values to keep. */
static int32_t choose_rank(lua_State *L, const char *what, int index, const float *s, int32_t count) {
  lua_pushvalue(L, index);
  lua_createtable(L, count, 0);
  for (int32_t k = 0; k < count; k++) {
    lua_pushnumber(L, s[k]);
    lua_rawseti(L, -2, k + 1);
  }
  lua_call(L, 1, 1);
  return (int32_t)dgl_check_integer(L, what, "the rank", -1, 1, count);
}

int dgl_factorize(lua_State *L) {
  const char *what = luaL_checkstring(L, 1);
  dgl_tensor *a = dgl_check_object(L, what, 2, DGL_TENSOR);
  int32_t m = a->shape.dim[0], n = a->shape.dim[1], most = DGL_MIN(m, n);
  float *u = push_matrix(L, m, most), *s = push_matrix(L, most, 1), *vt = push_matrix(L, most, n);
  dgl_check(L, what, dgl_svd(&dgl_context_of(L)->scratch, m, n, a->values, u, s, vt));
  int32_t rank = choose_rank(L, what, 3, s, most);
  for (int32_t k = 0; k < rank; k++) s[k] = sqrtf(s[k]);
  float *b = push_matrix(L, m, rank), *c = push_matrix(L, rank, n);
  for (ptrdiff_t k = 0; k < rank; k++)
    for (ptrdiff_t i = 0; i < m; i++) b[i + k * m] = u[i + k * m] * s[k];
  for (ptrdiff_t j = 0; j < n; j++)
    for (ptrdiff_t k = 0; k < rank; k++) c[k + j * rank] = s[k] * vt[k + j * most];
  return DGL_FACTORS;
}
