/* The order in which the kernels that choose elements rank them, and how they remember what they chose. */
#ifndef DGL_DEVICE_ROWS_ORDER_H
#define DGL_DEVICE_ROWS_ORDER_H

#include "device/row.h"

/* An integer in the order of the floats. The two zeros are equal, and a NaN beats all, so that it is never lost. */
DGL_SHARED int32_t dgl_standing(float x) {
  int32_t bits = (int32_t)dgl_float_bits(x), magnitude = bits & INT32_MAX, sign = bits >> 31;
  return magnitude > 0x7f800000 ? INT32_MAX : (magnitude ^ sign) - sign;
}

/* The standing and the position in one integer, in which the earlier of two equals is the greater. */
DGL_SHARED int64_t dgl_rank(float x, int32_t position) {
  return dgl_standing(x) * 0x100000000LL + (INT32_MAX - position);
}
DGL_SHARED int32_t dgl_ranked_standing(int64_t rank) { return (int32_t)(rank >> 32); }
DGL_SHARED int32_t dgl_ranked_position(int64_t rank) { return INT32_MAX - (int32_t)(rank & INT32_MAX); }

/* Positions are saved as the bits of floats, whose values would be inexact past 2²⁴. */
DGL_SHARED void dgl_keep_position(float *saved, int32_t i, int32_t at) { saved[i] = dgl_bits_float((uint32_t)at); }
DGL_SHARED int32_t dgl_kept_position(const float *saved, int32_t i) { return (int32_t)dgl_float_bits(saved[i]); }

#endif
