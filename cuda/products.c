/* The product and outer commands. Small products are tiles of the walker, and large ones go to cuBLAS. */
#include "state.h"

#include <math.h>

/* Either command: its matrices, and the spans whose items they take in turn. */
typedef struct {
  bool outer, transposed, add;
  const dgl_matrix *matrix;
  int32_t matrices, count;
  dgl_span x, y, addend; /* of an outer product: v and u, with no addend */
} products;

static dgl_gemm describe(const products *p, const dgl_matrix *m, int32_t first) {
  dgl_span matrix = dgl_strided(m->values, m->step), x = dgl_from_item(p->x, first), y = dgl_from_item(p->y, first);
  if (p->outer)
    return (dgl_gemm){m->rows, m->count, m->columns, false, true, 0, y, x, matrix, p->add ? matrix : (dgl_span){0}};
  return (dgl_gemm){p->transposed ? m->columns : m->rows,
                    p->transposed ? m->rows : m->columns,
                    m->count,
                    p->transposed,
                    false,
                    0,
                    matrix,
                    x,
                    y,
                    dgl_from_item(p->addend, first)};
}

static dgl_status multiply_in_tiles(dgl_queue *q, products p, int32_t tile) {
  int32_t most_rows = 0, most_columns = 0;
  dgl_region matrices = {UINTPTR_MAX, 0, p.outer};
  for (const dgl_matrix *m = p.matrix; m < p.matrix + p.matrices; m++) {
    most_rows = DGL_MAX(most_rows, m->rows);
    most_columns = DGL_MAX(most_columns, m->columns);
    matrices.start = DGL_MIN(matrices.start, (uintptr_t)m->values);
    matrices.end = DGL_MAX(matrices.end, (uintptr_t)(m->values + (ptrdiff_t)(m->columns - 1) * m->step + m->rows));
  }
  size_t count = (size_t)p.count;
  size_t room = dgl_room((size_t)p.matrices, sizeof(dgl_gemm)) + dgl_span_room(&p.x, count) +
                dgl_span_room(&p.y, count) + dgl_span_room(&p.addend, count);
  dgl_task *t;
  DGL_TRY(dgl_queue_open(q, DGL_TASK_PRODUCT, p.count, sizeof *t, room, &t));
  int32_t x_size = p.transposed ? most_rows : most_columns, y_size = p.transposed ? most_columns : most_rows;
  dgl_queue_touch(q, matrices);
  dgl_queue_span(q, &p.x, p.count, 0, x_size, false);
  dgl_queue_span(q, &p.y, p.count, 0, y_size, !p.outer);
  dgl_queue_span(q, &p.addend, p.count, 0, y_size, false);

  dgl_gemm *list = dgl_queue_take(q, (size_t)p.matrices * sizeof *list);
  int64_t tiles = 0;
  for (int32_t i = 0, first = 0; i < p.matrices; first += p.matrix[i++].count) {
    list[i] = describe(&p, &p.matrix[i], first);
    list[i].first_tile = tiles;
    tiles += dgl_jobs(list[i].rows, tile) * dgl_jobs(list[i].columns, tile);
  }
  t->width = tile;
  t->as.gemms.count = p.matrices;
  t->as.gemms.first = list[0];
  t->as.gemms.list = dgl_queue_mirror(q, list);
  return dgl_queue_close(q, tiles);
}

/* ---- cuBLAS ---- */

typedef struct {
  dgl_span items;
  int32_t count, size;
} operand;

static bool lies_evenly(operand o) { return !o.items.table && (o.count == 1 || o.items.step >= o.size); }

/* Each stays aligned as tensor cores like. */
static size_t workspace_for(operand o) {
  return lies_evenly(o) ? 0 : ((size_t)o.count * (size_t)o.size + 63) & ~(size_t)63;
}

/* The operand where it lies, or the next part of the workspace. */
static dgl_span even_place(operand o, float **workspace) {
  if (lies_evenly(o)) return dgl_strided(o.items.base, DGL_MAX(o.items.step, o.size));
  dgl_span place = dgl_strided(*workspace, o.size);
  *workspace += workspace_for(o);
  return place;
}

/* Copies an operand's items, unless they are already there. */
static dgl_status move(dgl_device *d, operand o, dgl_span from, dgl_span to) {
  if (from.base == to.base && from.table == to.table && from.offset == to.offset &&
      (o.count == 1 || from.step == to.step))
    return DGL_OK;
  return dgl_gpu_copy(d, o.count, &(dgl_sum_command){.size = o.size, .x = from, .y = to});
}

