/* Tracing a block's function. It runs on copies of its arguments, and is watched for anything that a replay would not
 * repeat. */
#include "bind/block.h"

#include <lualib.h>

enum { GRAPH = 0, RESULTS = 1 }; /* integer keys of KEPT, and of its table for each template */

/* Pushes a copy of a value with the nodes from *next on for its inputs, in the order of their description. Without
 * `next` the inputs stay. */
static void push_copy(lua_State *L, const dgl_binding *b, int index, const dgl_id **next) { // NOLINT(misc-no-recursion)
  luaL_checkstack(L, 6, NULL);
  if (lua_istable(L, index)) {
    lua_createtable(L, (int)lua_rawlen(L, index), 0);
    for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1)) {
      lua_pushvalue(L, -2);
      push_copy(L, b, lua_gettop(L) - 1, next);
      lua_rawset(L, -5);
    }
    if (lua_getmetatable(L, index)) lua_setmetatable(L, -2);
  } else if (next && dgl_is_input(L, b, index)) {
    dgl_push_handle(L, b->context->graph, *(*next)++);
  } else if (!next && lua_isfunction(L, index)) {
    dgl_raise(L, "block: a result cannot be or hold a function");
  } else {
    lua_pushvalue(L, index);
  }
}

void dgl_check_untraced(lua_State *L, const char *what) {
  if (dgl_context_of(L)->graph->trace) dgl_raise(L, "%s: a value cannot be read inside a block", what);
}

static void describe_generator(lua_State *L, dgl_binding *b) {
  int top = lua_gettop(L);
  luaL_requiref(L, LUA_MATHLIBNAME, luaopen_math, 0);
  lua_getfield(L, -1, "random");
  const uint64_t *state = lua_getupvalue(L, -1, 1) ? lua_touserdata(L, -1) : NULL;
  for (size_t k = 0; state && k < lua_rawlen(L, -1) / sizeof *state; k++) dgl_add_word(L, b, state[k]);
  lua_settop(L, top);
}

/* Pushes a string that differs once anything has changed in the values first..last: in them alone, or if `deep`, in all
 * that they and the function can see. */
static void push_snapshot(lua_State *L, dgl_binding *b, int first, int last, int keeper, bool deep) {
  dgl_describer d;
  dgl_start_describing(&d, L, b, deep ? DGL_MOST_CAPTURED : -1, keeper);
  for (int i = first; i <= last; i++) dgl_describe_argument(&d, i);
  if (deep && !dgl_block_of(L)->own) dgl_describe_captured(&d, lua_upvalueindex(DGL_BLOCK_FUNCTION));
  if (deep) describe_generator(L, b);
  lua_pushlstring(L, (const char *)b->words.at, b->words.count * sizeof *b->words.at);
}

static bool has_changed(lua_State *L, dgl_binding *b, int first, int last, int keeper, bool deep, int snapshot) {
  push_snapshot(L, b, first, last, keeper, deep);
  bool changed = !lua_rawequal(L, -1, snapshot);
  lua_pop(L, 1);
  return changed;
}

/* Leaves the outputs in the binding's `ids`, and gives the template's note. Results other than a row of expressions are
 * kept as a model for those of each call. */
static int take_results(lua_State *L, dgl_binding *b, int first, int keeper) {
  int results = lua_gettop(L) - first + 1, note = DGL_RETURNS_NODES;
  luaL_checkstack(L, LUA_MINSTACK, NULL);
  for (int k = 0; k < results; k++)
    if (!dgl_is_input(L, b, first + k)) note = DGL_RETURNS_COPY;
  dgl_describer d;
  dgl_start_describing(&d, L, b, -1, keeper);
  if (note == DGL_RETURNS_COPY) {
    lua_createtable(L, results, 1);
    for (int k = 0; k < results; k++) {
      dgl_describe_argument(&d, first + k); /* rejects what could not be copied */
      push_copy(L, b, first + k, NULL);
      lua_copy(L, -1, first + k);
      lua_rawseti(L, -2, k + 1);
    }
    lua_pushinteger(L, results);
    lua_setfield(L, -2, "n");
    lua_rawseti(L, keeper, RESULTS);
  }
  d.keeper = 0;
  b->ids.count = 0;
  for (int k = 0; k < results; k++) dgl_describe_argument(&d, first + k);
  return note;
}

