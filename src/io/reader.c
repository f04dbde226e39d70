#include "io/reader.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <zlib.h>

enum { RUN = 32 << 10 };

/* Text packs 3 to 20 times, and gzip can reach 1000. A small file may do as it likes. */
enum { MOST_EXPANSION = 200, HARMLESS_BYTES = 512 << 20, SAMPLE_BYTES = 4 << 20 };

dgl_status dgl_reader_open(dgl_env *env, const char *path, dgl_reader *r) {
  struct stat s;
  *r = (dgl_reader){.size_on_disk = stat(path, &s) == 0 ? s.st_size : 0};
  r->file = gzopen(path, "rbe"); /* zlib passes any other file through as it is */
  return r->file ? DGL_OK : dgl_fail(env, DGL_EIO, "%s", strerror(errno));
}

void dgl_reader_close(dgl_reader *r) {
  if (r->file) gzclose(r->file);
  free(r->buffer);
  *r = (dgl_reader){0};
}

/* Judges the whole file by what has been read, so as to refuse it before its contents have filled the memory. */
static dgl_status check_expansion(dgl_env *env, const dgl_reader *r) {
  if (r->unpacked < SAMPLE_BYTES || gzdirect(r->file)) return DGL_OK;
  int64_t packed = gzoffset(r->file); /* a pipe does not say */
  double expansion = packed > 0 ? (double)r->unpacked / (double)packed : 1;
  if (expansion <= MOST_EXPANSION || expansion * (double)r->size_on_disk <= HARMLESS_BYTES) return DGL_OK;
  return dgl_fail(env, DGL_EIO,
                  "the gzip data unpacks to more than %d times its size; if that is right, unpack it first",
                  MOST_EXPANSION);
}

static dgl_status make_room(dgl_env *env, dgl_reader *r) {
  if (r->at) memmove(r->buffer, r->buffer + r->at, r->end - r->at);
  r->end -= r->at;
  r->at = 0;
  if (r->room - r->end >= RUN) return DGL_OK;
  size_t room = DGL_MIN(2 * (r->end + RUN), (size_t)DGL_LONGEST_PIECE + RUN);
  char *larger = realloc(r->buffer, room);
  if (!larger) return dgl_fail(env, DGL_ENOMEM, "out of memory");
  r->buffer = larger;
  r->room = room;
  return DGL_OK;
}

static dgl_status read_more(dgl_env *env, dgl_reader *r) {
  if (r->room - r->end < RUN) DGL_TRY(make_room(env, r));
  int got = gzread(r->file, r->buffer + r->end, RUN), problem = Z_OK;
  if (got <= 0) gzerror(r->file, &problem);
  if (problem == Z_ERRNO) return dgl_fail(env, DGL_EIO, "%s", strerror(errno));
  if (problem == Z_MEM_ERROR) return dgl_fail(env, DGL_ENOMEM, "out of memory");
  if (problem != Z_OK) return dgl_fail(env, DGL_EIO, "the gzip data is damaged or cut short");
  r->ended = got == 0;
  r->end += (size_t)got;
  r->unpacked += got;
  return check_expansion(env, r);
}

static dgl_status check_length(dgl_env *env, const char *what, size_t length) {
  if (length <= DGL_LONGEST_PIECE) return DGL_OK;
  return dgl_fail(env, DGL_EIO, "%s is longer than %d MB", what, DGL_LONGEST_PIECE >> 20);
}

dgl_status dgl_reader_fill(dgl_env *env, dgl_reader *r, size_t count) {
  DGL_TRY(check_length(env, "an item", count));
  while (r->end - r->at < count && !r->ended) DGL_TRY(read_more(env, r));
  return DGL_OK;
}

dgl_status dgl_reader_find_line(dgl_env *env, dgl_reader *r, size_t *length) {
  for (*length = 0;;) {
    DGL_TRY(dgl_reader_fill(env, r, DGL_MIN(*length + 1, DGL_LONGEST_PIECE)));
    const char *unseen = r->buffer + r->at + *length;
    size_t count = r->end - r->at - *length;
    const char *feed = memchr(unseen, '\n', count);
    *length += feed ? (size_t)(feed - unseen) + 1 : count;
    DGL_TRY(check_length(env, "a line", *length + !feed));
    if (feed || r->ended || memchr(unseen, '\0', count)) return DGL_OK;
  }
}
