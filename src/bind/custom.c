/* dgl.define_op: an operation written in Lua, which runs on the host, one batch element at a time.
 *
 * All such operations share one row, whose attribute is the number of a definition. The engine calls back in the middle
 * of a plan, so each callback runs protected, on a thread of its own, with the engine marked busy. */
#include "bind/expression.h"
#include "ops/call.h"

/* In the registry. Definitions are weak by number, and those that a live graph may use are held as well. */
static const char DEFINITIONS[] = "dgl.definitions", HELD[] = "dgl.held_definitions", THREAD[] = "dgl.callback_thread";

/* A definition is a list. */
enum { NAME = 1, SHAPE, FORWARD, BACKWARD };

typedef struct {
  dgl_form *rule;
  const dgl_call *call;
  float **x, *y, *dy, **dx; /* each item after the last, on the host */
} job;

static const dgl_form *form_of(const job *j) { return j->rule ? j->rule : j->call->form; }

/* Leaves the job at 1, the definition at 2, and one of its functions at 3. */
static const job *begin_callback(lua_State *L, int function) {
  const job *j = lua_touserdata(L, 1);
  lua_getfield(L, LUA_REGISTRYINDEX, DEFINITIONS);
  lua_rawgeti(L, -1, (lua_Integer)form_of(j)->attr[0]);
  lua_remove(L, -2);
  lua_rawgeti(L, 2, function);
  luaL_checkstack(L, form_of(j)->inputs + LUA_MINSTACK, "too many inputs");
  return j;
}

static dgl_shape one_element(dgl_shape shape) {
  shape.batch = 1;
  return shape;
}

static int call_shape(lua_State *L) {
  dgl_form *f = begin_callback(L, SHAPE)->rule;
  for (int k = 0; k < f->inputs; k++) dgl_push_shape(L, (dgl_shape[]){one_element(f->x[k])});
  lua_call(L, f->inputs, 1);
  f->y = dgl_check_shape(L, "the result of shape", lua_gettop(L));
  if (f->y.batch != 1) dgl_raise(L, "shape must give that of one batch element, got %s", dgl_shape_text(&f->y).s);
  lua_rawgeti(L, 2, NAME);
  f->title = dgl_arena_copy(f->memory, char, lua_tostring(L, -1), lua_rawlen(L, -1) + 1);
  return 0;
}

static void push_item(lua_State *L, dgl_shape shape, const float *items, int32_t i) {
  size_t size = (size_t)dgl_shape_size(&shape);
  memcpy(dgl_new_tensor(L, (dgl_shape[]){one_element(shape)})->values, items + (size_t)i * size, size * sizeof *items);
}

/* Pops a tensor of that shape into an item, if `items` is given. */
static void pop_item(lua_State *L, const char *what, dgl_shape shape, float *items, int32_t i) {
  size_t size = (size_t)dgl_shape_size(&shape);
  if (lua_type(L, -1) == LUA_TNUMBER && size > 1)
    dgl_raise(L, "%s must be %s, got a number", what, dgl_shape_text(&shape).s);
  const dgl_tensor *t = dgl_push_as_tensor(L, what, lua_gettop(L), (dgl_shape[]){one_element(shape)});
  if (items) memcpy(items + (size_t)i * size, t->values, size * sizeof *items);
  lua_pop(L, 2);
}

static int call_forward(lua_State *L) {
  const job *j = begin_callback(L, FORWARD);
  const dgl_form *f = form_of(j);
  for (int32_t i = 0; i < j->call->count; i++) {
    lua_pushvalue(L, 3);
    for (int k = 0; k < f->inputs; k++) push_item(L, f->x[k], j->x[k], i);
    lua_call(L, f->inputs, 1);
    pop_item(L, "the result of forward", f->y, j->y, i);
  }
  return 0;
}

