/* dgl inside a C or C++ program. The program makes the Lua 5.4 states and runs the scripts; this gives them dgl, and
 * moves tensors in and out.
 *
 * States share nothing, so each thread can have its own. One state serves one thread at a time, and lua_close frees all
 * that it used. The library never exits, prints unasked, or handles a signal: a failure is a Lua error. Like Lua's own
 * functions, those below that can raise one belong inside lua_pcall. */
#ifndef DGL_H
#define DGL_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

#include <lua.h>

#define DGL_API __attribute__((visibility("default")))

/* Makes `require "dgl"` work in this state, with no files. Call it after luaL_openlibs. It can raise a memory error. */
DGL_API void dgl_preload(lua_State *L);

/* Pushes a tensor with a copy of `values`, which run first index fastest: a matrix goes column by column. `sizes` has
 * `rank` elements. It raises an error for a shape that a tensor cannot have. */
DGL_API void dgl_pushtensor(lua_State *L, const float *values, int rank, const int *sizes);

/* The values of the tensor at `index`, first index fastest and batch last, or NULL if it is not a tensor. `*count` is
 * set to their number, or 0. They last while the tensor is on the stack. */
DGL_API const float *dgl_totensor(lua_State *L, int index, size_t *count);

#ifdef __cplusplus
}
#endif

#endif
