/* internal.files: the state, besides tensors, that a run needs in order to go on with the same bits. */
#include <lualib.h>
#include <string.h>

#include "bind/files.h"

/* ---- Trainers ---- */

typedef struct {
  const char *name;
  enum { NUMBER, INTEGER, BOOLEAN } type;
  void *at;
} field;

enum { SHARED_FIELDS = 11 };
typedef struct {
  field at[SHARED_FIELDS + DGL_TRAINER_OPTIONS + 1];
} field_list;

/* The names are part of the checkpoint format. */
static field_list fields_of(dgl_trainer *t) {
  dgl_trainer_settings *s = &t->settings;
  field_list list = {{
      {"t", INTEGER, &t->t},
      {"clips", INTEGER, &t->tally.clips},
      {"updates", INTEGER, &t->tally.updates},
      {"learning_rate", NUMBER, &s->learning_rate},
      {"clip", NUMBER, &s->clip},
      {"sparse", BOOLEAN, &s->sparse},
      {"cycle", BOOLEAN, &s->cycle.on},
      {"cycle_floor", NUMBER, &s->cycle.floor},
      {"cycle_peak", NUMBER, &s->cycle.peak},
      {"cycle_step_size", NUMBER, &s->cycle.step_size},
      {"cycle_gamma", NUMBER, &s->cycle.gamma},
  }};
  for (int i = 0; i < DGL_TRAINER_OPTIONS; i++)
    list.at[SHARED_FIELDS + i] = (field){t->kind->option[i].name, NUMBER, &s->option[i]};
  return list;
}

static int trainer_settings(lua_State *L) {
  dgl_trainer copy = *dgl_check_trainer(L, luaL_checkstring(L, 1), 2);
  field_list list = fields_of(&copy);
  lua_newtable(L);
  for (const field *f = list.at; f->name; f++) {
    if (f->type == NUMBER) lua_pushnumber(L, *(double *)f->at);
    if (f->type == INTEGER) lua_pushinteger(L, *(int64_t *)f->at);
    if (f->type == BOOLEAN) lua_pushboolean(L, *(bool *)f->at);
    lua_setfield(L, -2, f->name);
  }
  lua_pushstring(L, copy.kind->name);
  lua_setfield(L, -2, "kind");
  return 1;
}

static int set_trainer_settings(lua_State *L) {
  const char *what = luaL_checkstring(L, 1);
  luaL_checktype(L, 3, LUA_TTABLE);
  dgl_trainer copy = *dgl_check_trainer(L, what, 2);
  field_list list = fields_of(&copy);
  for (const field *f = list.at; f->name; f++) {
    lua_getfield(L, 3, f->name);
    if (f->type == NUMBER) *(double *)f->at = dgl_check_number_in(L, what, f->name, -1, DGL_FINITE);
    if (f->type == INTEGER) *(int64_t *)f->at = dgl_check_integer(L, what, f->name, -1, 0, LUA_MAXINTEGER / 2);
    if (f->type == BOOLEAN) *(bool *)f->at = dgl_check_boolean(L, what, f->name, -1);
    lua_pop(L, 1);
  }
  *dgl_check_trainer(L, what, 2) = copy;
  return 0;
}

