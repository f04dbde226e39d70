/* internal.files: JSON to and from Lua's tables. */
#include <errno.h>
#include <jansson.h>

#include "bind/files.h"

enum { DEEPEST = 64 };

/* What a call holds is in a to-be-closed slot, so raising an error leaks nothing. */
typedef struct {
  json_t *root;
  char *text;
} held;

static int release(lua_State *L) {
  held *h = lua_touserdata(L, 1);
  json_decref(h->root);
  free(h->text);
  return 0;
}

static held *push_held(lua_State *L) {
  held *h = lua_newuserdatauv(L, sizeof *h, 0);
  *h = (held){0};
  if (luaL_newmetatable(L, "dgl.json")) {
    lua_pushcfunction(L, release);
    lua_setfield(L, -2, "__close");
  }
  lua_setmetatable(L, -2);
  lua_toclose(L, -1);
  return h;
}

/* Jansson has bounded the depth. */
static void push_value(lua_State *L, json_t *value) {
  const char *key;
  size_t i;
  json_t *item;
  luaL_checkstack(L, 2, NULL);
  switch (json_typeof(value)) {
  case JSON_OBJECT:
    lua_createtable(L, 0, (int)json_object_size(value));
    json_object_foreach(value, key, item) {
      push_value(L, item);
      lua_setfield(L, -2, key);
    }
    break;
  case JSON_ARRAY:
    lua_createtable(L, (int)json_array_size(value), 0);
    json_array_foreach(value, i, item) {
      push_value(L, item);
      lua_rawseti(L, -2, (lua_Integer)i + 1);
    }
    break;
  case JSON_STRING: lua_pushlstring(L, json_string_value(value), json_string_length(value)); break;
  case JSON_INTEGER: lua_pushinteger(L, json_integer_value(value)); break;
  case JSON_REAL: lua_pushnumber(L, json_real_value(value)); break;
  default: lua_pushboolean(L, json_is_true(value));
  }
}

static int from_json(lua_State *L) {
  size_t length;
  const char *text = luaL_checklstring(L, 1, &length);
  json_t **root = &push_held(L)->root;
  json_error_t error;
  errno = 0;
  *root = json_loadb(text, length, JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL, &error);
  if (!*root && errno == ENOMEM) dgl_raise(L, "out of memory while reading JSON"); /* Jansson would blame the text */
  if (!*root) {
    lua_pushnil(L);
    lua_pushstring(L, error.text);
    lua_pushinteger(L, error.line);
    return 3;
  }
  push_value(L, *root);
  return 1;
}

static json_t *make_value(lua_State *L, int depth);

static json_t *make_array(lua_State *L, int depth) {
  json_t *array = json_array();
  bool whole = array;
  for (lua_Integer i = 1; whole && i <= (lua_Integer)lua_rawlen(L, -1); i++) {
    lua_rawgeti(L, -1, i);
    whole = json_array_append_new(array, make_value(L, depth)) == 0;
    lua_pop(L, 1);
  }
  if (!whole) json_decref(array);
  return whole ? array : NULL;
}

static json_t *make_object(lua_State *L, int depth) {
  json_t *object = json_object();
  for (lua_pushnil(L); lua_next(L, -2); lua_pop(L, 1)) {
    if (lua_type(L, -2) == LUA_TSTRING && json_object_set_new(object, lua_tostring(L, -2), make_value(L, depth)) == 0)
      continue;
    json_decref(object);
    lua_pop(L, 2);
    return NULL;
  }
  return object;
}

/* An empty table counts as one. */
static bool is_list(lua_State *L) {
  if (lua_rawlen(L, -1)) return true;
  lua_pushnil(L);
  if (!lua_next(L, -2)) return true;
  lua_pop(L, 2);
  return false;
}

/* The value on top of the stack, or NULL if JSON cannot hold it. Nothing here raises. */
static json_t *make_value(lua_State *L, int depth) {
  switch (lua_type(L, -1)) {
  case LUA_TBOOLEAN: return json_boolean(lua_toboolean(L, -1));
  case LUA_TNUMBER: return lua_isinteger(L, -1) ? json_integer(lua_tointeger(L, -1)) : json_real(lua_tonumber(L, -1));
  case LUA_TSTRING: return json_stringn(lua_tostring(L, -1), lua_rawlen(L, -1));
  case LUA_TTABLE:
    if (depth == DEEPEST || !lua_checkstack(L, 2)) return NULL;
    return is_list(L) ? make_array(L, depth + 1) : make_object(L, depth + 1);
  default: return NULL;
  }
}

static int to_json(lua_State *L) {
  held *h = push_held(L);
  lua_pushvalue(L, 1);
  h->root = make_value(L, 0);
  h->text = json_dumps(h->root, JSON_COMPACT | JSON_SORT_KEYS);
  lua_pushstring(L, h->text); /* nil for NULL */
  return 1;
}

const luaL_Reg dgl_json_functions[] = {{"from_json", from_json}, {"to_json", to_json}, {NULL, NULL}};
