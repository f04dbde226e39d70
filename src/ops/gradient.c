#include "ops/op.h"

const dgl_op dgl_gradient_ops[] = {{0}};
