/* What the files behind models, parameters, initialisers and trainers share.
 *
 * A finalizer can hand the script an object whose own finalizer is still to come, and that may run at any allocation
 * by Lua. So the engine's pointer is asked for again after each allocation, and never kept across one. */
#ifndef DGL_BIND_MODEL_H
#define DGL_BIND_MODEL_H

#include "bind/bind.h"
#include "train/trainer.h"

/* Raises if the Lua state is closing, or if `pointer` is NULL because the object at `index` has been finalized. */
static inline void *dgl_check_alive(lua_State *L, const char *what, int index, void *pointer) {
  dgl_context_of(L);
  if (!pointer) dgl_raise(L, "%s: got %s that has been collected", what, dgl_object_noun(L, index));
  return pointer;
}

/* ---- model.c ---- */

dgl_collection *dgl_check_collection(lua_State *L, const char *what, int index);

/* ---- parameter.c ---- */

void dgl_define_parameter_class(lua_State *L);
dgl_parameter *dgl_check_parameter(lua_State *L, const char *what, int index);

/* Overwrites the parameter at `index` with the number, table or tensor at `values`; or one entry, counted from 0. */
void dgl_set_parameter(lua_State *L, const char *what, int index, int values);
void dgl_set_entry(lua_State *L, const char *what, int index, int32_t entry, int values);

int dgl_set_element(lua_State *L);

/* ---- factors.c ---- */

int dgl_push_factors(lua_State *L);
int dgl_factorize(lua_State *L);

/* ---- trainer.c ---- */

dgl_trainer *dgl_check_trainer(lua_State *L, const char *what, int index);

/* ---- initializers.c ---- */

/* Gives the parameter at `index` its first values, as the option `init` of the table at `options` says. */
void dgl_initialize(lua_State *L, const char *what, int index, int options);

#endif
