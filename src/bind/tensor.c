/* Tensors: values on the host that outlive graphs. */
#include "bind/tensor.h"

#include <string.h>

dgl_tensor *dgl_new_tensor(lua_State *L, const dgl_shape *shape) {
  dgl_shape copy = *shape; /* a finalizer may run below, and release what it points into */
  size_t bytes = sizeof(dgl_tensor) + (size_t)dgl_shape_total(&copy) * sizeof(float);
  dgl_check_tensor_fits(L, &copy, bytes);
  dgl_tensor *t = dgl_new_bare_object(L, DGL_TENSOR, bytes, 0);
  t->shape = copy;
  t->edits = 0;
  return t;
}

static const dgl_tensor *push_filled(lua_State *L, const dgl_shape *shape, float value) {
  dgl_tensor *t = dgl_new_tensor(L, shape);
  for (int32_t i = 0, n = dgl_shape_total(&t->shape); i < n; i++) t->values[i] = value;
  return t;
}

static void push_copy(lua_State *L, const dgl_tensor *t) {
  memcpy(dgl_new_tensor(L, &t->shape)->values, t->values, (size_t)dgl_shape_total(&t->shape) * sizeof(float));
}

const dgl_tensor *dgl_push_as_tensor(lua_State *L, const char *what, int index, const dgl_shape *shape) {
  const dgl_shape scalar = dgl_vector_shape(1);
  if (lua_istable(L, index)) return dgl_tensor_from_table(L, what, index, shape);
  if (lua_type(L, index) == LUA_TNUMBER) return push_filled(L, shape ? shape : &scalar, (float)lua_tonumber(L, index));
  const dgl_tensor *t = dgl_to_object(L, dgl_binding_of(L), index, DGL_TENSOR);
  if (!t) dgl_raise(L, "%s: expected a number, a table or a tensor, got %s", what, dgl_describe(L, index).s);
  if (shape && memcmp(shape, &t->shape, sizeof *shape) != 0)
    dgl_raise(L, "%s: the tensor has the shape %s, not %s", what, dgl_shape_text(&t->shape).s, dgl_shape_text(shape).s);
  lua_pushvalue(L, index);
  return t;
}

static int tensor_new(lua_State *L) {
  bool shaped = !lua_isnoneornil(L, 2);
  dgl_shape shape = shaped ? dgl_check_shape(L, "tensor", 2) : (dgl_shape){0};
  const dgl_tensor *t = dgl_push_as_tensor(L, "tensor", 1, shaped ? &shape : NULL);
  if (lua_rawequal(L, 1, -1)) push_copy(L, t);
  return 1;
}

static int tensor_clone(lua_State *L) {
  push_copy(L, dgl_check_object(L, "tensor:clone", 1, DGL_TENSOR));
  return 1;
}

static int tensor_shape(lua_State *L) {
  const dgl_tensor *t = dgl_check_object(L, "tensor:shape", 1, DGL_TENSOR);
  dgl_push_shape(L, &t->shape);
  return 1;
}

static int tensor_size(lua_State *L) {
  const dgl_tensor *t = dgl_check_object(L, "tensor:size", 1, DGL_TENSOR);
  lua_pushinteger(L, dgl_shape_total(&t->shape));
  return 1;
}

/* The element that the `count` arguments after the tensor name: an index for each dimension, then one for the batch.
 * Those at the end that could only be 1 may be left out. */
static float *find_element(lua_State *L, const char *what, int count) {
  static const char *const names[DGL_MAX_RANK] = {"index 1", "index 2", "index 3", "index 4",
                                                  "index 5", "index 6", "index 7"};
  dgl_tensor *t = dgl_check_object(L, what, 1, DGL_TENSOR);
  const dgl_shape *s = &t->shape;
  int needed = s->batch > 1 ? s->rank + 1 : dgl_shape_true_rank(s);
  if (count < needed || count > s->rank + 1)
    dgl_raise(L, "%s: an element of %s takes %d %s, got %d", what, dgl_shape_text(s).s, needed,
              needed == 1 ? "index" : "indices", DGL_MAX(count, 0));
  int64_t position = 0, stride = 1;
  for (int d = 0; d < count; d++) {
    int32_t size = d < s->rank ? s->dim[d] : s->batch;
    position += stride * (dgl_check_integer(L, what, d < s->rank ? names[d] : "the batch index", d + 2, 1, size) - 1);
    stride *= size;
  }
  return &t->values[position];
}

static int tensor_get(lua_State *L) {
  lua_pushnumber(L, *find_element(L, "tensor:get", lua_gettop(L) - 1));
  return 1;
}

static int tensor_set(lua_State *L) {
  float *element = find_element(L, "tensor:set", lua_gettop(L) - 2);
  *element = (float)dgl_check_number(L, "tensor:set", "the value", -1);
  ((dgl_tensor *)lua_touserdata(L, 1))->edits++;
  return 0;
}

int dgl_open_tensor(lua_State *L) {
  static const luaL_Reg functions[] = {{"tensor", tensor_new}, {NULL, NULL}};
  static const luaL_Reg metamethods[] = {{"__tostring", dgl_tensor_tostring}, {NULL, NULL}};
  static const luaL_Reg methods[] = {
      {"shape", tensor_shape},       {"size", tensor_size},
      {"get", tensor_get},           {"set", tensor_set},
      {"flat", dgl_tensor_flat},     {"totable", dgl_tensor_totable},
      {"argmax", dgl_tensor_argmax}, {"topk", dgl_tensor_topk},
      {"clone", tensor_clone},       {NULL, NULL},
  };
  dgl_define_class(L, DGL_TENSOR, metamethods, methods);
  lua_settop(L, 1);
  dgl_set_functions(L, functions);
  return 0;
}
