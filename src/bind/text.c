/* What the readers of text need to be fast. A line here has no NUL bytes. */
#include <limits.h>
#include <math.h>
#include <string.h>

#include "bind/bind.h"
#include "io/encoding.h"

static bool is_blank(char c) { return c == ' ' || c == '\t'; }

static const char *skip_blanks(const char *at) {
  while (is_blank(*at)) at++;
  return at;
}

static const char *skip_token(const char *at) {
  while (*at && !is_blank(*at)) at++;
  return at;
}

static lua_Integer count_tokens(const char *line) {
  lua_Integer count = 0;
  for (bool in_token = false; *line; line++) {
    count += !is_blank(*line) && !in_token;
    in_token = !is_blank(*line);
  }
  return count;
}

/* Pushes a list for the line's tokens. Counting them first saves growing it, which is most of what a loop over gmatch
 * costs. */
static void push_list(lua_State *L, lua_Integer count) { lua_createtable(L, (int)DGL_MIN(count, INT_MAX), 0); }

static void set_text(lua_State *L, int list, lua_Integer i, const char *start, const char *end) {
  lua_pushlstring(L, start, (size_t)(end - start));
  lua_rawseti(L, list, i);
}

static int split(lua_State *L) {
  const char *at = luaL_checkstring(L, 1);
  lua_Integer count = count_tokens(at);
  lua_settop(L, 1);
  push_list(L, count);
  for (lua_Integer i = 1; i <= count; i++) {
    const char *token = skip_blanks(at);
    set_text(L, 2, i, token, at = skip_token(token));
  }
  return 1;
}

static int split_tagged(lua_State *L) {
  const char *at = luaL_checkstring(L, 1);
  lua_Integer count = count_tokens(at);
  lua_settop(L, 1);
  push_list(L, count);
  push_list(L, count);
  for (lua_Integer i = 1; i <= count; i++) {
    const char *token = skip_blanks(at);
    at = skip_token(token);
    const char *bar = memrchr(token, '|', (size_t)(at - token));
    if (!bar || bar == token || bar + 1 == at) {
      lua_pushnil(L);
      lua_pushinteger(L, i);
      break;
    }
    set_text(L, 2, i, token, bar);
    set_text(L, 3, i, bar + 1, at);
  }
  return 2;
}

static bool is_bracket(char c) { return c == '(' || c == ')'; }

static const char *skip_tree_token(const char *at) {
  if (is_bracket(*at)) return at + 1;
  while (*at && !is_blank(*at) && !is_bracket(*at)) at++;
  return at;
}

static int split_brackets(lua_State *L) {
  const char *line = skip_blanks(luaL_checkstring(L, 1));
  lua_Integer count = 0;
  for (const char *at = line; *at; at = skip_blanks(skip_tree_token(at))) count++;
  lua_settop(L, 1);
  push_list(L, count);
  for (lua_Integer i = 1; i <= count; i++) {
    const char *end = skip_tree_token(line);
    set_text(L, 2, i, line, end);
    line = skip_blanks(end);
  }
  return 1;
}

/* Pushes the tokens up to the next tab, with one space between each two. Returns where the next column starts. */
static const char *push_column(lua_State *L, const char *at) {
  luaL_Buffer column;
  luaL_buffinit(L, &column);
  while (*at && *at != '\t') {
    const char *end = skip_token(at);
    if (luaL_bufflen(&column)) luaL_addchar(&column, ' ');
    luaL_addlstring(&column, at, (size_t)(end - at));
    for (at = end; *at == ' ';) at++;
  }
  luaL_pushresult(&column);
  return skip_blanks(at);
}

static int split_columns(lua_State *L) {
  const char *line = skip_blanks(luaL_checkstring(L, 1));
  lua_Integer count = 0;
  for (const char *at = line; *at; at = skip_blanks(strchrnul(at, '\t'))) count++;
  push_list(L, count);
  for (lua_Integer i = 1; i <= count; i++) {
    line = push_column(L, line);
    lua_rawseti(L, -2, i);
  }
  return 1;
}

static int whole_number(lua_State *L) {
  const char *text = luaL_checkstring(L, 1);
  lua_Integer n = 0;
  do {
    if (*text < '0' || *text > '9' || __builtin_mul_overflow(n, 10, &n) || __builtin_add_overflow(n, *text - '0', &n))
      return lua_pushnil(L), 1;
  } while (*++text);
  lua_pushinteger(L, n);
  return 1;
}

/* The order of bytes, for words without NUL. Lua's own `<` follows the locale. */
static int precedes(lua_State *L) {
  lua_pushboolean(L, strcmp(luaL_checkstring(L, 1), luaL_checkstring(L, 2)) < 0);
  return 1;
}

/* (line, size): the word and a tensor of the numbers after it, if the line is just that, and they are finite. */
static int parse_vector(lua_State *L) {
  const char *word = luaL_checkstring(L, 1);
  dgl_shape shape = dgl_vector_shape((int32_t)dgl_check_integer(L, "parse_vector", "the size", 2, 1, INT32_MAX));
  if ((size_t)shape.dim[0] > lua_rawlen(L, 1)) return 0;
  word = skip_blanks(word);
  const char *at = skip_token(word);
  lua_pushlstring(L, word, (size_t)(at - word));
  float *values = dgl_new_tensor(L, &shape)->values;
  for (int32_t i = 0; i < shape.dim[0]; i++) {
    double x;
    const char *token = skip_blanks(at);
    at = skip_token(token);
    if (!dgl_parse_decimal(token, (size_t)(at - token), &x) || !isfinite(values[i] = (float)x)) return 0;
  }
  return *skip_blanks(at) ? 0 : 2;
}

int dgl_open_text(lua_State *L) {
  static const luaL_Reg functions[] = {{"split", split},
                                       {"split_tagged", split_tagged},
                                       {"split_brackets", split_brackets},
                                       {"split_columns", split_columns},
                                       {"whole_number", whole_number},
                                       {"precedes", precedes},
                                       {"parse_vector", parse_vector},
                                       {NULL, NULL}};
  luaL_getsubtable(L, 1, "internal");
  dgl_set_functions(L, functions);
  return 0;
}
