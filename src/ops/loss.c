#include "ops/op.h"

const dgl_op dgl_loss_ops[] = {{0}};
