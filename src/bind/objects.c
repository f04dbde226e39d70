/* The classes of full userdata. */
#include <string.h>

#include "bind/bind.h"

static const struct {
  const char *name, *noun;
} classes[] = {
    [DGL_TENSOR] = {"dgl.Tensor", "a tensor"},
    [DGL_PARAMETER] = {"dgl.Parameter", "a parameter"},
    [DGL_MODEL] = {"dgl.Model", "a model"},
    [DGL_TRAINER] = {"dgl.Trainer", "a trainer"},
    [DGL_INITIALIZER] = {"dgl.Initializer", "an initialiser"},
    [DGL_GRAPH] = {"dgl.Graph", "a graph"},
};

const char *dgl_object_noun(lua_State *L, int index) {
  for (int type = 0; type < DGL_LENGTH(classes); type++)
    if (dgl_to_object(L, dgl_binding_of(L), index, (dgl_class)type)) return classes[type].noun;
  return NULL;
}

void *dgl_check_object(lua_State *L, const char *what, int index, dgl_class type) {
  void *object = dgl_to_object(L, dgl_binding_of(L), index, type);
  if (!object) dgl_raise(L, "%s: expected %s, got %s", what, classes[type].noun, dgl_describe(L, index).s);
  return object;
}

/* Keyed by address, since making a tensor cannot afford to look up a name. */
void dgl_push_metatable(lua_State *L, dgl_class type) {
  if (lua_rawgetp(L, LUA_REGISTRYINDEX, &classes[type]) == LUA_TTABLE) return;
  lua_pop(L, 1);
  lua_newtable(L);
  lua_pushstring(L, classes[type].name);
  lua_setfield(L, -2, "__name");
  lua_pushstring(L, classes[type].name);
  lua_setfield(L, -2, "__metatable");
  lua_pushvalue(L, -1);
  lua_rawsetp(L, LUA_REGISTRYINDEX, &classes[type]);
}

void *dgl_new_bare_object(lua_State *L, dgl_class type, size_t bytes, int uservalues) {
  dgl_object *object = lua_newuserdatauv(L, bytes, uservalues);
  *object = (dgl_object){dgl_binding_of(L), type};
  dgl_push_metatable(L, type);
  lua_setmetatable(L, -2);
  return object;
}

void *dgl_new_object(lua_State *L, dgl_class type, size_t bytes, int uservalues) {
  dgl_object *object = dgl_new_bare_object(L, type, bytes, uservalues);
  memset(object + 1, 0, bytes - sizeof *object);
  return object;
}

void dgl_set_functions(lua_State *L, const luaL_Reg *functions) {
  lua_pushvalue(L, lua_upvalueindex(1));
  luaL_setfuncs(L, functions, 1);
}

static int finish_lua_function(lua_State *L, int status, lua_KContext unused) {
  (void)status, (void)unused;
  return lua_gettop(L);
}

static int call_lua_function(lua_State *L) {
  lua_pushvalue(L, lua_upvalueindex(1));
  lua_pushvalue(L, lua_upvalueindex(2));
  lua_call(L, 1, 1);
  lua_getfield(L, -1, lua_tostring(L, lua_upvalueindex(3)));
  lua_insert(L, 1);
  lua_pop(L, 1);
  lua_callk(L, lua_gettop(L) - 1, LUA_MULTRET, 0, finish_lua_function);
  return lua_gettop(L);
}

void dgl_set_lua_functions(lua_State *L, const char *module, const char *const *names) {
  for (; *names; names++) {
    lua_getglobal(L, "require");
    lua_pushstring(L, module);
    lua_pushstring(L, *names);
    lua_pushcclosure(L, call_lua_function, 3);
    lua_setfield(L, -2, *names);
  }
}

void dgl_define_class(lua_State *L, dgl_class type, const luaL_Reg *metamethods, const luaL_Reg *methods) {
  dgl_push_metatable(L, type);
  luaL_getsubtable(L, -1, "methods");
  dgl_set_functions(L, methods);
  lua_setfield(L, -2, "__index");
  dgl_set_functions(L, metamethods);
  lua_pop(L, 1);
}
