/* What the readers of text need to be fast, and gzip. */
#include <errno.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <zlib.h>

#include "bind/bind.h"

static const char BLANKS[] = " \t";

/* ---- A file that may be compressed, as an ordinary Lua file. zlib passes any other through as it is. ---- */

static ssize_t read_compressed(void *file, char *to, size_t bytes) {
  int got = gzread(file, to, (unsigned)DGL_MIN(bytes, INT_MAX)), problem = Z_OK;
  if (got <= 0) gzerror(file, &problem);
  if (problem != Z_OK && problem != Z_ERRNO) errno = problem == Z_MEM_ERROR ? ENOMEM : EBADMSG;
  return problem == Z_OK ? got : -1;
}

static int close_compressed(void *file) { return gzclose(file) == Z_OK ? 0 : EOF; }

static int close_stream(lua_State *L) {
  return luaL_fileresult(L, fclose(((luaL_Stream *)luaL_checkudata(L, 1, LUA_FILEHANDLE))->f) == 0, NULL);
}

static int open_text(lua_State *L) {
  const char *path = dgl_check_string(L, luaL_checkstring(L, 1), "the path", 2);
  luaL_Stream *stream = lua_newuserdatauv(L, sizeof *stream, 0);
  *stream = (luaL_Stream){0};
  luaL_setmetatable(L, LUA_FILEHANDLE);
  gzFile file = gzopen(path, "rbe");
  if (file)
    stream->f = fopencookie(file, "r", (cookie_io_functions_t){.read = read_compressed, .close = close_compressed});
  if (file && !stream->f) gzclose(file);
  if (!stream->f) return luaL_fileresult(L, 0, path);
  stream->closef = close_stream;
  return 1;
}

/* ---- Lines ---- */

static lua_Integer count_tokens(const char *line) {
  lua_Integer count = 0;
  for (bool in_token = false; *line; line++) {
    bool blank = *line == ' ' || *line == '\t';
    count += !blank && !in_token;
    in_token = !blank;
  }
  return count;
}

/* The tokens of a line without NUL bytes, split at ASCII spaces and tabs in every locale. Counting them first saves
 * growing the table, which is most of what a loop over gmatch costs. */
static int split(lua_State *L) {
  const char *line = luaL_checkstring(L, 1);
  lua_Integer count = count_tokens(line);
  lua_createtable(L, (int)DGL_MIN(count, INT_MAX), 0);
  for (lua_Integer i = 1; i <= count; i++) {
    line += strspn(line, BLANKS);
    size_t length = strcspn(line, BLANKS);
    lua_pushlstring(L, line, length);
    lua_rawseti(L, -2, i);
    line += length;
  }
  return 1;
}

/* Whether a line is ASCII with no NUL or carriage return, as most are, and so needs no closer look. */
static int is_plain(lua_State *L) {
  size_t length;
  const unsigned char *line = (const unsigned char *)luaL_checklstring(L, 1, &length);
  unsigned char odd = 0;
  for (size_t i = 0; i < length; i++) odd |= (line[i] >= 0x80) | (line[i] == 0) | (line[i] == '\r');
  lua_pushboolean(L, !odd);
  return 1;
}

/* The order of bytes, for words without NUL. Lua's own `<` follows the locale. */
static int precedes(lua_State *L) {
  lua_pushboolean(L, strcmp(luaL_checkstring(L, 1), luaL_checkstring(L, 2)) < 0);
  return 1;
}

/* Up to 15 digits over a power of ten: both are exact in a double, so their quotient is the correctly rounded value.
 * strtod takes five times as long, and gets the rest. Returns the end of the token, or NULL if it is no number. */
static const char *parse_number(const char *token, double *x) {
  const char *at = token + (*token == '-');
  int64_t digits = 0, scale = 1;
  int count = 0;
  for (bool fraction = false; count <= DBL_DIG; at++) {
    if (*at == '.' && !fraction) {
      fraction = true;
      continue;
    }
    if (*at < '0' || *at > '9') break;
    digits = 10 * digits + (*at - '0');
    scale *= fraction ? 10 : 1;
    count++;
  }
  *x = (*token == '-' ? -(double)digits : (double)digits) / (double)scale;
  if (count > 0 && count <= DBL_DIG && (*at == ' ' || *at == '\t' || !*at)) return at;
  size_t length = strcspn(token, BLANKS);
  return dgl_parse_number(token, length, x) ? token + length : NULL;
}

/* (line, size): the word and a tensor of the numbers after it, if the line is just that, and they are finite. */
static int parse_vector(lua_State *L) {
  const char *word = luaL_checkstring(L, 1);
  dgl_shape shape = dgl_vector_shape((int32_t)dgl_check_integer(L, "parse_vector", "the size", 2, 1, INT32_MAX));
  if ((size_t)shape.dim[0] > lua_rawlen(L, 1)) return 0;
  word += strspn(word, BLANKS);
  const char *at = word + strcspn(word, BLANKS);
  lua_pushlstring(L, word, (size_t)(at - word));
  float *values = dgl_new_tensor(L, &shape)->values;
  for (int32_t i = 0; i < shape.dim[0]; i++) {
    double x;
    while (*at == ' ' || *at == '\t') at++;
    at = parse_number(at, &x);
    if (!at || !isfinite(values[i] = (float)x)) return 0;
  }
  return at[strspn(at, BLANKS)] ? 0 : 2;
}

/* Little-endian float32s as a tensor, if they are finite. */
static int unpack_vector(lua_State *L) {
  size_t bytes;
  const char *data = luaL_checklstring(L, 1, &bytes);
  luaL_argcheck(L, bytes >= sizeof(float) && bytes <= INT32_MAX, 1, "no vector");
  dgl_shape shape = dgl_vector_shape((int32_t)(bytes / sizeof(float)));
  float *values = memcpy(dgl_new_tensor(L, &shape)->values, data, (size_t)shape.dim[0] * sizeof(float));
  for (int32_t i = 0; i < shape.dim[0]; i++)
    if (!isfinite(values[i])) return 0;
  return 1;
}

int dgl_open_text(lua_State *L) {
  static const luaL_Reg functions[] = {{"open_text", open_text},
                                       {"split", split},
                                       {"precedes", precedes},
                                       {"is_plain", is_plain},
                                       {"parse_vector", parse_vector},
                                       {"unpack_vector", unpack_vector},
                                       {NULL, NULL}};
  luaL_getsubtable(L, 1, "internal");
  dgl_set_functions(L, functions);
  lua_pushinteger(L, EBADMSG);
  lua_setfield(L, -2, "damaged"); /* the error code of a read from a damaged gzip file */
  return 0;
}
