/* The full names in use in a model, as a hash table, so that naming or finding a parameter takes constant time. */
#ifndef DGL_TRAIN_NAMES_H
#define DGL_TRAIN_NAMES_H

#include "graph/parameter.h"

typedef struct {
  const char *text;         /* borrowed; NULL in a free slot */
  dgl_parameter *parameter; /* NULL if it names a collection */
  uint64_t next_suffix;     /* where the search starts when the name is asked for again */
} dgl_name;

typedef struct {
  dgl_name *slots;
  size_t count, capacity;
} dgl_names;

/* NULL if the name is free. */
dgl_name *dgl_names_find(const dgl_names *names, const char *text);

/* Makes room for one more name, which moves the others; adding it then cannot fail, and moves nothing. */
dgl_status dgl_names_reserve(dgl_env *env, dgl_names *names);
void dgl_names_add(dgl_names *names, dgl_name name);

#endif
