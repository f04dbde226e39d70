/* Blocks in Lua. A call describes its arguments and what the function captures in a key. A known key replays its
 * template; a new one runs the function on stand-ins first. */
#include "graph/block.h"

#include "bind/expression.h"

enum { FUNCTION = 2, SERIAL, ANCHORS }; /* upvalues */
enum { DEEPEST_TABLE = 8, SHORT_LIST = 16 };
enum { KEY_INTEGER = LUA_NUMTYPES, KEY_END };
enum { RETURNS_VALUES, RETURNS_LIST };

static const char WHAT[] = "block";

static inline uint64_t *more_words(lua_State *L, dgl_binding *b, size_t count) {
  if (b->words.count + count > b->words.capacity)
    dgl_check(L, WHAT, dgl_reserve(&b->context->env, &b->words, b->words.count + count));
  b->words.count += count;
  return b->words.at + b->words.count - count;
}

static void add_words(lua_State *L, dgl_binding *b, uint64_t tag, uint64_t value) {
  uint64_t *word = more_words(L, b, 2);
  word[0] = tag;
  word[1] = value;
}

static inline void add_id(lua_State *L, dgl_binding *b, dgl_id id) {
  if (b->ids.count == b->ids.capacity) dgl_check(L, WHAT, dgl_reserve(&b->context->env, &b->ids, b->ids.count + 1));
  b->ids.at[b->ids.count++] = id;
}

/* Numbers, strings and booleans by value; anything else by identity. */
static void describe_value(lua_State *L, dgl_binding *b, int index) {
  int type = lua_type(L, index);
  if (type == LUA_TNUMBER) {
    union {
      lua_Number number;
      uint64_t bits;
    } value = {lua_tonumber(L, index)};
    bool integer = lua_isinteger(L, index);
    add_words(L, b, integer ? KEY_INTEGER : LUA_TNUMBER, integer ? (uint64_t)lua_tointeger(L, index) : value.bits);
  } else if (type == LUA_TSTRING) {
    size_t length = lua_rawlen(L, index);
    add_words(L, b, LUA_TSTRING, length);
    dgl_key_add_bytes(&(dgl_key){more_words(L, b, (length + 7) / 8), 0}, lua_tostring(L, index), length);
  } else {
    add_words(L, b, (uint64_t)type,
              type == LUA_TBOOLEAN ? (uint64_t)lua_toboolean(L, index) : (uintptr_t)lua_topointer(L, index));
  }
}

static bool is_input(lua_State *L, const dgl_binding *b, int index) {
  return dgl_serial_at(L, index) < DGL_SERIALS || dgl_to_object(L, b, index, DGL_TENSOR);
}

/* It goes by identity, like a parameter, since a stand-in would hide its factors. */
static bool is_factored(const dgl_binding *b, dgl_id id) {
  return dgl_node_at(b->context->graph, id)->flags & DGL_FACTORED;
}

/* A type's address is no tag, so it needs none. */
static inline void describe_input(lua_State *L, dgl_binding *b, dgl_id id) {
  add_id(L, b, id);
  *more_words(L, b, 1) = (uintptr_t)dgl_node_at(b->context->graph, id)->kind->type;
}

static void describe_argument(lua_State *L, dgl_binding *b, int index, int depth) { // NOLINT(misc-no-recursion)
  if (is_input(L, b, index)) {
    dgl_id id = dgl_to_operand(L, b, WHAT, index);
    return is_factored(b, id) ? describe_value(L, b, index) : describe_input(L, b, id);
  }
  if (!lua_istable(L, index)) return describe_value(L, b, index);
  if (depth == DEEPEST_TABLE) dgl_raise(L, "block: an argument nests tables more than %d deep", DEEPEST_TABLE);
  luaL_checkstack(L, 4, NULL);
  add_words(L, b, LUA_TTABLE, 0);
  for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1)) {
    describe_value(L, b, -2);
    describe_argument(L, b, lua_gettop(L), depth + 1);
  }
  add_words(L, b, KEY_END, 0);
}

