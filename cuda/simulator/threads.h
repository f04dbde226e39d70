/* A grid of GPU threads on the host, for testing device code where there is no GPU. */
#ifndef DGL_CUDA_SIMULATOR_THREADS_H
#define DGL_CUDA_SIMULATOR_THREADS_H

#include "grid.h"

enum { DGL_SIMULATED_BLOCKS = 3 };

typedef struct dgl_grid dgl_grid;

dgl_grid *dgl_grid_new(void);
void dgl_grid_free(dgl_grid *grid);

/* Runs the kernel on every thread of some blocks. False if they wait for one another for ever. */
bool dgl_grid_run(dgl_grid *grid, int32_t blocks, void (*kernel)(const void *), const void *argument);

#endif
