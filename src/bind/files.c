/* internal.files: moving records, and the public functions that lua/dgl/files/ builds on that. */
#include "bind/files.h"

#include "io/records.h"

static const char WHAT[] = "files";

/* These read a field of the table on top of the stack, and allocate nothing. */
static int choice_field(lua_State *L, const char *name, const char *const *choices) {
  lua_getfield(L, -1, name);
  int choice = luaL_checkoption(L, -1, choices[0], choices);
  lua_pop(L, 1);
  return choice;
}

static lua_Integer integer_field(lua_State *L, const char *name, lua_Integer least, lua_Integer most) {
  lua_getfield(L, -1, name);
  lua_Integer n = dgl_check_integer(L, WHAT, name, -1, least, most);
  lua_pop(L, 1);
  return n;
}

/* `least` if it is absent. */
static lua_Integer optional_field(lua_State *L, const char *name, lua_Integer least, lua_Integer most) {
  bool absent = lua_getfield(L, -1, name) == LUA_TNIL;
  lua_pop(L, 1);
  return absent ? least : integer_field(L, name, least, most);
}

static dgl_record check_record(lua_State *L) {
  static const char *const parts[] = {"values", "unscaled", "gradient", "state", NULL};
  static const char *const encodings[] = {"F32", "F16", "BF16", "F64", "text", NULL};
  luaL_checktype(L, -1, LUA_TTABLE);
  dgl_record r = {.part = choice_field(L, "part", parts), .encoding = choice_field(L, "encoding", encodings)};
  r.place.piece = (int)optional_field(L, "piece", 1, DGL_FACTORS) - 1;
  lua_getfield(L, -1, "owner");
  if (r.part != DGL_PART_STATE) {
    r.parameter = dgl_check_parameter(L, WHAT, -1);
    lua_pop(L, 1);
    return r;
  }
  r.trainer = dgl_check_trainer(L, WHAT, -1);
  lua_pop(L, 1);
  const dgl_collection *c = r.trainer->collection;
  r.place.position = (size_t)integer_field(L, "position", 1, (lua_Integer)c->parameters.count) - 1;
  r.state = (int)integer_field(L, "state", 1, DGL_RULE_STATES) - 1;
  r.parameter = c->parameters.at[r.place.position];
  return r;
}

static int save_record(lua_State *L) {
  lua_settop(L, 2);
  dgl_record record = check_record(L);
  uint64_t digest;
  dgl_status status = dgl_save_record(dgl_check_stream(L, 1), &record, &digest);
  if (dgl_collect_to_retry(L, status)) { /* memory runs out before anything is written */
    record = check_record(L);
    status = dgl_save_record(dgl_check_stream(L, 1), &record, &digest);
  }
  return status == DGL_OK ? dgl_push_digest(L, digest) : dgl_push_failure(L);
}

static dgl_record check_record_to_load(lua_State *L) {
  dgl_record r = check_record(L);
  r.offset = integer_field(L, "offset", r.trainer ? -1 : 0, LUA_MAXINTEGER);
  r.rank = (int32_t)optional_field(L, "rank", 0, INT32_MAX);
  lua_getfield(L, -1, "freeze");
  r.freeze = lua_toboolean(L, -1);
  lua_pop(L, 1);
  lua_getfield(L, -1, "scale");
  r.scale = luaL_optnumber(L, -1, 1);
  if (lua_getfield(L, -2, "touched") == LUA_TSTRING) { /* Lua aligns a string's bytes to a word */
    r.touched = (const int32_t *)lua_tostring(L, -1);
    r.touched_count = (int32_t)(lua_rawlen(L, -1) / sizeof *r.touched);
  }
  for (int32_t i = 0; i < r.touched_count; i++)
    if (r.touched[i] < 0 || r.touched[i] >= r.parameter->entries)
      dgl_raise(L, "%s: the gradient of %s is for an entry that it lacks", WHAT, r.parameter->name);
  lua_pop(L, 2);
  return r;
}

