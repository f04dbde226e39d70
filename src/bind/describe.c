#include "bind/describe.h"

/* Tags, besides Lua's types. An address needs none, since none is as small. */
enum { INTEGER = LUA_NUMTYPES, TRUE_VALUE, END };

enum { DEEPEST_ARGUMENT = 16, SLOTS = 8 };

DGL_HOT void add(const dgl_describer *d, uint64_t word) { dgl_add_word(d->L, d->binding, word); }

/* An object must outlive the template whose key holds its address, or a new one could take that address. */
DGL_HOT void add_address(const dgl_describer *d, int index, const void *address) {
  add(d, (uintptr_t)address);
  if (!d->keeper) return;
  lua_pushvalue(d->L, index);
  lua_pushboolean(d->L, true);
  lua_rawset(d->L, d->keeper);
}

static void describe_number(const dgl_describer *d, int index) {
  union {
    lua_Number number;
    uint64_t bits;
  } value = {lua_tonumber(d->L, index)};
  bool integer = lua_isinteger(d->L, index);
  add(d, integer ? INTEGER : LUA_TNUMBER);
  add(d, integer ? (uint64_t)lua_tointeger(d->L, index) : value.bits);
}

/* Another library's object may change unseen, and so may a trainer's fields. */
DGL_HOT void describe_userdata(dgl_describer *d, int index) {
  const dgl_object *object = lua_touserdata(d->L, index);
  add_address(d, index, object);
  if (lua_rawlen(d->L, index) < sizeof *object || object->owner != d->binding || object->type == DGL_TRAINER)
    d->room = -1;
  else if (object->type == DGL_TENSOR)
    add(d, ((const dgl_tensor *)object)->edits);
}

/* ---- Captured values ---- */

// NOLINTBEGIN(misc-no-recursion): no deeper than DGL_MOST_CAPTURED and DEEPEST_ARGUMENT

static void describe_metatable(dgl_describer *d, int index) {
  if (lua_getmetatable(d->L, index)) {
    dgl_describe_captured(d, lua_gettop(d->L));
    lua_pop(d->L, 1);
  }
  add(d, END);
}

static bool is_constant(const dgl_describer *d, int index) {
  lua_pushvalue(d->L, index);
  bool constant = lua_rawget(d->L, lua_upvalueindex(DGL_BLOCK_KNOWN)) != LUA_TNIL;
  lua_pop(d->L, 1);
  return constant;
}

static void describe_table(dgl_describer *d, int index) {
  lua_State *L = d->L;
  if (is_constant(d, index)) return;
  int top = lua_gettop(L);
  for (lua_pushnil(L); d->room >= 0 && lua_next(L, index); lua_settop(L, top + 1)) {
    dgl_describe_captured(d, top + 1);
    dgl_describe_captured(d, top + 2);
  }
  lua_settop(L, top);
  add(d, END);
  describe_metatable(d, index);
}

/* Only the listed fields, unless one is missing and a metatable could supply it. This is how globals are followed. */
static void describe_fields(dgl_describer *d, int index, int names) {
  lua_State *L = d->L;
  add_address(d, index, lua_topointer(L, index));
  for (int k = 1; d->room >= 0 && lua_rawgeti(L, names, k) != LUA_TNIL; k++, lua_settop(L, names)) {
    if (lua_rawget(L, index) == LUA_TNIL && lua_getmetatable(L, index)) return dgl_describe_captured(d, index);
    dgl_describe_captured(d, names + 1);
  }
}

/* Pushes what KNOWN says of a function, which its field `classify` works out the first time. The engine is busy
 * meanwhile, so that no finalizer can change the graph, or start another description. */
static int push_known(lua_State *L, dgl_context *context, int function) {
  lua_pushvalue(L, function);
  int type = lua_rawget(L, lua_upvalueindex(DGL_BLOCK_KNOWN));
  if (type != LUA_TNIL) return type;
  lua_pop(L, 1);
  lua_getfield(L, lua_upvalueindex(DGL_BLOCK_KNOWN), "classify");
  lua_pushvalue(L, lua_upvalueindex(DGL_BLOCK_KNOWN));
  lua_pushvalue(L, function);
  dgl_call_undisturbed(L, context, 2, 1);
  return lua_type(L, -1);
}

static inline void describe_typed(dgl_describer *d, int index, int type);

static bool is_settled(const dgl_describer *d, int index, int type) {
  if (type == LUA_TUSERDATA) return dgl_to_object(d->L, d->binding, index, DGL_PARAMETER);
  if (type != LUA_TTABLE && type != LUA_TFUNCTION) return false;
  if (lua_tocfunction(d->L, index) == dgl_call_block) return false;
  lua_pushvalue(d->L, index);
  bool settled = lua_rawget(d->L, lua_upvalueindex(DGL_BLOCK_KNOWN)) == LUA_TBOOLEAN && lua_toboolean(d->L, -1);
  lua_pop(d->L, 1);
  return settled;
}

static void settle(lua_State *L, dgl_settled *settled, int k, int value) {
  lua_getiuservalue(L, lua_upvalueindex(DGL_BLOCK_STATE), 1);
  lua_pushvalue(L, value);
  lua_rawseti(L, -2, k);
  lua_pop(L, 1);
  settled->address[k - 1] = lua_topointer(L, value);
}

