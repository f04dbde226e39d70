/* internal.files: JSON to and from Lua's tables. */
#include <errno.h>
#include <jansson.h>
#include <string.h>

#include "bind/files.h"

enum { DEEPEST = 64 };

/* The one root that a call holds is in a to-be-closed slot, so raising an error leaks nothing. */
static int release_root(lua_State *L) {
  json_decref(*(json_t **)lua_touserdata(L, 1));
  return 0;
}

static json_t **push_root(lua_State *L) {
  json_t **root = (json_t **)lua_newuserdatauv(L, sizeof(json_t *), 0);
  *root = NULL;
  if (luaL_newmetatable(L, "dgl.json")) {
    lua_pushcfunction(L, release_root);
    lua_setfield(L, -2, "__close");
  }
  lua_setmetatable(L, -2);
  lua_toclose(L, -1);
  return root;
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

typedef struct {
  const char *text;
  size_t length, given;
} feed;

/* Jansson 2.14 goes on when the buffer of a string cannot grow, and at the closing quote reads past its end. So the
 * text is fed up to each quote, and ends if memory has run out. malloc can also set errno and succeed, hence the trial.
 */
static size_t feed_text(void *to, size_t room, void *state) {
  feed *f = state;
  if (errno == ENOMEM) {
    void *volatile trial = malloc(2 * f->given + 1);
    if (!trial) return 0;
    free(trial);
    errno = 0;
  }
  const char *next = f->text + f->given;
  size_t count = DGL_MIN(room, f->length - f->given);
  const char *quote = count ? memchr(next + 1, '"', count - 1) : NULL;
  if (quote) count = (size_t)(quote - next);
  memcpy(to, next, count);
  f->given += count;
  return count;
}

static int from_json(lua_State *L) {
  feed f = {0};
  f.text = luaL_checklstring(L, 1, &f.length);
  json_t **root = push_root(L);
  json_error_t error;
  errno = 0;
  *root = json_load_callback(feed_text, &f, JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL, &error);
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

/* Not json_dumps, which may leave out a key when its buffer cannot grow. */
static int to_json(lua_State *L) {
  const size_t flags = JSON_COMPACT | JSON_SORT_KEYS;
  json_t **root = push_root(L);
  lua_pushvalue(L, 1);
  *root = make_value(L, 0);
  size_t length = json_dumpb(*root, NULL, 0, flags);
  if (!length) return 0;
  luaL_Buffer text;
  if (json_dumpb(*root, luaL_buffinitsize(L, &text, length), length, flags) != length) return 0;
  luaL_pushresultsize(&text, length);
  return 1;
}

const luaL_Reg dgl_json_functions[] = {{"from_json", from_json}, {"to_json", to_json}, {NULL, NULL}};
