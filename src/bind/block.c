/* Blocks in Lua. A call describes its arguments and all that the function can see. A known description replays its
 * template; a new one runs the function on stand-ins first. Where no description can vouch for a trace, the function
 * itself is called for the rest of the graph, which is slower and never wrong. */
#include "graph/block.h"

#include "bind/describe.h"

#include <lualib.h>

enum { SHORT_LIST = 16 };
enum { RETURNS_NODES, RETURNS_COPY }; /* a template's note: its outputs are the results, or go into a copy of them */
enum { GRAPH = 0, RESULTS = 1 };      /* integer keys of KEPT, and of its table for each template */

static const char WHAT[] = "block";

/* The last call of one of dgl's own cells, if its arguments were a few inputs and nils. The next is usually like it. */
enum { FEW = 8 };

typedef struct {
  uint64_t epoch;
  const dgl_template *template;
  int arguments;
  const dgl_type *type[FEW]; /* NULL for nil */
} recent_call;

typedef struct {
  dgl_binding *binding;
  uint64_t serial;
  uint64_t plain_in; /* the serial of a graph in which the function is called instead */
  bool own;          /* the function is dgl's, and captures nothing that changes, so its traces outlast a graph */
  bool repeatable;   /* the last trace changed nothing, and drew nothing from math.random */
  recent_call recent;
  dgl_settled settled;
} block;

static block *block_of(lua_State *L) { return lua_touserdata(L, lua_upvalueindex(DGL_BLOCK_STATE)); }

/* The place of the first input that is the same node as input k. The function could tell, by `==`. */
static size_t first_equal(const block *self, const dgl_id *input, size_t k) {
  size_t first = self->own ? k : 0;
  while (input[first] != input[k]) first++;
  return first;
}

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

