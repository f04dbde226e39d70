#include "host/allocator.h"

#include <stdlib.h>
#include <string.h>

enum { CHUNK = 16 << 10 };

/* The sanitizers must see every block. */
#ifdef DGL_SANITIZE
enum { LARGEST = 0 };
#else
enum { LARGEST = DGL_SMALL_SIZES * DGL_GRAIN };
#endif

/* The list for a size, or 0 for one that malloc handles. */
static size_t list_of(size_t size) { return size <= LARGEST ? (size + DGL_GRAIN - 1) / DGL_GRAIN : 0; }

static void push(void **list, void *block) {
  memcpy(block, list, sizeof *list);
  *list = block;
}

static void *pop(void **list) {
  void *block = *list;
  if (block) memcpy(list, block, sizeof *list);
  return block;
}

static void *take(dgl_lua_heap *heap, size_t list) {
  char *chunk = heap->free[list] ? NULL : malloc(CHUNK);
  if (chunk) {
    push(&heap->chunks, chunk);
    for (size_t each = list * DGL_GRAIN, end = CHUNK; end >= DGL_GRAIN + each; end -= each)
      push(&heap->free[list], chunk + end - each);
  }
  return pop(&heap->free[list]);
}

void *dgl_lua_allocate(void *heap, void *block, size_t old_size, size_t size) {
  size_t from = block ? list_of(old_size) : 0, to = list_of(size);
  if (from == to && size) return to ? block : realloc(block, size);
  void *moved = to ? take(heap, to) : size ? malloc(size) : NULL;
  if (size && !moved) return NULL;
  if (block && moved) memcpy(moved, block, size < old_size ? size : old_size);
  if (from)
    push(&((dgl_lua_heap *)heap)->free[from], block);
  else if (block)
    free(block);
  return moved;
}

void dgl_lua_heap_free(dgl_lua_heap *heap) {
  while (heap->chunks) free(pop(&heap->chunks));
}
