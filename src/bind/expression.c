/* Operators, indexing and method lookup, for expressions, parameters and tensors alike. */
#include "bind/expression.h"

#include <stdio.h>

static const char OURS[] = "dgl.light_userdata", THEIRS[] = "dgl.foreign_light_userdata"; /* in the registry */

/* ---- Lua has one metatable for all light userdata. Other libraries' go to the one that was there before. ---- */

static bool is_foreign(lua_State *L, int index) {
  return lua_islightuserdata(L, index) && dgl_serial_at(L, index) >= DGL_SERIALS;
}

/* Calls their metamethod with the arguments on the stack, and leaves its result. False if they have none. */
static bool forward(lua_State *L, const char *event) {
  int arguments = lua_gettop(L);
  if (lua_getfield(L, LUA_REGISTRYINDEX, THEIRS) != LUA_TTABLE || lua_getfield(L, -1, event) == LUA_TNIL) {
    lua_settop(L, arguments);
    return false;
  }
  if (strcmp(event, "__index") == 0 && !lua_isfunction(L, -1)) {
    lua_pushvalue(L, 2);
    lua_gettable(L, -2);
    return true;
  }
  lua_insert(L, 1);
  lua_pop(L, 1);
  lua_call(L, arguments, 1);
  return true;
}

/* Their other metamethods stay in force: ours gets a copy of each that it has no use for. */
void dgl_claim_light_userdata(lua_State *L) {
  int top = lua_gettop(L);
  lua_pushlightuserdata(L, NULL);
  lua_getfield(L, LUA_REGISTRYINDEX, OURS);
  if (lua_getmetatable(L, top + 1) && !lua_rawequal(L, -1, -2)) {
    for (lua_pushnil(L); lua_next(L, top + 3); lua_settop(L, top + 4)) {
      lua_pushvalue(L, top + 4);
      if (lua_rawget(L, top + 2) != LUA_TNIL) continue;
      lua_copy(L, top + 4, -1);
      lua_insert(L, -2);
      lua_rawset(L, top + 2);
    }
    lua_setfield(L, LUA_REGISTRYINDEX, THEIRS);
  }
  lua_settop(L, top + 2);
  lua_setmetatable(L, top + 1);
  lua_settop(L, top);
}

/* ---- Operators ---- */

typedef struct {
  const char *event, *what, *row;
  const char *with_number; /* a cheaper row for when one side is a number */
  bool either_side;
  double sign;
} operator_row;

static const operator_row operators[] = {
    {"__add", "add (+)", "add", "shift", true, 1},       {"__sub", "subtract (-)", "subtract", "shift", false, -1},
    {"__mul", "matmul (*)", "matmul", "scale", true, 1}, {"__div", "cdiv (/)", "cdiv"},
    {"__pow", "pow (^)", "pow", "pow", false, 1},        {"__unm", "negate (-)", "negate"},
};

static int any_operator(lua_State *L) {
  dgl_binding *binding = dgl_open_binding(L);
  const dgl_closure *closure = lua_touserdata(L, lua_upvalueindex(2));
  const operator_row *o = closure->detail;
  if ((is_foreign(L, 1) || is_foreign(L, 2)) && forward(L, o->event)) return 1;
  lua_settop(L, DGL_MIN(closure->entry->arguments, 2));
  int number = lua_type(L, 2) == LUA_TNUMBER ? 2 : o->either_side && lua_type(L, 1) == LUA_TNUMBER ? 1 : 0;
  dgl_id x = number && o->with_number ? dgl_to_operand(L, binding, o->what, 3 - number) : 0;
  if (!x) return dgl_record(L, binding, o->what, closure->entry);
  const dgl_entry *entry = dgl_catalog_find(binding->context->catalog, o->with_number);
  while (entry->argument[1].type != DGL_ARG_NUMBER) entry = entry->overload;
  double attr = o->sign * lua_tonumber(L, number);
  return dgl_record_request(L, binding, o->what, &(dgl_request){entry->op, 1, 1, &x, &attr});
}

static int binary_operator(lua_State *L) {
  return dgl_record_quickly(L, lua_touserdata(L, lua_upvalueindex(2)), 2) || any_operator(L);
}

/* internal.affine(W, x, b), which spares a layer the list of affine_transform. */
static int affine(lua_State *L) {
  const dgl_closure *closure = lua_touserdata(L, lua_upvalueindex(2));
  return dgl_record(L, dgl_open_binding(L), "affine_transform", closure->entry);
}

/* internal.rows(x), which spares a check the table of a shape. */
static int rows(lua_State *L) {
  const dgl_binding *binding = dgl_open_binding(L);
  dgl_id id = dgl_to_known_operand(L, binding, 1);
  if (id) lua_pushinteger(L, dgl_node_at(binding->context->graph, id)->kind->type->shape.dim[0]);
  return id != 0;
}

static void set_operators(lua_State *L) {
  for (const operator_row *o = operators; o < operators + DGL_LENGTH(operators); o++) {
    const dgl_entry *entry = dgl_catalog_find(dgl_context_of(L)->catalog, o->row);
    dgl_push_operation(L, entry->arguments == 1 ? any_operator : binary_operator, entry, o);
    lua_setfield(L, -2, o->event);
  }
}

/* ---- Indexing: closures over the binding and a table of methods ---- */

