/* libedit, for the REPL. What to complete and where history is kept is decided in lua/dgl/cli/. */
#ifndef DGL_HOST_EDITOR_H
#define DGL_HOST_EDITOR_H

#include <lua.h>

/* A Lua function that returns the dgl.host.Editor of lua/types/host.lua. */
int dgl_new_editor(lua_State *L);

#endif
