/* The walk command. Its dimensions are first sorted and merged, which leaves most walks as a few long lines. */
#include <stdlib.h>

#include "cpu/simd/kernels.h"
#include "cpu/simd/lines.h"

enum {
  LINE = 2048,        /* elements of y in a unit of work */
  SUMS = 256,         /* the same when summing */
  SQUARE = 32,        /* the side of a block that is transposed */
  LONG_SUM = 1 << 17, /* terms that are worth sharing out even for one element of y */
};

typedef struct {
  ptrdiff_t size, x, y; /* and the two strides */
} axis;

/* Nested loops, innermost first. */
typedef struct {
  int rank;
  axis axes[DGL_WALK_RANK + 1];
  int64_t size;
} nest;

typedef struct {
  ptrdiff_t index[DGL_WALK_RANK + 1], x, y;
} position;

/* A unit of work is a block of `along` and `across`, at one position of `outer` in one item. */
typedef struct {
  const dgl_walk_command *c;
  dgl_device *device;
  bool sharing; /* set if it is the sums that are shared among threads, and not the units */
  axis along;   /* where y is densest */
  axis across;  /* where x is contiguous, if that is elsewhere and nothing is summed; else of size 1 */
  axis run;     /* the summed axis where x is densest */
  nest summed;  /* the other summed axes */
  nest outer;   /* the blocks of `along`, those of `across`, and the other axes of y */
  ptrdiff_t block;
  int64_t units;
} walk;

static const axis single = {1, 0, 0};

static void insert_sorted(nest *n, axis a) {
  int i = n->rank++;
  for (; i > 0 && (a.y ? labs(n->axes[i - 1].y) > labs(a.y) : labs(n->axes[i - 1].x) > labs(a.x)); i--)
    n->axes[i] = n->axes[i - 1];
  n->axes[i] = a;
}

static void append(nest *n, axis a) {
  n->axes[n->rank++] = a;
  n->size *= a.size;
}

static axis take(nest *n, int i) {
  if (i >= n->rank) return single;
  axis a = n->axes[i];
  for (int j = 1; j < n->rank; j++)
    if (j > i) n->axes[j - 1] = n->axes[j];
  n->rank--;
  n->size /= a.size;
  return a;
}

/* The axes that y keeps, or those that are summed, with neighbours joined where their strides allow. */
static void find_axes(nest *n, const dgl_walk_command *c, bool summed) {
  n->rank = 0;
  for (int i = 0; i < c->rank; i++)
    if (c->dim[i] > 1 && (c->y_stride[i] == 0) == summed)
      insert_sorted(n, (axis){c->dim[i], c->x_stride[i], c->y_stride[i]});
  int found = n->rank;
  n->rank = 0;
  n->size = 1;
  for (int i = 0; i < found; i++) {
    axis a = n->axes[i], *last = n->rank ? &n->axes[n->rank - 1] : NULL;
    if (last && a.x == last->x * last->size && a.y == last->y * last->size) {
      last->size *= a.size;
      n->size *= a.size;
    } else {
      append(n, a);
    }
  }
}

INLINE void seek(const nest *n, position *p, int64_t number) {
  p->x = p->y = 0;
  for (int i = 0; i < n->rank; i++) {
    p->index[i] = number ? number % n->axes[i].size : 0;
    if (number) number /= n->axes[i].size;
    p->x += p->index[i] * n->axes[i].x;
    p->y += p->index[i] * n->axes[i].y;
  }
}

/* False when it has come round to the start. */
INLINE bool advance(const nest *n, position *p) {
  for (int i = 0; i < n->rank; i++) {
    const axis *a = &n->axes[i];
    ptrdiff_t move = p->index[i] + 1 < a->size ? 1 : -p->index[i];
    p->index[i] += move;
    p->x += move * a->x;
    p->y += move * a->y;
    if (move == 1) return true;
  }
  return false;
}

INLINE void put_lanes(float *y, vec v, int n, bool add) { store_lanes(y, add ? load_lanes(y, n) + v : v, n); }

/* y (+)= scale * x along one axis. */
INLINE void put_scaled(const dgl_walk_command *c, float *y, const float *x, axis a) {
  float scale = c->scale;
  bool add = c->add;
  bool copy = scale == 1 && !add; /* multiplying would flush denormals */
  if (copy && a.y == 1 && a.x == 1) {
    EACH_VECTOR(i, n, 0, a.size, put_lanes(y + i, load_lanes(x + i, n), n, false));
  } else if (a.y == 1 && a.x == 1) {
    EACH_VECTOR(i, n, 0, a.size, put_lanes(y + i, scale * load_lanes(x + i, n), n, add));
  } else if (a.y == 1 && a.x == 0) {
    vec repeated = splat(scale * *x);
    EACH_VECTOR(i, n, 0, a.size, put_lanes(y + i, repeated, n, add));
  } else if (copy) {
    for (ptrdiff_t i = 0; i < a.size; i++) y[i * a.y] = x[i * a.x];
  } else {
    for (ptrdiff_t i = 0; i < a.size; i++) y[i * a.y] = add ? y[i * a.y] + scale * x[i * a.x] : scale * x[i * a.x];
  }
}

static void put_transposed(const walk *w, float *y, float *x, ptrdiff_t length, ptrdiff_t breadth) {
  _Alignas(vec) float square[SQUARE * SQUARE];
  dgl_span lines = dgl_strided(x, (int32_t)w->along.x);
  DGL_FOR_ISA(transpose)(square, SQUARE, &lines, 0, (int32_t)length, 0, (int32_t)breadth);
  for (ptrdiff_t i = 0; i < breadth; i++)
    put_scaled(w->c, y + i * w->across.y, square + i * SQUARE, (axis){length, 1, w->along.y});
}

