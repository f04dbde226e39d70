/* A map from runs of 64-bit words to pointers. Keys are compared in full. Entries are only ever dropped all at once. */
#ifndef DGL_BASE_INTERN_H
#define DGL_BASE_INTERN_H

#include "base/arena.h"

#include <string.h>

typedef struct {
  uint64_t *word;
  size_t count;
} dgl_key;

typedef struct {
  uint64_t hash;
  void *value;
  size_t count;
  uint64_t word[];
} dgl_interned;

/* Ready for use once `arena.env` is set. Values may live in the arena too. */
typedef struct {
  dgl_arena arena;
  dgl_interned **slots;
  size_t size, count; /* the size is 0 or a power of two */
} dgl_intern_table;

static inline void dgl_key_add(dgl_key *key, uint64_t word) { key->word[key->count++] = word; }
static inline void dgl_key_add_pointer(dgl_key *key, const void *pointer) { dgl_key_add(key, (uintptr_t)pointer); }
static inline void dgl_key_add_pair(dgl_key *key, uint32_t a, uint32_t b) { dgl_key_add(key, (uint64_t)a << 32 | b); }

static inline void dgl_key_add_bytes(dgl_key *key, const void *bytes, size_t size) {
  if (size % 8) key->word[key->count + size / 8] = 0;
  memcpy(key->word + key->count, bytes, size);
  key->count += (size + 7) / 8;
}

/* Use the result's high half, which depends on every bit so far. */
static inline uint64_t dgl_hash_step(uint64_t hash, uint64_t word) {
  return ((hash << 32 | hash >> 32) ^ word) * 0x9e3779b97f4a7c15U;
}

static inline uint64_t dgl_key_hash(dgl_key key) {
  uint64_t hash = 0;
  for (size_t i = 0; i < key.count; i++) hash = dgl_hash_step(hash, key.word[i]);
  return dgl_hash_step(hash, 0) >> 32;
}

static inline void *dgl_intern_find(const dgl_intern_table *t, dgl_key key) {
  if (!t->size) return NULL;
  for (uint64_t slot = dgl_key_hash(key);; slot++) {
    const dgl_interned *entry = t->slots[slot & (t->size - 1)];
    if (!entry) return NULL;
    if (entry->count != key.count) continue;
    size_t same = 0;
    while (same < key.count && entry->word[same] == key.word[same]) same++;
    if (same == key.count) return entry->value;
  }
}

/* The key must be new. */
dgl_status dgl_intern_add(dgl_intern_table *t, dgl_key key, void *value);

/* Drops the entries and keeps the memory; gives that back too. */
void dgl_intern_reset(dgl_intern_table *t);
void dgl_intern_clear(dgl_intern_table *t);

/* Drops the entries, but leaves what lies in the arena below the mark. */
void dgl_intern_restart(dgl_intern_table *t, dgl_arena_mark mark);

#endif
