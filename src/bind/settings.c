/* dgl.seed, dgl.clock, dgl.devices and dgl.configure. */
#include "base/lapack.h"
#include "bind/bind.h"
#include "cpu/cpu.h"
#include "cpu/pool.h"

#include <lualib.h>
#include <math.h>
#include <string.h>

#define MEGABYTE 1048576.0

static void set_number(lua_State *L, const char *name, double value) {
  lua_pushnumber(L, value);
  lua_setfield(L, -2, name);
}

/* Lua's own generator is seeded too, since scripts shuffle and sample with it. */
static int seed(lua_State *L) {
  dgl_context *context = dgl_context_of(L);
  if (!lua_isnoneornil(L, 1)) {
    dgl_context_seed(context, (uint32_t)dgl_check_integer(L, "seed", "the seed", 1, 0, UINT32_MAX));
    luaL_requiref(L, LUA_MATHLIBNAME, luaopen_math, 0);
    lua_getfield(L, -1, "randomseed");
    lua_pushinteger(L, (uint32_t)context->random.seed);
    lua_call(L, 1, 0);
  }
  lua_pushinteger(L, (uint32_t)context->random.seed);
  return 1;
}

static int wall_clock(lua_State *L) {
  dgl_check_untraced(L, "clock");
  lua_pushnumber(L, dgl_now());
  return 1;
}

static int devices(lua_State *L) {
  const dgl_context *context = dgl_context_of(L);
  lua_newtable(L);
  for (int d = 0; d < context->device_count; d++) {
    lua_pushstring(L, context->devices[d]->name);
    lua_rawseti(L, -2, d + 1);
  }
  return 1;
}

/* How many the machine has, or nil and why it has none. */
static int count_gpus(lua_State *L) {
  dgl_context *context = dgl_context_of(L);
  int gpus = 0;
  if (dgl_context_count_gpus(context, &gpus) == DGL_OK)
    lua_pushinteger(L, gpus);
  else
    lua_pushnil(L);
  lua_pushstring(L, context->env.message);
  return 2;
}

static int describe_blas(lua_State *L) {
  lua_pushstring(L, dgl_describe_lapack(&dgl_context_of(L)->env));
  return 1;
}

static const char *const precisions[] = {[DGL_FLOAT32] = "float32", [DGL_TF32] = "tf32", [DGL_BF16] = "bf16"};

static dgl_precision check_precision(lua_State *L, int index) {
  const char *name = dgl_check_string(L, "configure", "precision", index);
  for (int i = 0; i < DGL_LENGTH(precisions); i++)
    if (strcmp(name, precisions[i]) == 0) return (dgl_precision)i;
  dgl_raise(L, "configure: precision must be float32, tf32 or bf16, got %s", dgl_describe(L, index).s);
}

/* Opens what the options ask for, and returns the default device that they give. */
static dgl_device *open_devices(lua_State *L, dgl_context *context) {
  const char *what = "configure";
  dgl_device *device = context->device;
  bool named = dgl_push_option(L, 1, "device");
  if (dgl_push_option(L, 1, "gpus")) {
    if (named) dgl_raise(L, "configure: give either device or gpus, not both");
    int count = (int)dgl_check_integer(L, what, "gpus", -1, 0, INT32_MAX);
    device = context->devices[0];
    if (count) dgl_check(L, what, dgl_context_choose_gpus(context, count, &device));
  } else if (named) {
    dgl_check(L, what, dgl_context_find_device(context, dgl_check_string(L, what, "device", -1), &device));
  }
  return device;
}

static void push_settings(lua_State *L, const dgl_context *context) {
  const dgl_device *cpu = context->devices[0];
  lua_newtable(L);
  lua_pushinteger(L, dgl_cpu_threads(cpu));
  lua_setfield(L, -2, "threads");
  lua_pushboolean(L, context->autobatch);
  lua_setfield(L, -2, "autobatch");
  lua_pushinteger(L, context->profiling);
  lua_setfield(L, -2, "profiling");
  set_number(L, "weight_decay", context->weight_decay);
  set_number(L, "memory_limit", (double)context->env.limit / MEGABYTE);
  lua_pushstring(L, context->device->name);
  lua_setfield(L, -2, "device");
  lua_pushstring(L, precisions[cpu->precision]);
  lua_setfield(L, -2, "precision");
  lua_pushstring(L, dgl_cpu_instruction_set(cpu));
  lua_setfield(L, -2, "instruction_set");
  lua_newtable(L);
  for (int i = 0; dgl_cpu_instruction_sets(i); i++) {
    lua_pushstring(L, dgl_cpu_instruction_sets(i));
    lua_rawseti(L, -2, i + 1);
  }
  lua_setfield(L, -2, "instruction_sets");
}

static int configure(lua_State *L) {
  static const char *const known[] = {"threads", "autobatch", "weight_decay", "memory_limit", "instruction_set",
                                      "device",  "gpus",      "precision",    "profiling",    NULL};
  const char *what = "configure";
  dgl_context *context = dgl_context_of(L);
  dgl_device *cpu = context->devices[0];
  lua_settop(L, 1);
  dgl_check_options(L, what, 1, known);
  int threads =
      dgl_push_option(L, 1, "threads") ? (int)dgl_check_integer(L, what, "threads", -1, 0, DGL_MAX_THREADS) : -1;
  bool autobatch =
      dgl_push_option(L, 1, "autobatch") ? dgl_check_boolean(L, what, "autobatch", -1) : context->autobatch;
  double decay = dgl_number_option(L, what, 1, "weight_decay", DGL_BELOW_ONE, context->weight_decay);
  double limit = dgl_number_option(L, what, 1, "memory_limit", DGL_NOT_NEGATIVE, (double)context->env.limit / MEGABYTE);
  int profiling = dgl_push_option(L, 1, "profiling") ? (int)dgl_check_integer(L, what, "profiling", -1, 0, INT32_MAX)
                                                     : context->profiling;
  dgl_precision precision = dgl_push_option(L, 1, "precision") ? check_precision(L, -1) : cpu->precision;
  dgl_device *device = open_devices(L, context);
  if (dgl_push_option(L, 1, "instruction_set"))
    dgl_check(L, what, dgl_cpu_set_instruction_set(cpu, dgl_check_string(L, what, "instruction_set", -1)));
  if (threads >= 0) dgl_check(L, what, dgl_cpu_set_threads(cpu, threads));
  for (int d = 0; d < context->device_count; d++) context->devices[d]->precision = precision;
  context->device = device;
  context->profiling = profiling;
  context->autobatch = autobatch;
  context->weight_decay = decay;
  context->env.limit = (size_t)DGL_MIN(ceil(limit * MEGABYTE), 0x1p62);
  push_settings(L, context);
  return 1;
}

int dgl_open_settings(lua_State *L) {
  static const luaL_Reg functions[] = {
      {"seed", seed}, {"clock", wall_clock}, {"devices", devices}, {"configure", configure}, {NULL, NULL}};
  static const luaL_Reg internal[] = {{"count_gpus", count_gpus}, {"describe_blas", describe_blas}, {NULL, NULL}};
  dgl_set_functions(L, functions);
  luaL_getsubtable(L, 1, "internal");
  dgl_set_functions(L, internal);
  return 0;
}
