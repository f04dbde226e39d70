#include "ops/op.h"

const dgl_op dgl_convolution_ops[] = {{0}};
