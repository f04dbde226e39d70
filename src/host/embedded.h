/* The files of lua/, which the build copies into the command so that it runs from anywhere. */
#ifndef DGL_HOST_EMBEDDED_H
#define DGL_HOST_EMBEDDED_H

typedef struct {
  const char *name;       /* "dgl.nn.lstm" */
  const char *chunk_name; /* "@dgl/nn/lstm.lua" */
  const char *source;
} dgl_module;

/* Ends with a row of NULLs. */
extern const dgl_module dgl_embedded_modules[];

#endif