static dgl_status try_loading(lua_State *L, dgl_record *records, size_t count, size_t *culprit) {
  for (size_t i = 0; i < count; i++) {
    lua_rawgeti(L, 2, (lua_Integer)i + 1);
    records[i] = check_record_to_load(L);
    lua_pop(L, 1);
  }
  return dgl_load_records(dgl_check_stream(L, 1), records, count, culprit);
}

static int load_records(lua_State *L) {
  luaL_checktype(L, 2, LUA_TTABLE);
  size_t count = lua_rawlen(L, 2), culprit;
  dgl_record *records = lua_newuserdatauv(L, count * sizeof *records, 0);
  dgl_status status = try_loading(L, records, count, &culprit);
  if (dgl_collect_to_retry(L, status)) status = try_loading(L, records, count, &culprit);
  if (status == DGL_OK) return luaL_fileresult(L, true, NULL);
  dgl_push_failure(L);
  lua_pushinteger(L, (lua_Integer)culprit + 1);
  return 3;
}

static int collection_name(lua_State *L) {
  lua_pushstring(L, dgl_check_collection(L, luaL_checkstring(L, 1), 2)->name);
  return 1;
}

static int parameter_state(lua_State *L) {
  const char *what = luaL_checkstring(L, 1);
  dgl_parameter *p = dgl_check_parameter(L, what, 2);
  if (p->postponed) dgl_check(L, what, dgl_settle(p->context));
  lua_pushnumber(L, p->scale);
  if (p->dense || !p->touched.count)
    lua_pushboolean(L, p->dense);
  else
    lua_pushlstring(L, (const char *)p->touched.at, p->touched.count * sizeof *p->touched.at);
  return 2;
}

static int parameter_id(lua_State *L) {
  lua_pushinteger(L, (lua_Integer)dgl_check_parameter(L, luaL_checkstring(L, 1), 2)->id);
  return 1;
}

/* (what, p, shape, rank): a new parameter of one value becomes a factored matrix, whose product is never held. */
static int make_factored(lua_State *L) {
  const char *what = luaL_checkstring(L, 1);
  dgl_shape shape = dgl_check_shape(L, what, 3);
  int32_t rank = (int32_t)dgl_check_integer(L, what, "the rank", 4, 1, INT32_MAX);
  dgl_parameter *p = dgl_check_parameter(L, what, 2);
  luaL_argcheck(L, p->size == 1 && !p->leaves && !dgl_is_factored(p), 2, "the parameter is not new");
  dgl_shape before = p->shape;
  p->shape = shape;
  dgl_status status = dgl_plan_rank(p, rank);
  if (status != DGL_OK) p->shape = before;
  p->size = dgl_shape_size(&p->shape);
  dgl_carry_out_plan(p);
  dgl_check(L, what, status);
  return 0;
}

static void add_methods(lua_State *L, dgl_class type, const char *module, const char *const *names) {
  dgl_push_metatable(L, type);
  lua_getfield(L, -1, "methods");
  dgl_set_lua_functions(L, module, names);
  lua_pop(L, 2);
}

int dgl_open_files(lua_State *L) {
  static const luaL_Reg functions[] = {{"save_record", save_record},         {"load_records", load_records},
                                       {"collection_name", collection_name}, {"parameter_state", parameter_state},
                                       {"parameter_id", parameter_id},       {"make_factored", make_factored},
                                       {"factorize", dgl_factorize},         {NULL, NULL}};
  dgl_set_lua_functions(L, "dgl.files", (const char *const[]){"load", "load_string", "contents", NULL});
  add_methods(L, DGL_MODEL, "dgl.files.model", (const char *const[]){"save", "load", "load_string", NULL});
  add_methods(L, DGL_PARAMETER, "dgl.files.parameter", (const char *const[]){"load", NULL});

  luaL_getsubtable(L, 1, "internal");
  dgl_add_reader(L);
  luaL_getsubtable(L, -1, "files");
  const luaL_Reg *groups[] = {functions, dgl_stream_functions, dgl_json_functions, dgl_resume_functions,
                              dgl_packing_functions};
  for (int i = 0; i < DGL_LENGTH(groups); i++) dgl_set_functions(L, groups[i]);
  return 0;
}
