/* dgl.trainer: a constructor for each row of train/rules.c, and the methods and fields that they share. */
#include "train/trainer.h"

#include <stdio.h>
#include <string.h>

#include "bind/model.h"

typedef struct {
  dgl_object object;
  dgl_trainer *trainer; /* NULL once collected */
  bool distributed;
} trainer_object;

dgl_trainer *dgl_check_trainer(lua_State *L, const char *what, int index) {
  const trainer_object *object = dgl_check_object(L, what, index, DGL_TRAINER);
  return dgl_check_alive(L, what, index, object->trainer);
}

static dgl_trainer *check_trainer(lua_State *L, const char *what) { return dgl_check_trainer(L, what, 1); }

/* ---- Fields, which are options too ---- */

typedef enum { LEARNING_RATE, CLIP, SPARSE, FIELD_COUNT } field;
static const char *const field_names[] = {"learning_rate", "clip", "sparse"};

/* FIELD_COUNT if the key names none. */
static field find_field(lua_State *L, int key) {
  const char *name = lua_type(L, key) == LUA_TSTRING ? lua_tostring(L, key) : "";
  field f = 0;
  while (f < FIELD_COUNT && strcmp(name, field_names[f]) != 0) f++;
  return f;
}

static double check_clip(lua_State *L, const char *what, int index) {
  if (lua_isboolean(L, index) && !lua_toboolean(L, index)) return 0;
  if (lua_type(L, index) != LUA_TNUMBER || lua_tonumber(L, index) <= 0)
    dgl_raise(L, "%s: clip must be a norm above 0, or false, got %s", what, dgl_describe(L, index).s);
  return dgl_check_number_in(L, what, "clip", index, DGL_POSITIVE);
}

static void set_field(lua_State *L, const char *what, dgl_trainer_settings *s, field f, int index) {
  if (f == LEARNING_RATE) s->learning_rate = dgl_check_number_in(L, what, field_names[f], index, DGL_NOT_NEGATIVE);
  if (f == CLIP) s->clip = check_clip(L, what, index);
  if (f == SPARSE) s->sparse = dgl_check_boolean(L, what, field_names[f], index);
}

/* The second upvalue is the table of methods. */
static int trainer_index(lua_State *L) {
  lua_pushvalue(L, 2);
  if (lua_rawget(L, lua_upvalueindex(2)) != LUA_TNIL) return 1;
  const dgl_trainer_settings *s = &check_trainer(L, "trainer")->settings;
  switch (find_field(L, 2)) {
  case LEARNING_RATE: lua_pushnumber(L, s->learning_rate); break;
  case CLIP: s->clip > 0 ? lua_pushnumber(L, s->clip) : lua_pushboolean(L, false); break;
  case SPARSE: lua_pushboolean(L, s->sparse); break;
  case FIELD_COUNT:
    if (lua_type(L, 2) != LUA_TSTRING || strcmp(lua_tostring(L, 2), "distributed") != 0) return 0;
    lua_pushboolean(L, ((const trainer_object *)lua_touserdata(L, 1))->distributed);
  }
  return 1;
}

static int trainer_newindex(lua_State *L) {
  dgl_trainer *trainer = check_trainer(L, "trainer");
  field f = find_field(L, 2);
  if (f == FIELD_COUNT)
    dgl_raise(L, "trainer: cannot set %s; the fields are learning_rate, clip and sparse", dgl_describe(L, 2).s);
  set_field(L, "trainer", &trainer->settings, f, 3);
  return 0;
}

/* ---- Constructors ---- */

enum { PEAK, STEP_SIZE, GAMMA, CYCLE_OPTIONS };
static const dgl_trainer_option cycle_options[] = {
    {"learning_rate_max", 0.1, DGL_NOT_NEGATIVE}, {"step_size", 2000, DGL_AT_LEAST_ONE}, {"gamma", 1, DGL_UP_TO_ONE}};

