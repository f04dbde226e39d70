/* The files of lua/, which the build copies into the command and into libdgl, so that they run from anywhere. */
#ifndef DGL_EMBED_MODULES_H
#define DGL_EMBED_MODULES_H

#include <lua.h>

typedef struct {
  const char *name;       /* "dgl.nn.lstm" */
  const char *chunk_name; /* "@dgl/nn/lstm.lua" */
  const char *source;
} dgl_module;

/* Ends with a row of NULLs. */
extern const dgl_module dgl_embedded_modules[];

/* Adds them and dgl.core to package.preload. */
void dgl_preload_modules(lua_State *L);

#endif
