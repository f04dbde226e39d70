/* The memory that the kernels of circular.h work in, which their operation sets aside. */
#ifndef DGL_DEVICE_ROWS_CHUNK_H
#define DGL_DEVICE_ROWS_CHUNK_H

typedef struct {
  double re, im;
} dgl_complex;

enum {
  DGL_TILE = 32, /* a short convolution sums four vectors of results together */
  DGL_CHUNK = 8,
};

/* Neighbouring terms of a polynomial. */
typedef struct {
  double re[DGL_CHUNK], im[DGL_CHUNK];
} dgl_chunk;

#endif
