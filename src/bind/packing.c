/* internal.files: tensors to and from the bytes of binary formats. */
#include <endian.h>
#include <math.h>
#include <string.h>

#include "bind/files.h"

static const char WHAT[] = "files";

static int pack_tensor(lua_State *L) {
  const dgl_tensor *t = dgl_check_object(L, WHAT, 1, DGL_TENSOR);
  lua_pushlstring(L, (const char *)t->values, (size_t)dgl_shape_total(&t->shape) * sizeof(float));
  return 1;
}

static int unpack_tensor(lua_State *L) {
  size_t length;
  const char *bytes = luaL_checklstring(L, 1, &length);
  size_t skipped = (size_t)dgl_check_integer(L, WHAT, "the position", 2, 1, (lua_Integer)length + 1) - 1;
  dgl_shape shape = dgl_check_shape(L, WHAT, 3);
  size_t count = (size_t)dgl_shape_total(&shape);
  if (count * sizeof(float) > length - skipped) return 0;
  const float *values = memcpy(dgl_new_tensor(L, &shape)->values, bytes + skipped, count * sizeof(float));
  int odd = 0;
  for (size_t i = 0; i < count; i++) odd |= !isfinite(values[i]);
  lua_pushboolean(L, !odd);
  return 2;
}

/* ---- IDX ---- */

typedef enum { U8, I8, I16, I32, F32, F64 } number_type;

static const size_t WIDTH[] = {[U8] = 1, [I8] = 1, [I16] = 2, [I32] = 4, [F32] = 4, [F64] = 8};

static double big_endian_number(const unsigned char *bytes, number_type type) {
  union {
    uint16_t u16;
    uint32_t u32;
    uint64_t u64;
    float f32;
    double f64;
  } x;
  if (WIDTH[type] == 1) return type == U8 ? *bytes : (int8_t)*bytes;
  memcpy(&x, bytes, WIDTH[type]);
  if (type == I16) return (int16_t)be16toh(x.u16);
  if (type == I32) return (int32_t)be32toh(x.u32);
  if (type == F32) {
    x.u32 = be32toh(x.u32);
    return x.f32;
  }
  x.u64 = be64toh(x.u64);
  return x.f64;
}

/* Where the first value of a row goes. Rows are counted as the file holds them, last index fastest. */
static int32_t start_of_row(const dgl_shape *shape, int32_t row) {
  int32_t start = 0;
  for (int d = shape->rank - 2; d >= 0; row /= shape->dim[d--]) start = start * shape->dim[d] + row % shape->dim[d];
  return start;
}

static int unpack_rows(lua_State *L) {
  static const char *const formats[] = {"B", "b", "h", "i4", "f", "d", NULL};
  size_t length;
  const unsigned char *bytes = (const unsigned char *)luaL_checklstring(L, 1, &length);
  number_type type = luaL_checkoption(L, 2, NULL, formats);
  dgl_shape shape = dgl_check_shape(L, WHAT, 3);
  luaL_argcheck(L, length == (size_t)dgl_shape_total(&shape) * WIDTH[type], 1, "the bytes do not fit the shape");
  float *values = dgl_new_tensor(L, &shape)->values;
  int32_t rows = dgl_shape_span(&shape, 0, shape.rank - 1), columns = shape.dim[shape.rank - 1];
  for (int32_t row = 0; row < rows; row++) {
    float *to = values + start_of_row(&shape, row);
    for (ptrdiff_t column = 0; column < columns; column++, bytes += WIDTH[type]) {
      double x = big_endian_number(bytes, type);
      to[column * rows] = (float)x;
      if (type == F64 && isinf((float)x) && !isinf(x)) return 0;
    }
  }
  return 1;
}

const luaL_Reg dgl_packing_functions[] = {
    {"pack_tensor", pack_tensor}, {"unpack_tensor", unpack_tensor}, {"unpack_rows", unpack_rows}, {NULL, NULL}};