/* `fields` lists what the function uses of each. They pile up on the stack, since a pop costs as much as the rest. */
static void describe_upvalues(dgl_describer *d, int function, int fields, dgl_settled *settled) {
  enum { MOST_UPVALUES = 255 };
  lua_State *L = d->L;
  luaL_checkstack(L, MOST_UPVALUES + SLOTS, NULL);
  for (int k = 1; d->room >= 0 && lua_getupvalue(L, function, k); k++) {
    int value = fields + k;
    const void *address = settled && k <= DGL_MOST_SETTLED ? lua_topointer(L, value) : NULL;
    if (address && address == settled->address[k - 1]) {
      add(d, (uintptr_t)address);
      continue;
    }
    int type = lua_type(L, value);
    if (address && is_settled(d, value, type)) settle(L, settled, k, value);
    if (type == LUA_TUSERDATA) {
      describe_userdata(d, value);
    } else if (type != LUA_TTABLE) {
      describe_typed(d, value, type);
    } else if (is_constant(d, value)) {
      add_address(d, value, lua_topointer(L, value));
    } else {
      lua_rawgeti(L, fields, k) == LUA_TTABLE ? describe_fields(d, value, value + 1) : describe_typed(d, value, type);
      lua_settop(L, value);
    }
  }
}

static void describe_function(dgl_describer *d, int index, dgl_settled *settled) {
  lua_State *L = d->L;
  int known = lua_gettop(L) + 1;
  if (push_known(L, d->binding->context, index) == LUA_TTABLE) {
    describe_upvalues(d, index, known, settled);
  } else if (!lua_toboolean(L, known)) {
    d->room = -1;
  } else if (lua_tocfunction(L, index) == dgl_call_block) {
    lua_getupvalue(L, index, DGL_BLOCK_FUNCTION);
    dgl_describe_captured(d, known + 1);
  }
  lua_settop(L, known - 1);
}

static void describe_reachable(dgl_describer *d, int index, int type) {
  const void *address = lua_topointer(d->L, index);
  add_address(d, index, address);
  if (d->room < 0) return;
  for (int k = 0; k < d->visited; k++)
    if (d->seen[k] == address) return;
  d->seen[d->visited++] = address;
  luaL_checkstack(d->L, SLOTS, NULL);
  type == LUA_TTABLE ? describe_table(d, index) : describe_function(d, index, NULL);
}

static inline void describe_typed(dgl_describer *d, int index, int type) {
  d->room--;
  switch (type) {
  case LUA_TUSERDATA: return describe_userdata(d, index);
  case LUA_TNUMBER: return describe_number(d, index);
  case LUA_TTABLE:
  case LUA_TFUNCTION: return describe_reachable(d, index, type);
  case LUA_TSTRING: return add_address(d, index, lua_topointer(d->L, index));
  case LUA_TBOOLEAN: return add(d, lua_toboolean(d->L, index) ? TRUE_VALUE : LUA_TBOOLEAN);
  case LUA_TTHREAD: d->room = -1; return;
  case LUA_TLIGHTUSERDATA: add(d, LUA_TLIGHTUSERDATA); return add(d, (uintptr_t)lua_touserdata(d->L, index));
  default: return add(d, LUA_TNIL);
  }
}

void dgl_describe_captured(dgl_describer *d, int index) { describe_typed(d, index, lua_type(d->L, index)); }

void dgl_describe_own_function(dgl_describer *d, dgl_settled *settled) {
  luaL_checkstack(d->L, SLOTS, NULL);
  describe_function(d, lua_upvalueindex(DGL_BLOCK_FUNCTION), settled);
}

/* ---- Arguments ---- */

bool dgl_is_input(lua_State *L, const dgl_binding *binding, int index) {
  if (dgl_serial_at(L, index) >= DGL_SERIALS) return dgl_to_object(L, binding, index, DGL_TENSOR);
  return !(dgl_node_at(binding->context->graph, dgl_to_known_operand(L, binding, index))->flags & DGL_FACTORED);
}

static void describe_nested(dgl_describer *d, int index, int depth) {
  lua_State *L = d->L;
  int type = lua_type(L, index);
  if (!d->keeper && (type == LUA_TLIGHTUSERDATA || type == LUA_TUSERDATA) && dgl_is_input(L, d->binding, index))
    return dgl_describe_input(L, d->binding, dgl_to_operand(L, d->binding, "block", index));
  if (type != LUA_TTABLE) {
    d->room += d->room >= 0 && type != LUA_TFUNCTION; /* the plain function would have to read it too */
    return describe_typed(d, index, type);
  }
  if (depth == DEEPEST_ARGUMENT)
    dgl_raise(L, "block: an argument or a result holds itself, or nests tables more than %d deep", DEEPEST_ARGUMENT);
  luaL_checkstack(L, SLOTS, NULL);
  add(d, LUA_TTABLE);
  int top = lua_gettop(L);
  for (lua_pushnil(L); lua_next(L, index); lua_settop(L, top + 1)) {
    int key = lua_type(L, top + 1);
    d->room += d->room >= 0 && key < LUA_TTABLE;
    describe_typed(d, top + 1, key);
    describe_nested(d, top + 2, depth + 1);
  }
  add(d, END);
  describe_metatable(d, index);
}

// NOLINTEND(misc-no-recursion)

void dgl_describe_argument(dgl_describer *d, int index) { describe_nested(d, index, 0); }
