/* The operation table as Lua data, from which the reference, the help and the type definitions are made. */
#include "bind/expression.h"

static void set_text(lua_State *L, const char *field, const char *text, size_t length) {
  lua_pushlstring(L, text, length);
  lua_setfield(L, -2, field);
}

static void set_flag(lua_State *L, const char *field, bool value) {
  lua_pushboolean(L, value);
  lua_setfield(L, -2, field);
}

static void push_argument(lua_State *L, const dgl_argument *a) {
  size_t length = strcspn(a->spec, "=? ");
  lua_newtable(L);
  set_text(L, "name", a->name, strlen(a->name));
  set_text(L, "type", a->spec, length);
  if (a->spec[length] == '=') set_text(L, "default", a->spec + length + 1, strcspn(a->spec + length + 1, " "));
  set_flag(L, "optional", a->optional);
  set_flag(L, "option", a->in_options);
}

/* A list of the public rows: { name, row, family, help, arguments }. */
static int list_operations(lua_State *L) {
  const dgl_catalog *catalog = dgl_context_of(L)->catalog;
  lua_newtable(L);
  for (const dgl_entry *entry = catalog->entry; entry < catalog->entry + catalog->entries; entry++) {
    if (!entry->op->help) continue;
    lua_newtable(L);
    set_text(L, "name", entry->op->name, strlen(entry->op->name));
    lua_pushlightuserdata(L, (void *)entry->op);
    lua_setfield(L, -2, "row");
    set_text(L, "family", entry->family, strlen(entry->family));
    set_text(L, "help", entry->op->help, strlen(entry->op->help));
    lua_newtable(L);
    for (int i = 0; i < entry->arguments; i++) {
      push_argument(L, &entry->argument[i]);
      lua_rawseti(L, -2, i + 1);
    }
    lua_setfield(L, -2, "arguments");
    lua_rawseti(L, -2, (lua_Integer)lua_rawlen(L, -2) + 1);
  }
  return 1;
}

int dgl_open_catalog(lua_State *L) {
  luaL_getsubtable(L, 1, "internal");
  dgl_set_functions(L, (const luaL_Reg[]){{"operations", list_operations}, {NULL, NULL}});
  return 0;
}
