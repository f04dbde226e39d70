#include "base/env.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

enum { HUGE_PAGE = 2 << 20 };

void dgl_set_message(dgl_env *env, const char *format, ...) {
  char text[DGL_MESSAGE_SIZE] = "";
  va_list args;
  va_start(args, format);
  /* NOLINTNEXTLINE(clang-analyzer-valist.Uninitialized): wrongly reported for a file that two targets compile */
  (void)vsnprintf(text, sizeof text, format, args);
  va_end(args);
  memcpy(env->message, text, sizeof text);
}

/* Products stride through weights and logits, and with small pages they wait on the TLB. */
static void *system_alloc(size_t bytes) {
  void *memory = NULL;
  if (posix_memalign(&memory, bytes >= HUGE_PAGE ? HUGE_PAGE : DGL_ALIGNMENT, bytes) != 0) return NULL;
#ifdef MADV_HUGEPAGE
  if (bytes >= HUGE_PAGE) (void)madvise(memory, bytes, MADV_HUGEPAGE);
#endif
  return memory;
}

dgl_status dgl_out_of_memory(dgl_env *env, size_t bytes, const char *where) {
  return dgl_fail(env, DGL_ENOMEM, "out of memory: cannot allocate %.1f MB on %s, with %.1f MB in use",
                  dgl_megabytes(bytes), where, dgl_megabytes(env->used));
}

bool dgl_counts_down(int64_t *fail_in) {
  if (*fail_in >= 0) return *fail_in > 0 && --*fail_in == 0;
  if (*fail_in == -1) return true;
  ++*fail_in;
  return false;
}

dgl_status dgl_may_allocate(dgl_env *env, size_t bytes) {
  if (env->limit && (bytes > env->limit || env->used > env->limit - bytes))
    return dgl_fail(env, DGL_ENOMEM,
                    "out of memory: %.1f MB more would pass the memory_limit of %.0f MB, with %.1f MB in use",
                    dgl_megabytes(bytes), dgl_megabytes(env->limit), dgl_megabytes(env->used));
  bool refused = dgl_counts_down(&env->fail_in) || bytes > PTRDIFF_MAX - DGL_ALIGNMENT;
  return refused ? dgl_out_of_memory(env, bytes, "any device") : DGL_OK;
}

void dgl_count_allocation(dgl_env *env, size_t bytes) {
  env->used += bytes;
  env->peak = DGL_MAX(env->peak, env->used);
}

/* Each block starts with its size, so that freeing it keeps the count. */
void *dgl_alloc(dgl_env *env, size_t bytes) {
  if (dgl_may_allocate(env, bytes) != DGL_OK) return NULL;
  char *block = system_alloc(bytes + DGL_ALIGNMENT);
  if (!block) {
    dgl_out_of_memory(env, bytes, "the CPU");
    return NULL;
  }
  memcpy(block, &bytes, sizeof bytes);
  dgl_count_allocation(env, bytes);
  return block + DGL_ALIGNMENT;
}

void *dgl_alloc_zeroed(dgl_env *env, size_t bytes) {
  void *memory = dgl_alloc(env, bytes);
  return memory ? memset(memory, 0, bytes) : NULL;
}

char *dgl_copy_text(dgl_env *env, const char *text) {
  size_t bytes = strlen(text) + 1;
  char *copy = dgl_alloc(env, bytes);
  return copy ? memcpy(copy, text, bytes) : NULL;
}

void dgl_free(dgl_env *env, void *memory) {
  if (!memory) return;
  char *block = (char *)memory - DGL_ALIGNMENT;
  size_t bytes;
  memcpy(&bytes, block, sizeof bytes);
  env->used -= bytes;
  free(block);
}

dgl_status dgl_grow(dgl_env *env, void *address_of_items, size_t *capacity, size_t count, size_t wanted, size_t each) {
  size_t room = DGL_MAX(DGL_MAX(wanted, *capacity * 2), 16), bytes;
  if (__builtin_mul_overflow(room, each, &bytes)) bytes = SIZE_MAX;
  void *old, *items = dgl_alloc(env, bytes);
  if (!items) return DGL_ENOMEM;
  memcpy(&old, address_of_items, sizeof old);
  if (count) memcpy(items, old, count * each);
  dgl_free(env, old);
  memcpy(address_of_items, &items, sizeof items);
  *capacity = room;
  return DGL_OK;
}

void dgl_shrink(dgl_env *env, void *address_of_items, size_t *capacity, size_t count, size_t each) {
  size_t smaller = 0, limit = env->limit;
  if (*capacity <= DGL_MAX(4 * count, 16)) return;
  env->limit = 0; /* the larger one is freed at once */
  if (dgl_grow(env, address_of_items, &smaller, count, 2 * count, each) == DGL_OK) *capacity = smaller;
  env->limit = limit;
}

double dgl_now(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}
