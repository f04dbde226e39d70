/* Marks each line of dgl's Lua modules that runs, as one byte of a file for that module. The files are mapped, so the
 * marks of every process count, even of one that is forked or killed. */
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "embed/modules.h"

enum { MOST_MODULES = 512, MOST_LINES = 4096 };

static char *marks_of(int module) {
  static char *marks[MOST_MODULES];
  if (marks[module]) return marks[module];
  char path[PATH_MAX];
  (void)snprintf(path, sizeof path, "%s/%s", DGL_MARKS, dgl_embedded_modules[module].name);
  int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
  if (fd < 0 || ftruncate(fd, MOST_LINES) != 0) abort();
  marks[module] = mmap(NULL, MOST_LINES, PROT_WRITE, MAP_SHARED, fd, 0);
  close(fd);
  return marks[module];
}

static void mark(lua_State *L, lua_Debug *event) {
  static int module;
  lua_getinfo(L, "S", event);
  if (strncmp(event->source, "@dgl/", strlen("@dgl/")) != 0 || event->currentline >= MOST_LINES) return;
  for (int i = 0; strcmp(event->source, dgl_embedded_modules[module].chunk_name) != 0; module = i++)
    if (!dgl_embedded_modules[i].name) return;
  marks_of(module)[event->currentline] = 1;
}

void __real_luaL_openlibs(lua_State *L);

void __wrap_luaL_openlibs(lua_State *L) {
  __real_luaL_openlibs(L);
  lua_sethook(L, mark, LUA_MASKLINE, 0);
}
