/* require "dgl.core": one context for each Lua state, and the table of functions over it. */
#include "bind/expression.h"
#include "cpu/cpu.h"

static const char BINDING[] = "dgl.binding", MODULE[] = "dgl.core"; /* in the registry */

/* The binding is older than every object, so its finalizer runs after theirs. */
static int close_binding(lua_State *L) {
  dgl_binding *binding = lua_touserdata(L, 1);
  if (!binding->context) return 0;
  void *lists[] = {binding->ids.at, binding->starts.at, binding->indices.at, binding->words.at, binding->missed.at};
  for (int i = 0; i < DGL_LENGTH(lists); i++) dgl_free(&binding->context->env, lists[i]);
  dgl_ranks_close(&binding->ranks);
  dgl_context_close(binding->context);
  *binding = (dgl_binding){0};
  return 0;
}

static dgl_binding *push_new_binding(lua_State *L) {
  dgl_binding *binding = lua_newuserdatauv(L, sizeof *binding, 0);
  *binding = (dgl_binding){0};
  lua_newtable(L);
  lua_pushcfunction(L, close_binding);
  lua_setfield(L, -2, "__gc");
  lua_setmetatable(L, -2);
  lua_pushvalue(L, -1);
  lua_setfield(L, LUA_REGISTRYINDEX, BINDING);
  return binding;
}

/* A second require gets the first one's module: with a fresh context, an old handle would name another node. */
__attribute__((visibility("default"))) int luaopen_dgl_core(lua_State *L) {
  static const lua_CFunction openers[] = {
      dgl_open_errors,  dgl_open_arguments,    dgl_open_settings, dgl_open_tensor, dgl_open_model,
      dgl_open_files,   dgl_open_initializers, dgl_open_trainer,  dgl_open_graph,  dgl_open_operations,
      dgl_open_catalog, dgl_open_inspection,   dgl_open_custom,   dgl_open_text,   dgl_open_values,
      dgl_open_sparse,  dgl_open_expression,   dgl_open_block,    dgl_open_map,    dgl_open_system,
      dgl_open_workers, dgl_open_ranks,        dgl_open_memory};
  luaL_checkversion(L);
  if (lua_getfield(L, LUA_REGISTRYINDEX, MODULE) == LUA_TTABLE) return 1;
  dgl_binding *binding = dgl_push_binding(L); /* left by an earlier call that ran out of memory */
  if (!binding) binding = push_new_binding(L);
  if (!binding->context) binding->ranks.context = binding->context = dgl_context_new(dgl_cpu_open);
  if (!binding->context) return luaL_error(L, "dgl: out of memory");

  lua_newtable(L);
  for (int i = 0; i < DGL_LENGTH(openers); i++) {
    lua_pushvalue(L, -2);
    lua_pushcclosure(L, openers[i], 1);
    lua_pushvalue(L, -2);
    lua_call(L, 1, 0);
  }
  lua_pushvalue(L, -1);
  lua_setfield(L, LUA_REGISTRYINDEX, MODULE);
  return 1;
}

dgl_binding *dgl_push_binding(lua_State *L) {
  lua_getfield(L, LUA_REGISTRYINDEX, BINDING);
  return lua_touserdata(L, -1);
}

dgl_context *dgl_require_context(lua_State *L) {
  luaL_requiref(L, MODULE, luaopen_dgl_core, 0);
  const dgl_binding *binding = dgl_push_binding(L);
  lua_pop(L, 2);
  return binding->context;
}
