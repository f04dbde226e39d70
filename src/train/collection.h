/* Collections of parameters: a tree of names, which only ever grows and is released as a whole. */
#ifndef DGL_TRAIN_COLLECTION_H
#define DGL_TRAIN_COLLECTION_H

#include "train/names.h"

typedef struct dgl_collection dgl_collection;

struct dgl_collection {
  dgl_context *context;
  dgl_device *device; /* the default of its parameters */
  double weight_decay;
  char *name;                            /* "/", "/encoder/" */
  DGL_ARRAY(dgl_parameter *) parameters; /* in order of creation, with those of its sub-collections */

  /* The rest belongs to collection.c. */
  dgl_collection *root, *parent, *next; /* `next` chains the whole tree, from the root */
  uint64_t unnamed_parameters, unnamed_collections;
  int references;  /* in the root, for the tree */
  dgl_names names; /* likewise */
};

dgl_status dgl_collection_new(dgl_context *context, dgl_device *device, double weight_decay, dgl_collection **made);
void dgl_collection_retain(dgl_collection *c);
void dgl_collection_release(dgl_collection *c);

/* A given name may be empty, and gets a number if it is empty or taken. The caller releases the sub-collection. */
dgl_status dgl_collection_sub(dgl_collection *c, const char *name, dgl_collection **made);

/* Retains a parameter that belongs to no collection, and gives it its full name. */
dgl_status dgl_collection_add(dgl_collection *c, const char *name, dgl_parameter *p);

/* NULL unless the collection holds a parameter of this full name. */
dgl_parameter *dgl_collection_find(const dgl_collection *c, const char *full_name);

#endif
