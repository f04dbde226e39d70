/* The operation table, with each row's `args` parsed and rows found by name.
 *
 * `args` lists `name:type`, separated by spaces. `name:type=value` has a default and `name:type?` may be left out.
 * Those after `{` are the fields of a last, optional table of options. */
#ifndef DGL_OPS_CATALOG_H
#define DGL_OPS_CATALOG_H

#include "base/intern.h"
#include "ops/op.h"

typedef enum {
  DGL_ARG_EXPR,    /* expr: an expression, a parameter or a tensor */
  DGL_ARG_OPERAND, /* operand: the same, or a number */
  DGL_ARG_EXPRS,   /* exprs: a list of at least one */
  DGL_ARG_INDEX,   /* index: one, or a list with one for each batch element */
  DGL_ARG_INDICES, /* indices: a list, or a list with one list for each batch element */
  DGL_ARG_NUMBER,  /* number */
  DGL_ARG_INT,     /* int */
  DGL_ARG_DIM,     /* dim: from 1 to DGL_MAX_RANK */
  DGL_ARG_BOOL,    /* bool: 0 or 1 */
  DGL_ARG_DEVICE,  /* device: named in the script, held as its index */
  DGL_ARG_CHOICE,  /* one|other: the position of the word, from 0 */
  DGL_ARG_SHAPE,   /* shape */
  DGL_ARG_INTS, /* ints: positive, one or a list, perhaps with a `batch` field; held as a shape with 0 where absent */
} dgl_argument_type;

typedef struct {
  char name[24];
  dgl_argument_type type;
  bool optional, in_options;
  double fallback;
  const char *spec; /* the text after the colon, which ends at a space */
} dgl_argument;

enum { DGL_MAX_ARGUMENTS = 9 };

typedef struct dgl_entry {
  const dgl_op *op;
  const char *family;
  const struct dgl_entry *overload; /* the next row of this name */
  bool first;                       /* of its name */
  int arguments, positional;
  dgl_argument argument[DGL_MAX_ARGUMENTS];
} dgl_entry;

typedef struct dgl_catalog {
  dgl_intern_table names;
  dgl_entry *entry;
  int entries;
} dgl_catalog;

dgl_catalog *dgl_catalog_new(dgl_env *env);
void dgl_catalog_free(dgl_catalog *catalog);

/* The first row of that name, or NULL. */
const dgl_entry *dgl_catalog_find(const dgl_catalog *catalog, const char *name);

/* The position of a word among an argument's choices, or -1. */
int dgl_argument_choice(const dgl_argument *argument, const char *word, size_t length);

/* Appends the attributes of an argument that was left out, and returns how many. */
int dgl_argument_default(const dgl_argument *argument, double *attr);

#endif
