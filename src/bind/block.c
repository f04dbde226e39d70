/* Calling a block. A call describes its arguments and all that the function can see. A known description replays its
 * template; a new one runs the function on stand-ins first. Where no description can vouch for a trace, the function
 * itself is called for the rest of the graph, which is slower and never wrong. */
#include "bind/block.h"

enum { SHORT_LIST = 16 };

static const char WHAT[] = "block";

DGL_HOT dgl_id node_at(lua_State *L, const dgl_graph *g, int index) {
  uint64_t serial = dgl_serial_at(L, index);
  return serial < DGL_SERIALS ? dgl_node_with_serial(g, serial) : 0;
}

static void describe_surroundings(dgl_describer *d, dgl_block *self) {
  dgl_binding *b = d->binding;
  const int32_t *first = dgl_find_equal_inputs(d->L, b, b->ids.at, b->ids.count);
  for (size_t k = 1; k < b->ids.count; k++)
    if ((size_t)first[k] < k) dgl_add_word(d->L, b, (uint64_t)1 << 63 | (uint64_t)first[k] << 32 | k);
  dgl_add_word(d->L, b, (uintptr_t)b->context->device);
  dgl_describe_own_function(d, &self->settled);
}

static int call_function(lua_State *L) {
  lua_pushvalue(L, lua_upvalueindex(DGL_BLOCK_FUNCTION));
  lua_insert(L, 1);
  lua_call(L, lua_gettop(L) - 1, LUA_MULTRET);
  return lua_gettop(L);
}

/* Only inputs and nil mean the same in a later graph: another object may by then have an argument's address. */
static bool means_the_same_later(lua_State *L, const dgl_block *self, int arguments) {
  bool same = self->own;
  for (int i = 1; same && i <= arguments; i++) same = lua_isnil(L, i) || dgl_is_input(L, self->binding, i);
  return same;
}

/* Describes the call whose arguments are the first on the stack, and leaves its inputs in the binding's `ids`. */
static const dgl_template *find_template(lua_State *L, dgl_block *self, int arguments) {
  dgl_binding *b = self->binding;
  dgl_graph *g = b->context->graph;
  dgl_describer d;
  dgl_start_describing(&d, L, b, DGL_MOST_CAPTURED, 0);
  b->ids.count = 0;
  dgl_add_word(L, b, self->serial << 20 | (uint64_t)arguments); /* Lua allows a million */
  for (int i = 1; i <= arguments; i++) {
    dgl_id id = node_at(L, g, i);
    id && !(dgl_node_at(g, id)->flags & DGL_FACTORED) ? dgl_describe_input(L, b, id) : dgl_describe_argument(&d, i);
  }
  if (!self->own) describe_surroundings(&d, self);
  dgl_key key = {b->words.at, b->words.count};
  const dgl_template *t = d.room >= 0 ? dgl_template_find(g, key) : NULL;
  if (t) return t;
  bool lasts = means_the_same_later(L, self, arguments);
  if (lasts) dgl_check(L, WHAT, dgl_template_recall(g, key, &t));
  return t ? t : dgl_trace_function(L, self, arguments, d.room >= 0, lasts);
}

/* Returns the outputs, which follow the inputs in the binding's `ids`. */
static const dgl_id *replay(lua_State *L, dgl_binding *b, const dgl_template *t) {
  size_t inputs = b->ids.count, outputs = (size_t)dgl_template_outputs(t);
  if (inputs + outputs > b->ids.capacity) dgl_check(L, WHAT, dgl_reserve(&b->context->env, &b->ids, inputs + outputs));
  DGL_CHECK_RETRYING(L, WHAT, dgl_replay(b->context->graph, t, b->ids.at, b->ids.at + inputs));
  return b->ids.at + inputs;
}

DGL_HOT const dgl_type *type_of(const dgl_graph *g, dgl_id id) { return dgl_node_at(g, id)->kind->type; }