static double sum_contiguous(const void *line, int64_t from, int64_t to) {
  double total = 0;
  for (; from < to; from += FLOAT_RUN)
    total += sum_of_run((const float *)line + from, DGL_MIN(to - from, FLOAT_RUN), 0);
  return total;
}

/* Adds to `totals` the runs of `length` neighbours in y, with the vectors lying whichever way x is contiguous. */
INLINE void add_runs(const walk *w, double *totals, const float *x, ptrdiff_t length) {
  axis run = w->run;
  ptrdiff_t step = w->along.x;
  if (run.x == 1 && run.size >= 16) {
    for (ptrdiff_t i = 0; i < length; i++, x += step)
      totals[i] += w->sharing ? dgl_spread_sum(w->device, run.size, sum_contiguous, x) : sum_contiguous(x, 0, run.size);
  } else if (step == 1 && length >= 4) {
    for (ptrdiff_t t = 0; t < run.size; t++)
      for (ptrdiff_t i = 0; i < length; i++) totals[i] += x[t * run.x + i];
  } else {
    for (ptrdiff_t i = 0; i < length; i++)
      for (ptrdiff_t t = 0; t < run.size; t++) totals[i] += x[t * run.x + i * step];
  }
}

static void put_sums(const walk *w, float *y, const float *x, ptrdiff_t length) {
  double totals[SUMS];
  for (ptrdiff_t i = 0; i < length; i++) totals[i] = 0;
  position p = {0};
  do add_runs(w, totals, x + p.x, length);
  while (advance(&w->summed, &p));
  for (ptrdiff_t i = 0; i < length; i++, y += w->along.y) *y = (float)(w->c->scale * totals[i] + (w->c->add ? *y : 0));
}

static void run_units(const void *job, int part, int parts) {
  const walk *w = job;
  int64_t unit = dgl_part_start(w->units, 1, part, parts), end = dgl_part_start(w->units, 1, part + 1, parts);
  position p = {0};
  seek(&w->outer, &p, unit % w->outer.size);
  for (int64_t item = unit / w->outer.size; unit < end; unit++) {
    float *x = dgl_item(&w->c->x, item) + p.x, *y = dgl_item(&w->c->y, item) + p.y;
    ptrdiff_t length = DGL_MIN(w->along.size - p.index[0] * w->block, w->block);
    if (w->run.size > 1)
      put_sums(w, y, x, length);
    else if (w->across.size > 1)
      put_transposed(w, y, x, length, DGL_MIN(w->across.size - p.index[1] * SQUARE, SQUARE));
    else
      put_scaled(w->c, y, x, (axis){length, w->along.x, w->along.y});
    if (!advance(&w->outer, &p)) item++;
  }
}

/* The commonest walk by far has a single axis and no sum, and needs no bookkeeping. */
static void run_lines(const void *job, dgl_patch patch) {
  const walk *w = job;
  axis a = {patch.to - patch.from, w->along.x, w->along.y};
  for (int32_t i = patch.first; i < patch.end; i++)
    put_scaled(w->c, dgl_item(&w->c->y, i) + patch.from * a.y, dgl_item(&w->c->x, i) + patch.from * a.x, a);
}

static axis in_blocks(axis a, ptrdiff_t block) { return (axis){(a.size - 1) / block + 1, a.x * block, a.y * block}; }

dgl_status DGL_FOR_ISA(walk)(dgl_device *d, int32_t count, const dgl_walk_command *c) {
  walk w;
  nest kept;
  find_axes(&kept, c, false);
  find_axes(&w.summed, c, true);
  int64_t results = count * kept.size, elements = results * w.summed.size;
  w.c = c;
  w.device = d;
  w.run = take(&w.summed, 0);
  w.along = take(&kept, 0);
  if (w.run.size == 1 && kept.rank == 0)
    return dgl_spread(d, count, (int32_t)w.along.size, (dgl_work){elements / LANES + count * 4L, elements}, run_lines,
                      &w);

  w.across = single;
  if (w.run.size == 1 && labs(w.along.x) > 1 && w.along.size >= 4)
    for (int i = 0; i < kept.rank && w.across.size == 1; i++)
      if (kept.axes[i].x == 1 && kept.axes[i].size >= 4) w.across = take(&kept, i);

  /* Sums along x gain nothing from a long block, and short ones share out better. */
  w.block = w.across.size > 1 ? SQUARE : w.run.size == 1 ? LINE : w.run.x == 1 && w.run.size >= SUMS ? 4 : SUMS;
  w.outer.rank = 0;
  w.outer.size = 1;
  append(&w.outer, in_blocks(w.along, w.block));
  if (w.across.size > 1) append(&w.outer, in_blocks(w.across, SQUARE));
  for (int i = 0; i < kept.rank; i++) append(&w.outer, kept.axes[i]);
  w.units = count * w.outer.size;

  w.sharing = w.run.x == 1 && w.run.size >= LONG_SUM;
  dgl_pool *pool = &dgl_cpu_of(d)->pool;
  int parts = w.sharing ? 1 : dgl_pool_parts(pool, (dgl_work){elements / 4 + w.units * 10, elements});
  dgl_pool_run(pool, (int)DGL_MIN(parts, w.units), run_units, &w);
  return DGL_OK;
}
