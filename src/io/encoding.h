/* How values are written in a file: as little-endian numbers, or as a line of DyNet's text. */
#ifndef DGL_IO_ENCODING_H
#define DGL_IO_ENCODING_H

#include <stdio.h>

#include "base/env.h"

typedef enum { DGL_AS_F32, DGL_AS_F16, DGL_AS_BF16, DGL_AS_F64, DGL_AS_TEXT } dgl_encoding;

/* Whether a file of the right length can still hold something that is no float32. */
static inline bool dgl_encoding_can_fail(dgl_encoding e) { return e == DGL_AS_F64 || e == DGL_AS_TEXT; }

/* Each moves the next `count` of a tensor's `total` values, of which `done` came before, at the file's position. Only
 * F32 and text are written. */
dgl_status dgl_decode(dgl_env *env, FILE *file, dgl_encoding e, float *to, int32_t done, int32_t count, int32_t total);
dgl_status dgl_encode(dgl_env *env, FILE *file, dgl_encoding e, const float *from, int32_t done, int32_t count,
                      int32_t total);

dgl_status dgl_read_bytes(dgl_env *env, FILE *file, void *to, size_t bytes);

/* As dgl_parse_number, but fast for numbers as files usually spell them. A blank or a NUL must follow the text. */
bool dgl_parse_decimal(const char *text, size_t length, double *x);

/* Moves past the next line feed; false if the file ends first. */
bool dgl_skip_line(FILE *file);

#endif