/* Runs protected, so that the trace always ends. It takes the stand-ins, a keeper and the arguments. */
static int run_function(lua_State *L) {
  enum { STAND_INS = 1, KEEPER, FIRST };
  dgl_binding *b = dgl_binding_of(L);
  const dgl_id *next = lua_touserdata(L, STAND_INS);
  int last = lua_gettop(L), arguments = last - KEEPER, last_copy = last + arguments;
  luaL_checkstack(L, 2 * arguments + LUA_MINSTACK, NULL);
  for (int i = FIRST; i <= last; i++) push_copy(L, b, i, &next);
  push_snapshot(L, b, last + 1, last_copy, KEEPER, false);
  push_snapshot(L, b, FIRST, last, KEEPER, true);
  lua_pushvalue(L, lua_upvalueindex(DGL_BLOCK_FUNCTION));
  for (int i = last + 1; i <= last_copy; i++) lua_pushvalue(L, i);
  lua_call(L, arguments, LUA_MULTRET);
  luaL_checkstack(L, LUA_MINSTACK, NULL);
  if (has_changed(L, b, last + 1, last_copy, KEEPER, false, last_copy + 1))
    dgl_raise(L,
              "block: the function changed a table that it was given, which is a copy; return the new values instead");
  dgl_block_of(L)->repeatable = !has_changed(L, b, FIRST, last, KEEPER, true, last_copy + 2);
  lua_pushinteger(L, take_results(L, b, last_copy + 3, KEEPER));
  return 1;
}

/* Pops a template's keeper into KEPT, which is emptied when the outermost graph is a new one. */
static void keep(lua_State *L, const dgl_graph *g, const dgl_template *t) {
  while (g->outer) g = g->outer;
  lua_rawgeti(L, lua_upvalueindex(DGL_BLOCK_KEPT), GRAPH);
  if ((uint64_t)lua_tointeger(L, -1) != dgl_graph_serial(g)) {
    for (lua_pushnil(L); lua_next(L, lua_upvalueindex(DGL_BLOCK_KEPT));) {
      lua_copy(L, -2, -1);
      lua_pushnil(L);
      lua_rawset(L, lua_upvalueindex(DGL_BLOCK_KEPT));
    }
    lua_pushinteger(L, (lua_Integer)dgl_graph_serial(g));
    lua_rawseti(L, lua_upvalueindex(DGL_BLOCK_KEPT), GRAPH);
  }
  lua_pop(L, 1);
  lua_rawsetp(L, lua_upvalueindex(DGL_BLOCK_KEPT), t);
}

const int32_t *dgl_find_equal_inputs(lua_State *L, dgl_binding *b, const dgl_id *input, size_t count) {
  b->indices.count = 0;
  if (2 * count > b->indices.capacity) dgl_check(L, "block", dgl_reserve(&b->context->env, &b->indices, 2 * count));
  int32_t *first = b->indices.at;
  dgl_node *nodes = b->context->graph->nodes.at;
  for (size_t k = 0; k < count; k++) first[count + k] = (int32_t)nodes[input[k]].mark; /* the marks are borrowed */
  for (size_t k = count; k-- > 0;) nodes[input[k]].mark = (uint32_t)k;
  for (size_t k = 0; k < count; k++) first[k] = (int32_t)nodes[input[k]].mark;
  for (size_t k = 0; k < count; k++) nodes[input[k]].mark = (uint32_t)first[count + k];
  return first;
}

/* Takes a size and the upvalues of run_function. Returns that much room, a keeper, and the closure. */
static int make_room(lua_State *L) {
  lua_pushcclosure(L, run_function, DGL_BLOCK_KEPT - 1);
  lua_newuserdatauv(L, (size_t)lua_tointeger(L, 1), 0);
  lua_newtable(L);
  lua_pushvalue(L, 2);
  return 3;
}

