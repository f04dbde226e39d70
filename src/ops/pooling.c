#include "ops/op.h"

const dgl_op dgl_pooling_ops[] = {{0}};
