/* The dgl command: a Lua state with dgl built in. The command line itself is read by lua/dgl/cli/. */
#include <lualib.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "bind/bind.h"
#include "embed/modules.h"
#include "host/allocator.h"
#include "host/editor.h"
#include "host/hold.h"
#include "host/interrupt.h"

static int list_sources(lua_State *L) {
  lua_newtable(L);
  for (const dgl_module *module = dgl_embedded_modules; module->name; module++) {
    lua_pushstring(L, module->source);
    lua_setfield(L, -2, module->chunk_name);
  }
  return 1;
}

/* require "dgl.host": what the command has and a stock Lua lacks. */
static int open_host(lua_State *L) {
  static const luaL_Reg functions[] = {{"sources", list_sources},
                                       {"editor", dgl_new_editor},
                                       {"interrupts", dgl_count_interrupts},
                                       {"hold_signals", dgl_hold_signals},
                                       {NULL, NULL}};
  luaL_newlib(L, functions);
  return 1;
}

static void preload_modules(lua_State *L) {
  dgl_preload_modules(L);
  luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_PRELOAD_TABLE);
  lua_pushcfunction(L, open_host);
  lua_setfield(L, -2, "dgl.host");
  lua_pop(L, 1);
}

/* return require("dgl.cli").main(argv, version) */
static int run(lua_State *L) {
  char **argv = lua_touserdata(L, 1);
  luaL_openlibs(L);
  lua_gc(L, LUA_GCGEN, 0, 0); /* as in `lua`; a loaded corpus is then not marked again and again */
  preload_modules(L);
  dgl_catch_interrupts(L);

  lua_getglobal(L, "require");
  lua_pushliteral(L, "dgl.cli");
  lua_call(L, 1, 1);
  lua_getfield(L, -1, "main");
  lua_newtable(L);
  for (int i = 0; argv[i]; i++) {
    lua_pushstring(L, argv[i]);
    lua_rawseti(L, -2, i);
  }
  lua_pushliteral(L, "dgl " DGL_VERSION " (" LUA_RELEASE ")");
  lua_call(L, 2, 1);
  return 1;
}

typedef struct {
  bool on, continued;
} warnings;

/* As in `lua`: off until a script calls warn("@on"). */
static void print_warning(void *state, const char *text, int continues) {
  warnings *w = state;
  if (!w->continued && !continues && *text == '@')
    w->on = strcmp(text, "@on") == 0 || (w->on && strcmp(text, "@off") != 0);
  else if (w->on)
    fprintf(stderr, "%s%s%s", w->continued ? "" : "Lua warning: ", text, continues ? "" : "\n");
  w->continued = continues;
}

int main(int argc, char **argv) {
  (void)argc;
  dgl_lua_heap heap = {0};
  warnings warned = {0};
  lua_State *L = lua_newstate(dgl_lua_allocate, &heap);
  if (!L) {
    fputs("dgl: not enough memory\n", stderr);
    return EXIT_FAILURE;
  }
  lua_setwarnf(L, print_warning, &warned);
  lua_pushcfunction(L, run);
  lua_pushlightuserdata(L, argv);
  if (lua_pcall(L, 1, 1, 0) != LUA_OK) {
    fprintf(stderr, "dgl: %s\n", lua_tostring(L, -1));
    lua_pushboolean(L, false);
  }
  int status = lua_toboolean(L, -1) ? EXIT_SUCCESS : EXIT_FAILURE;
  lua_close(L);
  dgl_lua_heap_free(&heap);
  if (status != EXIT_SUCCESS) dgl_pass_on_interrupt();
  return status;
}
