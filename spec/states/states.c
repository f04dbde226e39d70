/* Runs a script in several Lua states, each of which must return the same string.
 *
 *   states threads SCRIPT         all at once; each state is made, run twice and closed, each time on a new thread
 *   states memory SCRIPT STRIDE   in turn, after a `require "dgl"` that ran out of memory at every STRIDE-th place */
#include <dgl.h>
#include <lauxlib.h>
#include <lualib.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { STATES = 4, RESULT_SIZE = 256 };

typedef struct {
  lua_State *L;
  const char *script;
  long allowed; /* allocations, if not negative */
  char result[RESULT_SIZE];
  bool failed;
} run;

static void *allocate(void *self, void *block, size_t old_size, size_t size) {
  run *r = self;
  if (size > (block ? old_size : 0) && r->allowed >= 0) {
    if (!r->allowed) return NULL;
    r->allowed--;
  }
  if (size) return realloc(block, size);
  free(block);
  return NULL;
}

static int require_dgl(lua_State *L) {
  dgl_preload(L);
  lua_getglobal(L, "require");
  lua_pushliteral(L, "dgl");
  lua_call(L, 1, 0);
  return 0;
}

static bool try_requiring(const run *r) {
  lua_pushcfunction(r->L, require_dgl);
  return lua_pcall(r->L, 0, 0, 0) == LUA_OK;
}

static void new_state(run *r) {
  r->allowed = -1;
  r->L = lua_newstate(allocate, r);
  if (!r->L) abort();
  luaL_openlibs(r->L);
}

static void *open_state(void *self) {
  run *r = self;
  new_state(r);
  if (!try_requiring(r)) abort();
  return NULL;
}

static void *run_script(void *self) {
  run *r = self;
  r->failed = luaL_dofile(r->L, r->script) || !lua_isstring(r->L, -1);
  (void)snprintf(r->result, sizeof r->result, "%s", luaL_tolstring(r->L, -1, NULL));
  return NULL;
}

static void *close_state(void *self) {
  lua_close(((run *)self)->L);
  return NULL;
}

static bool agrees(const run *r, const run *first) {
  if (!r->failed && strcmp(r->result, first->result) == 0) return true;
  fprintf(stderr, "states: the first gave %s, and another %s\n", first->result, r->result);
  return false;
}

static bool run_at_once(const char *script) {
  void *(*const phases[])(void *) = {open_state, run_script, run_script, close_state};
  run runs[STATES];
  pthread_t threads[STATES];
  for (int i = 0; i < STATES; i++) runs[i] = (run){.script = script};
  for (size_t phase = 0; phase < sizeof phases / sizeof *phases; phase++) {
    for (int i = 0; i < STATES; i++)
      if (pthread_create(&threads[i], NULL, phases[phase], &runs[i]) != 0) abort();
    for (int i = 0; i < STATES; i++) pthread_join(threads[i], NULL);
  }
  bool same = true;
  for (int i = 0; i < STATES; i++) same &= agrees(&runs[i], &runs[0]);
  return same;
}

static bool run_short_of_memory(const char *script, long stride) {
  run first = {.script = script}, r = first;
  open_state(&first);
  run_script(&first);
  close_state(&first);
  for (long allowed = 0;; allowed += stride) {
    new_state(&r);
    r.allowed = allowed;
    bool enough = try_requiring(&r);
    r.allowed = -1;
    if (!try_requiring(&r)) abort();
    run_script(&r);
    close_state(&r);
    if (!agrees(&r, &first)) return false;
    if (enough) return allowed > 0;
  }
}

int main(int argc, char **argv) {
  if (argc == 3 && strcmp(argv[1], "threads") == 0) return !run_at_once(argv[2]);
  if (argc == 4 && strcmp(argv[1], "memory") == 0) return !run_short_of_memory(argv[2], strtol(argv[3], NULL, 10));
  fputs("usage: states threads SCRIPT, or states memory SCRIPT STRIDE\n", stderr);
  return EXIT_FAILURE;
}
