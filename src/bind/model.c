/* Parameter collections. */
#include "bind/model.h"

/* Its uservalue, which a model shares with its sub-collections, maps the id of each parameter to its one Lua value. */
typedef struct {
  dgl_object object;
  dgl_collection *collection; /* NULL once collected */
} model_object;

dgl_collection *dgl_check_collection(lua_State *L, const char *what, int index) {
  const model_object *model = dgl_check_object(L, what, index, DGL_MODEL);
  return dgl_check_alive(L, what, index, model->collection);
}

static const char *string_option(lua_State *L, const char *what, int options, const char *name) {
  return dgl_push_option(L, options, name) ? dgl_check_string(L, what, name, -1) : NULL; /* left on the stack */
}

static dgl_device *device_option(lua_State *L, const char *what, int options, dgl_device *device) {
  const char *name = string_option(L, what, options, "device");
  if (name) dgl_check(L, what, dgl_context_find_device(dgl_context_of(L), name, &device));
  return device;
}

static int model_new(lua_State *L) {
  static const char *const known[] = {"weight_decay", "device", NULL};
  const char *what = "model";
  dgl_context *context = dgl_context_of(L);
  lua_settop(L, 1);
  dgl_check_options(L, what, 1, known);
  double weight_decay = dgl_number_option(L, what, 1, "weight_decay", DGL_BELOW_ONE, context->weight_decay);
  dgl_device *device = device_option(L, what, 1, context->device);
  model_object *model = dgl_new_object(L, DGL_MODEL, sizeof *model, 1);
  lua_newtable(L);
  lua_setiuservalue(L, -2, 1);
  DGL_CHECK_RETRYING(L, what, dgl_collection_new(context, device, weight_decay, &model->collection));
  return 1;
}

static int model_sub(lua_State *L) {
  const char *what = "model:sub";
  dgl_check_collection(L, what, 1);
  const char *name = lua_isnoneornil(L, 2) ? "" : dgl_check_string(L, what, "the name", 2);
  model_object *sub = dgl_new_object(L, DGL_MODEL, sizeof *sub, 1);
  lua_getiuservalue(L, 1, 1);
  lua_setiuservalue(L, -2, 1);
  DGL_CHECK_RETRYING(L, what, dgl_collection_sub(dgl_check_collection(L, what, 1), name, &sub->collection));
  return 1;
}

/* ---- Making parameters ---- */

/* Files the parameter on top of the stack under its id, and then in the collection, which is the step that shows. */
static dgl_status adopt(lua_State *L, const char *what, const char *name, dgl_parameter *p) {
  lua_getiuservalue(L, 1, 1);
  lua_pushvalue(L, -2);
  lua_rawseti(L, -2, (lua_Integer)p->id);
  dgl_status status = dgl_collection_add(dgl_check_collection(L, what, 1), name, p);
  if (status != DGL_OK) {
    lua_pushnil(L);
    lua_rawseti(L, -2, (lua_Integer)p->id);
  }
  lua_pop(L, 1);
  return status;
}

/* The shape is at `first`, and the options follow it. The parameter joins the collection last, so after an error it is
 * only garbage. */
static int add_parameter(lua_State *L, const char *what, int32_t entries, int first) {
  static const char *const known[] = {"name", "init", "device", NULL};
  const int options = first + 1;
  lua_settop(L, options);
  dgl_context *context = dgl_context_of(L);
  dgl_device *device = dgl_check_collection(L, what, 1)->device;
  dgl_shape shape = dgl_check_shape(L, what, first);
  dgl_check_options(L, what, options, known);
  device = device_option(L, what, options, device);
  const char *name = string_option(L, what, options, "name");

  dgl_pace_collector(L);
  dgl_parameter_object *object = dgl_new_object(L, DGL_PARAMETER, sizeof *object, 0);
  DGL_CHECK_RETRYING(L, what, dgl_parameter_new(context, device, "", &shape, entries, &object->parameter));

  dgl_random before = context->random;
  dgl_initialize(L, what, lua_gettop(L), options);
  dgl_status status = adopt(L, what, name ? name : "", object->parameter);
  if (status != DGL_OK) context->random = before;
  dgl_check(L, what, status);
  return 1;
}

