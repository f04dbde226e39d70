/* Each thread is a coroutine that runs until it must wait. A warp runs as far ahead of the others as barriers allow,
 * and so does a block, in an order that flips with every launch. Code that lacks a barrier then gives wrong numbers. */
#include "simulator/threads.h"

#include <stdlib.h>
#include <string.h>
#include <ucontext.h>

enum { STACK = 64 << 10, COPIES = 64, THREADS = DGL_SIMULATED_BLOCKS * DGL_THREADS };

typedef enum { READY, AT_WARP, AT_BLOCK, AT_GRID, DONE } state;

typedef struct {
  dgl_block_memory common;
  dgl_task_room room[2];
  dgl_quad work[DGL_WORK];
} block;

typedef struct {
  void *to;
  const void *from;
  size_t bytes;
} copy;

typedef struct {
  void *resume[5];
  state state;
  double offered;
  int copies;
  copy started[COPIES];
  _Alignas(16) char stack[STACK];
} thread;

struct dgl_grid {
  void *scheduler[5];
  void (*kernel)(const void *);
  const void *argument;
  int32_t blocks, current;
  bool backwards;
  block memory[DGL_SIMULATED_BLOCKS];
  thread thread[THREADS];
};

static _Thread_local dgl_grid *running; /* device code has no argument to find it by */

/* A caller must assume that these clobber all that a call may. */
#ifdef __clang__
#define OPAQUE __attribute__((noinline, no_sanitize_address))
#else
#define OPAQUE __attribute__((noipa, no_sanitize_address))
#endif

/* swapcontext makes a system call, and this is a hundred times faster. */
OPAQUE static void jump(void **to) { __builtin_longjmp(to, 1); }

OPAQUE static void switch_to(void **from, void **to) {
  if (!__builtin_setjmp(from)) jump(to);
}

static void wait_at(state barrier) {
  thread *me = &running->thread[running->current];
  me->state = barrier;
  switch_to(me->resume, running->scheduler);
}

dgl_block_memory *dgl_shared(void) { return &running->memory[dgl_block()].common; }
dgl_quad *dgl_room_for_task(int32_t which) { return running->memory[dgl_block()].room[which]; }
dgl_quad *dgl_work(void) { return running->memory[dgl_block()].work; }
int32_t dgl_thread(void) { return running->current % DGL_THREADS; }
int32_t dgl_block(void) { return running->current / DGL_THREADS; }
int32_t dgl_blocks(void) { return running->blocks; }
void dgl_warp_sync(void) { wait_at(AT_WARP); }
void dgl_block_sync(void) { wait_at(AT_BLOCK); }
void dgl_grid_sync(void) { wait_at(AT_GRID); }

double dgl_warp_exchange(double value, int32_t bits) {
  running->thread[running->current].offered = value;
  dgl_warp_sync();
  value = running->thread[running->current ^ bits].offered;
  dgl_warp_sync();
  return value;
}

void dgl_await_copies(void) {
  thread *me = &running->thread[running->current];
  for (const copy *c = me->started; c < me->started + me->copies; c++) memcpy(c->to, c->from, c->bytes);
  me->copies = 0;
}

/* A copy may land at any time until it is awaited, so its place is spoiled at once and filled late. */
static void start_copy(void *to, const void *from, size_t bytes) {
  thread *me = &running->thread[running->current];
  if (me->copies == COPIES) dgl_await_copies();
  me->started[me->copies++] = (copy){memset(to, 0xff, bytes), from, bytes};
}

void dgl_start_quad(dgl_quad *to, const void *from) { start_copy(to, from, sizeof *to); }
void dgl_start_float(float *to, const float *from) { start_copy(to, from, sizeof *to); }

static void thread_main(void) {
  for (;;) {
    wait_at(DONE);
    running->kernel(running->argument);
  }
}

OPAQUE static void start_thread(dgl_grid *grid) {
  ucontext_t context;
  getcontext(&context);
  context.uc_stack = (stack_t){.ss_sp = grid->thread[grid->current].stack, .ss_size = STACK};
  makecontext(&context, thread_main, 0);
  if (!__builtin_setjmp(grid->scheduler)) setcontext(&context);
}

dgl_grid *dgl_grid_new(void) {
  dgl_grid *grid = running = calloc(1, sizeof *grid);
  for (; grid && grid->current < THREADS; grid->current++) start_thread(grid);
  return grid;
}

void dgl_grid_free(dgl_grid *grid) { free(grid); }

/* Lets the threads go on if all of them are at this barrier. */
static bool all_at(thread *first, int32_t count, state barrier) {
  for (int32_t i = 0; i < count; i++)
    if (first[i].state != barrier) return false;
  for (int32_t i = 0; i < count; i++) first[i].state = READY;
  return true;
}

/* Runs a grid, a block or a warp, one part after another, until it waits for more than itself. */
static void run_group(dgl_grid *grid, int32_t first, int32_t count, state barrier) { // NOLINT(misc-no-recursion)
  int32_t part = barrier == AT_GRID ? DGL_THREADS : barrier == AT_BLOCK ? DGL_WARP : 1;
  do {
    for (int32_t done = 0; done < count; done += part) {
      int32_t start = first + (grid->backwards ? count - part - done : done);
      if (part > 1)
        run_group(grid, start, part, barrier - 1);
      else if (grid->thread[grid->current = start].state == READY)
        switch_to(grid->scheduler, grid->thread[start].resume);
    }
  } while (all_at(grid->thread + first, count, barrier));
}

bool dgl_grid_run(dgl_grid *grid, int32_t blocks, void (*kernel)(const void *), const void *argument) {
  running = grid;
  grid->kernel = kernel;
  grid->argument = argument;
  grid->blocks = blocks;
  grid->backwards = !grid->backwards;
  memset(grid->memory, 0xff, sizeof grid->memory);
  for (int32_t i = 0; i < blocks * DGL_THREADS; i++) grid->thread[i].state = READY;
  run_group(grid, 0, blocks * DGL_THREADS, AT_GRID);
  return all_at(grid->thread, blocks * DGL_THREADS, DONE);
}
