/* Every operation is one closure over its row: the arguments are read as the row's `args` describe them. */
#include "bind/expression.h"

#include <math.h>

typedef struct {
  lua_State *L;
  dgl_binding *binding;
  const char *what;
  dgl_request request;
  dgl_id x[DGL_MAX_ARGUMENTS];
  double attr[DGL_MAX_ATTRS];
  uint32_t numbers; /* bits for the operands that were given as numbers */
  double number[DGL_MAX_ARGUMENTS];
} reader;

static _Noreturn void wrong(const reader *r, const char *name, const char *expected, int index) {
  dgl_raise(r->L, "%s: %s must be %s, got %s", r->what, name, expected, dgl_describe(r->L, index).s);
}

static void read_list(reader *r, const dgl_argument *a, int index) {
  lua_State *L = r->L;
  dgl_binding *binding = r->binding;
  int32_t length = dgl_list_length(L, r->what, a->name, index);
  if (length == 0) dgl_raise(L, "%s: the list is empty", r->what);
  dgl_check_lists_free(L, binding, r->what);
  binding->ids.count = 0;
  if ((size_t)length > binding->ids.capacity)
    dgl_check(L, r->what, dgl_reserve(&binding->context->env, &binding->ids, length));
  for (int32_t i = 0; i < length; i++) {
    lua_rawgeti(L, index, i + 1);
    binding->ids.at[i] = dgl_to_operand(L, binding, r->what, -1);
    if (!binding->ids.at[i])
      dgl_raise(L, "%s: number %d of the list must be an expression, got %s", r->what, i + 1, dgl_describe(L, -1).s);
    lua_pop(L, 1);
  }
  r->request.x = binding->ids.at;
  r->request.inputs = length;
}

/* An operand that follows a list goes on its end. */
static void extend_list(reader *r, const dgl_argument *a, int index) {
  dgl_binding *binding = r->binding;
  dgl_id x = dgl_to_operand(r->L, binding, r->what, index);
  if (!x) wrong(r, a->name, "an expression", index);
  binding->ids.count = (size_t)r->request.inputs;
  dgl_check(r->L, r->what, dgl_reserve(&binding->context->env, &binding->ids, binding->ids.count + 1));
  binding->ids.at[r->request.inputs++] = x;
  r->request.x = binding->ids.at;
}

static dgl_shape read_integers(const reader *r, const char *name, int index) {
  lua_State *L = r->L;
  if (lua_type(L, index) != LUA_TTABLE)
    return (dgl_shape){.rank = 1, .dim = {(int32_t)dgl_check_integer(L, r->what, name, index, 1, INT32_MAX)}};
  dgl_shape list = {0};
  for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1)) {
    lua_Integer key = lua_isinteger(L, -2) ? lua_tointeger(L, -2) : 0;
    bool batch = lua_type(L, -2) == LUA_TSTRING && strcmp(lua_tostring(L, -2), "batch") == 0;
    if (!batch && (key < 1 || key > DGL_MAX_RANK))
      dgl_raise(L, "%s: %s must be a list of at most %d numbers, but has the key %s", r->what, name, DGL_MAX_RANK,
                dgl_describe(L, -2).s);
    *(batch ? &list.batch : &list.dim[key - 1]) = (int32_t)dgl_check_integer(L, r->what, name, -1, 1, INT32_MAX);
    list.rank = DGL_MAX(list.rank, (int32_t)key);
  }
  for (int i = 0; i < list.rank; i++)
    if (!list.dim[i]) dgl_raise(L, "%s: %s has a hole at %d", r->what, name, i + 1);
  return list;
}

static double read_attribute(const reader *r, const dgl_argument *a, int index) {
  lua_State *L = r->L;
  switch (a->type) {
  case DGL_ARG_INT: return (double)dgl_check_integer(L, r->what, a->name, index, -INT32_MAX, INT32_MAX);
  case DGL_ARG_DIM: return (double)dgl_check_integer(L, r->what, a->name, index, 1, DGL_MAX_RANK);
  case DGL_ARG_BOOL: return dgl_check_boolean(L, r->what, a->name, index);
  case DGL_ARG_DEVICE: {
    dgl_device *device;
    dgl_check(L, r->what,
              dgl_context_find_device(r->binding->context, dgl_check_string(L, r->what, a->name, index), &device));
    return device->index;
  }
  case DGL_ARG_CHOICE: {
    int choice =
        lua_type(L, index) == LUA_TSTRING ? dgl_argument_choice(a, lua_tostring(L, index), lua_rawlen(L, index)) : -1;
    if (choice >= 0) return choice;
    dgl_raise(L, "%s: %s must be one of %.*s, got %s", r->what, a->name, (int)strcspn(a->spec, "=? "), a->spec,
              dgl_describe(L, index).s);
  }
  default:
    if (lua_type(L, index) != LUA_TNUMBER || isnan(lua_tonumber(L, index))) wrong(r, a->name, "a number", index);
    return lua_tonumber(L, index);
  }
}

