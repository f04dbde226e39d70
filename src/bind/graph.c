/* dgl.graph and the methods of what it returns, which holds only a serial. */
#include "bind/expression.h"

typedef struct {
  dgl_object object;
  uint64_t serial;
} graph_object;

static bool flag(lua_State *L, const char *name, bool fallback) {
  return dgl_push_option(L, 1, name) ? dgl_check_boolean(L, "graph", name, -1) : fallback;
}

static int graph_new(lua_State *L) {
  static const char *const known[] = {"inference", "autobatch", "immediate", "check_validity", "nested", NULL};
  dgl_context *context = dgl_context_of(L);
  lua_settop(L, 1);
  dgl_check_options(L, "graph", 1, known);
  dgl_graph_options options = {.inference = flag(L, "inference", false),
                               .autobatch = flag(L, "autobatch", context->autobatch),
                               .immediate = flag(L, "immediate", false),
                               .check_validity = flag(L, "check_validity", false),
                               .nested = flag(L, "nested", false)};
  dgl_claim_light_userdata(L);
  dgl_pace_collector(L);
  graph_object *made = dgl_new_object(L, DGL_GRAPH, sizeof *made, 0);
  DGL_CHECK_RETRYING(L, "graph", dgl_graph_begin(context, &options));
  made->serial = dgl_graph_serial(context->graph);
  return 1;
}

static uint64_t check_serial(lua_State *L, const char *what) {
  return ((const graph_object *)dgl_check_object(L, what, 1, DGL_GRAPH))->serial;
}

dgl_graph *dgl_check_graph(lua_State *L, const char *what) {
  dgl_graph *g = dgl_graph_find(dgl_context_of(L), check_serial(L, what));
  if (!g) dgl_raise(L, "%s: the graph has ended", what);
  return g;
}

static int act(lua_State *L, const char *what, dgl_status (*action)(dgl_graph *)) {
  dgl_graph *g = dgl_check_graph(L, what);
  DGL_CHECK_RETRYING(L, what, action(g));
  return 0;
}

static int graph_invalidate(lua_State *L) { return act(L, "invalidate", dgl_graph_invalidate); }
static int graph_clear(lua_State *L) { return act(L, "clear", dgl_graph_clear); }
static int graph_checkpoint(lua_State *L) { return act(L, "checkpoint", dgl_graph_checkpoint); }
static int graph_revert(lua_State *L) { return act(L, "revert", dgl_graph_revert); }

static int graph_forward(lua_State *L) {
  dgl_graph *owner;
  dgl_check_expression(L, "forward", 2, &owner);
  if (owner != dgl_check_graph(L, "forward")) dgl_raise(L, "forward: the expression belongs to another graph");
  dgl_check(L, "forward", dgl_graph_invalidate(owner));
  return dgl_return_value(L, 2);
}

static int graph_size(lua_State *L) {
  lua_pushinteger(L, (lua_Integer)dgl_graph_size(dgl_check_graph(L, "size")));
  return 1;
}

static int graph_close(lua_State *L) {
  dgl_context *context = dgl_context_of(L);
  uint64_t serial = check_serial(L, "close");
  if (dgl_graph_find(context, serial)) dgl_check(L, "close", dgl_check_unmapped(context));
  dgl_graph_close(context, serial);
  return 0;
}

static int graph_tostring(lua_State *L) {
  dgl_graph *g = dgl_graph_find(dgl_context_of(L), check_serial(L, "tostring"));
  bool with_profile = g && g->context->profiling > 1;
  lua_pushfstring(L, g ? "graph of %I nodes" : "ended graph", (lua_Integer)(g ? dgl_graph_size(g) : 0));
  if (!with_profile) return 1;
  lua_pushliteral(L, "\n");
  lua_getfield(L, 1, "profile");
  lua_pushvalue(L, 1);
  lua_call(L, 1, 1);
  lua_concat(L, 3);
  return 1;
}

static int graph_of(lua_State *L) {
  const char *what = luaL_checkstring(L, 2);
  graph_object *made = dgl_new_object(L, DGL_GRAPH, sizeof *made, 0);
  dgl_graph *g;
  dgl_id id = dgl_check_expression(L, what, 1, &g);
  made->serial = dgl_graph_serial(g);
  lua_pushinteger(L, id);
  return 2;
}

static int is_inference(lua_State *L) {
  lua_pushboolean(L, dgl_context_of(L)->graph->options.inference);
  return 1;
}

int dgl_open_graph(lua_State *L) {
  static const luaL_Reg functions[] = {{"graph", graph_new}, {NULL, NULL}};
  static const luaL_Reg metamethods[] = {{"__close", graph_close}, {"__tostring", graph_tostring}, {NULL, NULL}};
  static const luaL_Reg methods[] = {
      {"forward", graph_forward}, {"invalidate", graph_invalidate},
      {"clear", graph_clear},     {"checkpoint", graph_checkpoint},
      {"revert", graph_revert},   {"size", graph_size},
      {"close", graph_close},     {NULL, NULL},
  };
  dgl_define_class(L, DGL_GRAPH, metamethods, methods);
  dgl_set_functions(L, functions);
  luaL_getsubtable(L, 1, "internal");
  dgl_set_functions(L, (const luaL_Reg[]){{"graph_of", graph_of}, {"is_inference", is_inference}, {NULL, NULL}});
  return 0;
}
