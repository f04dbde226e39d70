/* Reading a file from start to end, through gzip if it is compressed, with a bound on what it can make us hold. */
#ifndef DGL_IO_READER_H
#define DGL_IO_READER_H

#include "base/env.h"

enum { DGL_LONGEST_PIECE = 256 << 20 }; /* of a file, to be held at once: a line, or an item of a binary format */

/* Its memory is the file's text on the way to Lua, so it does not count as the engine's. */
typedef struct {
  void *file; /* NULL once closed */
  int64_t size_on_disk, unpacked;
  char *buffer;
  size_t at, end, room; /* the bytes from `at` to `end` have been read, but not taken */
  bool ended;
} dgl_reader;

/* Messages do not name the path. Closing a closed reader, or one that failed to open, does nothing. */
dgl_status dgl_reader_open(dgl_env *env, const char *path, dgl_reader *r);
void dgl_reader_close(dgl_reader *r);

/* Reads until `count` bytes await taking, or the file ends. */
dgl_status dgl_reader_fill(dgl_env *env, dgl_reader *r, size_t count);

/* Reads until a whole line awaits taking, and gives its length with the line feed: 0 at the end of the file. A line
 * with a NUL byte is no text, so it may be cut short after that. */
dgl_status dgl_reader_find_line(dgl_env *env, dgl_reader *r, size_t *length);

#endif
