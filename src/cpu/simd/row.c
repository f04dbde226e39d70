/* The row command: a loop over the items for each kernel of rows.def. */
#include "cpu/simd/kernels.h"
#include "cpu/simd/vector.h"

#define DGL_LANES LANES /* for row.h */
#include "device/rows.h"

#define DGL_ROW(name)                                                                                                  \
  static void name##_rows(const void *command, dgl_patch patch) {                                                      \
    const dgl_row_command c = *(const dgl_row_command *)command; /* no store can change a copy */                      \
    for (int32_t i = patch.first; i < patch.end; i++) {                                                                \
      dgl_row r = dgl_row_of(&c, i);                                                                                   \
      dgl_row_##name(&r);                                                                                              \
    }                                                                                                                  \
  }
#include "device/rows.def"

static dgl_patch_task *const kernels[] = {
#define DGL_ROW(name) name##_rows,
#include "device/rows.def"
};

dgl_status DGL_FOR_ISA(row)(dgl_device *d, int32_t count, const dgl_row_command *c) {
  return dgl_spread(d, count, 1, (dgl_work){count * (40 + c->work * 8 / LANES), count * c->work}, kernels[c->kernel],
                    c);
}
