/* internal.files: what Lua's own files lack. A stream here is an ordinary Lua file. Failures that the file is to blame
 * for return nil and a reason, as in the `io` library, so that the caller can name the file. */
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

#include "bind/files.h"
#include "io/replace.h"
#include "io/transfer.h"

FILE *dgl_check_stream(lua_State *L, int index) {
  const luaL_Stream *stream = luaL_checkudata(L, index, LUA_FILEHANDLE);
  luaL_argcheck(L, stream->closef, index, "the file is closed");
  return stream->f;
}

int dgl_push_failure(lua_State *L) {
  lua_pushnil(L);
  lua_pushstring(L, dgl_context_of(L)->env.message);
  return 2;
}

int dgl_push_digest(lua_State *L, uint64_t digest) {
  char text[17];
  (void)snprintf(text, sizeof text, "%016" PRIx64, digest);
  lua_pushstring(L, text);
  return 1;
}

/* A stream counts as closed until it has a `closef`. */
static void *new_stream(lua_State *L, size_t bytes) {
  void *stream = memset(lua_newuserdatauv(L, bytes, 1), 0, bytes);
  luaL_setmetatable(L, LUA_FILEHANDLE);
  return stream;
}

/* ---- Reading ---- */

static int close_string(lua_State *L) {
  return luaL_fileresult(L, fclose(((luaL_Stream *)lua_touserdata(L, 1))->f) == 0, NULL);
}

static int open_string(lua_State *L) {
  size_t length;
  const char *bytes = luaL_checklstring(L, 1, &length);
  luaL_Stream *stream = new_stream(L, sizeof *stream);
  lua_pushvalue(L, 1);
  lua_setiuservalue(L, -2, 1);
  stream->f = fmemopen((char *)bytes, length, "r");
  if (!stream->f) return luaL_fileresult(L, false, NULL);
  stream->closef = close_string;
  return 1;
}

static int skip_line(lua_State *L) {
  lua_pushboolean(L, dgl_skip_line(dgl_check_stream(L, 1)));
  return 1;
}

/* Not the time of the last status change, which moves on when another file is renamed over this one. */
static int stamp(lua_State *L) {
  struct stat s;
  if (fstat(fileno(dgl_check_stream(L, 1)), &s) != 0) s = (struct stat){0};
  lua_pushfstring(L, "%I %I %I", (lua_Integer)s.st_size, (lua_Integer)s.st_mtim.tv_sec, (lua_Integer)s.st_mtim.tv_nsec);
  return 1;
}

static int digest(lua_State *L) {
  if (lua_type(L, 1) == LUA_TSTRING) return dgl_push_digest(L, dgl_digest(lua_tostring(L, 1), lua_rawlen(L, 1)));
  uint64_t found;
  dgl_status status =
      dgl_digest_file(&dgl_context_of(L)->env, dgl_check_stream(L, 1), (uint64_t)luaL_checkinteger(L, 2), &found);
  return status == DGL_OK ? dgl_push_digest(L, found) : dgl_push_failure(L);
}

/* ---- Writing ---- */

typedef struct {
  luaL_Stream stream;
  dgl_replacement replacement;
} replacing_stream;

static int abandon(lua_State *L) {
  dgl_replacement_abandon(&((replacing_stream *)lua_touserdata(L, 1))->replacement);
  return luaL_fileresult(L, true, NULL);
}

static int replace(lua_State *L) {
  const char *path = luaL_checkstring(L, 1);
  replacing_stream *s = new_stream(L, sizeof *s);
  if (dgl_replacement_begin(&dgl_context_of(L)->env, path, &s->replacement) != DGL_OK) return dgl_push_failure(L);
  s->stream = (luaL_Stream){s->replacement.file, abandon};
  return 1;
}

static replacing_stream *check_replacing(lua_State *L) {
  replacing_stream *s = luaL_checkudata(L, 1, LUA_FILEHANDLE);
  luaL_argcheck(L, s->stream.closef == abandon, 1, "the file replaces none");
  return s;
}

static int take_turn(lua_State *L) {
  dgl_replacement_take_turn(&check_replacing(L)->replacement);
  return 0;
}

static int commit(lua_State *L) {
  dgl_env *env = &dgl_context_of(L)->env;
  replacing_stream *s = check_replacing(L);
  s->stream.closef = NULL;
  return dgl_replacement_commit(env, &s->replacement) == DGL_OK ? luaL_fileresult(L, true, NULL) : dgl_push_failure(L);
}

const luaL_Reg dgl_stream_functions[] = {
    {"open_string", open_string}, {"skip_line", skip_line}, {"stamp", stamp},   {"digest", digest},
    {"replace", replace},         {"take_turn", take_turn}, {"commit", commit}, {NULL, NULL},
};
