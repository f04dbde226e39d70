/* A loop for the value and each slope of every elementwise function. */
#ifndef DGL_CPU_SIMD_FUNCTIONS_H
#define DGL_CPU_SIMD_FUNCTIONS_H

#include "cpu/simd/vector.h"
#include "device/commands.h"

/* Runs an instruction over `length` elements, at least a vector of them. `at` says where each register is. */
typedef void dgl_loop(const dgl_instruction *in, const float *const *at, float *out, ptrdiff_t length);

/* By function, and by action counted from DGL_VALUE. */
extern dgl_loop *const DGL_FOR_ISA(loops)[DGL_FUNCTION_COUNT][4];

#endif