/* The function may call other blocks, so the key and the inputs are set aside while it runs. */
const dgl_template *dgl_trace_function(lua_State *L, dgl_block *self, int arguments, bool described, bool lasts) {
  dgl_binding *b = self->binding;
  dgl_graph *g = b->context->graph;
  size_t words = b->words.count, inputs = b->ids.count;
  luaL_checkstack(L, arguments + LUA_MINSTACK, NULL);
  lua_pushcfunction(L, make_room);
  size_t bytes = words * sizeof *b->words.at + 2 * inputs * sizeof(dgl_id);
  lua_pushinteger(L, (lua_Integer)bytes);
  for (int i = 1; i < DGL_BLOCK_KEPT; i++) lua_pushvalue(L, lua_upvalueindex(i));
  dgl_call_undisturbed(L, b->context, DGL_BLOCK_KEPT, 3);
  int keeper = lua_gettop(L) - 1;
  dgl_key key = {lua_touserdata(L, keeper - 1), words};
  dgl_id *input = (dgl_id *)(key.word + words), *stand_in = input + inputs;
  memcpy(key.word, b->words.at, words * sizeof *key.word);
  for (size_t k = 0; k < inputs; k++) input[k] = b->ids.at[k];

  const int32_t *first = self->own ? NULL : dgl_find_equal_inputs(L, b, input, inputs);
  dgl_trace trace;
  dgl_check(L, "block", dgl_trace_begin(g, &trace, input, (int32_t)inputs));
  for (size_t k = 0; k < inputs; k++) stand_in[k] = trace.first + (first ? (dgl_id)first[k] : (dgl_id)k);
  lua_pushlightuserdata(L, stand_in);
  lua_pushvalue(L, keeper);
  for (int i = 1; i <= arguments; i++) lua_pushvalue(L, i);
  if (lua_pcall(L, arguments + 2, 1, 0) != LUA_OK) {
    dgl_trace_abandon(g, &trace);
    lua_error(L);
  }
  if (!described || !self->repeatable) {
    self->plain_in = dgl_graph_serial(g);
    key.word[0] = b->definitions++ << 20; /* so that no call finds it */
  }
  trace.lasts &= lasts && described && self->repeatable && lua_tointeger(L, -1) == DGL_RETURNS_NODES;
  const dgl_template *made;
  dgl_check(L, "block",
            dgl_trace_end(g, &trace, b->ids.at, (int32_t)b->ids.count, key, (int32_t)lua_tointeger(L, -1), &made));
  uint64_t serial = self->serial;
  self->serial = b->definitions++; /* if keeping runs out of memory, no call may find the template */
  lua_pushvalue(L, keeper);
  keep(L, g, made);
  self->serial = serial;
  b->ids.count = 0;
  for (size_t k = 0; k < inputs; k++) dgl_add_id(L, b, input[k]);
  return made;
}

static int copy_results(lua_State *L) {
  enum { BINDING = 1, OUTPUT, MODEL, RESULT };
  const dgl_id *next = lua_touserdata(L, OUTPUT);
  lua_getfield(L, MODEL, "n");
  int results = (int)lua_tointeger(L, RESULT);
  for (int k = 1; k <= results; k++) {
    lua_rawgeti(L, MODEL, k);
    lua_replace(L, RESULT);
    push_copy(L, lua_touserdata(L, BINDING), RESULT, &next);
  }
  return results;
}

int dgl_push_copied_results(lua_State *L, const dgl_binding *b, const dgl_template *t, const dgl_id *output) {
  lua_rawgetp(L, lua_upvalueindex(DGL_BLOCK_KEPT), t);
  int keeper = lua_gettop(L);
  lua_pushcfunction(L, copy_results);
  lua_pushlightuserdata(L, (void *)b);
  lua_pushlightuserdata(L, (void *)output);
  lua_rawgeti(L, keeper, RESULTS);
  dgl_call_undisturbed(L, b->context, 3, LUA_MULTRET);
  return lua_gettop(L) - keeper;
}
