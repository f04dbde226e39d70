/* dgl.init, and the option `init` of parameters. */
#include "train/initializers.h"

#include <stdio.h>

#include "bind/expression.h"
#include "bind/model.h"

typedef enum { GLOROT, NORMAL, UNIFORM, CONSTANT, IDENTITY, SAXE, FROM_FILE, ENTRIES } method;

/* A path or a list of entries is its uservalue. */
typedef struct {
  dgl_object object;
  method method;
  double a, b;
} initializer;

static int push_initializer(lua_State *L, method m, double a, double b) {
  initializer *init = dgl_new_object(L, DGL_INITIALIZER, sizeof *init, 1);
  *init = (initializer){init->object, m, a, b};
  return 1;
}

static int push_initializer_with_argument(lua_State *L, method m) {
  push_initializer(L, m, 0, 0);
  lua_pushvalue(L, 1);
  lua_setiuservalue(L, -2, 1);
  return 1;
}

static int push_initializer_with_gain(lua_State *L, const char *what, method m) {
  static const char *const known[] = {"gain", NULL};
  dgl_check_options(L, what, 1, known);
  return push_initializer(L, m, dgl_number_option(L, what, 1, "gain", DGL_POSITIVE, 1), 0);
}

static int init_glorot(lua_State *L) { return push_initializer_with_gain(L, "init.glorot", GLOROT); }
static int init_saxe(lua_State *L) { return push_initializer_with_gain(L, "init.saxe", SAXE); }

static int init_normal(lua_State *L) {
  static const char *const known[] = {"mean", "variance", NULL};
  const char *what = "init.normal";
  dgl_check_options(L, what, 1, known);
  double mean = dgl_number_option(L, what, 1, "mean", DGL_FINITE, 0);
  return push_initializer(L, NORMAL, mean, dgl_number_option(L, what, 1, "variance", DGL_NOT_NEGATIVE, 1));
}

static int init_uniform(lua_State *L) {
  const char *what = "init.uniform";
  if (lua_isnoneornil(L, 2)) {
    double scale = dgl_check_number_in(L, what, "the scale", 1, DGL_POSITIVE);
    return push_initializer(L, UNIFORM, -scale, scale);
  }
  double low = dgl_check_number_in(L, what, "the lower bound", 1, DGL_FINITE);
  double high = dgl_check_number_in(L, what, "the upper bound", 2, DGL_FINITE);
  if ((float)low >= (float)high)
    dgl_raise(L, "%s: the range from %s to %s is empty", what, dgl_describe(L, 1).s, dgl_describe(L, 2).s);
  return push_initializer(L, UNIFORM, low, high);
}

static int init_constant(lua_State *L) {
  return push_initializer(L, CONSTANT, dgl_check_number_in(L, "init.constant", "the value", 1, DGL_FINITE), 0);
}

static int init_identity(lua_State *L) {
  static const char *const known[] = {NULL};
  dgl_check_options(L, "init.identity", 1, known);
  return push_initializer(L, IDENTITY, 0, 0);
}

static int init_from_file(lua_State *L) {
  dgl_check_string(L, "init.from_file", "the path", 1);
  return push_initializer_with_argument(L, FROM_FILE);
}

static int init_entries(lua_State *L) {
  if (!lua_istable(L, 1)) dgl_raise(L, "init.entries: expected a list, got %s", dgl_describe(L, 1).s);
  dgl_list_length(L, "init.entries", "the entries", 1);
  return push_initializer_with_argument(L, ENTRIES);
}

static void set_entries(lua_State *L, const char *what, int index, int list) {
  int32_t entries = dgl_check_parameter(L, what, index)->entries;
  if (!entries) dgl_raise(L, "%s: init.entries is for lookups", what);
  if (lua_rawlen(L, list) != (lua_Unsigned)entries)
    dgl_raise(L, "%s: init.entries has " LUA_INTEGER_FMT " entries, not %d", what, (lua_Integer)lua_rawlen(L, list),
              entries);
  for (int32_t i = 0; i < entries; i++) {
    char where[64];
    (void)snprintf(where, sizeof where, "%s: entry %d", what, i + 1);
    if (lua_rawgeti(L, list, i + 1) != LUA_TTABLE && !dgl_to_object(L, dgl_binding_of(L), -1, DGL_TENSOR))
      dgl_raise(L, "%s must be a table or a tensor, got %s", where, dgl_describe(L, -1).s);
    dgl_set_entry(L, where, index, i, -1);
    lua_pop(L, 1);
  }
}

/* The initialiser's uservalue is on top of the stack. */
static dgl_status apply(lua_State *L, const char *what, int index, const initializer *init) {
  dgl_parameter *p = dgl_check_parameter(L, what, index);
  switch (init->method) {
  case GLOROT: return dgl_init_glorot(p, init->a);
  case NORMAL: return dgl_init_normal(p, init->a, init->b);
  case UNIFORM: return dgl_init_uniform(p, init->a, init->b);
  case CONSTANT: return dgl_init_constant(p, init->a);
  case IDENTITY: return dgl_init_identity(p);
  case SAXE: return dgl_init_saxe(p, init->a);
  case FROM_FILE: return dgl_init_from_file(p, lua_tostring(L, -1));
  case ENTRIES: set_entries(L, what, index, lua_gettop(L));
  }
  return DGL_OK;
}

void dgl_initialize(lua_State *L, const char *what, int index, int options) {
  int top = lua_gettop(L);
  if (!dgl_push_option(L, options, "init"))
    push_initializer(L, GLOROT, 1, 0);
  else if (lua_type(L, -1) == LUA_TNUMBER)
    push_initializer(L, CONSTANT, dgl_check_number_in(L, what, "init", -1, DGL_FINITE), 0);

  const initializer *init = dgl_to_object(L, dgl_binding_of(L), -1, DGL_INITIALIZER);
  if (init) {
    lua_getiuservalue(L, -1, 1);
    dgl_check(L, what, apply(L, what, index, init));
  } else if (lua_istable(L, -1) || dgl_to_object(L, dgl_binding_of(L), -1, DGL_TENSOR))
    dgl_set_parameter(L, what, index, -1);
  else
    dgl_raise(L, "%s: init must be the result of a dgl.init function, a number, a table or a tensor, got %s", what,
              dgl_describe(L, -1).s);
  lua_settop(L, top);
}

int dgl_open_initializers(lua_State *L) {
  static const luaL_Reg functions[] = {
      {"glorot", init_glorot},     {"normal", init_normal},     {"uniform", init_uniform},
      {"constant", init_constant}, {"identity", init_identity}, {"from_file", init_from_file},
      {"entries", init_entries},   {"saxe", init_saxe},         {NULL, NULL},
  };
  luaL_getsubtable(L, 1, "init");
  dgl_set_functions(L, functions);
  return 0;
}
