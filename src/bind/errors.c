/* Raising errors at the script's own line, and describing the values at fault. */
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "bind/expression.h"

static const char LIBRARY_SOURCE[] = "dgl.library_source"; /* in the registry */

void dgl_push_script_position(lua_State *L) {
  size_t length = 0;
  lua_getfield(L, LUA_REGISTRYINDEX, LIBRARY_SOURCE);
  const char *library = lua_tolstring(L, -1, &length);
  lua_Debug frame;
  int level = 0;
  for (; lua_getstack(L, level, &frame); level++) {
    lua_getinfo(L, "Sl", &frame);
    if (frame.currentline > 0 && !(library && strncmp(frame.source, library, length) == 0)) break;
  }
  lua_pop(L, 1);
  luaL_where(L, level);
}

static _Noreturn void raise_text(lua_State *L, const char *text, size_t length) {
  luaL_checkstack(L, 2, NULL);
  dgl_push_script_position(L);
  lua_pushlstring(L, text, length);
  lua_concat(L, 2);
  lua_error(L);
  __builtin_unreachable();
}

void dgl_raise(lua_State *L, const char *format, ...) {
  char text[2 * DGL_MESSAGE_SIZE] = "";
  va_list args;
  va_start(args, format);
  (void)vsnprintf(text, sizeof text, format, args);
  va_end(args);
  raise_text(L, text, strlen(text));
}

void dgl_check(lua_State *L, const char *what, dgl_status status) {
  if (status == DGL_OK) return;
  if (status == DGL_ESTOPPED) dgl_context_of(L)->interrupted = false; /* an interrupt is raised once */
  const dgl_context *context = dgl_context_of(L);
  dgl_graph_note note = status == DGL_ENOMEM ? dgl_note_on_graph(context->graph) : (dgl_graph_note){""};
  dgl_raise(L, "%s%s%s%s%s", what ? what : "", what ? ": " : "", context->env.message, *note.s ? "; " : "", note.s);
}

static bool continues_character(char byte) { return ((unsigned char)byte & 0xc0) == 0x80; }

static dgl_description describe_string(const char *text, size_t length) {
  dgl_description d = {"\""};
  size_t shown = DGL_MIN(length, sizeof d.s - sizeof "\"...\"");
  while (shown > 0 && continues_character(text[shown])) shown--;
  for (size_t i = 0; i < shown; i++) d.s[i + 1] = (char)((unsigned char)text[i] < ' ' ? '?' : text[i]);
  (void)snprintf(d.s + shown + 1, sizeof d.s - shown - 1, "%s\"", shown < length ? "..." : "");
  return d;
}

static const char *noun_of(lua_State *L, int index) {
  switch (lua_type(L, index)) {
  case LUA_TBOOLEAN: return lua_toboolean(L, index) ? "true" : "false";
  case LUA_TTABLE: return "a table";
  case LUA_TFUNCTION: return "a function";
  case LUA_TTHREAD: return "a coroutine";
  case LUA_TLIGHTUSERDATA: return dgl_serial_at(L, index) < DGL_SERIALS ? "an expression" : "a light userdata";
  case LUA_TUSERDATA: {
    const char *noun = dgl_object_noun(L, index);
    return noun ? noun : "a userdata";
  }
  default: return "nil";
  }
}

dgl_description dgl_describe(lua_State *L, int index) {
  if (lua_type(L, index) == LUA_TSTRING) return describe_string(lua_tostring(L, index), lua_rawlen(L, index));
  dgl_description d;
  if (lua_isinteger(L, index))
    (void)snprintf(d.s, sizeof d.s, LUA_INTEGER_FMT, lua_tointeger(L, index));
  else if (lua_type(L, index) == LUA_TNUMBER) {
    /* Rounded to 15 digits, an index that is not quite whole would look whole. */
    double x = lua_tonumber(L, index), shown;
    dgl_number_string text = dgl_number_text(x, DBL_DIG);
    if (dgl_parse_number(text.s, strlen(text.s), &shown) && shown != x) text = dgl_number_text(x, DBL_DECIMAL_DIG);
    (void)snprintf(d.s, sizeof d.s, "%s", text.s);
  } else
    (void)snprintf(d.s, sizeof d.s, "%s", noun_of(L, index));
  return d;
}

static int internal_raise(lua_State *L) {
  size_t length;
  const char *text = luaL_checklstring(L, 1, &length);
  raise_text(L, text, length);
}

static int internal_set_library_source(lua_State *L) {
  if (!*dgl_check_string(L, "set_library_source", "the prefix", 1))
    dgl_raise(L, "set_library_source: an empty prefix would match every script");
  lua_settop(L, 1);
  lua_setfield(L, LUA_REGISTRYINDEX, LIBRARY_SOURCE);
  return 0;
}

int dgl_open_errors(lua_State *L) {
  static const luaL_Reg internal[] = {
      {"raise", internal_raise}, {"set_library_source", internal_set_library_source}, {NULL, NULL}};
  luaL_getsubtable(L, 1, "internal");
  dgl_set_functions(L, internal);
  return 0;
}
