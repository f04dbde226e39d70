/* The CPU device. */
#ifndef DGL_CPU_CPU_H
#define DGL_CPU_CPU_H

#include "device/device.h"

/* Starts with the best instruction set of this machine and as many threads as it may use. NULL on failure. */
dgl_device *dgl_cpu_open(dgl_env *env);

/* 0 asks for as many as affinity and the cgroup's quota allow. */
dgl_status dgl_cpu_set_threads(dgl_device *cpu, int threads);
int dgl_cpu_threads(const dgl_device *cpu);

/* Says how many processes work on the same cores. Unless the number of threads was given, this one takes its share. */
void dgl_cpu_share_cores(dgl_device *cpu, int processes);

/* The i-th instruction set that this machine can run, best first ("avx512", "avx2", "baseline"); NULL past the last. */
const char *dgl_cpu_instruction_sets(int i);
dgl_status dgl_cpu_set_instruction_set(dgl_device *cpu, const char *name);
const char *dgl_cpu_instruction_set(const dgl_device *cpu);

#endif
