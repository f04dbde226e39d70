#include "ops/op.h"

const dgl_op dgl_norm_ops[] = {{0}};