/* The trainer is asked for again after each allocation, as bind/model.h explains. */
static int trainer_parameter(lua_State *L) {
  const char *what = luaL_checkstring(L, 1);
  size_t position = (size_t)luaL_checkinteger(L, 3) - 1;
  if (position >= dgl_check_trainer(L, what, 2)->collection->parameters.count) return 0;
  lua_newtable(L);
  const dgl_trainer *trainer = dgl_check_trainer(L, what, 2);
  const dgl_trainer_kind *kind = trainer->kind;
  const dgl_parameter *p = trainer->collection->parameters.at[position];
  dgl_trainer_state state = dgl_trainer_state_at(trainer, position);
  lua_Integer id = (lua_Integer)p->id, rank = dgl_rank_of(p);
  dgl_shape shape = p->shape;
  bool lookup = p->entries;
  lua_pushstring(L, p->name);
  lua_setfield(L, -2, "name");
  dgl_push_shape(L, &shape);
  lua_setfield(L, -2, "shape");
  lua_pushboolean(L, lookup);
  lua_setfield(L, -2, "lookup");
  lua_pushinteger(L, id);
  lua_setfield(L, -2, "id");
  lua_pushinteger(L, rank);
  lua_setfield(L, -2, "rank");
  for (int s = 0; s < DGL_RULE_STATES && kind->state[s]; s++) {
    lua_createtable(L, 0, 2);
    lua_pushstring(L, kind->state[s]);
    lua_setfield(L, -2, "name");
    for (int k = 0; k < DGL_FACTORS; k++) {
      lua_pushboolean(L, state.tensor[k][s] != NULL);
      lua_rawseti(L, -2, k + 1);
    }
    lua_rawseti(L, -2, s + 1);
  }
  return 1;
}

/* ---- Random streams ---- */

enum { LUA_RANDOM_BYTES = 32 };

/* Lua has no way to ask for it, but keeps its generator's four words in a userdata that both functions share. */
static void *find_lua_random(lua_State *L, const char *what) {
  static const char *const holders[] = {"random", "randomseed"};
  luaL_requiref(L, LUA_MATHLIBNAME, luaopen_math, 0);
  for (int i = 0, math = lua_gettop(L); i < DGL_LENGTH(holders); i++) {
    lua_getfield(L, math, holders[i]);
    if (lua_iscfunction(L, -1) && lua_getupvalue(L, -1, 1) && lua_type(L, -1) == LUA_TUSERDATA &&
        lua_rawlen(L, -1) == LUA_RANDOM_BYTES)
      return lua_touserdata(L, -1);
  }
  dgl_raise(L, "%s: math.random has been replaced, so its state cannot be reached", what);
}

typedef struct {
  dgl_random engine;
  char lua[LUA_RANDOM_BYTES];
} random_state;

static int get_random_state(lua_State *L) {
  random_state state = {dgl_context_of(L)->random};
  memcpy(state.lua, find_lua_random(L, luaL_checkstring(L, 1)), sizeof state.lua);
  lua_pushlstring(L, (const char *)&state, sizeof state);
  return 1;
}

static int set_random_state(lua_State *L) {
  random_state state;
  size_t length;
  const char *what = luaL_checkstring(L, 1), *bytes = luaL_checklstring(L, 2, &length);
  if (length != sizeof state) dgl_raise(L, "%s: the random state has %zu bytes, not %zu", what, length, sizeof state);
  memcpy(&state, bytes, sizeof state);
  memcpy(find_lua_random(L, what), state.lua, sizeof state.lua);
  dgl_context_set_random(dgl_context_of(L), state.engine);
  return 0;
}

/* A function of its arguments alone, so a checkpoint need not hold the order. That makes it part of the format. */
static int permutation(lua_State *L) {
  int count = (int)dgl_check_integer(L, "permutation", "the count", 1, 0, INT32_MAX - 1);
  uint64_t key = dgl_subkey(dgl_mix(~(uint64_t)luaL_checkinteger(L, 2)), (uint64_t)luaL_checkinteger(L, 3));
  lua_createtable(L, count, 0);
  for (int i = 1; i <= count; i++) {
    lua_Integer other = (lua_Integer)(dgl_subkey(key, (uint64_t)i) % (uint64_t)i) + 1;
    lua_rawgeti(L, -1, other);
    lua_rawseti(L, -2, i);
    lua_pushinteger(L, i);
    lua_rawseti(L, -2, other);
  }
  return 1;
}

const luaL_Reg dgl_resume_functions[] = {
    {"trainer_settings", trainer_settings},
    {"set_trainer_settings", set_trainer_settings},
    {"trainer_parameter", trainer_parameter},
    {"random_state", get_random_state},
    {"set_random_state", set_random_state},
    {"permutation", permutation},
    {NULL, NULL},
};