/* ---- Tracing ---- */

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
  if (deep && !block_of(L)->own) dgl_describe_captured(&d, lua_upvalueindex(DGL_BLOCK_FUNCTION));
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
  int results = lua_gettop(L) - first + 1, note = RETURNS_NODES;
  luaL_checkstack(L, LUA_MINSTACK, NULL);
  for (int k = 0; k < results; k++)
    if (!dgl_is_input(L, b, first + k)) note = RETURNS_COPY;
  dgl_describer d;
  dgl_start_describing(&d, L, b, -1, keeper);
  if (note == RETURNS_COPY) {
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
  block_of(L)->repeatable = !has_changed(L, b, FIRST, last, KEEPER, true, last_copy + 2);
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

/* The function may call other blocks, so the key and the inputs are set aside while it runs. */
static const dgl_template *trace_function(lua_State *L, block *self, int arguments, bool described, bool lasts) {
  dgl_binding *b = self->binding;
  dgl_graph *g = b->context->graph;
  size_t words = b->words.count, inputs = b->ids.count;
  luaL_checkstack(L, arguments + LUA_MINSTACK, NULL);
  dgl_key key = {lua_newuserdatauv(L, words * sizeof *key.word + 2 * inputs * sizeof(dgl_id), 0), words};
  dgl_id *input = (dgl_id *)(key.word + words), *stand_in = input + inputs;
  memcpy(key.word, b->words.at, words * sizeof *key.word);
  for (size_t k = 0; k < inputs; k++) input[k] = b->ids.at[k];
  lua_newtable(L);
  int keeper = lua_gettop(L);
  for (int i = 1; i < DGL_BLOCK_KEPT; i++) lua_pushvalue(L, lua_upvalueindex(i));
  lua_pushcclosure(L, run_function, DGL_BLOCK_KEPT - 1);

  dgl_trace trace;
  dgl_check(L, WHAT, dgl_trace_begin(g, &trace, input, (int32_t)inputs));
  for (size_t k = 0; k < inputs; k++) stand_in[k] = trace.first + (dgl_id)first_equal(self, input, k);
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
  const dgl_template *made;
  dgl_check(L, WHAT,
            dgl_trace_end(g, &trace, b->ids.at, (int32_t)b->ids.count, key, (int32_t)lua_tointeger(L, -1), &made));
  if (lasts && self->repeatable && dgl_template_note(made) == RETURNS_NODES) dgl_template_keep(g, key, made);
  lua_pushvalue(L, keeper);
  keep(L, g, made);
  b->ids.count = 0;
  for (size_t k = 0; k < inputs; k++) dgl_add_id(L, b, input[k]);
  return made;
}

/* ---- Calling ---- */

DGL_HOT dgl_id node_at(lua_State *L, const dgl_graph *g, int index) {
  uint64_t serial = dgl_serial_at(L, index);
  return serial < DGL_SERIALS ? dgl_node_with_serial(g, serial) : 0;
}

static void describe_surroundings(dgl_describer *d, block *self) {
  dgl_binding *b = d->binding;
  for (size_t k = 1; k < b->ids.count; k++) {
    size_t first = first_equal(self, b->ids.at, k);
    if (first < k) dgl_add_word(d->L, b, (uint64_t)1 << 63 | first << 32 | k);
  }
  dgl_add_word(d->L, b, (uintptr_t)b->context->device);
  dgl_describe_own_function(d, &self->settled);
}

static int push_copied_results(lua_State *L, const dgl_binding *b, const dgl_template *t, const dgl_id *output) {
  size_t bytes = (size_t)dgl_template_outputs(t) * sizeof *output;
  dgl_id few[SHORT_LIST] = {0}, *own = bytes <= sizeof few ? few : lua_newuserdatauv(L, bytes, 0);
  const dgl_id *next = bytes ? memcpy(own, output, bytes) : own; /* a finalizer may need `ids` meanwhile */
  lua_rawgetp(L, lua_upvalueindex(DGL_BLOCK_KEPT), t);
  lua_rawgeti(L, -1, RESULTS);
  int model = lua_gettop(L);
  lua_getfield(L, model, "n");
  int results = (int)lua_tointeger(L, -1);
  for (int k = 1; k <= results; k++) {
    lua_rawgeti(L, model, k);
    lua_replace(L, model + 1);
    push_copy(L, b, model + 1, &next);
  }
  return results;
}

static int call_function(lua_State *L) {
  lua_pushvalue(L, lua_upvalueindex(DGL_BLOCK_FUNCTION));
  lua_insert(L, 1);
  lua_call(L, lua_gettop(L) - 1, LUA_MULTRET);
  return lua_gettop(L);
}

/* Only inputs and nil mean the same in a later graph: another object may by then have an argument's address. */
static bool means_the_same_later(lua_State *L, const block *self, int arguments) {
  bool same = self->own;
  for (int i = 1; same && i <= arguments; i++) same = lua_isnil(L, i) || dgl_is_input(L, self->binding, i);
  return same;
}

/* Describes the call whose arguments are the first on the stack, and leaves its inputs in the binding's `ids`. */
static const dgl_template *find_template(lua_State *L, block *self, int arguments) {
  dgl_binding *b = self->binding;
  dgl_graph *g = b->context->graph;
  dgl_describer d;
  dgl_start_describing(&d, L, b, DGL_MOST_CAPTURED, 0);
  b->ids.count = 0;
  dgl_add_word(L, b, self->serial << 20 | (uint64_t)arguments); /* Lua allows a million */
  for (int i = 1; i <= arguments; i++) {
    dgl_id id = node_at(L, g, i);
    id && !(dgl_node_at(g, id)->flags & DGL_FACTORED) ? dgl_describe_input(L, b, id) : dgl_describe_argument(&d, i);
  }
  if (!self->own) describe_surroundings(&d, self);
  dgl_key key = {b->words.at, b->words.count};
  const dgl_template *t = d.room >= 0 ? dgl_template_find(g, key) : NULL;
  if (t) return t;
  bool lasts = means_the_same_later(L, self, arguments);
  if (lasts) dgl_check(L, WHAT, dgl_template_recall(g, key, &t));
  return t ? t : trace_function(L, self, arguments, d.room >= 0, lasts);
}

/* Returns the outputs, which follow the inputs in the binding's `ids`. */
static const dgl_id *replay(lua_State *L, dgl_binding *b, const dgl_template *t) {
  size_t inputs = b->ids.count, outputs = (size_t)dgl_template_outputs(t);
  if (inputs + outputs > b->ids.capacity) dgl_check(L, WHAT, dgl_reserve(&b->context->env, &b->ids, inputs + outputs));
  DGL_CHECK_RETRYING(L, WHAT, dgl_replay(b->context->graph, t, b->ids.at, b->ids.at + inputs));
  return b->ids.at + inputs;
}

DGL_HOT const dgl_type *type_of(const dgl_graph *g, dgl_id id) { return dgl_node_at(g, id)->kind->type; }

static void remember_call(lua_State *L, block *self, int arguments, const dgl_template *t) {
  const dgl_context *context = self->binding->context;
  recent_call *r = &self->recent;
  *r = (recent_call){0, t, arguments};
  if (arguments > FEW || dgl_template_outputs(t) > FEW || dgl_template_note(t) != RETURNS_NODES) return;
  for (int i = 0; i < arguments; i++) {
    dgl_id id = node_at(L, context->graph, i + 1);
    if (id ? type_of(context->graph, id)->factored : !lua_isnil(L, i + 1)) return;
    r->type[i] = id ? type_of(context->graph, id) : NULL;
  }
  r->epoch = context->epoch;
}

/* Anything that would make a call do more than replay either moves the epoch on or shows here. */
DGL_HOT bool is_recent(const block *self, int arguments) {
  const dgl_context *context = self->binding->context;
  return self->recent.epoch == context->epoch && self->recent.arguments == arguments && !context->postponed.count &&
         !context->busy;
}

DGL_HOT bool is_like_recent(lua_State *L, const block *self, int arguments, dgl_id *input) {
  const dgl_graph *g = self->binding->context->graph;
  if (!is_recent(self, arguments)) return false;
  for (int i = 0; i < arguments; i++) {
    const dgl_type *type = self->recent.type[i];
    if (type ? type_of(g, *input++ = node_at(L, g, i + 1)) != type : !lua_isnil(L, i + 1)) return false;
  }
  return true;
}

DGL_HOT void replay_recent(lua_State *L, const block *self, const dgl_id *input, dgl_id *output) {
  DGL_CHECK_RETRYING(L, WHAT, dgl_replay(self->binding->context->graph, self->recent.template, input, output));
}

DGL_HOT int push_outputs(lua_State *L, const dgl_graph *g, const dgl_template *t, const dgl_id *output) {
  int32_t outputs = dgl_template_outputs(t);
  if (outputs > SHORT_LIST) luaL_checkstack(L, outputs, NULL);
  for (int32_t k = 0; k < outputs; k++) dgl_push_handle(L, g, output[k]);
  return outputs;
}

int dgl_call_block(lua_State *L) {
  block *self = block_of(L);
  dgl_binding *b = self->binding;
  if (!b->context) dgl_raise(L, "dgl has been closed");
  dgl_graph *g = b->context->graph;
  int arguments = lua_gettop(L);
  dgl_id few_inputs[FEW], few_outputs[FEW];
  if (is_like_recent(L, self, arguments, few_inputs)) {
    replay_recent(L, self, few_inputs, few_outputs);
    return push_outputs(L, g, self->recent.template, few_outputs);
  }
  if (dgl_is_watched(g) || self->plain_in == g->serial) return call_function(L); /* a watcher must see each operation */
  if (b->context->postponed.count || b->context->busy) dgl_check(L, WHAT, dgl_settle(b->context));
  const dgl_template *t = find_template(L, self, arguments);
  const dgl_id *output = replay(L, b, t);
  if (self->own && self->plain_in != g->serial) remember_call(L, self, arguments, t);
  return dgl_template_note(t) == RETURNS_COPY ? push_copied_results(L, b, t, output) : push_outputs(L, g, t, output);
}

/* ---- internal.scan(step, inputs, outputs): `h, c = step(inputs[i], h, c); outputs[i] = h` for each input ---- */

enum { STEP = 1, INPUTS, OUTPUTS, H, C };

/* Takes the steps from i on that are like the block's last, without a call into Lua. Returns the first one left. */
static lua_Integer scan_alike(lua_State *L, const block *self, lua_Integer i, lua_Integer length) {
  if (!self || !self->binding->context || !is_recent(self, 3)) return i;
  const dgl_graph *g = self->binding->context->graph;
  const dgl_type *const *type = self->recent.type;
  dgl_id input[] = {0, node_at(L, g, H), node_at(L, g, C)}, output[FEW] = {0};
  lua_Integer first = i;
  for (; i <= length; i++) {
    lua_rawgeti(L, INPUTS, i);
    input[0] = node_at(L, g, -1);
    lua_pop(L, 1);
    if (type_of(g, input[0]) != type[0] || type_of(g, input[1]) != type[1] ||
        (input[2] ? type_of(g, input[2]) : NULL) != type[2])
      break;
    replay_recent(L, self, input, output);
    memcpy(input + 1, output, 2 * sizeof *output);
    dgl_push_handle(L, g, output[0]);
    lua_rawseti(L, OUTPUTS, i);
  }
  for (int k = 0; i > first && k < 2 && output[k]; k++) {
    dgl_push_handle(L, g, output[k]);
    lua_replace(L, H + k);
  }
  return i;
}

static int scan(lua_State *L) {
  luaL_checktype(L, INPUTS, LUA_TTABLE);
  luaL_checktype(L, OUTPUTS, LUA_TTABLE);
  lua_settop(L, OUTPUTS);
  lua_settop(L, C);
  bool is_block = lua_tocfunction(L, STEP) == dgl_call_block && lua_getupvalue(L, STEP, DGL_BLOCK_STATE);
  const block *self = is_block ? lua_touserdata(L, -1) : NULL;
  for (lua_Integer i = 1, length = luaL_len(L, INPUTS); i <= length; i = scan_alike(L, self, i + 1, length)) {
    lua_pushvalue(L, STEP);
    lua_geti(L, INPUTS, i);
    lua_pushvalue(L, H);
    lua_pushvalue(L, C);
    lua_call(L, 3, 2);
    lua_replace(L, C);
    lua_copy(L, -1, H);
    lua_rawseti(L, OUTPUTS, i);
  }
  return 0;
}

/* A closure over the binding, KNOWN and KEPT, which all blocks share. */
static int block_new(lua_State *L) {
  if (!lua_isfunction(L, 1)) dgl_raise(L, "block: expected a function, got %s", dgl_describe(L, 1).s);
  dgl_binding *b = dgl_open_binding(L);
  bool own = lua_toboolean(L, lua_upvalueindex(4));
  lua_pushvalue(L, lua_upvalueindex(1));
  *(block *)lua_newuserdatauv(L, sizeof(block), 1) = (block){b, b->definitions++, UINT64_MAX, own};
  lua_newtable(L);
  lua_setiuservalue(L, -2, 1);
  lua_pushvalue(L, 1);
  lua_pushvalue(L, lua_upvalueindex(2));
  lua_pushvalue(L, lua_upvalueindex(3));
  lua_pushcclosure(L, dgl_call_block, DGL_BLOCK_KEPT);
  return 1;
}

/* `internal.block` is for dgl's own cells. It is spared the look at what the function captures. */
int dgl_open_block(lua_State *L) {
  enum { MODULE = 1, INTERNAL, KNOWN, KEPT };
  luaL_getsubtable(L, MODULE, "internal");
  dgl_set_functions(L, (const luaL_Reg[]){{"scan", scan}, {NULL, NULL}});
  lua_newtable(L);
  dgl_set_lua_functions(L, "dgl.captures.known", (const char *const[]){"classify", NULL});
  lua_newtable(L);
  lua_pushliteral(L, "k");
  lua_setfield(L, -2, "__mode");
  lua_setmetatable(L, KNOWN);
  lua_newtable(L);
  for (int owner = MODULE; owner <= INTERNAL; owner++) {
    lua_pushvalue(L, lua_upvalueindex(1));
    lua_pushvalue(L, KNOWN);
    lua_pushvalue(L, KEPT);
    lua_pushboolean(L, owner == INTERNAL);
    lua_pushcclosure(L, block_new, 4);
    lua_setfield(L, owner, "block");
  }
  return 0;
}
