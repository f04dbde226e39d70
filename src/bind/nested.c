/* Tensors as nested lists: read from Lua tables, and written as tables or as text. */
#include <stdio.h>
#include <string.h>

#include "bind/tensor.h"

enum { DEEPEST = DGL_MAX_RANK + 1 };

/* The length of the lists at each level, outermost first, and how far apart their items lie among the values. */
typedef struct {
  int depth;
  int32_t length[DEEPEST];
  ptrdiff_t stride[DEEPEST];
} nesting;

static nesting flat_nesting(const dgl_shape *s) { return (nesting){1, {dgl_shape_total(s)}, {1}}; }

/* A batch is a list of its elements, and a matrix a list of its rows. */
static nesting nesting_of(const dgl_shape *s) {
  nesting n = {s->batch > 1, {s->batch}, {dgl_shape_size(s)}};
  for (int d = 0; d < s->rank; d++, n.depth++) {
    n.length[n.depth] = s->dim[d];
    n.stride[n.depth] = dgl_shape_span(s, 0, d);
  }
  return n;
}

/* ---- From tables ---- */

typedef struct {
  lua_State *L;
  const char *what;
  nesting nesting;
  lua_Integer path[DEEPEST]; /* to the item being read */
} reader;

typedef struct {
  char s[sizeof "the table" + DEEPEST * sizeof "[2147483647]"];
} place;

/* "the table" at level 0, "element [2][3]" at level 2. */
static place place_at(const reader *r, int level) {
  place p;
  int n = snprintf(p.s, sizeof p.s, level ? "element " : "the table");
  for (int d = 0; d < level; d++) n += snprintf(p.s + n, sizeof p.s - (size_t)n, "[%d]", (int)r->path[d]);
  return p;
}

static _Noreturn void refuse_item(const reader *r, int level) {
  dgl_raise(r->L, "%s: %s must be %s, got %s", r->what, place_at(r, level + 1).s,
            level + 1 < r->nesting.depth ? "a table" : "a number", dgl_describe(r->L, -1).s);
}

/* Says why a table is not a list of the right length. */
static _Noreturn void refuse_list(reader *r, int level, int table) {
  lua_State *L = r->L;
  lua_Integer count = 0;
  for (lua_pushnil(L); lua_next(L, table); lua_pop(L, 1), count++)
    if (!lua_isinteger(L, -2) || lua_tointeger(L, -2) < 1)
      dgl_raise(L, "%s: %s must be a list, but has the key %s", r->what, place_at(r, level).s, dgl_describe(L, -2).s);
  for (r->path[level] = 1; r->path[level] <= count; r->path[level]++, lua_pop(L, 1))
    if (lua_rawgeti(L, table, r->path[level]) == LUA_TNIL) refuse_item(r, level);
  if (count == 0) dgl_raise(L, "%s: %s is empty", r->what, place_at(r, level).s);
  dgl_raise(L, "%s: %s has a length of " LUA_INTEGER_FMT ", not %d", r->what, place_at(r, level).s, count,
            r->nesting.length[level]);
}

/* Goes by keys, not by the length, which may stop at a hole and says nothing of a key 0. */
static void read_list(reader *r, int level, int table, float *to) {
  lua_State *L = r->L;
  const bool innermost = level + 1 == r->nesting.depth;
  const int32_t length = r->nesting.length[level];
  const ptrdiff_t stride = r->nesting.stride[level];
  int32_t count = 0;
  for (lua_pushnil(L); lua_next(L, table); lua_pop(L, 1), count++) {
    lua_Integer i = r->path[level] = lua_isinteger(L, -2) ? lua_tointeger(L, -2) : 0;
    if (i < 1 || i > length) refuse_list(r, level, table);
    if (lua_type(L, -1) != (innermost ? LUA_TNUMBER : LUA_TTABLE)) refuse_item(r, level);
    if (innermost)
      to[(i - 1) * stride] = (float)lua_tonumber(L, -1);
    else
      read_list(r, level + 1, lua_gettop(L), to + (i - 1) * stride);
  }
  if (count != length) refuse_list(r, level, table);
}

/* Follows the first item of each list, to at most `deepest` levels. Sets the lengths and leaves the strides. */
static void measure(reader *r, int table, int deepest) {
  lua_State *L = r->L;
  int top = lua_gettop(L);
  for (nesting *n = &r->nesting;; table = lua_gettop(L)) {
    if (n->depth == deepest)
      dgl_raise(L, "%s: the table is nested more than %d deep, or contains itself", r->what, deepest);
    int level = n->depth++;
    lua_Unsigned length = lua_rawlen(L, table);
    if (length == 0 || length > DGL_MAX_ELEMENTS) refuse_list(r, level, table);
    n->length[level] = (int32_t)length;
    r->path[level] = 1;
    if (lua_rawgeti(L, table, 1) != LUA_TTABLE) break;
  }
  lua_settop(L, top);
}

