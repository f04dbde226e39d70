/* Getting values into a graph and out of it: inputs, and an expression's own methods. */
#include "bind/expression.h"

static const dgl_shape *shape_of(const dgl_graph *g, dgl_id id) { return &dgl_node_at(g, id)->kind->type->shape; }

static int input(lua_State *L) {
  lua_settop(L, 2);
  dgl_shape shape;
  if (!lua_isnil(L, 2)) shape = dgl_check_shape(L, "input", 2);
  const dgl_tensor *t = dgl_push_as_tensor(L, "input", 1, lua_isnil(L, 2) ? NULL : &shape);
  dgl_graph *g = dgl_context_of(L)->graph;
  dgl_id id;
  DGL_CHECK_RETRYING(L, "input", dgl_graph_input(g, lua_isnil(L, 2) ? &t->shape : &shape, t->values, NULL, &id));
  return dgl_push_expression(L, g, id);
}

static int expression_shape(lua_State *L) {
  dgl_graph *g;
  dgl_id id = dgl_check_expression(L, "shape", 1, &g);
  dgl_shape shape = *shape_of(g, id);
  dgl_push_shape(L, &shape);
  return 1;
}

typedef dgl_status (*getter)(dgl_graph *g, dgl_id id, float *to);

/* Making a tensor can run a finalizer that ends the graph, so the node is found anew. */
static void get(lua_State *L, const char *what, int index, getter from, float *to) {
  dgl_graph *g;
  dgl_id id = dgl_check_expression(L, what, index, &g);
  DGL_CHECK_RETRYING(L, what, from(g, id, to));
  dgl_mind_read(L, g);
}

static int push_tensor(lua_State *L, const char *what, int index, getter from) {
  dgl_graph *g;
  dgl_id id = dgl_check_expression(L, what, index, &g);
  dgl_shape shape = *shape_of(g, id);
  get(L, what, index, from, dgl_new_tensor(L, &shape)->values);
  return 1;
}

static int finish_value(lua_State *L, int status, lua_KContext index) {
  (void)status;
  return push_tensor(L, index == 1 ? "value" : "forward", (int)index, dgl_graph_value);
}

int dgl_return_value(lua_State *L, int index) {
  if (dgl_wait_for(L, dgl_open_binding(L), index)) return lua_yieldk(L, 0, index, finish_value);
  return finish_value(L, LUA_OK, index);
}

static int expression_value(lua_State *L) { return dgl_return_value(L, 1); }

static int expression_gradient(lua_State *L) {
  dgl_check_untraced(L, "gradient");
  return push_tensor(L, "gradient", 1, dgl_graph_gradient);
}

static int finish_scalar(lua_State *L, int status, lua_KContext unused) {
  (void)status, (void)unused;
  dgl_graph *g;
  dgl_id id = dgl_check_expression(L, "scalar", 1, &g);
  if (dgl_shape_total(shape_of(g, id)) != 1)
    dgl_raise(L, "scalar: expected one number, got %s", dgl_shape_text(shape_of(g, id)).s);
  float value;
  get(L, "scalar", 1, dgl_graph_value, &value);
  lua_pushnumber(L, value);
  return 1;
}

static int expression_scalar(lua_State *L) {
  return dgl_wait_for(L, dgl_open_binding(L), 1) ? lua_yieldk(L, 0, 0, finish_scalar) : finish_scalar(L, LUA_OK, 0);
}

static int expression_backward(lua_State *L) {
  lua_settop(L, 2);
  dgl_check_options(L, "backward", 2, (const char *const[]){"full", NULL});
  bool full = dgl_push_option(L, 2, "full") && dgl_check_boolean(L, "backward", "full", -1);
  dgl_graph *g;
  dgl_id id = dgl_check_expression(L, "backward", 1, &g);
  DGL_CHECK_RETRYING(L, "backward", dgl_graph_backward(g, id, full));
  dgl_binding_of(L)->backward_passes++;
  return 0;
}

static int operand_device(lua_State *L) {
  dgl_graph *g;
  const dgl_parameter *p = dgl_to_parameter(L, dgl_open_binding(L), "device", 1);
  const dgl_device *device = p ? p->device : dgl_context_of(L)->device; /* where a tensor goes when it is used */
  if (!p && !dgl_to_object(L, dgl_binding_of(L), 1, DGL_TENSOR)) {
    dgl_id id = dgl_check_expression(L, "device", 1, &g);
    device = dgl_node_at(g, id)->kind->type->device;
  }
  lua_pushstring(L, device->name);
  return 1;
}

static int expression_set(lua_State *L) {
  lua_settop(L, 2);
  dgl_graph *g;
  dgl_id id = dgl_check_expression(L, "set", 1, &g);
  if (dgl_is_shared_by_calls(dgl_binding_of(L), g, id))
    dgl_raise(L, "set: all the calls of dgl.map share this expression; make a new one in each");
  if (dgl_graph_is_lookup(g, id)) {
    dgl_indices indices = dgl_check_indices_at(L, dgl_binding_of(L), "set", "the index", 2, false);
    dgl_check(L, "set", dgl_graph_set_indices(g, id, &indices));
    return 0;
  }
  dgl_shape shape = *shape_of(g, id);
  const dgl_tensor *t = dgl_push_as_tensor(L, "set", 2, &shape);
  id = dgl_check_expression(L, "set", 1, &g);
  dgl_check(L, "set", dgl_graph_set_input(g, id, t->values));
  return 0;
}

static int is_operand(lua_State *L) {
  lua_pushboolean(L, dgl_is_operand(L, dgl_binding_of(L), 1));
  return 1;
}

/* Leaves an expression's methods in the module's `internal.own_methods`, and adds to `internal.methods`. */
int dgl_open_values(lua_State *L) {
  static const luaL_Reg functions[] = {{"input", input}, {NULL, NULL}};
  static const luaL_Reg methods[] = {{"shape", expression_shape},
                                     {"value", expression_value},
                                     {"scalar", expression_scalar},
                                     {"gradient", expression_gradient},
                                     {"backward", expression_backward},
                                     {"set", expression_set},
                                     {NULL, NULL}};
  dgl_set_functions(L, functions);
  luaL_getsubtable(L, 1, "internal");
  dgl_set_functions(L, (const luaL_Reg[]){{"is_operand", is_operand}, {NULL, NULL}});
  luaL_getsubtable(L, 2, "own_methods");
  dgl_set_functions(L, methods);
  luaL_getsubtable(L, 2, "methods");
  dgl_set_functions(L, (const luaL_Reg[]){{"device", operand_device}, {NULL, NULL}});
  return 0;
}
