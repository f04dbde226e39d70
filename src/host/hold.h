/* Postponing SIGINT and SIGTERM, so that a script can reach a point from which it can resume, and save. */
#ifndef DGL_HOST_HOLD_H
#define DGL_HOST_HOLD_H

#include <lua.h>

/* A Lua function. Until its result is closed, a signal is only noted; then it takes its usual course. */
int dgl_hold_signals(lua_State *L);

#endif
