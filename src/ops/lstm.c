#include "ops/op.h"

const dgl_op dgl_lstm_ops[] = {{0}};