static inline void read_argument(reader *r, const dgl_argument *a, int index) {
  dgl_request *request = &r->request;
  if (a->type == DGL_ARG_EXPR && request->x != r->x) {
    extend_list(r, a, index);
  } else if (a->type <= DGL_ARG_OPERAND) {
    int k = request->inputs++;
    r->x[k] = dgl_to_operand(r->L, r->binding, r->what, index);
    if (r->x[k]) return;
    if (a->type == DGL_ARG_EXPR || lua_type(r->L, index) != LUA_TNUMBER) wrong(r, a->name, "an expression", index);
    r->numbers |= 1U << k;
    r->number[k] = lua_tonumber(r->L, index);
  } else if (a->type == DGL_ARG_EXPRS) {
    read_list(r, a, index);
  } else if (a->type <= DGL_ARG_INDICES) {
    request->indices = dgl_check_indices_at(r->L, r->binding, r->what, a->name, index, a->type == DGL_ARG_INDICES);
  } else if (a->type >= DGL_ARG_SHAPE) {
    dgl_shape shape =
        a->type == DGL_ARG_SHAPE ? dgl_check_shape(r->L, r->what, index) : read_integers(r, a->name, index);
    dgl_shape_to_attrs(&shape, r->attr + request->attrs);
    request->attrs += DGL_SHAPE_ATTRS;
  } else {
    r->attr[request->attrs++] = read_attribute(r, a, index);
  }
}

static void read_options(reader *r, const dgl_entry *entry, int index) {
  lua_State *L = r->L;
  bool given = index <= lua_gettop(L) && !lua_isnil(L, index);
  if (given) {
    const char *known[DGL_MAX_ARGUMENTS + 1] = {NULL};
    for (int i = entry->positional; i < entry->arguments; i++) known[i - entry->positional] = entry->argument[i].name;
    dgl_check_options(L, r->what, index, known);
  }
  for (const dgl_argument *a = entry->argument + entry->positional; a < entry->argument + entry->arguments; a++) {
    if (given && dgl_push_option(L, index, a->name))
      read_argument(r, a, lua_gettop(L));
    else
      r->request.attrs += dgl_argument_default(a, r->attr + r->request.attrs);
  }
}

/* A number becomes a constant of the first expression's shape, which then fuses with its user. */
static void make_constants(reader *r) {
  dgl_context *context = r->binding->context;
  int model = __builtin_ctz(~r->numbers);
  if (model == r->request.inputs) dgl_raise(r->L, "%s: expected an expression, got only numbers", r->what);
  const dgl_type *type = dgl_node_at(context->graph, r->x[model])->kind->type;
  double attr[DGL_SHAPE_ATTRS + 1];
  dgl_shape_to_attrs(&type->shape, attr);
  dgl_request constant = {context->kinds->constant, .attrs = DGL_LENGTH(attr), .attr = attr, .device = type->device};
  for (int k = 0; k < r->request.inputs; k++) {
    if (!dgl_bit(r->numbers, k)) continue;
    attr[DGL_SHAPE_ATTRS] = r->number[k];
    dgl_check(r->L, r->what, dgl_graph_add(context->graph, &constant, &r->x[k]));
    dgl_graph_hide(context->graph, r->x[k]);
  }
}

int dgl_record_request(lua_State *L, dgl_binding *binding, const char *what, const dgl_request *r) {
  dgl_graph *g = binding->context->graph;
  dgl_id made;
  DGL_CHECK_RETRYING(L, what, dgl_graph_add(g, r, &made));
  return dgl_push_expression(L, g, made);
}

