#include "host/editor.h"

#include <histedit.h>
#include <lauxlib.h>
#include <locale.h>

#include "host/interrupt.h"

#ifdef DGL_SANITIZE
#include <sanitizer/lsan_interface.h>
#define KNOWN_TO_LEAK(call) (__lsan_disable(), (call), __lsan_enable())
#else
#define KNOWN_TO_LEAK(call) (call)
#endif

static const char EDITOR[] = "dgl.Editor";
enum { SELF = 1, PROMPT, COMPLETE }; /* the stack while a line is read */

typedef struct {
  EditLine *line;
  History *history;
  locale_t utf8; /* in force only inside libedit, which drops non-ASCII input in the C locale that scripts run in */
  lua_State *L;
} editor;

static lua_State *reader_of(EditLine *line) {
  editor *e;
  el_get(line, EL_CLIENTDATA, &e);
  return e->L;
}

static const char *prompt(EditLine *line) { return lua_tostring(reader_of(line), PROMPT); }

static int call_completer(lua_State *L) {
  EditLine *line = lua_touserdata(L, 2);
  const LineInfo *typed = el_line(line);
  int columns = 0;
  el_get(line, EL_GETTC, "co", &columns, NULL);
  lua_settop(L, 1);
  lua_pushlstring(L, typed->buffer, (size_t)(typed->cursor - typed->buffer));
  lua_pushinteger(L, columns);
  lua_call(L, 2, 2);
  return 2;
}

static unsigned char complete(EditLine *line, int key) {
  (void)key;
  lua_State *L = reader_of(line);
  unsigned char result = CC_ERROR;
  lua_pushcfunction(L, call_completer);
  lua_pushvalue(L, COMPLETE);
  lua_pushlightuserdata(L, line);
  if (lua_pcall(L, 2, 2, 0) == LUA_OK) {
    if (lua_isstring(L, -2) && el_insertstr(line, lua_tostring(L, -2)) == 0) result = CC_REFRESH;
    if (lua_isstring(L, -1) && printf("\n%s\n", lua_tostring(L, -1)) > 0) result = CC_REDISPLAY;
  }
  lua_settop(L, COMPLETE);
  return result;
}

static int read_line(lua_State *L) {
  editor *e = luaL_checkudata(L, SELF, EDITOR);
  luaL_checkstring(L, PROMPT);
  lua_settop(L, COMPLETE);
  e->L = L;
  int length;
  locale_t outer = uselocale(e->utf8);
  const char *text = el_gets(e->line, &length);
  uselocale(outer);
  lua_pushstring(L, length > 0 ? text : NULL);
  return 1;
}

static int remember(lua_State *L) {
  const editor *e = luaL_checkudata(L, SELF, EDITOR);
  history(e->history, &(HistEvent){0}, H_ENTER, luaL_checkstring(L, 2));
  return 0;
}

static int close_editor(lua_State *L) {
  editor *e = luaL_checkudata(L, SELF, EDITOR);
  if (e->line) el_end(e->line);
  if (e->history) history_end(e->history);
  if (e->utf8) freelocale(e->utf8);
  *e = (editor){0};
  return 0;
}

static void configure(editor *e, int history_size) {
  static const char *const keys[][2] = {{"^I", "complete"},
                                        {"^R", "em-inc-search-prev"},
                                        {"^W", "ed-delete-prev-word"},
                                        {"\\e[3~", "ed-delete-next-char"},
                                        {"\\e[1~", "ed-move-to-beg"},
                                        {"\\e[4~", "ed-move-to-end"},
                                        {"\\e[1;5C", "em-next-word"},
                                        {"\\e[1;5D", "ed-prev-word"}};
  history(e->history, &(HistEvent){0}, H_SETSIZE, history_size);
  el_set(e->line, EL_CLIENTDATA, e);
  el_set(e->line, EL_EDITOR, "emacs");
  el_set(e->line, EL_SIGNAL, 1); /* restores the terminal on Ctrl-Z, and follows its size */
  el_set(e->line, EL_PROMPT, prompt);
  el_set(e->line, EL_HIST, history, e->history);
  /* libedit never frees its copies of these two strings. */
  KNOWN_TO_LEAK(el_set(e->line, EL_ADDFN, "complete", "Complete a name", complete));
  for (size_t i = 0; i < sizeof keys / sizeof *keys; i++) el_set(e->line, EL_BIND, keys[i][0], keys[i][1], NULL);
  el_source(e->line, NULL);
}

int dgl_new_editor(lua_State *L) {
  static const luaL_Reg methods[] = {{"read", read_line}, {"remember", remember}, {"__gc", close_editor}, {NULL, NULL}};
  int history_size = (int)luaL_checkinteger(L, 1);
  editor *e = lua_newuserdatauv(L, sizeof *e, 0);
  *e = (editor){0};
  luaL_newmetatable(L, EDITOR);
  luaL_setfuncs(L, methods, 0);
  lua_pushvalue(L, -1);
  lua_setfield(L, -2, "__index");
  lua_setmetatable(L, -2);

  e->utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0); /* without it, uselocale changes nothing */
  locale_t outer = uselocale(e->utf8);
  e->history = history_init();
  e->line = e->history ? el_init("dgl", stdin, stdout, stderr) : NULL;
  if (e->line) configure(e, history_size);
  uselocale(outer);
  if (!e->line) return luaL_error(L, "not enough memory");
  dgl_outlast_interrupts();
  return 1;
}
