#include "ops/op.h"

const dgl_op dgl_attention_ops[] = {{0}};