static void remember_call(lua_State *L, dgl_block *self, int arguments, const dgl_template *t) {
  const dgl_context *context = self->binding->context;
  dgl_recent_call *r = &self->recent;
  *r = (dgl_recent_call){0, t, arguments};
  if (arguments > DGL_FEW_ARGUMENTS || dgl_template_outputs(t) > DGL_FEW_ARGUMENTS ||
      dgl_template_note(t) != DGL_RETURNS_NODES)
    return;
  for (int i = 0; i < arguments; i++) {
    dgl_id id = node_at(L, context->graph, i + 1);
    if (id ? type_of(context->graph, id)->factored : !lua_isnil(L, i + 1)) return;
    r->type[i] = id ? type_of(context->graph, id) : NULL;
  }
  r->epoch = context->epoch;
}

/* Anything that would make a call do more than replay either moves the epoch on or shows here. */
DGL_HOT bool is_recent(const dgl_block *self, int arguments) {
  const dgl_context *context = self->binding->context;
  return self->recent.epoch == context->epoch && self->recent.arguments == arguments && !context->postponed.count &&
         !context->busy;
}

DGL_HOT bool is_like_recent(lua_State *L, const dgl_block *self, int arguments, dgl_id *input) {
  const dgl_graph *g = self->binding->context->graph;
  if (!is_recent(self, arguments)) return false;
  for (int i = 0; i < arguments; i++) {
    const dgl_type *type = self->recent.type[i];
    if (type ? type_of(g, *input++ = node_at(L, g, i + 1)) != type : !lua_isnil(L, i + 1)) return false;
  }
  return true;
}

DGL_HOT void replay_recent(lua_State *L, const dgl_block *self, const dgl_id *input, dgl_id *output) {
  DGL_CHECK_RETRYING(L, WHAT, dgl_replay(self->binding->context->graph, self->recent.template, input, output));
}

DGL_HOT int push_outputs(lua_State *L, const dgl_graph *g, const dgl_template *t, const dgl_id *output) {
  int32_t outputs = dgl_template_outputs(t);
  if (outputs > SHORT_LIST) luaL_checkstack(L, outputs, NULL);
  for (int32_t k = 0; k < outputs; k++) dgl_push_handle(L, g, output[k]);
  return outputs;
}

int dgl_call_block(lua_State *L) {
  dgl_block *self = dgl_block_of(L);
  dgl_binding *b = self->binding;
  if (!b->context) dgl_raise(L, "dgl has been closed");
  dgl_graph *g = b->context->graph;
  int arguments = lua_gettop(L);
  dgl_id few_inputs[DGL_FEW_ARGUMENTS], few_outputs[DGL_FEW_ARGUMENTS];
  if (is_like_recent(L, self, arguments, few_inputs)) {
    replay_recent(L, self, few_inputs, few_outputs);
    return push_outputs(L, g, self->recent.template, few_outputs);
  }
  if (dgl_is_watched(g) || self->plain_in == g->serial) return call_function(L); /* a watcher must see each operation */
  if (b->context->postponed.count || b->context->busy) dgl_check(L, WHAT, dgl_settle(b->context));
  const dgl_template *t = find_template(L, self, arguments);
  const dgl_id *output = replay(L, b, t);
  if (self->own && self->plain_in != g->serial) remember_call(L, self, arguments, t);
  return dgl_template_note(t) == DGL_RETURNS_COPY ? dgl_push_copied_results(L, b, t, output)
                                                  : push_outputs(L, g, t, output);
}

/* ---- internal.scan(step, inputs, outputs, backward): `h, c = step(inputs[i], h, c); outputs[i] = h` for each i ----
 */

enum { STEP = 1, INPUTS, OUTPUTS, BACKWARD, H, C };

