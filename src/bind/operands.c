/* From Lua values to nodes and indices. */
#include "bind/expression.h"

dgl_id dgl_find_expression(dgl_graph **g, uint64_t serial) {
  for (; *g; *g = (*g)->outer) {
    dgl_id id = dgl_node_with_serial(*g, serial);
    if (id) return id;
  }
  return 0;
}

dgl_id dgl_check_expression(lua_State *L, const char *what, int index, dgl_graph **g) {
  uint64_t serial = dgl_serial_at(L, index);
  if (serial >= DGL_SERIALS) dgl_raise(L, "%s: expected an expression, got %s", what, dgl_describe(L, index).s);
  *g = dgl_context_of(L)->graph;
  dgl_id id = dgl_find_expression(g, serial);
  if (!id) dgl_raise(L, "%s: the expression is stale: its graph has ended, or was cleared or reverted", what);
  return id;
}

dgl_parameter *dgl_to_parameter(lua_State *L, const dgl_binding *binding, const char *what, int index) {
  const dgl_parameter_object *object = dgl_to_object(L, binding, index, DGL_PARAMETER);
  if (object && !object->parameter) dgl_raise(L, "%s: the parameter has been collected", what);
  return object ? object->parameter : NULL;
}

bool dgl_is_operand(lua_State *L, const dgl_binding *binding, int index) {
  return dgl_serial_at(L, index) < DGL_SERIALS || dgl_to_object(L, binding, index, DGL_PARAMETER) ||
         dgl_to_object(L, binding, index, DGL_TENSOR);
}

dgl_id dgl_to_other_operand(lua_State *L, dgl_binding *binding, const char *what, int index) {
  dgl_graph *g = binding->context->graph;
  dgl_id id = 0;
  dgl_parameter *p = dgl_to_parameter(L, binding, what, index);
  const dgl_tensor *t = p ? NULL : dgl_to_object(L, binding, index, DGL_TENSOR);
  if (p) {
    DGL_CHECK_RETRYING(L, what, dgl_graph_parameter(g, dgl_to_parameter(L, binding, what, index), false, &id));
  } else if (t) {
    DGL_CHECK_RETRYING(L, what, dgl_graph_input(g, &t->shape, t->values, NULL, &id));
  } else if (dgl_serial_at(L, index) < DGL_SERIALS) {
    dgl_check_expression(L, what, index, &g);
    dgl_raise(L, "%s: the expression belongs to another graph, which is suspended while a nested one is open", what);
  }
  return id;
}

/* A hole may hide the elements after it from the length, and they would be dropped in silence. */
int32_t dgl_list_length(lua_State *L, const char *what, const char *name, int index) {
  if (lua_type(L, index) != LUA_TTABLE)
    dgl_raise(L, "%s: %s must be a list, got %s", what, name, dgl_describe(L, index).s);
  lua_Unsigned length = lua_rawlen(L, index), keys = 0;
  index = lua_absindex(L, index);
  for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1)) keys++;
  if (keys != length || length > INT32_MAX)
    dgl_raise(L, "%s: %s must be a list without holes or named fields", what, name);
  return (int32_t)length;
}

/* The row knows the range, so it is left to report a whole number that lies outside it. */
DGL_HOT void append_index(lua_State *L, dgl_binding *binding, const char *what, const char *name, int index, int type) {
  int whole = 0;
  lua_Integer value = type == LUA_TNUMBER ? lua_tointegerx(L, index, &whole) : 0;
  if (!whole || value < -INT32_MAX || value > INT32_MAX)
    dgl_raise(L, "%s: %s must be a whole number from 1 to %d, got %s", what, name, INT32_MAX, dgl_describe(L, index).s);
  if (binding->indices.count == binding->indices.capacity)
    dgl_check(L, what, dgl_reserve(&binding->context->env, &binding->indices, binding->indices.count + 1));
  binding->indices.at[binding->indices.count++] = (int32_t)(value - 1);
}

DGL_HOT void end_list(lua_State *L, dgl_binding *binding, const char *what) {
  if (binding->starts.count == binding->starts.capacity)
    dgl_check(L, what, dgl_reserve(&binding->context->env, &binding->starts, binding->starts.count + 1));
  if (binding->indices.count > INT32_MAX) dgl_raise(L, "%s: there are more than %d indices", what, INT32_MAX);
  binding->starts.at[binding->starts.count++] = (int32_t)binding->indices.count;
}

static void append_indices(lua_State *L, dgl_binding *binding, const char *what, const char *name, int index,
                           bool apart) {
  enum { AT_ONCE = 8 }; /* values left on the stack, to pop them together */
  int top = lua_gettop(L);
  luaL_checkstack(L, AT_ONCE + LUA_MINSTACK, what);
  for (int32_t i = 0, length = dgl_list_length(L, what, name, index); i < length; i++) {
    append_index(L, binding, what, name, -1, lua_rawgeti(L, index, i + 1));
    if (i % AT_ONCE == AT_ONCE - 1 || i == length - 1) lua_settop(L, top);
    if (apart) end_list(L, binding, what);
  }
  if (!apart) end_list(L, binding, what);
}

static bool holds_lists(lua_State *L, int index) {
  if (lua_type(L, index) != LUA_TTABLE) return false;
  bool nested = lua_rawgeti(L, index, 1) == LUA_TTABLE;
  lua_pop(L, 1);
  return nested;
}

dgl_indices dgl_check_indices_at(lua_State *L, dgl_binding *binding, const char *what, const char *name, int index,
                                 bool lists) {
  dgl_check_lists_free(L, binding, what);
  binding->starts.count = binding->indices.count = 0;
  end_list(L, binding, what);
  if (!lists && lua_type(L, index) != LUA_TTABLE) {
    append_index(L, binding, what, name, index, lua_type(L, index));
    end_list(L, binding, what);
  } else if (lists && holds_lists(L, index)) {
    for (int32_t i = 0, length = dgl_list_length(L, what, name, index); i < length; i++) {
      lua_rawgeti(L, index, i + 1);
      append_indices(L, binding, what, name, lua_gettop(L), false);
      lua_pop(L, 1);
    }
  } else {
    append_indices(L, binding, what, name, index, !lists);
  }
  if (binding->starts.count == 1) dgl_raise(L, "%s: %s is an empty list", what, name);
  return (dgl_indices){(int32_t)binding->starts.count - 1, binding->starts.at, binding->indices.at};
}