/* What a key holds by identity must outlive the template, or a new object could take its address. */
static void anchor(lua_State *L, int index) {
  if (lua_type(L, index) < LUA_TTABLE) return;
  lua_pushvalue(L, index);
  lua_pushboolean(L, true);
  lua_rawset(L, lua_upvalueindex(ANCHORS));
}

/* Pushes the argument with stand-ins for its inputs, in the order that describe_argument met them. */
static void push_stand_in(lua_State *L, const dgl_binding *b, int index, dgl_id *next) { // NOLINT(misc-no-recursion)
  luaL_checkstack(L, 6, NULL);
  if (is_input(L, b, index) && !is_factored(b, dgl_to_known_operand(L, b, index))) {
    dgl_push_handle(L, b->context->graph, (*next)++);
  } else if (lua_istable(L, index)) {
    lua_newtable(L);
    for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1)) {
      anchor(L, -2);
      lua_pushvalue(L, -2);
      push_stand_in(L, b, lua_gettop(L) - 1, next);
      lua_rawset(L, -5);
    }
    if (lua_getmetatable(L, index)) lua_setmetatable(L, -2);
  } else {
    anchor(L, index);
    lua_pushvalue(L, index);
  }
}

/* Runs protected, so that the trace always ends. It takes the first stand-in and the arguments, leaves the results in
 * the binding's `ids`, and returns how they came. */
static int run_function(lua_State *L) {
  dgl_binding *b = dgl_binding_of(L);
  int arguments = lua_gettop(L);
  dgl_id next = (dgl_id)lua_tointeger(L, 1);
  for (int i = 1; lua_getupvalue(L, lua_upvalueindex(FUNCTION), i); i++, lua_pop(L, 1)) anchor(L, -1);
  lua_pushvalue(L, lua_upvalueindex(FUNCTION));
  for (int i = 2; i <= arguments; i++) push_stand_in(L, b, i, &next);
  lua_call(L, arguments - 1, LUA_MULTRET);
  bool list = lua_gettop(L) == arguments + 1 && lua_istable(L, -1);
  int results = list ? dgl_list_length(L, WHAT, "the result", -1) : lua_gettop(L) - arguments;
  luaL_checkstack(L, 2, NULL);
  b->ids.count = 0;
  for (int i = 1; i <= results; i++, lua_pop(L, 1)) {
    list ? (void)lua_rawgeti(L, arguments + 1, i) : lua_pushvalue(L, arguments + i);
    dgl_id id = dgl_to_operand(L, b, WHAT, -1);
    if (!id) dgl_raise(L, "block: result %d must be an expression, got %s", i, dgl_describe(L, -1).s);
    add_id(L, b, id);
  }
  lua_pushinteger(L, list ? RETURNS_LIST : RETURNS_VALUES);
  return 1;
}

/* The function may call other blocks, so the key and the inputs are set aside while it runs. */
static const dgl_template *trace_function(lua_State *L, dgl_binding *b, int arguments) {
  dgl_graph *g = b->context->graph;
  size_t words = b->words.count, inputs = b->ids.count;
  luaL_checkstack(L, arguments + 8, NULL);
  dgl_key key = {lua_newuserdatauv(L, words * sizeof *key.word + inputs * sizeof(dgl_id), 0), words};
  dgl_id *input = (dgl_id *)(key.word + words);
  memcpy(key.word, b->words.at, words * sizeof *key.word);
  for (size_t k = 0; k < inputs; k++) input[k] = b->ids.at[k];

  lua_rawgeti(L, lua_upvalueindex(ANCHORS), 0);
  if ((uint64_t)lua_tointeger(L, -1) != dgl_graph_serial(g) && !g->outer) {
    lua_newtable(L);
    lua_pushinteger(L, (lua_Integer)dgl_graph_serial(g));
    lua_rawseti(L, -2, 0);
    lua_replace(L, lua_upvalueindex(ANCHORS));
  }
  for (int i = 1; i <= ANCHORS; i++) lua_pushvalue(L, lua_upvalueindex(i));
  lua_pushcclosure(L, run_function, ANCHORS);

  dgl_trace trace;
  dgl_check(L, WHAT, dgl_trace_begin(g, &trace, input, (int32_t)inputs));
  lua_pushinteger(L, trace.first);
  for (int i = 1; i <= arguments; i++) lua_pushvalue(L, i);
  if (lua_pcall(L, arguments + 1, 1, 0) != LUA_OK) {
    dgl_trace_abandon(g, &trace);
    lua_error(L);
  }
  const dgl_template *made;
  dgl_check(L, WHAT,
            dgl_trace_end(g, &trace, b->ids.at, (int32_t)b->ids.count, key, (int32_t)lua_tointeger(L, -1), &made));
  b->ids.count = 0;
  for (size_t k = 0; k < inputs; k++) add_id(L, b, input[k]);
  return made;
}

