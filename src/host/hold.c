#include "host/hold.h"

#include <signal.h>
#include <stdio.h>

#include "bind/bind.h"
#include "host/interrupt.h"

static const char CLASS[] = "dgl.host.Hold";
static const int SIGNALS[] = {SIGINT, SIGTERM};

static struct sigaction usual[DGL_LENGTH(SIGNALS)];
static int holds;
static volatile sig_atomic_t pending;
static double pending_since;

static void restore_handlers(void) {
  for (int i = 0; i < DGL_LENGTH(SIGNALS); i++) sigaction(SIGNALS[i], &usual[i], NULL);
}

static void note(int number) {
  if (!pending) {
    pending_since = dgl_now();
    pending = number;
  } else if (dgl_now() > pending_since + DGL_PATIENCE) { /* the script may never look, so the user has the last word */
    pending = 0;
    restore_handlers();
    (void)raise(number);
  }
}

static int is_pending(lua_State *L) {
  lua_pushboolean(L, pending);
  return 1;
}

static int release(lua_State *L) {
  bool *held = luaL_checkudata(L, 1, CLASS), was_held = *held;
  *held = false;
  if (!was_held || --holds > 0) return 0;
  restore_handlers();
  int number = pending;
  pending = 0;
  if (number) {
    (void)fflush(NULL);
    (void)raise(number);
  }
  return 0;
}

int dgl_hold_signals(lua_State *L) {
  static const luaL_Reg methods[] = {{"pending", is_pending}, {"__close", release}, {"__gc", release}, {NULL, NULL}};
  bool *held = lua_newuserdatauv(L, sizeof *held, 0);
  luaL_newmetatable(L, CLASS); /* filled each time, since memory may have run out the first */
  luaL_setfuncs(L, methods, 0);
  lua_pushvalue(L, -1);
  lua_setfield(L, -2, "__index");
  *held = true;
  lua_setmetatable(L, -2);
  if (holds++ > 0) return 1;
  for (int i = 0; i < DGL_LENGTH(SIGNALS); i++) sigaction(SIGNALS[i], NULL, &usual[i]);
  for (int i = 0; i < DGL_LENGTH(SIGNALS); i++)
    if (usual[i].sa_handler != SIG_IGN)
      sigaction(SIGNALS[i], &(struct sigaction){.sa_handler = note, .sa_flags = SA_RESTART}, NULL);
  return 1;
}
