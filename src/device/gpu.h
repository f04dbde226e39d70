/* The GPU module, which is loaded when a GPU is first asked for, so that one build runs with and without one. */
#ifndef DGL_DEVICE_GPU_H
#define DGL_DEVICE_GPU_H

#include "device/device.h"

/* Commands name formulas by number, so a module from another build must be refused. */
#define DGL_BUILD_ID                                                                                                   \
  ((uint64_t)DGL_FUNCTION_COUNT << 48 | (uint64_t)DGL_ROW_COUNT << 36 | (uint64_t)DGL_RULE_COUNT << 28 |               \
   sizeof(dgl_row_command) << 16 | sizeof(dgl_device))

/* The module exports one of these as dgl_gpu_entry. GPUs have the system's numbers, from 0. */
typedef struct dgl_gpu_module {
  uint64_t build;
  dgl_status (*count)(dgl_env *env, int *count);
  dgl_status (*free_memory)(dgl_env *env, int number, size_t *bytes);
  dgl_status (*open)(dgl_env *env, int number, dgl_device **opened);
} dgl_gpu_module;

#endif
