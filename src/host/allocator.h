/* The Lua state's allocator. A model's script makes short-lived tables by the million, and malloc spends a tenth of a
 * small model's time on joining and splitting them. Here small blocks go back on a list for their size. */
#ifndef DGL_HOST_ALLOCATOR_H
#define DGL_HOST_ALLOCATOR_H

#include <stddef.h>

enum { DGL_GRAIN = 16, DGL_SMALL_SIZES = 64 };

/* Ready for use when zeroed. */
typedef struct {
  void *free[DGL_SMALL_SIZES + 1];
  void *chunks; /* each starts with the address of the next */
} dgl_lua_heap;

/* A lua_Alloc, with the heap as its first argument. */
void *dgl_lua_allocate(void *heap, void *block, size_t old_size, size_t size);
void dgl_lua_heap_free(dgl_lua_heap *heap);

#endif