static int call_backward(lua_State *L) {
  const job *j = begin_callback(L, BACKWARD);
  const dgl_form *f = form_of(j);
  if (lua_isnil(L, 3)) dgl_raise(L, "it was defined without a backward; use dgl.nobackprop on its result");
  for (int32_t i = 0; i < j->call->count; i++, lua_settop(L, 3)) {
    lua_pushvalue(L, 3);
    lua_createtable(L, f->inputs, 0);
    for (int k = 0; k < f->inputs; k++) {
      push_item(L, f->x[k], j->x[k], i);
      lua_rawseti(L, -2, k + 1);
    }
    push_item(L, f->y, j->y, i);
    push_item(L, f->y, j->dy, i);
    lua_call(L, 3, 1);
    if (!lua_istable(L, 4) || dgl_list_length(L, "backward", "the result", 4) != f->inputs)
      dgl_raise(L, "backward must return a list of %d gradients, one for each input", f->inputs);
    for (int k = 0; k < f->inputs; k++) {
      lua_rawgeti(L, 4, k + 1);
      pop_item(L, "a gradient from backward", f->x[k], j->dx[k], i);
    }
  }
  return 0;
}

static int call_with_binding(lua_State *L) {
  lua_pushvalue(L, 3);
  lua_pushcclosure(L, lua_tocfunction(L, 2), 1);
  lua_pushvalue(L, 1);
  lua_call(L, 1, 0);
  return 0;
}

/* The thread keeps the binding at 1. */
static dgl_status call_back(job *j, lua_CFunction callback) {
  const dgl_form *f = form_of(j);
  lua_State *L = f->env->host;
  dgl_context *context = ((dgl_binding *)lua_touserdata(L, 1))->context;
  lua_pushcfunction(L, call_with_binding);
  lua_pushlightuserdata(L, j);
  lua_pushcfunction(L, callback);
  lua_pushvalue(L, 1);
  context->busy = true;
  bool failed = lua_pcall(L, 3, 0, 0) != LUA_OK;
  context->busy = false;
  const char *message = lua_type(L, -1) == LUA_TSTRING ? lua_tostring(L, -1) : "an error that is not a string";
  if (failed) dgl_set_message(f->env, "%s%s%s", f->title ? f->title : "", f->title ? ": " : "", message);
  lua_settop(L, 1);
  return failed ? DGL_EARG : DGL_OK;
}

static dgl_status custom_shape(dgl_form *f) { return call_back(&(job){.rule = f}, call_shape); }

static dgl_status fetch_inputs(const dgl_call *c, job *j) {
  j->x = dgl_arena_array(c->scratch, float *, c->form->inputs);
  if (!j->x) return DGL_ENOMEM;
  for (int k = 0; k < c->form->inputs; k++) DGL_TRY(dgl_fetch(c, c->x[k], &j->x[k]));
  return DGL_OK;
}

static dgl_status custom_forward(const dgl_call *c) {
  job j = {.call = c, .y = dgl_arena_array(c->scratch, float, (size_t)c->count *(size_t)c->y.size)};
  if (!j.y) return DGL_ENOMEM;
  DGL_TRY(fetch_inputs(c, &j));
  DGL_TRY(call_back(&j, call_forward));
  return dgl_deliver(c, c->y, j.y);
}

static dgl_status custom_backward(const dgl_call *c) {
  job j = {.call = c, .dx = dgl_arena_zeroed(c->scratch, float *, c->form->inputs)};
  if (!j.dx) return DGL_ENOMEM;
  DGL_TRY(fetch_inputs(c, &j));
  DGL_TRY(dgl_fetch(c, c->y, &j.y));
  DGL_TRY(dgl_fetch(c, c->dy, &j.dy));
  for (int k = 0; k < c->form->inputs; k++) {
    if (!dgl_wanted(&c->dx[k])) continue;
    j.dx[k] = dgl_arena_array(c->scratch, float, (size_t)c->count *(size_t)c->dx[k].size);
    if (!j.dx[k]) return DGL_ENOMEM;
  }
  DGL_TRY(call_back(&j, call_backward));
  for (int k = 0; k < c->form->inputs; k++)
    if (j.dx[k]) DGL_TRY(dgl_deliver(c, c->dx[k], j.dx[k]));
  return DGL_OK;
}

static const dgl_op custom_op = {.name = "define_op",
                                 .flags = DGL_FOREIGN,
                                 .shape = custom_shape,
                                 .forward = custom_forward,
                                 .backward = custom_backward};

