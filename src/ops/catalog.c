#include "ops/catalog.h"

#include <assert.h>
#include <locale.h>
#include <stdlib.h>

#define DGL_FAMILY(name, heading) extern const dgl_op dgl_##name##_ops[];
#include "ops/families.def"

static const struct {
  const dgl_op *rows;
  const char *heading;
} families[] = {
#define DGL_FAMILY(name, heading) {dgl_##name##_ops, heading},
#include "ops/families.def"
};

enum { NAME_WORDS = 8 };

dgl_shape dgl_shape_from_attrs(const double *attr) {
  dgl_shape shape = {.rank = (int32_t)attr[0], .batch = (int32_t)attr[1]};
  for (int d = 0; d < DGL_MAX_RANK; d++) shape.dim[d] = (int32_t)attr[2 + d];
  return shape;
}

void dgl_shape_to_attrs(const dgl_shape *shape, double *attr) {
  attr[0] = shape->rank;
  attr[1] = shape->batch;
  for (int d = 0; d < DGL_MAX_RANK; d++) attr[2 + d] = shape->dim[d];
}

int dgl_argument_choice(const dgl_argument *argument, const char *word, size_t length) {
  const char *choice = argument->spec;
  for (int position = 0;; position++) {
    size_t n = strcspn(choice, "|=? ");
    if (n == length && memcmp(choice, word, n) == 0) return position;
    if (choice[n] != '|') return -1;
    choice += n + 1;
  }
}

int dgl_argument_default(const dgl_argument *argument, double *attr) {
  int count = argument->type < DGL_ARG_NUMBER ? 0 : argument->type < DGL_ARG_SHAPE ? 1 : DGL_SHAPE_ATTRS;
  for (int i = 0; i < count; i++) attr[i] = argument->fallback;
  return count;
}

static void parse_type(dgl_argument *a, locale_t plain) {
  static const dgl_argument types = {.spec = "expr|operand|exprs|index|indices|number|int|dim|bool|device||shape|ints"};
  size_t length = strcspn(a->spec, "=? ");
  int type = dgl_argument_choice(&types, a->spec, length);
  assert(type >= 0 || memchr(a->spec, '|', length));
  a->type = type < 0 ? DGL_ARG_CHOICE : (dgl_argument_type)type;
  a->optional = a->spec[length] == '=' || a->spec[length] == '?';
  if (a->spec[length] != '=') return;
  const char *value = a->spec + length + 1;
  if (a->type == DGL_ARG_CHOICE)
    a->fallback = dgl_argument_choice(a, value, strcspn(value, " "));
  else
    a->fallback = a->type == DGL_ARG_BOOL ? *value == 't' : strtod_l(value, NULL, plain);
}

static void parse_arguments(dgl_entry *entry, locale_t plain) {
  bool in_options = false;
  for (const char *at = entry->op->args; *(at += strspn(at, " ")); at += strcspn(at, " ")) {
    in_options |= *at == '{';
    if (*at == '{' || *at == '}') continue;
    assert(entry->arguments < DGL_MAX_ARGUMENTS);
    dgl_argument *a = &entry->argument[entry->arguments++];
    size_t length = strcspn(at, ":");
    assert(length < sizeof a->name);
    memcpy(a->name, at, length);
    a->spec = at + length + 1;
    a->in_options = in_options;
    entry->positional += !in_options;
    parse_type(a, plain);
  }
}

static dgl_key name_key(const char *name, uint64_t word[NAME_WORDS]) {
  dgl_key key = {word, 0};
  dgl_key_add_bytes(&key, name, strnlen(name, NAME_WORDS * sizeof *word));
  return key;
}

const dgl_entry *dgl_catalog_find(const dgl_catalog *catalog, const char *name) {
  uint64_t word[NAME_WORDS];
  return dgl_intern_find(&catalog->names, name_key(name, word));
}

static dgl_status enter(dgl_catalog *catalog, const dgl_op *op, const char *family, locale_t plain) {
  dgl_entry *entry = &catalog->entry[catalog->entries++];
  entry->op = op;
  entry->family = family;
  parse_arguments(entry, plain);
  uint64_t word[NAME_WORDS];
  dgl_key key = name_key(op->name, word);
  const dgl_entry *last = dgl_intern_find(&catalog->names, key);
  entry->first = !last;
  if (!last) return dgl_intern_add(&catalog->names, key, entry);
  while (last->overload) last = last->overload;
  catalog->entry[last - catalog->entry].overload = entry;
  return DGL_OK;
}

dgl_catalog *dgl_catalog_new(dgl_env *env) {
  dgl_catalog *catalog = dgl_alloc_zeroed(env, sizeof *catalog);
  if (!catalog) return NULL;
  catalog->names.arena.env = env;
  int rows = 0;
  for (int f = 0; f < DGL_LENGTH(families); f++)
    for (const dgl_op *op = families[f].rows; op->name; op++) rows++;
  catalog->entry = dgl_arena_zeroed(&catalog->names.arena, dgl_entry, rows);
  locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
  bool good = catalog->entry && plain;
  for (int f = 0; f < DGL_LENGTH(families); f++)
    for (const dgl_op *op = families[f].rows; good && op->name; op++)
      good = enter(catalog, op, families[f].heading, plain) == DGL_OK;
  if (plain) freelocale(plain);
  if (good) return catalog;
  dgl_catalog_free(catalog);
  return NULL;
}

void dgl_catalog_free(dgl_catalog *catalog) {
  if (!catalog) return;
  dgl_env *env = catalog->names.arena.env;
  dgl_intern_clear(&catalog->names);
  dgl_free(env, catalog);
}
