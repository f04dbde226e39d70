/* The tables of operations and trainers as Lua data, from which the reference, the help and the type definitions are
 * made. */
#include "bind/expression.h"
#include "train/rules.h"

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

static void set_number(lua_State *L, const char *field, double value) {
  lua_pushnumber(L, value);
  lua_setfield(L, -2, field);
}

/* A list of { name, help, learning_rate, cycles }, each also a list of its own options: { name, default }. */
static int list_trainers(lua_State *L) {
  lua_newtable(L);
  for (const dgl_trainer_kind *kind = dgl_trainer_kinds; kind->name; kind++) {
    lua_newtable(L);
    set_text(L, "name", kind->name, strlen(kind->name));
    set_text(L, "help", kind->help, strlen(kind->help));
    set_number(L, "learning_rate", kind->learning_rate);
    set_flag(L, "cycles", kind->cycle != DGL_NO_CYCLE);
    for (int i = 0; i < DGL_TRAINER_OPTIONS && kind->option[i].name; i++) {
      lua_newtable(L);
      set_text(L, "name", kind->option[i].name, strlen(kind->option[i].name));
      set_number(L, "default", kind->option[i].fallback);
      lua_rawseti(L, -2, i + 1);
    }
    lua_rawseti(L, -2, kind - dgl_trainer_kinds + 1);
  }
  return 1;
}

int dgl_open_catalog(lua_State *L) {
  luaL_getsubtable(L, 1, "internal");
  dgl_set_functions(L, (const luaL_Reg[]){{"operations", list_operations}, {"trainers", list_trainers}, {NULL, NULL}});
  return 0;
}