/* The shape of measured lists, whose outermost may be a batch. */
static dgl_shape shape_of(const nesting *n, bool batched) {
  dgl_shape shape = dgl_vector_shape(1);
  if (batched) shape.batch = n->length[0];
  for (int level = batched; level < n->depth; level++) dgl_shape_set(&shape, level - batched, n->length[level]);
  return shape;
}

bool dgl_is_nested(lua_State *L, int index) {
  if (!lua_istable(L, index)) return false;
  bool nested = lua_rawgeti(L, index, 1) == LUA_TTABLE;
  lua_pop(L, 1);
  return nested;
}

dgl_tensor *dgl_tensor_from_table(lua_State *L, const char *what, int index, const dgl_shape *shape) {
  index = lua_absindex(L, index);
  luaL_checkstack(L, 2 * DEEPEST + LUA_MINSTACK, NULL);
  reader r = {.L = L, .what = what};
  bool batched = shape && shape->batch > 1;
  measure(&r, index, DGL_MAX_RANK + batched);
  bool flat = r.nesting.depth == 1;
  dgl_shape found = shape_of(&r.nesting, batched && !flat);
  if (!shape)
    dgl_check(L, what, dgl_shape_check(&dgl_context_of(L)->env, &found));
  else if (flat && found.dim[0] != dgl_shape_total(shape))
    dgl_raise(L, "%s: the table has %d values, but %s takes %d", what, found.dim[0], dgl_shape_text(shape).s,
              dgl_shape_total(shape));
  else if (!flat && memcmp(&found, shape, sizeof found) != 0)
    dgl_raise(L, "%s: the table has the shape %s, not %s", what, dgl_shape_text(&found).s, dgl_shape_text(shape).s);
  dgl_tensor *t = dgl_new_tensor(L, shape ? shape : &found);
  r.nesting = flat ? flat_nesting(&t->shape) : nesting_of(&t->shape);
  read_list(&r, 0, index, t->values);
  return t;
}

/* ---- To tables ---- */

static void push_list(lua_State *L, const nesting *n, int level, const float *from) {
  const bool innermost = level + 1 == n->depth;
  lua_createtable(L, n->length[level], 0);
  for (int32_t i = 0; i < n->length[level]; i++) {
    if (innermost)
      lua_pushnumber(L, from[i * n->stride[level]]);
    else
      push_list(L, n, level + 1, from + i * n->stride[level]);
    lua_rawseti(L, -2, i + 1);
  }
}

int dgl_tensor_flat(lua_State *L) {
  const dgl_tensor *t = dgl_check_object(L, "tensor:flat", 1, DGL_TENSOR);
  nesting n = flat_nesting(&t->shape);
  push_list(L, &n, 0, t->values);
  return 1;
}

int dgl_tensor_totable(lua_State *L) {
  const dgl_tensor *t = dgl_check_object(L, "tensor:totable", 1, DGL_TENSOR);
  nesting n = nesting_of(&t->shape);
  push_list(L, &n, 0, t->values);
  return 1;
}

/* ---- To text ---- */

enum { MOST_SHOWN = 256, SHOWN_AT_EACH_END = 3 };

typedef struct {
  luaL_Buffer text;
  nesting nesting;
  bool abridged;
  int shown; /* many short dimensions leave nothing to abridge, so the count has a limit too */
} printer;

static void print_separator(printer *p, int level) {
  bool innermost = level + 1 == p->nesting.depth;
  luaL_addstring(&p->text, innermost ? ", " : ",\n");
  for (int indent = 0; !innermost && indent <= level; indent++) luaL_addchar(&p->text, ' ');
}

static void print_list(printer *p, int level, const float *from) {
  const int32_t length = p->nesting.length[level];
  luaL_addchar(&p->text, '{');
  for (int32_t i = 0; i < length; i++) {
    if (i > 0) print_separator(p, level);
    const float *item = from + i * p->nesting.stride[level];
    if (p->shown == MOST_SHOWN) {
      luaL_addstring(&p->text, "...");
      break;
    }
    if (p->abridged && i == SHOWN_AT_EACH_END && length > 2 * SHOWN_AT_EACH_END) {
      luaL_addstring(&p->text, "...");
      i = length - SHOWN_AT_EACH_END - 1;
    } else if (level + 1 < p->nesting.depth)
      print_list(p, level + 1, item);
    else {
      luaL_addstring(&p->text, dgl_number_text(*item, FLT_DIG).s);
      p->shown++;
    }
  }
  luaL_addchar(&p->text, '}');
}

int dgl_tensor_tostring(lua_State *L) {
  const dgl_tensor *t = dgl_check_object(L, "tostring", 1, DGL_TENSOR);
  printer p = {.nesting = nesting_of(&t->shape), .abridged = dgl_shape_total(&t->shape) > MOST_SHOWN};
  luaL_buffinit(L, &p.text);
  luaL_addstring(&p.text, "tensor ");
  luaL_addstring(&p.text, dgl_shape_text(&t->shape).s);
  luaL_addstring(&p.text, p.nesting.depth > 1 ? ":\n" : ": ");
  print_list(&p, 0, t->values);
  luaL_pushresult(&p.text);
  return 1;
}
