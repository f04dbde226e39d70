#include "ops/op.h"

const dgl_op dgl_sequence_ops[] = {{0}};
