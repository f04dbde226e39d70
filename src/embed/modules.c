#include "embed/modules.h"

#include <string.h>

#include "bind/bind.h"

/* Modules are compiled only when required, so start-up pays for none that a script leaves unused. */
static int load_embedded(lua_State *L) {
  const dgl_module *module = lua_touserdata(L, lua_upvalueindex(1));
  if (luaL_loadbufferx(L, module->source, strlen(module->source), module->chunk_name, "t") != LUA_OK)
    return lua_error(L);
  lua_pushstring(L, module->name);
  lua_call(L, 1, 1);
  return 1;
}

void dgl_preload_modules(lua_State *L) {
  luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_PRELOAD_TABLE);
  lua_pushcfunction(L, luaopen_dgl_core);
  lua_setfield(L, -2, "dgl.core");
  for (const dgl_module *module = dgl_embedded_modules; module->name; module++) {
    if (strncmp(module->name, "dgl", 3) != 0) continue; /* the types are only read as text */
    lua_pushlightuserdata(L, (void *)module);
    lua_pushcclosure(L, load_embedded, 1);
    lua_setfield(L, -2, module->name);
  }
  lua_pop(L, 1);
}