static void check_option_names(lua_State *L, const char *what, const dgl_trainer_kind *kind, int options) {
  const char *known[FIELD_COUNT + DGL_TRAINER_OPTIONS + CYCLE_OPTIONS + 2] = {"distributed"}, **next = known + 1;
  for (int i = 0; i < FIELD_COUNT; i++) *next++ = field_names[i];
  for (int i = 0; i < DGL_TRAINER_OPTIONS && kind->option[i].name; i++) *next++ = kind->option[i].name;
  for (int i = 0; i < CYCLE_OPTIONS && kind->cycle != DGL_NO_CYCLE; i++) *next++ = cycle_options[i].name;
  dgl_check_options(L, what, options, known);
}

static double read_option(lua_State *L, const char *what, int options, const dgl_trainer_option *option) {
  return dgl_number_option(L, what, options, option->name, option->range, option->fallback);
}

static dgl_trainer_settings read_settings(lua_State *L, const char *what, const dgl_trainer_kind *kind, int options) {
  check_option_names(L, what, kind, options);
  dgl_trainer_settings s = {.learning_rate = kind->learning_rate, .clip = 5, .sparse = true};
  for (field f = 0; f < FIELD_COUNT; f++)
    if (dgl_push_option(L, options, field_names[f])) set_field(L, what, &s, f, -1);
  for (int i = 0; i < DGL_TRAINER_OPTIONS && kind->option[i].name; i++)
    s.option[i] = read_option(L, what, options, &kind->option[i]);

  s.cycle.on = kind->cycle == DGL_CYCLE || dgl_push_option(L, options, cycle_options[PEAK].name);
  for (int i = 0; i < CYCLE_OPTIONS && !s.cycle.on; i++)
    if (dgl_push_option(L, options, cycle_options[i].name))
      dgl_raise(L, "%s: %s has no effect without %s", what, cycle_options[i].name, cycle_options[PEAK].name);
  s.cycle.floor = s.learning_rate;
  s.cycle.peak = read_option(L, what, options, &cycle_options[PEAK]);
  s.cycle.step_size = read_option(L, what, options, &cycle_options[STEP_SIZE]);
  s.cycle.gamma = read_option(L, what, options, &cycle_options[GAMMA]);
  return s;
}

/* The second upvalue is the row's number. */
static int trainer_new(lua_State *L) {
  const dgl_trainer_kind *kind = &dgl_trainer_kinds[lua_tointeger(L, lua_upvalueindex(2))];
  char what[48];
  (void)snprintf(what, sizeof what, "trainer.%s", kind->name);
  lua_settop(L, 2);
  dgl_check_collection(L, what, 1);
  dgl_trainer_settings settings = read_settings(L, what, kind, 2);
  bool distributed = dgl_push_option(L, 2, "distributed") && dgl_check_boolean(L, what, "distributed", -1);
  dgl_pace_collector(L);
  trainer_object *object = dgl_new_object(L, DGL_TRAINER, sizeof *object, 0);
  DGL_CHECK_RETRYING(L, what, dgl_trainer_new(dgl_check_collection(L, what, 1), kind, &settings, &object->trainer));
  object->distributed = distributed;
  if (distributed) dgl_check(L, what, dgl_ranks_enrol(&dgl_binding_of(L)->ranks, object->trainer));
  return 1;
}

/* ---- Methods ---- */

static int trainer_update(lua_State *L) {
  const char *what = "trainer:update";
  dgl_trainer *trainer = check_trainer(L, what);
  bool alone = !trainer->number;
  dgl_status status = alone ? dgl_trainer_update(trainer) : dgl_ranks_update(&dgl_binding_of(L)->ranks, trainer);
  if (alone && dgl_collect_to_retry(L, status)) status = dgl_trainer_update(check_trainer(L, what));
  dgl_check(L, what, status);
  dgl_mind_update(L);
  return 0;
}

