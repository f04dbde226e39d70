/* The inside of the CPU device, shared with the kernels under simd/. */
#ifndef DGL_CPU_STATE_H
#define DGL_CPU_STATE_H

#include "cpu/pool.h"
#include "device/device.h"

typedef struct {
  dgl_device device;
  dgl_pool pool;
  int asked_threads, processes; /* what the number of threads follows from */
  const char *instruction_set;
  bool has_bf16;      /* its dot products */
  int depth;          /* of begin and end */
  uint64_t host_mode; /* the floating-point mode that the outermost end restores */
  DGL_ARRAY(float) scratch;
} dgl_cpu;

static inline dgl_cpu *dgl_cpu_of(dgl_device *d) { return (dgl_cpu *)d; }

/* Each points the device's commands at the kernels built for one instruction set. */
void dgl_install_baseline(dgl_device *d);
void dgl_install_avx2(dgl_device *d);
void dgl_install_avx512(dgl_device *d);
void dgl_install_emulated(dgl_device *d);

#endif
