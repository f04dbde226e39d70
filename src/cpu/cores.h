/* How many threads this process can keep running. */
#ifndef DGL_CPU_CORES_H
#define DGL_CPU_CORES_H

/* The processors of its affinity mask, or fewer under a cgroup's quota. At least 1. */
int dgl_usable_cores(void);

#endif
