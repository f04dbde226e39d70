/* What dgl's Lua modules need, and Lua's own library lacks. */
#include <errno.h>
#include <fcntl.h>
#include <regex.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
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

/* A POSIX match is the longest of the leftmost, so it is the whole text whenever it can be. */
static int matches_whole(lua_State *L) {
  const char *pattern = luaL_checkstring(L, 1), *text = luaL_checkstring(L, 2);
  char reason[128] = "it holds a NUL byte";
  regex_t regex;
  regmatch_t match;
  if (strlen(pattern) == lua_rawlen(L, 1)) {
    int code = regcomp(&regex, pattern, REG_EXTENDED);
    if (!code) {
      bool found = regexec(&regex, text, 1, &match, 0) == 0;
      regfree(&regex);
      lua_pushboolean(L, found && match.rm_so == 0 && (size_t)match.rm_eo == lua_rawlen(L, 2));
      return 1;
    }
    (void)regerror(code, &regex, reason, sizeof reason);
  }
  lua_pushnil(L);
  lua_pushstring(L, reason);
  return 2;
}

/* One that is there already counts as made, even if another process has made it just now. */
static int make_folder(lua_State *L) {
  const char *path = dgl_check_string(L, "make_folder", "the path", 1);
  struct stat found;
  int reason = mkdir(path, 0777) == 0 ? 0 : errno;
  bool exists = stat(path, &found) == 0 && S_ISDIR(found.st_mode);
  if (reason) errno = reason;
  return luaL_fileresult(L, exists, path);
}

static int same_file(lua_State *L) {
  struct stat a, b;
  lua_pushboolean(L, stat(luaL_checkstring(L, 1), &a) == 0 && stat(luaL_checkstring(L, 2), &b) == 0 &&
                         a.st_dev == b.st_dev && a.st_ino == b.st_ino);
  return 1;
}

/* The lock lasts until the file is closed or the process ends, and no program that it runs inherits it. Returns false
 * only if another has it, so that a file system without locks can still be used. */
static int lock_file(lua_State *L) {
  const luaL_Stream *stream = luaL_checkudata(L, 1, LUA_FILEHANDLE);
  luaL_argcheck(L, stream->closef, 1, "the file is closed");
  (void)fcntl(fileno(stream->f), F_SETFD, FD_CLOEXEC);
  lua_pushboolean(L, flock(fileno(stream->f), LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK);
  return 1;
}

/* An empty list with room, which saves growing it again and again. */
static int new_list(lua_State *L) {
  lua_createtable(L, (int)dgl_check_integer(L, "new_list", "the length", 1, 0, INT32_MAX), 0);
  return 1;
}

int dgl_open_system(lua_State *L) {
  static const luaL_Reg functions[] = {
      {"is_terminal", is_terminal}, {"spawn", spawn},         {"matches_whole", matches_whole}, {"new_list", new_list},
      {"make_folder", make_folder}, {"same_file", same_file}, {"lock_file", lock_file},         {NULL, NULL}};
  luaL_getsubtable(L, 1, "internal");
  dgl_set_functions(L, functions);
  return 0;
}