static dgl_status reserve_workspace(dgl_gpu *gpu, size_t floats) {
  if (floats <= gpu->workspace_floats) return DGL_OK;
  dgl_device_release(&gpu->device, gpu->workspace);
  gpu->workspace_floats = 0;
  gpu->workspace = dgl_device_floats(&gpu->device, floats + floats / 4);
  if (!gpu->workspace) return DGL_ENOMEM;
  gpu->workspace_floats = floats + floats / 4;
  return DGL_OK;
}

static dgl_status multiply_in_library(dgl_gpu *gpu, dgl_gemm g) {
  dgl_device *d = &gpu->device;
  operand a = {g.a, g.a_by_rows ? g.rows : g.depth, g.a_by_rows ? g.depth : g.rows};
  operand x = {g.x, g.x_by_rows ? g.depth : g.columns, g.x_by_rows ? g.columns : g.depth};
  operand y = {g.y, g.columns, g.rows};
  DGL_TRY(reserve_workspace(gpu, workspace_for(a) + workspace_for(x) + workspace_for(y)));
  float *next = gpu->workspace;
  dgl_span even_a = even_place(a, &next), even_x = even_place(x, &next), even_y = even_place(y, &next);
  bool add = dgl_span_exists(&g.addend);
  DGL_TRY(move(d, a, g.a, even_a));
  DGL_TRY(move(d, x, g.x, even_x));
  if (add) DGL_TRY(move(d, y, g.addend, even_y));
  DGL_TRY(dgl_queue_launch(&gpu->queue));
  DGL_TRY(dgl_driver_multiply(gpu->queue.driver,
                              &(dgl_library_product){g.rows, g.depth, g.columns, g.a_by_rows, g.x_by_rows, add,
                                                     even_a.base, even_x.base, even_y.base, even_a.step, even_x.step,
                                                     even_y.step, d->precision}));
  return move(d, y, even_y, g.y);
}

/* ---- The choice, by estimates in microseconds ---- */

static double time_in_tiles(const dgl_queue *q, const products *p, int32_t tile) {
  const double start = 0.5, each_step = tile * (4e-5 + tile * 7.5e-6);
  double all = 0, longest = 0;
  for (const dgl_matrix *m = p->matrix; m < p->matrix + p->matrices; m++) {
    dgl_gemm g = describe(p, m, 0);
    double one = start + g.depth * each_step;
    all += one * (double)(dgl_jobs(g.rows, tile) * dgl_jobs(g.columns, tile));
    longest = fmax(longest, one);
  }
  return longest * ceil(all / q->limits.multiprocessors / longest);
}

static double time_in_library(const dgl_gpu *gpu, const products *p) {
  const dgl_driver_limits *limits = &gpu->queue.limits;
  double multiplications = (gpu->device.precision == DGL_FLOAT32 ? 180e3 : 700e3) * limits->multiprocessors;
  double floats = 1.5e3 * limits->multiprocessors, time = 0; /* both in a microsecond */
  for (const dgl_matrix *m = p->matrix; m < p->matrix + p->matrices; m++) {
    double x_size = p->transposed ? m->rows : m->columns, y_size = p->transposed ? m->columns : m->rows;
    double moved = (p->x.table ? x_size : 0) + ((p->y.table != NULL) + dgl_span_exists(&p->addend)) * y_size;
    time += limits->launch + m->count * (x_size * y_size / multiplications + moved / floats);
  }
  return time;
}

static dgl_status multiply(dgl_gpu *gpu, products p) {
  double least = time_in_library(gpu, &p);
  int32_t best = 0;
  for (int32_t tile = DGL_SMALLEST_TILE; tile <= DGL_LARGEST_TILE; tile *= 2) {
    double time = time_in_tiles(&gpu->queue, &p, tile);
    if (time < least) best = tile;
    least = fmin(least, time);
  }
  if (best) return multiply_in_tiles(&gpu->queue, p, best);
  for (int32_t i = 0, first = 0; i < p.matrices; first += p.matrix[i++].count)
    DGL_TRY(multiply_in_library(gpu, describe(&p, &p.matrix[i], first)));
  return DGL_OK;
}

dgl_status dgl_gpu_product(dgl_device *d, int32_t count, const dgl_product_command *c) {
  return multiply((dgl_gpu *)d,
                  (products){false, c->transposed, false, c->matrix, c->matrices, count, c->x, c->y, c->addend});
}

dgl_status dgl_gpu_outer(dgl_device *d, int32_t count, const dgl_outer_command *c) {
  return multiply((dgl_gpu *)d, (products){true, false, c->add, c->matrix, c->matrices, count, c->v, c->u});
}
