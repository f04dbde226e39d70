/* The methods that parameters have of their own, as opposed to those that they share with expressions. */
#include "bind/model.h"
#include "bind/tensor.h"

dgl_parameter *dgl_check_parameter(lua_State *L, const char *what, int index) {
  const dgl_parameter_object *object = dgl_check_object(L, what, index, DGL_PARAMETER);
  return dgl_check_alive(L, what, index, object->parameter);
}

static void write_values(lua_State *L, const char *what, int index, int32_t first, dgl_shape shape, int values) {
  const dgl_tensor *t = dgl_push_as_tensor(L, what, values, &shape);
  DGL_CHECK_RETRYING(
      L, what, dgl_parameter_write(dgl_check_parameter(L, what, index), first, dgl_shape_size(&shape), t->values));
  lua_pop(L, 1);
}

void dgl_set_parameter(lua_State *L, const char *what, int index, int values) {
  const dgl_parameter *p = dgl_check_parameter(L, what, index);
  if (p->entries && dgl_is_nested(L, values))
    dgl_raise(L,
              "%s: a lookup refuses nested tables, which could be read either way round; use dgl.init.entries, "
              "set_entry, or a tensor of the shape %s",
              what, dgl_shape_text(&p->shape).s);
  write_values(L, what, index, 0, p->shape, values);
}

void dgl_set_entry(lua_State *L, const char *what, int index, int32_t entry, int values) {
  const dgl_parameter *p = dgl_check_parameter(L, what, index);
  write_values(L, what, index, entry * p->entry_size, dgl_parameter_entry_shape(p), values);
}

static int parameter_set(lua_State *L) {
  dgl_set_parameter(L, "parameter:set", 1, 2);
  return 0;
}

static int parameter_set_entry(lua_State *L) {
  const char *what = "parameter:set_entry";
  const dgl_parameter *p = dgl_check_parameter(L, what, 1);
  if (!p->entries) dgl_raise(L, "%s: %s is not a lookup", what, p->name);
  dgl_set_entry(L, what, 1, (int32_t)dgl_check_integer(L, what, "the index", 2, 1, p->entries) - 1, 3);
  return 0;
}

/* For check_gradients: one element, by its flat position from 1. */
int dgl_set_element(lua_State *L) {
  const char *what = "set_element";
  dgl_parameter *p = dgl_check_parameter(L, what, 1);
  int32_t position = (int32_t)dgl_check_integer(L, what, "the position", 2, 1, p->size);
  dgl_check(L, what,
            dgl_parameter_write(p, position - 1, 1, &(float){(float)dgl_check_number(L, what, "the value", 3)}));
  return 0;
}

static int parameter_value(lua_State *L) {
  const char *what = "parameter:value";
  dgl_check_untraced(L, what);
  dgl_tensor *t = dgl_new_tensor(L, &dgl_check_parameter(L, what, 1)->shape);
  int32_t size = dgl_shape_size(&t->shape);
  DGL_CHECK_RETRYING(L, what, dgl_parameter_read(dgl_check_parameter(L, what, 1), 0, size, t->values));
  return 1;
}

static int parameter_gradient(lua_State *L) {
  const char *what = "parameter:gradient";
  dgl_check_untraced(L, what);
  dgl_tensor *t = dgl_new_tensor(L, &dgl_check_parameter(L, what, 1)->shape);
  dgl_check(L, what, dgl_parameter_read_gradient(dgl_check_parameter(L, what, 1), t->values));
  return 1;
}

static int parameter_set_updated(lua_State *L) {
  const char *what = "parameter:set_updated";
  dgl_parameter *p = dgl_check_parameter(L, what, 1);
  dgl_parameter_freeze(p, !dgl_check_boolean(L, what, "the argument", 2));
  return 0;
}

static int parameter_is_updated(lua_State *L) {
  lua_pushboolean(L, !dgl_is_frozen(dgl_check_parameter(L, "parameter:is_updated", 1)));
  return 1;
}

static int parameter_name(lua_State *L) {
  lua_pushstring(L, dgl_check_parameter(L, "parameter:name", 1)->name);
  return 1;
}

static int parameter_shape(lua_State *L) {
  dgl_push_shape(L, &dgl_check_parameter(L, "parameter:shape", 1)->shape);
  return 1;
}

static int parameter_is_lookup(lua_State *L) {
  lua_pushboolean(L, dgl_check_parameter(L, "parameter:is_lookup", 1)->entries > 0);
  return 1;
}

static int parameter_tostring(lua_State *L) {
  const dgl_parameter *p = dgl_check_parameter(L, "tostring", 1);
  lua_pushfstring(L, "%s %s %s", p->entries ? "lookup" : "parameter", p->name, dgl_shape_text(&p->shape).s);
  return 1;
}

static int parameter_gc(lua_State *L) {
  dgl_parameter_object *object = dgl_check_object(L, "__gc", 1, DGL_PARAMETER);
  if (object->parameter) dgl_parameter_release(object->parameter);
  object->parameter = NULL;
  return 0;
}

void dgl_define_parameter_class(lua_State *L) {
  static const luaL_Reg metamethods[] = {{"__tostring", parameter_tostring}, {"__gc", parameter_gc}, {NULL, NULL}};
  static const luaL_Reg methods[] = {
      {"name", parameter_name},
      {"shape", parameter_shape},
      {"value", parameter_value},
      {"gradient", parameter_gradient},
      {"factors", dgl_push_factors},
      {"set", parameter_set},
      {"set_entry", parameter_set_entry},
      {"set_updated", parameter_set_updated},
      {"is_updated", parameter_is_updated},
      {"is_lookup", parameter_is_lookup},
      {NULL, NULL},
  };
  dgl_define_class(L, DGL_PARAMETER, metamethods, methods);
}
