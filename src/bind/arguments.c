/* Reading numbers, strings, shapes and tables of options. Nothing is coerced, and tables are read raw. */
#include <limits.h>
#include <string.h>

#include "bind/bind.h"

static const char SHAPE_METATABLE[] = "dgl.Shape";

static _Noreturn void refuse(lua_State *L, const char *what, const char *name, const char *wanted, int index) {
  dgl_raise(L, "%s: %s must be %s, got %s", what, name, wanted, dgl_describe(L, index).s);
}

lua_Integer dgl_check_integer(lua_State *L, const char *what, const char *name, int index, lua_Integer least,
                              lua_Integer most) {
  int whole = 0;
  lua_Integer n = lua_type(L, index) == LUA_TNUMBER ? lua_tointegerx(L, index, &whole) : 0;
  if (whole && n >= least && n <= most) return n;
  dgl_description got = dgl_describe(L, index);
  if (most >= INT32_MAX && !(lua_tonumber(L, index) > (lua_Number)most))
    dgl_raise(L, "%s: %s must be a whole number of at least " LUA_INTEGER_FMT ", got %s", what, name, least, got.s);
  dgl_raise(L, "%s: %s must be a whole number from " LUA_INTEGER_FMT " to " LUA_INTEGER_FMT ", got %s", what, name,
            least, most, got.s);
}

double dgl_check_number(lua_State *L, const char *what, const char *name, int index) {
  if (lua_type(L, index) != LUA_TNUMBER) refuse(L, what, name, "a number", index);
  return lua_tonumber(L, index);
}

double dgl_check_number_in(lua_State *L, const char *what, const char *name, int index, dgl_range range) {
  double x = dgl_check_number(L, what, name, index);
  dgl_check(L, what, dgl_check_range(&dgl_context_of(L)->env, name, x, range));
  return x;
}

bool dgl_check_boolean(lua_State *L, const char *what, const char *name, int index) {
  if (!lua_isboolean(L, index)) refuse(L, what, name, "true or false", index);
  return lua_toboolean(L, index);
}

/* NULL unless the value is a string that C sees the whole of. */
static const char *to_c_string(lua_State *L, int index) {
  if (lua_type(L, index) != LUA_TSTRING) return NULL;
  size_t length;
  const char *text = lua_tolstring(L, index, &length);
  return strlen(text) == length ? text : NULL;
}

const char *dgl_check_string(lua_State *L, const char *what, const char *name, int index) {
  const char *text = to_c_string(L, index);
  if (!text) refuse(L, what, name, lua_type(L, index) == LUA_TSTRING ? "free of NUL bytes" : "a string", index);
  return text;
}

/* ---- Shapes ---- */

static int32_t check_size(lua_State *L, const char *what, const char *name, int index) {
  return (int32_t)dgl_check_integer(L, what, name, index, 1, DGL_MAX_ELEMENTS);
}

dgl_shape dgl_check_shape(lua_State *L, const char *what, int index) {
  if (lua_type(L, index) == LUA_TNUMBER) return dgl_vector_shape(check_size(L, what, "the size", index));
  if (!lua_istable(L, index)) refuse(L, what, "the shape", "a number or a table such as {3, 4, batch = 8}", index);
  index = lua_absindex(L, index);
  dgl_shape shape = dgl_vector_shape(1);
  int sizes = 0;
  for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1)) {
    const char *key = to_c_string(L, -2);
    lua_Integer d = lua_isinteger(L, -2) ? lua_tointeger(L, -2) : 0;
    if (d > DGL_MAX_RANK) dgl_raise(L, "%s: a shape has at most %d dimensions", what, DGL_MAX_RANK);
    if (d >= 1) {
      dgl_shape_set(&shape, (int)d - 1, check_size(L, what, "each size of the shape", -1));
      sizes++;
    } else if (key && strcmp(key, "batch") == 0)
      shape.batch = check_size(L, what, "the batch size", -1);
    else
      dgl_raise(L, "%s: a shape holds sizes and \"batch\", not the key %s", what, dgl_describe(L, -2).s);
  }
  if (sizes != shape.rank) dgl_raise(L, "%s: the shape %s", what, sizes ? "has a hole" : "has no dimensions");
  dgl_check(L, what, dgl_shape_check(&dgl_context_of(L)->env, &shape));
  return shape;
}

void dgl_push_shape(lua_State *L, const dgl_shape *shape) {
  dgl_shape copy = *shape; /* a finalizer may run below, and release what it points into */
  lua_createtable(L, copy.rank, 1);
  for (int d = 0; d < copy.rank; d++) {
    lua_pushinteger(L, copy.dim[d]);
    lua_rawseti(L, -2, d + 1);
  }
  lua_pushinteger(L, copy.batch);
  lua_setfield(L, -2, "batch");
  luaL_setmetatable(L, SHAPE_METATABLE);
}

static int shape_tostring(lua_State *L) {
  dgl_shape shape = dgl_check_shape(L, "tostring", 1);
  lua_pushstring(L, dgl_shape_text(&shape).s);
  return 1;
}

/* ---- Options ---- */