static int trainer_restart(lua_State *L) {
  const char *what = "trainer:restart";
  dgl_trainer *trainer = check_trainer(L, what);
  dgl_trainer_settings given = {0};
  bool has_rate = !lua_isnoneornil(L, 2);
  if (has_rate) set_field(L, what, &given, LEARNING_RATE, 2);
  dgl_check(L, what, dgl_trainer_restart(trainer));
  if (has_rate) trainer->settings.learning_rate = given.learning_rate;
  return 0;
}

static int trainer_state(lua_State *L) {
  const char *what = "trainer:state";
  const dgl_trainer *trainer = check_trainer(L, what);
  const dgl_trainer_kind *kind = trainer->kind;
  const dgl_parameter *p = dgl_check_parameter(L, what, 2);
  dgl_shape shape = p->shape;
  dgl_place_in_trainer place;
  dgl_check(L, what, dgl_trainer_find(trainer, p, &place));
  lua_newtable(L);
  for (int s = 0; s < DGL_RULE_STATES && kind->state[s]; s++) {
    dgl_tensor *t = dgl_new_tensor(L, &shape);
    trainer = check_trainer(L, what); /* a finalizer may even have changed the rank */
    dgl_check(L, what, dgl_trainer_find(trainer, dgl_check_parameter(L, what, 2), &place));
    dgl_check(L, what, dgl_trainer_read_state(trainer, place, s, t->values));
    lua_setfield(L, -2, kind->state[s]);
  }
  return 1;
}

static int trainer_status(lua_State *L) {
  dgl_trainer *trainer = check_trainer(L, "trainer:status");
  lua_Integer clips = trainer->tally.clips, updates = trainer->tally.updates;
  trainer->tally.clips = trainer->tally.updates = 0;
  lua_pushfstring(L, "[lr=%s clips=%I updates=%I]", dgl_number_text(trainer->settings.learning_rate, FLT_DIG).s, clips,
                  updates);
  return 1;
}

static int trainer_tostring(lua_State *L) {
  const dgl_trainer *trainer = check_trainer(L, "tostring");
  lua_pushfstring(L, "%s trainer of %s", trainer->kind->name, trainer->collection->name);
  return 1;
}

static int trainer_gc(lua_State *L) {
  trainer_object *object = dgl_check_object(L, "__gc", 1, DGL_TRAINER);
  if (dgl_ranks_abandon(&dgl_binding_of(L)->ranks, object->trainer) || dgl_trainer_free(object->trainer) == DGL_OK)
    object->trainer = NULL;
  else if (lua_getmetatable(L, 1))
    lua_setmetatable(L, 1); /* asks for another call, in the next cycle */
  return 0;
}

int dgl_open_trainer(lua_State *L) {
  static const luaL_Reg metamethods[] = {
      {"__newindex", trainer_newindex}, {"__tostring", trainer_tostring}, {"__gc", trainer_gc}, {NULL, NULL}};
  static const luaL_Reg methods[] = {
      {"update", trainer_update},
      {"restart", trainer_restart},
      {"state", trainer_state},
      {"status", trainer_status},
      {NULL, NULL},
  };
  dgl_define_class(L, DGL_TRAINER, metamethods, methods);
  dgl_push_metatable(L, DGL_TRAINER);
  lua_pushvalue(L, lua_upvalueindex(1));
  lua_getfield(L, -2, "methods");
  lua_pushcclosure(L, trainer_index, 2);
  lua_setfield(L, -2, "__index");

  luaL_getsubtable(L, 1, "trainer");
  for (int row = 0; dgl_trainer_kinds[row].name; row++) {
    lua_pushvalue(L, lua_upvalueindex(1));
    lua_pushinteger(L, row);
    lua_pushcclosure(L, trainer_new, 2);
    lua_setfield(L, -2, dgl_trainer_kinds[row].name);
  }
  return 0;
}
