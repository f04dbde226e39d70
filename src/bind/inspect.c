/* A graph as Lua data, for dgl.inspect to draw and print; and watching nodes as the script makes them. */
#include "graph/inspect.h"

#include "bind/expression.h"
#include "bind/model.h"

#include <stdio.h>

void dgl_watch(lua_State *L, dgl_graph *g, dgl_id id) {
  if (g->options.check_validity) {
    char position[LUA_IDSIZE + 16];
    dgl_push_script_position(L); /* ends in ": " */
    (void)snprintf(position, sizeof position, "%.*s", (int)DGL_MAX(lua_rawlen(L, -1), 2) - 2, lua_tostring(L, -1));
    lua_pop(L, 1);
    dgl_check(L, NULL, dgl_note_position(g, position));
  }
  if (g->options.immediate && id < g->nodes.count) dgl_check(L, NULL, dgl_compute(g, id));
}

static void set_text(lua_State *L, const char *field, const char *text) {
  lua_pushstring(L, text);
  lua_setfield(L, -2, field);
}

static void set_count(lua_State *L, const char *field, size_t count) {
  lua_pushinteger(L, (lua_Integer)count);
  lua_setfield(L, -2, field);
}

static void push_node(lua_State *L, const dgl_graph *g, dgl_id id) {
  const dgl_node *node = dgl_node_at(g, id);
  dgl_origin origin = dgl_origin_of(g, id);
  bool stored = node->value && !(node->flags & (DGL_LEAF | DGL_STACK));
  lua_newtable(L);
  set_text(L, "operation", origin.name);
  lua_pushlightuserdata(L, (void *)origin.op);
  lua_setfield(L, -2, "row");
  set_count(L, "bytes", stored ? (size_t)node->kind->type->total * sizeof(float) : 0);
  if (dgl_is_leaf(node)) set_text(L, "name", dgl_leaf_of(g, node)->parameter->name);
  dgl_push_shape(L, &node->kind->type->shape);
  lua_setfield(L, -2, "shape");
  lua_pushboolean(L, (node->flags & DGL_HIDDEN) && !((node->flags & DGL_FACTORED) && node->uses));
  lua_setfield(L, -2, "hidden");
  dgl_push_handle(L, g, id);
  lua_setfield(L, -2, "expression");
  lua_createtable(L, origin.inputs, 0);
  for (int k = 0; k < origin.inputs; k++) {
    lua_pushinteger(L, origin.x[k]);
    lua_rawseti(L, -2, k + 1);
  }
  lua_setfield(L, -2, "arguments");
}

static int push_nodes(lua_State *L) {
  const dgl_graph *g = lua_touserdata(L, 1);
  lua_createtable(L, (int)g->nodes.count, 0);
  for (dgl_id id = 1; id < g->nodes.count; id++) {
    push_node(L, g, id);
    lua_rawseti(L, -2, id);
  }
  return 1;
}

static int push_steps(lua_State *L) {
  const dgl_graph *g = lua_touserdata(L, 1);
  lua_newtable(L); /* the weights' names by id */
  for (const dgl_leaf *leaf = g->leaves.at; leaf < g->leaves.at + g->leaves.count; leaf++) {
    lua_pushstring(L, leaf->parameter->name);
    lua_rawseti(L, 2, (lua_Integer)leaf->parameter->id);
  }
  lua_createtable(L, (int)g->tallies.count, 0);
  for (size_t i = 0; i < g->tallies.count; i++) {
    const dgl_tally *t = &g->tallies.at[i];
    lua_newtable(L);
    set_text(L, "operation", dgl_name_of_step(t->kind).s);
    lua_rawgeti(L, 2, (lua_Integer)t->weight);
    lua_setfield(L, -2, "weight");
    set_count(L, "nodes", t->nodes);
    set_count(L, "steps", t->steps);
    set_count(L, "bytes", t->floats * sizeof(float));
    for (int backward = 0; backward < 2; backward++) {
      lua_pushnumber(L, t->seconds[backward]);
      lua_setfield(L, -2, backward ? "backward" : "forward");
    }
    lua_rawseti(L, -2, (lua_Integer)i + 1);
  }
  return 1;
}

static int push_devices(lua_State *L) {
  const dgl_graph *g = lua_touserdata(L, 1);
  lua_newtable(L);
  for (int d = 0; d < g->context->device_count; d++) {
    const dgl_arena *arena[] = {&g->store[d].inputs, &g->store[d].values, &g->store[d].gradients,
                                &g->store[d].temporary};
    size_t used = 0, reserved = 0;
    for (int i = 0; i < DGL_LENGTH(arena); i++) {
      used += dgl_arena_used(arena[i]);
      reserved += dgl_arena_reserved(arena[i]);
    }
    lua_newtable(L);
    set_text(L, "name", g->context->devices[d]->name);
    set_count(L, "used", used);
    set_count(L, "reserved", reserved);
    lua_rawseti(L, -2, d + 1);
  }
  return 1;
}

/* Making tables can run finalizers, so the engine is marked busy: none of them can change the graph meanwhile. */
static int describe(lua_State *L, lua_CFunction push) {
  const char *what = luaL_checkstring(L, 2);
  dgl_graph *g = dgl_check_graph(L, what);
  dgl_check(L, what, dgl_check_idle(g->context));
  lua_pushcfunction(L, push);
  lua_pushlightuserdata(L, g);
  dgl_call_undisturbed(L, g->context, 1, 1);
  return 1;
}

static int list_nodes(lua_State *L) { return describe(L, push_nodes); }
static int list_steps(lua_State *L) { return describe(L, push_steps); }
static int list_devices(lua_State *L) { return describe(L, push_devices); }

int dgl_open_inspection(lua_State *L) {
  static const luaL_Reg internal[] = {{"nodes", list_nodes},
                                      {"steps", list_steps},
                                      {"stores", list_devices},
                                      {"set_element", dgl_set_element},
                                      {NULL, NULL}};
  dgl_push_metatable(L, DGL_GRAPH);
  lua_getfield(L, -1, "methods");
  dgl_set_lua_functions(L, "dgl.inspect", (const char *const[]){"dot", "plot", "dump", "profile", NULL});
  lua_settop(L, 1);
  dgl_set_lua_functions(L, "dgl.gradients", (const char *const[]){"check_gradients", NULL});
  luaL_getsubtable(L, 1, "internal");
  dgl_set_functions(L, internal);
  return 0;
}
