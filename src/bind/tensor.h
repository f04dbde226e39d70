/* What the files behind tensors share. */
#ifndef DGL_BIND_TENSOR_H
#define DGL_BIND_TENSOR_H

#include "bind/bind.h"

/* ---- nested.c ---- */

/* Whether the value is a table that starts with a table. */
bool dgl_is_nested(lua_State *L, int index);

/* Pushes a tensor with the values of a flat or nested table. Without a shape, it has the table's own. */
dgl_tensor *dgl_tensor_from_table(lua_State *L, const char *what, int index, const dgl_shape *shape);

int dgl_tensor_flat(lua_State *L);
int dgl_tensor_totable(lua_State *L);
int dgl_tensor_tostring(lua_State *L);

/* ---- ranking.c ---- */

int dgl_tensor_argmax(lua_State *L);
int dgl_tensor_topk(lua_State *L);

#endif