static int call_block(lua_State *L) {
  dgl_binding *b = dgl_open_binding(L);
  dgl_graph *g = b->context->graph;
  int arguments = lua_gettop(L);
  if (dgl_is_watched(g)) { /* each operation must be seen */
    lua_pushvalue(L, lua_upvalueindex(FUNCTION));
    lua_insert(L, 1);
    lua_call(L, arguments, LUA_MULTRET);
    return lua_gettop(L);
  }
  if (b->context->postponed.count || b->context->busy) dgl_check(L, WHAT, dgl_settle(b->context));
  b->words.count = b->ids.count = 0;
  *more_words(L, b, 1) =
      (uint64_t)lua_tointeger(L, lua_upvalueindex(SERIAL)) << 20 | (uint64_t)arguments; /* Lua allows a million */
  for (int i = 1; i <= arguments; i++) {
    uint64_t serial = dgl_serial_at(L, i);
    dgl_id id = serial < DGL_SERIALS ? dgl_node_with_serial(g, serial) : 0;
    id && !is_factored(b, id) ? describe_input(L, b, id) : describe_argument(L, b, i, 0);
  }
  for (int i = 1; lua_getupvalue(L, lua_upvalueindex(FUNCTION), i); i++, lua_pop(L, 1)) describe_value(L, b, -1);
  const dgl_template *t = dgl_template_find(g, (dgl_key){b->words.at, b->words.count});
  if (!t) t = trace_function(L, b, arguments);

  int32_t outputs = dgl_template_outputs(t);
  bool list = dgl_template_note(t) == RETURNS_LIST;
  size_t inputs = b->ids.count;
  for (int32_t k = 0; k < outputs; k++) add_id(L, b, 0);
  dgl_status status = dgl_replay(g, t, b->ids.at, b->ids.at + inputs);
  if (status != DGL_OK) dgl_check(L, WHAT, status);
  if (outputs > SHORT_LIST) luaL_checkstack(L, outputs + 1, NULL);
  for (int32_t k = 0; k < outputs; k++) dgl_push_handle(L, g, b->ids.at[inputs + (size_t)k]);
  if (!list) return outputs;
  lua_createtable(L, outputs, 0);
  lua_insert(L, -outputs - 1);
  for (int32_t k = outputs; k > 0; k--) lua_rawseti(L, -k - 1, k);
  return 1;
}

static int block_new(lua_State *L) {
  if (!lua_isfunction(L, 1)) dgl_raise(L, "block: expected a function, got %s", dgl_describe(L, 1).s);
  lua_pushvalue(L, lua_upvalueindex(1));
  lua_pushvalue(L, 1);
  lua_pushinteger(L, (lua_Integer)dgl_binding_of(L)->definitions++);
  lua_newtable(L);
  lua_pushcclosure(L, call_block, ANCHORS);
  return 1;
}

int dgl_open_block(lua_State *L) {
  luaL_getsubtable(L, 1, "internal");
  dgl_set_functions(L, (const luaL_Reg[]){{"block", block_new}, {NULL, NULL}});
  return 0;
}
