/* Arenas: chains of blocks that never move, rewound to a mark and reused. An arena never touches the memory that it
 * hands out, so the blocks may be a device's. */
#ifndef DGL_BASE_ARENA_H
#define DGL_BASE_ARENA_H

#include "base/env.h"

/* Where blocks come from. `allocate` gives DGL_ALIGNMENT, or NULL with the message set; `release` accepts NULL. */
typedef struct dgl_allocator {
  void *(*allocate)(struct dgl_allocator *self, size_t bytes);
  void (*release)(struct dgl_allocator *self, void *memory);
} dgl_allocator;

typedef struct {
  char *start;
  size_t size;
} dgl_arena_block;

typedef struct {
  size_t blocks, used; /* how many blocks are in use, and how much of the last */
} dgl_arena_mark;

/* Ready for use once `env` is set. Without a `source`, blocks come from dgl_alloc. */
typedef struct {
  dgl_env *env;
  dgl_allocator *source;
  DGL_ARRAY(dgl_arena_block) blocks;
  dgl_arena_mark top;
  dgl_arena_block current;
  const char *promised; /* where the room of dgl_arena_promise ends */
} dgl_arena;

void *dgl_arena_take_new_block(dgl_arena *a, size_t bytes);

/* `alignment` is a power of two up to DGL_ALIGNMENT, and `bytes` is above 0. NULL with the message set on failure. */
static inline void *dgl_arena_take(dgl_arena *a, size_t bytes, size_t alignment) {
  size_t start = (a->top.used + alignment - 1) & ~(alignment - 1);
  if (start + bytes > a->current.size) return dgl_arena_take_new_block(a, bytes);
  a->top.used = start + bytes;
  return a->current.start + start;
}

/* Room for `count` values, which may be 0. */
#define dgl_arena_array(a, type, count) ((type *)dgl_arena_take(a, (size_t)(count) * sizeof(type) + 1, _Alignof(type)))

/* The same, zeroed or copied, from an arena of host memory. */
#define dgl_arena_zeroed(a, type, count)                                                                               \
  ((type *)dgl_arena_fill(a, NULL, (size_t)(count) * sizeof(type), _Alignof(type)))
#define dgl_arena_copy(a, type, from, count)                                                                           \
  ((type *)dgl_arena_fill(a, from, (size_t)(count) * sizeof(type), _Alignof(type)))
void *dgl_arena_fill(dgl_arena *a, const void *from, size_t bytes, size_t alignment);

static inline void dgl_arena_rewind(dgl_arena *a, dgl_arena_mark mark) {
  if (mark.blocks != a->top.blocks) a->current = mark.blocks ? a->blocks.at[mark.blocks - 1] : (dgl_arena_block){0};
  a->top = mark;
}

static inline void dgl_arena_reset(dgl_arena *a) { dgl_arena_rewind(a, (dgl_arena_mark){0}); }

bool dgl_arena_taken_since(const dgl_arena *a, dgl_arena_mark mark, const void *memory);
size_t dgl_arena_used(const dgl_arena *a);
size_t dgl_arena_reserved(const dgl_arena *a);

/* Gives back the blocks that are not in use; all of them. The arena stays usable. */
void dgl_arena_trim(dgl_arena *a);
void dgl_arena_clear(dgl_arena *a);

/* Makes sure that the next `bytes`, padding included, can be taken without failing, until `promised` is cleared. */
dgl_status dgl_arena_promise(dgl_arena *a, size_t bytes);

/* Any take may be the one that needs a new block, so under the sanitizers `fail_in` counts all but promised ones. */
#ifdef DGL_SANITIZE
static inline void *dgl_arena_take_counted(dgl_arena *a, size_t bytes, size_t alignment) {
  bool promised = a->promised && (uintptr_t)a->promised - (uintptr_t)a->current.start <= a->current.size &&
                  a->top.used + alignment + bytes <= (size_t)(a->promised - a->current.start);
  if (a->env->fail_in && !promised && dgl_may_allocate(a->env, 0) != DGL_OK) return NULL;
  return dgl_arena_take(a, bytes, alignment);
}
#define dgl_arena_take dgl_arena_take_counted
#endif

#endif
