/* Feeds libFuzzer's inputs to the function that spec/fuzz/harness.lua returns, and tells it which lines of Lua ran. */
#include <lualib.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "bind/bind.h"
#include "embed/modules.h"

static lua_State *state;

/* One for each pair of consecutive lines. Asking for their file too would double the time, for few more pairs. */
__attribute__((section("__libfuzzer_extra_counters"))) static uint8_t counters[1 << 14];
static unsigned last_line;

__attribute__((no_sanitize("coverage"))) static void count_line(lua_State *L, lua_Debug *event) {
  (void)L;
  uint8_t *counter = &counters[(last_line * 331 + (unsigned)event->currentline) % sizeof counters];
  *counter += *counter < UINT8_MAX;
  last_line = (unsigned)event->currentline;
}

static void give_up(const char *reason) {
  fprintf(stderr, "%s\n", reason);
  abort();
}

static int lowest_free_descriptor(void) {
  int fd = dup(STDERR_FILENO);
  close(fd);
  return fd;
}

int LLVMFuzzerInitialize(int *argc, char ***argv) {
  (void)argc, (void)argv;
  lua_State *L = state = luaL_newstate();
  luaL_openlibs(L);
  dgl_preload_modules(L);
  if (luaL_loadfile(L, "spec/fuzz/harness.lua") != LUA_OK) give_up(lua_tostring(L, -1));
  lua_pushfstring(L, "/proc/self/fd/%d", memfd_create("input", 0));
  if (lua_pcall(L, 1, 1, 0) != LUA_OK) give_up(lua_tostring(L, -1));
  lua_sethook(L, count_line, LUA_MASKLINE, 0);
  return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length) {
  int free_before = lowest_free_descriptor();
  last_line = 0;
  lua_pushvalue(state, -1);
  lua_pushlstring(state, (const char *)bytes, length);
  if (lua_pcall(state, 1, 0, 0) != LUA_OK) give_up(lua_tostring(state, -1));
  if (lowest_free_descriptor() != free_before) give_up("a file was left open");
  return 0;
}