/* Levenshtein's distance between the first few dozen bytes of each. */
static int edit_distance(const char *a, const char *b) {
  enum { LONGEST = 48 };
  int m = (int)strnlen(a, LONGEST), n = (int)strnlen(b, LONGEST), row[LONGEST + 1];
  for (int j = 0; j <= n; j++) row[j] = j;
  for (int i = 1; i <= m; i++) {
    int diagonal = row[0]++;
    for (int j = 1; j <= n; j++) {
      int replaced = diagonal + (a[i - 1] != b[j - 1]);
      diagonal = row[j];
      row[j] = DGL_MIN(replaced, DGL_MIN(row[j], row[j - 1]) + 1);
    }
  }
  return row[n];
}

static bool abbreviates(const char *brief, const char *name) {
  if (*brief != *name) return false;
  for (; *name; name++) brief += *brief == *name;
  return !*brief;
}

const char *dgl_nearest_name(const char *name, const char *const *known) {
  const char *nearest = NULL;
  for (int least = INT_MAX; *known; known++) {
    /* By edits alone, "lr" is nearer to "clip" than to "learning_rate". */
    int distance = edit_distance(name, *known) + (abbreviates(name, *known) ? 0 : INT_MAX / 2);
    if (distance >= least) continue;
    least = distance;
    nearest = *known;
  }
  return nearest;
}

static bool is_known(const char *name, const char *const *known) {
  while (*known && strcmp(name, *known) != 0) known++;
  return *known;
}

void dgl_check_options(lua_State *L, const char *what, int index, const char *const *known) {
  if (lua_isnoneornil(L, index)) return;
  if (!lua_istable(L, index)) refuse(L, what, "the options", "a table", index);
  index = lua_absindex(L, index);
  if (luaL_getmetafield(L, index, "__index") != LUA_TNIL)
    dgl_raise(L, "%s: the options must be a plain table, not one that inherits through __index", what);
  for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1)) {
    const char *name = to_c_string(L, -2);
    if (!name) dgl_raise(L, "%s: options have names, but one has the key %s", what, dgl_describe(L, -2).s);
    if (is_known(name, known)) continue;
    if (!*known) dgl_raise(L, "%s: unknown option %s; there are none", what, dgl_describe(L, -2).s);
    dgl_raise(L, "%s: unknown option %s; did you mean \"%s\"?", what, dgl_describe(L, -2).s,
              dgl_nearest_name(name, known));
  }
}

bool dgl_push_option(lua_State *L, int index, const char *name) {
  if (!lua_istable(L, index)) return false;
  index = lua_absindex(L, index);
  lua_pushstring(L, name);
  if (lua_rawget(L, index) != LUA_TNIL) return true;
  lua_pop(L, 1);
  return false;
}

double dgl_number_option(lua_State *L, const char *what, int index, const char *name, dgl_range range,
                         double fallback) {
  if (!dgl_push_option(L, index, name)) return fallback;
  double x = dgl_check_number_in(L, what, name, -1, range);
  lua_pop(L, 1);
  return x;
}

static int internal_check_options(lua_State *L) {
  enum { MOST = 64 };
  const char *what = dgl_check_string(L, "check_options", "the caller's name", 1), *known[MOST + 1] = {0};
  if (!lua_istable(L, 3) || lua_rawlen(L, 3) > MOST) refuse(L, "check_options", "the known names", "a short list", 3);
  int count = (int)lua_rawlen(L, 3);
  luaL_checkstack(L, count + LUA_MINSTACK, NULL);
  for (int i = 0; i < count; i++) {
    lua_rawgeti(L, 3, i + 1);
    known[i] = dgl_check_string(L, "check_options", "each known name", -1);
  }
  dgl_check_options(L, what, 2, known);
  return 0;
}

/* For lists that dgl's Lua modules read up to their length, which may stop at a hole. Named fields may stand beside the
 * items, and a table with __len is taken at its word. */
static const char *list_defect(lua_State *L) {
  if (luaL_getmetafield(L, 1, "__len") != LUA_TNIL) return NULL;
  lua_Integer length = (lua_Integer)lua_rawlen(L, 1), items = 0;
  for (lua_pushnil(L); lua_next(L, 1); lua_pop(L, 1)) {
    bool numbered = lua_isinteger(L, -2);
    if (!numbered && length > 0) continue;
    lua_Integer key = numbered ? lua_tointeger(L, -2) : 0;
    if (key < 1) return "a table with other keys";
    if (key > length) return "a table with a hole";
    items++;
  }
  return items < length ? "a table with a hole" : NULL;
}

static int internal_is_list(lua_State *L) {
  const char *defect = lua_istable(L, 1) ? list_defect(L) : NULL;
  lua_pushboolean(L, lua_istable(L, 1) && !defect);
  lua_pushstring(L, defect);
  return 2;
}

int dgl_open_arguments(lua_State *L) {
  static const luaL_Reg internal[] = {
      {"check_options", internal_check_options}, {"is_list", internal_is_list}, {NULL, NULL}};
  static const luaL_Reg shape[] = {{"__tostring", shape_tostring}, {NULL, NULL}};
  luaL_getsubtable(L, 1, "internal");
  dgl_set_functions(L, internal);
  luaL_newmetatable(L, SHAPE_METATABLE);
  dgl_set_functions(L, shape);
  return 0;
}
