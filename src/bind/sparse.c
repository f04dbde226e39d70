/* dgl.sparse_input: an input like any other, of which the script lists only some elements. */
#include "bind/expression.h"

enum { INDICES = 1, VALUES, SHAPE, DEFAULT };

static int sparse_input(lua_State *L) {
  const char *what = "sparse_input";
  lua_settop(L, DEFAULT);
  int32_t count = dgl_list_length(L, what, "indices", INDICES), values = dgl_list_length(L, what, "values", VALUES);
  if (count != values) dgl_raise(L, "%s: got %d indices and %d values", what, count, values);
  dgl_shape shape = dgl_check_shape(L, what, SHAPE);
  float fill = lua_isnil(L, DEFAULT) ? 0 : (float)dgl_check_number(L, what, "the default", DEFAULT);

  float *dense = dgl_new_tensor(L, &shape)->values;
  int32_t total = dgl_shape_total(&shape);
  for (int32_t i = 0; i < total; i++) dense[i] = fill;
  for (int32_t j = 0; j < count; j++) {
    lua_rawgeti(L, INDICES, j + 1);
    lua_rawgeti(L, VALUES, j + 1);
    lua_Integer position = dgl_check_integer(L, what, "each index", -2, 1, total);
    dense[position - 1] = (float)dgl_check_number(L, what, "each value", -1);
    lua_pop(L, 2);
  }
  dgl_graph *g = dgl_context_of(L)->graph;
  dgl_id id;
  DGL_CHECK_RETRYING(L, what, dgl_graph_input(g, &shape, dense, NULL, &id));
  return dgl_push_expression(L, g, id);
}

int dgl_open_sparse(lua_State *L) {
  dgl_set_functions(L, (const luaL_Reg[]){{"sparse_input", sparse_input}, {NULL, NULL}});
  return 0;
}
