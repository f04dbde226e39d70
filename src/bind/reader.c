/* internal.open_reader: a file that may be compressed. Failures return nil and a reason, as in the `io` library. */
#include "io/reader.h"

#include "bind/files.h"

static const char READER[] = "dgl.reader";

static dgl_reader *check_reader(lua_State *L) {
  dgl_reader *r = luaL_checkudata(L, 1, READER);
  if (!r->file) dgl_raise(L, "data.stream: the file was closed when its loop ended");
  return r;
}

static int read_line(lua_State *L) {
  dgl_reader *r = check_reader(L);
  size_t length;
  if (dgl_reader_find_line(&dgl_context_of(L)->env, r, &length) != DGL_OK) return dgl_push_failure(L);
  if (!length) return 0;
  const char *line = r->buffer + r->at;
  r->at += length;
  length -= line[length - 1] == '\n';
  while (length && line[length - 1] == '\r') length--;
  unsigned char odd = 0;
  for (size_t i = 0; i < length; i++) odd |= ((unsigned char)line[i] >= 0x80) | (line[i] == 0) | (line[i] == '\r');
  lua_pushlstring(L, line, length);
  lua_pushboolean(L, !odd);
  return 2;
}

static int push_bytes(lua_State *L, bool take) {
  dgl_reader *r = check_reader(L);
  size_t count = (size_t)luaL_checkinteger(L, 2);
  if (dgl_reader_fill(&dgl_context_of(L)->env, r, count) != DGL_OK) return dgl_push_failure(L);
  count = DGL_MIN(count, r->end - r->at);
  const char *bytes = count ? r->buffer + r->at : "";
  r->at += take ? count : 0;
  lua_pushlstring(L, bytes, count);
  return 1;
}

static int read_bytes(lua_State *L) { return push_bytes(L, true); }
static int peek_bytes(lua_State *L) { return push_bytes(L, false); }

static int close_reader(lua_State *L) {
  dgl_reader_close(luaL_checkudata(L, 1, READER));
  return 0;
}

static int open_reader(lua_State *L) {
  const char *path = dgl_check_string(L, luaL_checkstring(L, 1), "the path", 2);
  dgl_reader *r = lua_newuserdatauv(L, sizeof *r, 0);
  *r = (dgl_reader){0};
  luaL_setmetatable(L, READER);
  return dgl_reader_open(&dgl_context_of(L)->env, path, r) == DGL_OK ? 1 : dgl_push_failure(L);
}

void dgl_add_reader(lua_State *L) {
  static const luaL_Reg methods[] = {{"line", read_line},     {"bytes", read_bytes},  {"peek", peek_bytes},
                                     {"close", close_reader}, {"__gc", close_reader}, {NULL, NULL}};
  dgl_set_functions(L, (const luaL_Reg[]){{"open_reader", open_reader}, {NULL, NULL}});
  luaL_newmetatable(L, READER);
  dgl_set_functions(L, methods);
  lua_pushvalue(L, -1);
  lua_setfield(L, -2, "__index");
  lua_pop(L, 1);
}
