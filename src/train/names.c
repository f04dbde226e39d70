#include "train/names.h"

#include <string.h>

/* The slot that holds the name, or the free one where it would go. The table is never more than half full. */
static dgl_name *slot_of(const dgl_names *names, const char *text) {
  uint64_t hash = 0;
  for (const char *c = text; *c; c++) hash = dgl_subkey(hash, (unsigned char)*c);
  for (;; hash++) {
    dgl_name *slot = &names->slots[hash & (names->capacity - 1)];
    if (!slot->text || strcmp(slot->text, text) == 0) return slot;
  }
}

dgl_name *dgl_names_find(const dgl_names *names, const char *text) {
  dgl_name *slot = names->count ? slot_of(names, text) : NULL;
  return slot && slot->text ? slot : NULL;
}

void dgl_names_add(dgl_names *names, dgl_name name) {
  *slot_of(names, name.text) = name;
  names->count++;
}

dgl_status dgl_names_reserve(dgl_env *env, dgl_names *names) {
  if (2 * names->count < names->capacity) return DGL_OK;
  dgl_names larger = {.capacity = DGL_MAX(2 * names->capacity, 16)};
  larger.slots = dgl_alloc_zeroed(env, larger.capacity * sizeof *larger.slots);
  if (!larger.slots) return DGL_ENOMEM;
  for (size_t i = 0; i < names->capacity; i++)
    if (names->slots[i].text) dgl_names_add(&larger, names->slots[i]);
  dgl_free(env, names->slots);
  *names = larger;
  return DGL_OK;
}