static int lookup(lua_State *L, dgl_binding *binding, dgl_parameter *p, bool constant) {
  int32_t one;
  dgl_indices indices = {1, (const int32_t[]){0, 1}, &one};
  if (lua_type(L, 2) == LUA_TTABLE) {
    indices = dgl_check_indices_at(L, binding, "lookup", "the index", 2, false);
  } else {
    lua_Integer i = lua_type(L, 2) == LUA_TNUMBER ? lua_tointeger(L, 2) : 0;
    if (i < 1 || i > p->entries)
      dgl_raise(L, "lookup: index %s is not inside 1..%d, the entries of %s", dgl_describe(L, 2).s, p->entries,
                p->name);
    one = (int32_t)i - 1;
  }
  dgl_graph *g = binding->context->graph;
  dgl_id id;
  dgl_status status = dgl_graph_lookup(g, p, constant, &indices, &id);
  if (status != DGL_OK && dgl_collect_to_retry(L, status))
    status = dgl_graph_lookup(g, dgl_to_parameter(L, binding, "lookup", 1), constant, &indices, &id);
  if (status != DGL_OK) dgl_check(L, "lookup", status);
  return dgl_push_expression(L, g, id);
}

static int method(lua_State *L) {
  lua_rawget(L, lua_upvalueindex(2));
  return 1;
}

static int pick(lua_State *L, dgl_binding *binding) {
  return dgl_record(L, binding, "pick", dgl_catalog_find(binding->context->catalog, "pick"));
}

static int expression_index(lua_State *L) {
  if (dgl_serial_at(L, 1) < DGL_SERIALS)
    return lua_type(L, 2) == LUA_TSTRING ? method(L) : pick(L, dgl_open_binding(L));
  if (!forward(L, "__index")) dgl_raise(L, "attempt to index a light userdata value");
  return 1;
}

static int parameter_index(lua_State *L) {
  if (lua_type(L, 2) == LUA_TSTRING) return method(L);
  dgl_binding *binding = dgl_open_binding(L);
  dgl_parameter *p = dgl_to_parameter(L, binding, "lookup", 1);
  return p && p->entries ? lookup(L, binding, p, false) : pick(L, binding);
}

static int parameter_const(lua_State *L) {
  dgl_binding *binding = dgl_open_binding(L);
  dgl_check_object(L, "const", 1, DGL_PARAMETER);
  dgl_parameter *p = dgl_to_parameter(L, binding, "const", 1);
  if (lua_gettop(L) > 1) {
    if (!p->entries) dgl_raise(L, "const: %s is not a lookup, so it takes no index", p->name);
    return lookup(L, binding, p, true);
  }
  dgl_id id;
  dgl_check(L, "const", dgl_graph_parameter(binding->context->graph, p, true, &id));
  return dgl_push_expression(L, binding->context->graph, id);
}

static int expression_tostring(lua_State *L) {
  uint64_t serial = dgl_serial_at(L, 1);
  if (serial >= DGL_SERIALS) {
    if (!forward(L, "__tostring")) lua_pushfstring(L, "userdata: %p", lua_touserdata(L, 1));
    return 1;
  }
  dgl_graph *g = dgl_context_of(L)->graph;
  dgl_id id = dgl_find_expression(&g, serial);
  if (id)
    lua_pushfstring(L, "expression %s", dgl_shape_text(&dgl_node_at(g, id)->kind->type->shape).s);
  else
    lua_pushliteral(L, "stale expression");
  return 1;
}

/* Copies into the table on top of the stack those fields of another that it lacks. */
static void inherit(lua_State *L, int from) {
  int to = lua_gettop(L);
  for (lua_pushnil(L); lua_next(L, from); lua_settop(L, to + 1)) {
    if (lua_getfield(L, to, lua_tostring(L, to + 1)) != LUA_TNIL) continue;
    lua_pop(L, 1);
    lua_setfield(L, to, lua_tostring(L, to + 1));
  }
}

/* Takes a metatable and its table of methods from the stack. */
static void make_operand(lua_State *L, int operations, lua_CFunction index) {
  inherit(L, operations);
  if (index) {
    lua_pushvalue(L, lua_upvalueindex(1));
    lua_insert(L, -2);
    lua_pushcclosure(L, index, 2);
  }
  lua_setfield(L, -2, "__index");
  set_operators(L);
  lua_pop(L, 1);
}

int dgl_open_expression(lua_State *L) {
  enum { INTERNAL = 2, OPERATIONS };
  lua_getfield(L, 1, "internal");
  dgl_set_functions(L, (const luaL_Reg[]){{"rows", rows}, {NULL, NULL}});
  dgl_push_operation(L, affine, dgl_catalog_find(dgl_context_of(L)->catalog, "matmul"), NULL);
  lua_setfield(L, INTERNAL, "affine");
  lua_getfield(L, INTERNAL, "methods");

  luaL_getsubtable(L, LUA_REGISTRYINDEX, OURS);
  dgl_set_functions(L, (const luaL_Reg[]){{"__tostring", expression_tostring}, {NULL, NULL}});
  lua_getfield(L, INTERNAL, "own_methods");
  make_operand(L, OPERATIONS, expression_index);
  dgl_claim_light_userdata(L);

  dgl_push_metatable(L, DGL_PARAMETER);
  lua_getfield(L, -1, "methods");
  dgl_set_functions(L, (const luaL_Reg[]){{"const", parameter_const}, {NULL, NULL}});
  make_operand(L, OPERATIONS, parameter_index);

  dgl_push_metatable(L, DGL_TENSOR);
  lua_getfield(L, -1, "methods");
  make_operand(L, OPERATIONS, NULL);
  return 0;
}
