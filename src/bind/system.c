/* What dgl's Lua modules need, and Lua's own library lacks or does slowly. */
#include <errno.h>
#include <limits.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bind/bind.h"

/* Anything but an open file is no terminal, so that an object with a `write` method can stand in for one. */
static int is_terminal(lua_State *L) {
  const luaL_Stream *stream = luaL_testudata(L, 1, LUA_FILEHANDLE);
  lua_pushboolean(L, stream && stream->closef && isatty(fileno(stream->f)));
  return 1;
}

/* The tokens of a line without NUL bytes, split at ASCII spaces and tabs in every locale. Counting them first saves
 * growing the table, which is most of what a loop over gmatch costs. */
static int split(lua_State *L) {
  static const char blanks[] = " \t";
  const char *line = luaL_checkstring(L, 1);
  line += strspn(line, blanks);
  lua_Integer count = 0;
  for (const char *at = line; *at; at += strspn(at, blanks), count++) at += strcspn(at, blanks);

  lua_createtable(L, (int)DGL_MIN(count, INT_MAX), 0);
  for (lua_Integer i = 1; i <= count; i++) {
    size_t length = strcspn(line, blanks);
    lua_pushlstring(L, line, length);
    lua_rawseti(L, -2, i);
    line += length + strspn(line + length, blanks);
  }
  return 1;
}

/* Runs a program with these words, which no shell sees, and returns what os.execute would. */
static int spawn(lua_State *L) {
  int count = lua_gettop(L), status;
  const char **words = lua_newuserdatauv(L, ((size_t)count + 2) * sizeof *words, 0);
  for (int i = 0; i < DGL_MAX(count, 1); i++) words[i] = dgl_check_string(L, "spawn", "a word", i + 1);
  words[count] = NULL;
  pid_t child;
  errno = posix_spawnp(&child, words[0], NULL, NULL, (char *const *)words, environ);
  if (errno) return luaL_fileresult(L, 0, words[0]);
  while (waitpid(child, &status, 0) < 0)
    if (errno != EINTR) return luaL_fileresult(L, 0, words[0]);
  errno = 0;
  return luaL_execresult(L, status);
}

int dgl_open_system(lua_State *L) {
  static const luaL_Reg functions[] = {{"is_terminal", is_terminal}, {"split", split}, {"spawn", spawn}, {NULL, NULL}};
  luaL_getsubtable(L, 1, "internal");
  dgl_set_functions(L, functions);
  return 0;
}
