/* What dgl's Lua modules need from the operating system, and Lua's own library lacks. */
#include <stdio.h>
#include <unistd.h>

#include "bind/bind.h"

/* Anything but an open file is no terminal, so that an object with a `write` method can stand in for one. */
static int is_terminal(lua_State *L) {
  const luaL_Stream *stream = luaL_testudata(L, 1, LUA_FILEHANDLE);
  lua_pushboolean(L, stream && stream->closef && isatty(fileno(stream->f)));
  return 1;
}

int dgl_open_system(lua_State *L) {
  static const luaL_Reg functions[] = {{"is_terminal", is_terminal}, {NULL, NULL}};
  luaL_getsubtable(L, 1, "internal");
  dgl_set_functions(L, functions);
  return 0;
}