/* An optional operand may be left out altogether, so that what follows moves up; any other argument, only as nil. */
int dgl_record(lua_State *L, dgl_binding *binding, const char *what, const dgl_entry *entry) {
  reader r;
  r.L = L;
  r.binding = binding;
  r.what = what;
  r.numbers = 0;
  r.request = (dgl_request){entry->op, .x = r.x, .attr = r.attr};
  int index = 1, top = lua_gettop(L);
  for (const dgl_argument *a = entry->argument; a < entry->argument + entry->positional; a++) {
    if (a->optional && lua_isnoneornil(L, index))
      r.request.attrs += dgl_argument_default(a, r.attr + r.request.attrs);
    else if (a->optional && a->type == DGL_ARG_EXPR && !dgl_is_operand(L, binding, index))
      continue;
    else
      read_argument(&r, a, index);
    index++;
  }
  if (entry->positional < entry->arguments) read_options(&r, entry, index++);
  for (; index <= top; index++)
    if (!lua_isnil(L, index))
      dgl_raise(L, "%s: argument %d, %s, is one too many", what, index, dgl_describe(L, index).s);
  if (r.numbers) make_constants(&r);
  return dgl_record_request(L, binding, what, &r.request);
}

/* Overloads differ in where they take an expression, a table or nothing. */
static bool fits(lua_State *L, const dgl_binding *binding, const dgl_entry *entry) {
  int index = 1;
  for (const dgl_argument *a = entry->argument; a < entry->argument + entry->positional; a++) {
    int type = lua_type(L, index);
    bool operand = dgl_is_operand(L, binding, index);
    bool good = a->type == DGL_ARG_EXPR      ? operand
                : a->type == DGL_ARG_OPERAND ? operand || type == LUA_TNUMBER
                : a->type == DGL_ARG_EXPRS   ? type == LUA_TTABLE
                                             : !operand && type > LUA_TNIL;
    if (!good && !a->optional) return false;
    index += good || type == LUA_TNIL;
  }
  return lua_isnoneornil(L, index + (entry->positional < entry->arguments));
}

static int call_operation(lua_State *L) {
  dgl_binding *binding = dgl_open_binding(L);
  const dgl_entry *entry = ((const dgl_closure *)lua_touserdata(L, lua_upvalueindex(2)))->entry;
  while (entry->overload && !fits(L, binding, entry)) entry = entry->overload;
  return dgl_record(L, binding, entry->op->name, entry);
}

static int call_unary(lua_State *L) {
  return (lua_gettop(L) == 1 && dgl_record_quickly(L, lua_touserdata(L, lua_upvalueindex(2)), 1)) || call_operation(L);
}

static int call_binary(lua_State *L) {
  return (lua_gettop(L) == 2 && dgl_record_quickly(L, lua_touserdata(L, lua_upvalueindex(2)), 2)) || call_operation(L);
}

static lua_CFunction caller_of(const dgl_entry *entry) {
  for (int i = 0; i < entry->arguments; i++)
    if (entry->argument[i].type > DGL_ARG_OPERAND) return call_operation;
  return entry->arguments == 1 ? call_unary : entry->arguments == 2 ? call_binary : call_operation;
}

void dgl_push_operation(lua_State *L, lua_CFunction function, const dgl_entry *entry, const void *detail) {
  lua_pushvalue(L, lua_upvalueindex(1));
  *(dgl_closure *)lua_newuserdatauv(L, sizeof(dgl_closure), 0) = (dgl_closure){dgl_binding_of(L), entry, detail};
  lua_pushcclosure(L, function, 2);
}

static bool is_method(const dgl_entry *entry) {
  while (entry && entry->argument[0].type > DGL_ARG_OPERAND) entry = entry->overload;
  return entry != NULL;
}

/* Leaves those that are also methods in the module's `internal.methods`. */
int dgl_open_operations(lua_State *L) {
  const dgl_catalog *catalog = dgl_context_of(L)->catalog;
  luaL_getsubtable(L, 1, "internal");
  luaL_getsubtable(L, 2, "methods");
  for (const dgl_entry *entry = catalog->entry; entry < catalog->entry + catalog->entries; entry++) {
    if (!entry->first || !entry->op->help) continue;
    dgl_push_operation(L, caller_of(entry), entry, NULL);
    if (is_method(entry)) {
      lua_pushvalue(L, -1);
      lua_setfield(L, 3, entry->op->name);
    }
    lua_setfield(L, 1, entry->op->name);
  }
  return 0;
}
