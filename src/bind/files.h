/* What the files behind internal.files share. lua/types/files.lua describes their functions. */
#ifndef DGL_BIND_FILES_H
#define DGL_BIND_FILES_H

#include <stdio.h>

#include "bind/model.h"

extern const luaL_Reg dgl_stream_functions[], dgl_json_functions[], dgl_resume_functions[], dgl_packing_functions[];

/* Sets `open_reader` in the table on top of the stack. */
void dgl_add_reader(lua_State *L);

FILE *dgl_check_stream(lua_State *L, int index);

/* Each returns how many values it pushed: nil and the engine's message; 16 hexadecimal digits. */
int dgl_push_failure(lua_State *L);
int dgl_push_digest(lua_State *L, uint64_t digest);

#endif
