/* First values for parameters. One that fails may leave some of the values written. */
#ifndef DGL_TRAIN_INITIALIZERS_H
#define DGL_TRAIN_INITIALIZERS_H

#include "graph/parameter.h"

dgl_status dgl_init_glorot(dgl_parameter *p, double gain);
dgl_status dgl_init_normal(dgl_parameter *p, double mean, double variance);
dgl_status dgl_init_uniform(dgl_parameter *p, double low, double high);
dgl_status dgl_init_constant(dgl_parameter *p, double value);
dgl_status dgl_init_identity(dgl_parameter *p);
dgl_status dgl_init_saxe(dgl_parameter *p, double gain);

/* Finite numbers separated by white space, first index fastest. */
dgl_status dgl_init_from_file(dgl_parameter *p, const char *path);

#endif