/* Takes the steps from i on that are like the block's last, without a call into Lua. Returns the first one left. */
static lua_Integer scan_alike(lua_State *L, const dgl_block *self, lua_Integer i, lua_Integer end, int stride) {
  if (!self || !self->binding->context || !is_recent(self, 3)) return i;
  const dgl_graph *g = self->binding->context->graph;
  const dgl_type *const *type = self->recent.type;
  dgl_id input[] = {0, node_at(L, g, H), node_at(L, g, C)}, output[DGL_FEW_ARGUMENTS] = {0};
  lua_Integer first = i;
  for (; i != end; i += stride) {
    lua_rawgeti(L, INPUTS, i);
    input[0] = node_at(L, g, -1);
    lua_pop(L, 1);
    if (type_of(g, input[0]) != type[0] || type_of(g, input[1]) != type[1] ||
        (input[2] ? type_of(g, input[2]) : NULL) != type[2])
      break;
    replay_recent(L, self, input, output);
    memcpy(input + 1, output, 2 * sizeof *output);
    dgl_push_handle(L, g, output[0]);
    lua_rawseti(L, OUTPUTS, i);
  }
  for (int k = 0; i != first && k < 2 && output[k]; k++) {
    dgl_push_handle(L, g, output[k]);
    lua_replace(L, H + k);
  }
  return i;
}

static int scan(lua_State *L) {
  luaL_checktype(L, INPUTS, LUA_TTABLE);
  luaL_checktype(L, OUTPUTS, LUA_TTABLE);
  lua_settop(L, BACKWARD);
  lua_settop(L, C);
  bool is_block = lua_tocfunction(L, STEP) == dgl_call_block && lua_getupvalue(L, STEP, DGL_BLOCK_STATE);
  const dgl_block *self = is_block ? lua_touserdata(L, -1) : NULL;
  int stride = lua_toboolean(L, BACKWARD) ? -1 : 1;
  lua_Integer length = luaL_len(L, INPUTS), end = stride > 0 ? length + 1 : 0;
  if (length < 1) return 0;
  for (lua_Integer i = end - stride * length; i != end; i = scan_alike(L, self, i + stride, end, stride)) {
    lua_pushvalue(L, STEP);
    lua_geti(L, INPUTS, i);
    lua_pushvalue(L, H);
    lua_pushvalue(L, C);
    lua_call(L, 3, 2);
    lua_replace(L, C);
    lua_copy(L, -1, H);
    lua_rawseti(L, OUTPUTS, i);
  }
  return 0;
}

/* A closure over the binding, KNOWN and KEPT, which all blocks share. */
static int block_new(lua_State *L) {
  if (!lua_isfunction(L, 1)) dgl_raise(L, "block: expected a function, got %s", dgl_describe(L, 1).s);
  dgl_binding *b = dgl_open_binding(L);
  bool own = lua_toboolean(L, lua_upvalueindex(4));
  lua_pushvalue(L, lua_upvalueindex(1));
  *(dgl_block *)lua_newuserdatauv(L, sizeof(dgl_block), 1) = (dgl_block){b, b->definitions++, UINT64_MAX, own};
  lua_newtable(L);
  lua_setiuservalue(L, -2, 1);
  lua_pushvalue(L, 1);
  lua_pushvalue(L, lua_upvalueindex(2));
  lua_pushvalue(L, lua_upvalueindex(3));
  lua_pushcclosure(L, dgl_call_block, DGL_BLOCK_KEPT);
  return 1;
}

/* `internal.block` is for dgl's own cells. It is spared the look at what the function captures. */
int dgl_open_block(lua_State *L) {
  enum { MODULE = 1, INTERNAL, KNOWN, KEPT };
  luaL_getsubtable(L, MODULE, "internal");
  dgl_set_functions(L, (const luaL_Reg[]){{"scan", scan}, {NULL, NULL}});
  lua_newtable(L);
  dgl_set_lua_functions(L, "dgl.captures.known", (const char *const[]){"classify", NULL});
  lua_newtable(L);
  lua_pushliteral(L, "k");
  lua_setfield(L, -2, "__mode");
  lua_setmetatable(L, KNOWN);
  lua_newtable(L);
  for (int owner = MODULE; owner <= INTERNAL; owner++) {
    lua_pushvalue(L, lua_upvalueindex(1));
    lua_pushvalue(L, KNOWN);
    lua_pushvalue(L, KEPT);
    lua_pushboolean(L, owner == INTERNAL);
    lua_pushcclosure(L, block_new, 4);
    lua_setfield(L, owner, "block");
  }
  return 0;
}
