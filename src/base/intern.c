#include "base/intern.h"

static void place(dgl_interned **slots, size_t size, dgl_interned *entry) {
  uint64_t slot = entry->hash;
  while (slots[slot & (size - 1)]) slot++;
  slots[slot & (size - 1)] = entry;
}

/* The slots live in the arena, so a reset takes no time whatever the table once held. */
static dgl_status grow(dgl_intern_table *t) {
  size_t size = DGL_MAX(2 * t->size, 64);
  dgl_interned **slots = dgl_arena_zeroed(&t->arena, dgl_interned *, size);
  if (!slots) return DGL_ENOMEM;
  for (size_t i = 0; i < t->size; i++)
    if (t->slots[i]) place(slots, size, t->slots[i]);
  t->slots = slots;
  t->size = size;
  return DGL_OK;
}

dgl_status dgl_intern_add(dgl_intern_table *t, dgl_key key, void *value) {
  if (4 * t->count >= t->size) DGL_TRY(grow(t));
  dgl_interned *entry = dgl_arena_take(&t->arena, sizeof *entry + key.count * sizeof *key.word, _Alignof(dgl_interned));
  if (!entry) return DGL_ENOMEM;
  *entry = (dgl_interned){dgl_key_hash(key), value, key.count};
  memcpy(entry->word, key.word, key.count * sizeof *key.word);
  place(t->slots, t->size, entry);
  t->count++;
  return DGL_OK;
}

void dgl_intern_reset(dgl_intern_table *t) { dgl_intern_restart(t, (dgl_arena_mark){0}); }

void dgl_intern_restart(dgl_intern_table *t, dgl_arena_mark mark) {
  dgl_arena_rewind(&t->arena, mark);
  t->slots = NULL;
  t->size = t->count = 0;
}

void dgl_intern_clear(dgl_intern_table *t) {
  dgl_intern_reset(t);
  dgl_arena_clear(&t->arena);
}
