/* The definitions of the row kernels that rows.def lists. */
#ifndef DGL_DEVICE_ROWS_H
#define DGL_DEVICE_ROWS_H

#include "device/rows.def"

#endif
