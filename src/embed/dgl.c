#include "embed/dgl.h"

#include <string.h>

#include "bind/bind.h"
#include "embed/modules.h"

void dgl_preload(lua_State *L) {
  luaL_checkstack(L, 2, NULL);
  dgl_preload_modules(L);
  luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_LOADED_TABLE);
  lua_pushboolean(L, true);
  lua_setfield(L, -2, "dgl.embedded"); /* by which the Lua modules know that the process is not theirs */
  lua_pop(L, 1);
}

typedef struct {
  const float *values;
  int rank;
  const int *sizes;
} array;

static int copy_array(lua_State *L) {
  const array *from = lua_touserdata(L, 1);
  if (from->rank < 1 || from->rank > DGL_MAX_RANK)
    dgl_raise(L, "dgl_pushtensor: the rank must be from 1 to %d, got %d", DGL_MAX_RANK, from->rank);
  dgl_shape shape = dgl_vector_shape(1);
  for (shape.rank = 0; shape.rank < from->rank; shape.rank++) shape.dim[shape.rank] = from->sizes[shape.rank];
  dgl_check(L, "dgl_pushtensor", dgl_shape_check(&dgl_context_of(L)->env, &shape));
  memcpy(dgl_new_tensor(L, &shape)->values, from->values, (size_t)dgl_shape_total(&shape) * sizeof *from->values);
  return 1;
}

void dgl_pushtensor(lua_State *L, const float *values, int rank, const int *sizes) {
  luaL_checkstack(L, 4, NULL);
  dgl_require_context(L);
  dgl_push_binding(L);
  lua_pushcclosure(L, copy_array, 1);
  lua_pushlightuserdata(L, &(array){values, rank, sizes});
  lua_call(L, 1, 1);
}

const float *dgl_totensor(lua_State *L, int index, size_t *count) {
  index = lua_absindex(L, index);
  const dgl_tensor *t = NULL;
  if (lua_type(L, index) == LUA_TUSERDATA && lua_checkstack(L, 1)) {
    const dgl_binding *binding = dgl_push_binding(L);
    lua_pop(L, 1);
    if (binding) t = dgl_to_object(L, binding, index, DGL_TENSOR);
  }
  *count = t ? (size_t)dgl_shape_total(&t->shape) : 0;
  return t ? t->values : NULL;
}
