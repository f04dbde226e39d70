/* internal.ranks, which lua/dgl/distributed.lua builds on. */
#include "bind/bind.h"

static dgl_ranks *joined(lua_State *L) {
  dgl_ranks *r = &dgl_open_binding(L)->ranks;
  dgl_check(L, luaL_checkstring(L, 1), dgl_ranks_join(r));
  return r;
}

static int seat(lua_State *L) {
  dgl_seat seat = joined(L)->seat;
  lua_pushinteger(L, seat.rank + 1);
  lua_pushinteger(L, seat.size);
  lua_pushinteger(L, seat.local_rank + 1);
  return 3;
}

static int push_gathered(lua_State *L) {
  const dgl_gathered *all = lua_touserdata(L, 1);
  int count = (int)lua_tointeger(L, 2);
  lua_createtable(L, count, 0);
  for (int i = 0; i < count; i++) {
    lua_pushlstring(L, all->at + (size_t)i * all->stride, all->bytes[i]);
    lua_rawseti(L, -2, i + 1);
  }
  return 1;
}

static int gather(lua_State *L) {
  dgl_ranks *r = joined(L);
  size_t bytes;
  const char *own = luaL_checklstring(L, 2, &bytes);
  dgl_gathered all = {(char *)own, .bytes = &(uint64_t){bytes}};
  dgl_arena_mark mark = r->context->scratch.top;
  dgl_status status = r->seat.size > 1 ? dgl_ranks_gather(r, own, bytes, &all) : DGL_OK;
  lua_pushcfunction(L, push_gathered);
  lua_pushlightuserdata(L, &all);
  lua_pushinteger(L, r->seat.size > 1 ? r->exchange.present : 1);
  bool pushed = status == DGL_OK && lua_pcall(L, 2, 1, 0) == LUA_OK;
  dgl_arena_rewind(&r->context->scratch, mark);
  dgl_check(L, lua_tostring(L, 1), status);
  return pushed ? 1 : lua_error(L);
}

static int wait_for_all(lua_State *L) {
  dgl_ranks *r = joined(L);
  if (r->seat.size > 1) dgl_check(L, lua_tostring(L, 1), dgl_ranks_wait(r));
  return 0;
}

static int bytes_summed(lua_State *L) {
  lua_pushinteger(L, (lua_Integer)dgl_binding_of(L)->ranks.exchange.summed);
  return 1;
}

/* It never joins: under mpirun, scripts that ask nothing about ranks are separate runs, and each writes its own files.
 */
static int is_silent(lua_State *L) {
  lua_pushboolean(L, dgl_binding_of(L)->ranks.seat.rank > 0);
  return 1;
}

int dgl_open_ranks(lua_State *L) {
  static const luaL_Reg functions[] = {{"seat", seat},           {"gather", gather},
                                       {"wait", wait_for_all},   {"bytes_summed", bytes_summed},
                                       {"is_silent", is_silent}, {NULL, NULL}};
  luaL_getsubtable(L, 1, "internal");
  luaL_getsubtable(L, -1, "ranks");
  dgl_set_functions(L, functions);
  return 0;
}
