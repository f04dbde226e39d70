#include "ops/op.h"

const dgl_op dgl_distance_ops[] = {{0}};
