/* The commands as built for one instruction set. Every file of this directory is compiled once for each set, which
 * DGL_ISA names, so whatever one exports has that name appended. */
#ifndef DGL_CPU_SIMD_KERNELS_H
#define DGL_CPU_SIMD_KERNELS_H

#include "cpu/simd/vector.h"
#include "cpu/spread.h"

dgl_status DGL_FOR_ISA(map)(dgl_device *d, int32_t count, const dgl_map_command *c);
dgl_status DGL_FOR_ISA(sum)(dgl_device *d, int32_t count, const dgl_sum_command *c);
dgl_status DGL_FOR_ISA(walk)(dgl_device *d, int32_t count, const dgl_walk_command *c);
dgl_status DGL_FOR_ISA(product)(dgl_device *d, int32_t count, const dgl_product_command *c);
dgl_status DGL_FOR_ISA(outer)(dgl_device *d, int32_t count, const dgl_outer_command *c);
dgl_status DGL_FOR_ISA(row)(dgl_device *d, int32_t count, const dgl_row_command *c);
dgl_status DGL_FOR_ISA(random)(dgl_device *d, int32_t count, const dgl_random_command *c);
dgl_status DGL_FOR_ISA(norm)(dgl_device *d, int32_t count, const dgl_norm_command *c);
dgl_status DGL_FOR_ISA(update)(dgl_device *d, int32_t count, const dgl_update_command *c);

#endif
