#include "host/interrupt.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>

#include "bind/bind.h"

static dgl_context *context;
static lua_State *volatile running; /* hooks belong to a coroutine, so the handler must know which one runs */
static volatile sig_atomic_t received, outlasting;
static double pending_since;

static bool starts_with(const char *text, const char *prefix) { return strncmp(text, prefix, strlen(prefix)) == 0; }

/* These modules set parameters one by one, and stopping in them would leave a mixture of two models. */
static bool must_finish(lua_State *L) {
  static const char *const modules[] = {"@dgl/files/", "@dgl/checkpoint", "@dgl/gradients"};
  lua_Debug frame;
  for (int level = 0; lua_getstack(L, level, &frame) && lua_getinfo(L, "S", &frame); level++) {
    for (int i = 0; i < DGL_LENGTH(modules); i++)
      if (starts_with(frame.source, modules[i])) return true;
    if (*frame.what != 'C' && !starts_with(frame.source, "@dgl/")) break;
  }
  return false;
}

static void stop(lua_State *L, lua_Debug *event) {
  (void)event;
  /* Inside a defined operation, the engine would take the error for the operation's own. It stops after the step. */
  if (context->interrupted && (context->busy || must_finish(L))) return;
  lua_sethook(L, NULL, 0, 0);
  if (atomic_exchange(&context->interrupted, false)) dgl_raise(L, "interrupted");
}

/* Setting a hook is the one thing that Lua allows a signal handler. The mask has returns, so that a read that the
 * signal cut short is not taken for the end of a file. */
static void set_hook(void) { lua_sethook(running, stop, LUA_MASKRET | LUA_MASKCOUNT, 1); }

static void die_of_interrupt(void) {
  (void)signal(SIGINT, SIG_DFL);
  (void)raise(SIGINT);
}

static void on_interrupt(int number) {
  (void)number;
  received++;
  if (!atomic_exchange(&context->interrupted, true))
    pending_since = dgl_now();
  else if (!outlasting && dgl_now() > pending_since + DGL_PATIENCE)
    die_of_interrupt();
  set_hook();
}

static void switch_to(lua_State *L) {
  running = L;
  if (context && context->interrupted) set_hook();
}

/* The linker sends the coroutine library's calls of lua_resume here, if Lua is linked statically. */
int dgl_real_resume(lua_State *L, lua_State *from, int arguments, int *results) __asm__("__real_lua_resume");
int dgl_tracked_resume(lua_State *L, lua_State *from, int arguments, int *results) __asm__("__wrap_lua_resume");

int dgl_tracked_resume(lua_State *L, lua_State *from, int arguments, int *results) {
  lua_State *outer = running;
  switch_to(L);
  int status = dgl_real_resume(L, from, arguments, results);
  switch_to(outer);
  return status;
}

static int stop_catching(lua_State *L) {
  (void)L;
  (void)signal(SIGINT, SIG_DFL);
  context = NULL;
  return 0;
}

void dgl_catch_interrupts(lua_State *L) {
  struct sigaction inherited;
  if (sigaction(SIGINT, NULL, &inherited) != 0 || inherited.sa_handler == SIG_IGN) return; /* a background job */
  context = dgl_require_context(L);
  running = L;
  /* A finalizer, because os.exit may close the state too. */
  lua_newtable(L);
  lua_newtable(L);
  lua_pushcfunction(L, stop_catching);
  lua_setfield(L, -2, "__gc");
  lua_setmetatable(L, -2);
  lua_rawsetp(L, LUA_REGISTRYINDEX, &pending_since);
  /* Without SA_RESTART, so that a script that waits for input stops too. */
  sigaction(SIGINT, &(struct sigaction){.sa_handler = on_interrupt}, NULL);
}

void dgl_outlast_interrupts(void) { outlasting = true; }

int dgl_count_interrupts(lua_State *L) {
  lua_pushinteger(L, received);
  return 1;
}

void dgl_pass_on_interrupt(void) {
  if (!received) return;
  (void)fflush(NULL);
  die_of_interrupt();
}
