#include "ops/op.h"

const dgl_op dgl_algebra_ops[] = {{0}};
