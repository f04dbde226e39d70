/* What calling a block (block.c) and tracing its function (trace.c) share. */
#ifndef DGL_BIND_BLOCK_H
#define DGL_BIND_BLOCK_H

#include "bind/describe.h"
#include "graph/block.h"

/* A template's note: its outputs are the results, or go into a copy of them. */
enum { DGL_RETURNS_NODES, DGL_RETURNS_COPY };

/* The last call of one of dgl's own cells, if its arguments were a few inputs and nils. The next is usually like it. */
enum { DGL_FEW_ARGUMENTS = 8 };

typedef struct {
  uint64_t epoch;
  const dgl_template *template;
  int arguments;
  const dgl_type *type[DGL_FEW_ARGUMENTS]; /* NULL for nil */
} dgl_recent_call;

typedef struct {
  dgl_binding *binding;
  uint64_t serial;
  uint64_t plain_in; /* the serial of a graph in which the function is called instead */
  bool own;          /* the function is dgl's, and captures nothing that changes, so its traces outlast a graph */
  bool repeatable;   /* the last trace changed nothing, and drew nothing from math.random */
  dgl_recent_call recent;
  dgl_settled settled;
} dgl_block;

static inline dgl_block *dgl_block_of(lua_State *L) { return lua_touserdata(L, lua_upvalueindex(DGL_BLOCK_STATE)); }

/* For each input, the place of the first that is the same node. The function could tell, by `==`. The list is the
 * binding's `indices`. */
const int32_t *dgl_find_equal_inputs(lua_State *L, dgl_binding *b, const dgl_id *input, size_t count);

/* Runs the function on stand-ins for the first `arguments` values of the stack. The binding's `words` and `ids` hold
 * their description and their inputs, and afterwards `ids` still does. */
const dgl_template *dgl_trace_function(lua_State *L, dgl_block *self, int arguments, bool described, bool lasts);

/* Pushes the results of a template with DGL_RETURNS_COPY, and returns how many. */
int dgl_push_copied_results(lua_State *L, const dgl_binding *b, const dgl_template *t, const dgl_id *output);

#endif
