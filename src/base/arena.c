#include "base/arena.h"

#include <string.h>

enum { SMALLEST_BLOCK = 64 << 10, LARGEST_GROWTH = 256 << 20 };

static void *allocate(dgl_arena *a, size_t bytes) {
  return a->source ? a->source->allocate(a->source, bytes) : dgl_alloc(a->env, bytes);
}

void dgl_arena_trim(dgl_arena *a) {
  while (a->blocks.count > a->top.blocks) {
    void *start = a->blocks.at[--a->blocks.count].start;
    if (a->source)
      a->source->release(a->source, start);
    else
      dgl_free(a->env, start);
  }
}

/* Spare blocks that are too small make way for one that holds them all, so that the chain settles after a few graphs
 * however their sizes vary. */
static dgl_status add_block(dgl_arena *a, size_t bytes) {
  size_t wanted = DGL_MAX(bytes + bytes / 4, DGL_MIN(dgl_arena_reserved(a) + SMALLEST_BLOCK, (size_t)LARGEST_GROWTH));
  dgl_arena_trim(a);
  DGL_TRY(dgl_reserve(a->env, &a->blocks, a->blocks.count + 1));
  dgl_arena_block block = {allocate(a, wanted), wanted};
  if (!block.start) block = (dgl_arena_block){allocate(a, bytes), bytes}; /* near a limit, room to grow is a luxury */
  if (!block.start) return DGL_ENOMEM;
  a->blocks.at[a->blocks.count++] = block;
  return DGL_OK;
}

void *dgl_arena_take_new_block(dgl_arena *a, size_t bytes) {
  size_t next = a->top.blocks, found = next;
  while (found < a->blocks.count && a->blocks.at[found].size < bytes) found++;
  if (found == a->blocks.count) {
    if (add_block(a, bytes) != DGL_OK) return NULL;
    found = next;
  }
  a->current = a->blocks.at[found];
  a->blocks.at[found] = a->blocks.at[next];
  a->blocks.at[next] = a->current;
  a->top = (dgl_arena_mark){next + 1, bytes};
  return a->current.start;
}

void *dgl_arena_fill(dgl_arena *a, const void *from, size_t bytes, size_t alignment) {
  void *memory = dgl_arena_take(a, bytes + 1, alignment);
  if (!memory) return NULL;
  return from ? memcpy(memory, from, bytes) : memset(memory, 0, bytes);
}

dgl_status dgl_arena_promise(dgl_arena *a, size_t bytes) {
  const char *start = dgl_arena_take(a, bytes, 1);
  if (!start) return DGL_ENOMEM;
  a->top.used -= bytes;
  a->promised = start + bytes;
  return DGL_OK;
}

bool dgl_arena_taken_since(const dgl_arena *a, dgl_arena_mark mark, const void *memory) {
  for (size_t i = DGL_MAX(mark.blocks, 1); i <= a->top.blocks; i++) {
    uintptr_t offset = (uintptr_t)memory - (uintptr_t)a->blocks.at[i - 1].start;
    if (offset < a->blocks.at[i - 1].size) return i > mark.blocks || offset >= mark.used;
  }
  return false;
}

static size_t size_of_blocks(const dgl_arena *a, size_t count) {
  size_t bytes = 0;
  for (size_t i = 0; i < count; i++) bytes += a->blocks.at[i].size;
  return bytes;
}

size_t dgl_arena_used(const dgl_arena *a) {
  return a->top.blocks ? size_of_blocks(a, a->top.blocks - 1) + a->top.used : 0;
}

size_t dgl_arena_reserved(const dgl_arena *a) { return size_of_blocks(a, a->blocks.count); }

void dgl_arena_clear(dgl_arena *a) {
  dgl_arena_reset(a);
  dgl_arena_trim(a);
  dgl_free(a->env, a->blocks.at);
  *a = (dgl_arena){.env = a->env, .source = a->source};
}