/* The held definitions are dropped when the outermost graph is a new one. */
static void hold(lua_State *L, int definition, const dgl_graph *g) {
  while (g->outer) g = g->outer;
  lua_Integer serial = (lua_Integer)dgl_graph_serial(g);
  luaL_getsubtable(L, LUA_REGISTRYINDEX, HELD);
  lua_rawgeti(L, -1, 1);
  bool current = lua_tointeger(L, -1) == serial;
  lua_pop(L, 1);
  if (!current) {
    lua_newtable(L);
    lua_pushinteger(L, serial);
    lua_rawseti(L, -2, 1);
    lua_pushvalue(L, -1);
    lua_setfield(L, LUA_REGISTRYINDEX, HELD);
  }
  lua_pushvalue(L, definition);
  lua_pushboolean(L, true);
  lua_rawset(L, -3);
}

/* At each call, since a weak table loses a value that only a finalizer can still reach. */
static void register_definition(lua_State *L, int definition, lua_Integer number) {
  lua_getfield(L, LUA_REGISTRYINDEX, DEFINITIONS);
  lua_pushvalue(L, definition);
  lua_rawseti(L, -2, number);
}

/* A closure over the binding, the definition and its number. */
static int call_custom(lua_State *L) {
  dgl_binding *binding = dgl_open_binding(L);
  int inputs = lua_gettop(L);
  lua_rawgeti(L, lua_upvalueindex(2), NAME);
  const char *name = lua_tostring(L, -1);
  if (inputs == 0) dgl_raise(L, "%s: expected at least one expression", name);
  dgl_id *x = lua_newuserdatauv(L, (size_t)inputs * sizeof *x, 0);
  hold(L, lua_upvalueindex(2), binding->context->graph);
  register_definition(L, lua_upvalueindex(2), lua_tointeger(L, lua_upvalueindex(3)));
  for (int k = 0; k < inputs; k++) {
    x[k] = dgl_to_operand(L, binding, name, k + 1);
    if (!x[k]) dgl_raise(L, "%s: argument %d must be an expression, got %s", name, k + 1, dgl_describe(L, k + 1).s);
  }
  double number = lua_tonumber(L, lua_upvalueindex(3));
  return dgl_record_request(L, binding, name, &(dgl_request){&custom_op, inputs, 1, x, &number});
}

static int define_op(lua_State *L) {
  static const char *const fields[] = {"name", "shape", "forward", "backward", NULL};
  const char *what = "define_op";
  if (!lua_istable(L, 1)) dgl_raise(L, "define_op: expected a table, got %s", dgl_describe(L, 1).s);
  lua_settop(L, 1);
  dgl_check_options(L, what, 1, fields);
  lua_createtable(L, BACKWARD, 0);
  for (int field = NAME; field <= BACKWARD; field++) {
    if (!dgl_push_option(L, 1, fields[field - 1])) lua_pushnil(L);
    if (field == NAME)
      dgl_check_string(L, what, "name", -1);
    else if (!lua_isfunction(L, -1) && !(field == BACKWARD && lua_isnil(L, -1)))
      dgl_raise(L, "define_op: %s must be a function, got %s", fields[field - 1], dgl_describe(L, -1).s);
    lua_rawseti(L, 2, field);
  }
  lua_Integer number = (lua_Integer)dgl_open_binding(L)->definitions++;
  lua_pushvalue(L, lua_upvalueindex(1));
  lua_pushvalue(L, 2);
  lua_pushinteger(L, number);
  lua_pushcclosure(L, call_custom, 3);
  return 1;
}

int dgl_open_custom(lua_State *L) {
  dgl_set_functions(L, (const luaL_Reg[]){{"define_op", define_op}, {NULL, NULL}});
  luaL_getsubtable(L, LUA_REGISTRYINDEX, DEFINITIONS);
  lua_newtable(L);
  lua_pushliteral(L, "v");
  lua_setfield(L, -2, "__mode");
  lua_setmetatable(L, -2);

  lua_State *thread = lua_newthread(L);
  lua_setfield(L, LUA_REGISTRYINDEX, THREAD);
  lua_pushvalue(L, lua_upvalueindex(1));
  lua_xmove(L, thread, 1);
  dgl_context_of(L)->env.host = thread;
  return 0;
}
