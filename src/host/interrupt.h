/* Ctrl-C becomes the Lua error "interrupted", raised once: by the engine between two steps, or else by a hook. */
#ifndef DGL_HOST_INTERRUPT_H
#define DGL_HOST_INTERRUPT_H

#include <lua.h>

/* Seconds. `timeout` and some terminals deliver one interrupt twice in quick succession. */
#define DGL_PATIENCE 1.0

/* Until the state is closed. */
void dgl_catch_interrupts(lua_State *L);

/* By default, a second Ctrl-C ends a process that has not answered the first. A REPL's session is worth waiting for. */
void dgl_outlast_interrupts(void);

/* A Lua function: how many there have been. */
int dgl_count_interrupts(lua_State *L);

/* If there was one, dies of it, which is how a shell knows to leave the loop that started the command. */
void dgl_pass_on_interrupt(void);

#endif