static int model_parameter(lua_State *L) { return add_parameter(L, "model:parameter", 0, 2); }

static int model_lookup(lua_State *L) {
  const char *what = "model:lookup";
  dgl_check_collection(L, what, 1);
  return add_parameter(L, what, (int32_t)dgl_check_integer(L, what, "the count", 2, 1, DGL_MAX_ELEMENTS), 3);
}

/* ---- Looking at a collection ---- */

static void push_parameter(lua_State *L, const dgl_parameter *p) {
  lua_getiuservalue(L, 1, 1);
  lua_rawgeti(L, -1, (lua_Integer)p->id);
  lua_remove(L, -2);
}

static int model_parameters(lua_State *L) {
  const char *what = "model:parameters";
  lua_createtable(L, (int)dgl_check_collection(L, what, 1)->parameters.count, 0);
  const dgl_collection *c = dgl_check_collection(L, what, 1);
  for (size_t i = 0; i < c->parameters.count; i++) {
    push_parameter(L, c->parameters.at[i]);
    lua_rawseti(L, -2, (lua_Integer)i + 1);
  }
  return 1;
}

static int model_get(lua_State *L) {
  const char *what = "model:get";
  const dgl_collection *c = dgl_check_collection(L, what, 1);
  const char *name = dgl_check_string(L, what, "the name", 2);
  const dgl_parameter *p = dgl_collection_find(c, name);
  if (!p) dgl_raise(L, "%s: no parameter under %s has the full name \"%s\"", what, c->name, name);
  push_parameter(L, p);
  return 1;
}

static int model_count(lua_State *L) {
  const dgl_collection *c = dgl_check_collection(L, "model:count", 1);
  lua_Integer count = 0;
  for (size_t i = 0; i < c->parameters.count; i++) {
    DGL_EACH_PIECE(p, c->parameters.at[i]) count += p->size;
  }
  lua_pushinteger(L, count);
  return 1;
}

static int model_gradient_norm(lua_State *L) {
  const char *what = "model:gradient_norm";
  const dgl_collection *c = dgl_check_collection(L, what, 1);
  dgl_check_untraced(L, what);
  double norm;
  dgl_check(L, what, dgl_gradient_norm(c->context, c->parameters.at, c->parameters.count, &norm));
  lua_pushnumber(L, norm);
  return 1;
}

static int model_zero_gradients(lua_State *L) {
  const dgl_collection *c = dgl_check_collection(L, "model:zero_gradients", 1);
  for (size_t i = 0; i < c->parameters.count; i++) dgl_parameter_zero_gradient(c->parameters.at[i]);
  return 0;
}

static int model_tostring(lua_State *L) {
  const dgl_collection *c = dgl_check_collection(L, "tostring", 1);
  size_t count = c->parameters.count;
  lua_pushfstring(L, "model %s with %I parameter%s", c->name, (lua_Integer)count, count == 1 ? "" : "s");
  return 1;
}

static int model_gc(lua_State *L) {
  model_object *model = dgl_check_object(L, "__gc", 1, DGL_MODEL);
  dgl_collection_release(model->collection);
  model->collection = NULL;
  return 0;
}

int dgl_open_model(lua_State *L) {
  static const luaL_Reg functions[] = {{"model", model_new}, {NULL, NULL}};
  static const luaL_Reg metamethods[] = {{"__tostring", model_tostring}, {"__gc", model_gc}, {NULL, NULL}};
  static const luaL_Reg methods[] = {
      {"sub", model_sub},
      {"parameter", model_parameter},
      {"lookup", model_lookup},
      {"parameters", model_parameters},
      {"get", model_get},
      {"count", model_count},
      {"gradient_norm", model_gradient_norm},
      {"zero_gradients", model_zero_gradients},
      {NULL, NULL},
  };
  dgl_define_class(L, DGL_MODEL, metamethods, methods);
  dgl_define_parameter_class(L);
  lua_settop(L, 1);
  dgl_set_functions(L, functions);
  return 0;
}
