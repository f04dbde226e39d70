/* What dgl's Lua modules need, and Lua's own library lacks. */
#include <errno.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bind/bind.h"

/* Anything but an open file is no terminal, so that an object with a `write` method can stand in for one. */
static int is_terminal(lua_State *L) {
  const luaL_Stream *stream = luaL_testudata(L, 1, LUA_FILEHANDLE);
  lua_pushboolean(L, stream && stream->closef && isatty(fileno(stream->f)));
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
  static const luaL_Reg functions[] = {{"is_terminal", is_terminal}, {"spawn", spawn}, {NULL, NULL}};
  luaL_getsubtable(L, 1, "internal");
  dgl_set_functions(L, functions);
  return 0;
}
