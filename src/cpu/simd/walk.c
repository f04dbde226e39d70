/* The walk command. Its dimensions are first sorted and merged, which leaves most walks as a few long lines. */
#include <stdlib.h>

#include "cpu/simd/kernels.h"
#include "cpu/simd/lines.h"

enum {
  LINE = 2048,        /* elements of y in a unit of work */
  SUMS = 1024,        /* the same when summing */
  THIN = 8,           /* a shorter line of y is quicker to visit crosswise */
  SQUARE = 32,        /* the side of a block that is transposed */
  LONG_SUM = 1 << 17, /* terms that are worth sharing out even for one element of y */
};

typedef struct {
  ptrdiff_t size, x, y; /* and the two strides */
} axis;

/* Nested loops, innermost first. */
typedef struct {
  int rank;
  axis axes[DGL_WALK_RANK + 2];
  int64_t size;
} nest;

typedef struct {
  ptrdiff_t index[DGL_WALK_RANK + 2], x, y;
} position;

/* A unit of work is a block of `along` and `across`, at one position of `outer` in one item. */
typedef struct {
  const dgl_walk_command *c;
  dgl_device *device;
  bool sharing; /* set if it is the sums that are shared among threads, and not the units */
  axis along;   /* where y is densest */
  axis across;  /* where x is contiguous if `turning`; else the next of y's if `along` is short, or of size 1 */
  bool turning;
  axis run;                 /* the summed axis where x is densest */
  nest summed;              /* the other summed axes */
  nest outer;               /* the blocks of `along`, those of `across`, and the other axes of y */
  ptrdiff_t block, breadth; /* of `along` and `across` in a unit */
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
static void find_axes(nest *n, const dgl_walk_command *c, bool summed, axis items) {
  n->rank = 0;
  if (items.size > 1) insert_sorted(n, items);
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
    _Pragma("GCC unroll 4") for (ptrdiff_t i = 0; i < a.size; i++) y[i * a.y] = x[i * a.x];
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

static void put_block(const walk *w, float *y, const float *x, ptrdiff_t length, ptrdiff_t breadth) {
  axis inner = {length, w->along.x, w->along.y}, outer = {breadth, w->across.x, w->across.y};
  if (length < THIN && breadth > length) {
    inner = outer;
    outer = (axis){length, w->along.x, w->along.y};
  }
  for (ptrdiff_t i = 0; i < outer.size; i++) put_scaled(w->c, y + i * outer.y, x + i * outer.x, inner);
}

static double sum_contiguous(const void *line, int64_t from, int64_t to) {
  double total = 0;
  for (; from < to; from += FLOAT_RUN)
    total += sum_of_run((const float *)line + from, DGL_MIN(to - from, FLOAT_RUN), 0);
  return total;
}

INLINE double sum_of_four(const float *x, ptrdiff_t s) { return ((double)x[0] + x[s]) + ((double)x[2 * s] + x[3 * s]); }

/* Eight terms at a time spare the totals most of their traffic, and most of their waiting for one another. */
INLINE void add_across(double *restrict totals, const float *x, ptrdiff_t length, ptrdiff_t step, axis run) {
  ptrdiff_t t = 0, s = run.x;
  for (; t + 8 <= run.size; t += 8, x += 8 * s)
    for (ptrdiff_t i = 0; i < length; i++)
      totals[i] += sum_of_four(x + i * step, s) + sum_of_four(x + i * step + 4 * s, s);
  for (; t + 4 <= run.size; t += 4, x += 4 * s)
    for (ptrdiff_t i = 0; i < length; i++) totals[i] += sum_of_four(x + i * step, s);
  for (; t + 2 <= run.size; t += 2, x += 2 * s)
    for (ptrdiff_t i = 0; i < length; i++) totals[i] += (double)x[i * step] + x[i * step + s];
  for (ptrdiff_t i = 0; i < length && t < run.size; i++) totals[i] += x[i * step];
}

/* Adds to `totals` the runs of `length` neighbours in y, with the vectors lying whichever way x is contiguous. The
 * order of a sum depends only on its run, and so not on how the items lie. */
INLINE void add_runs(const walk *w, double *totals, const float *x, ptrdiff_t length) {
  axis run = w->run;
  ptrdiff_t step = w->along.x;
  if (run.x == 1 && run.size >= 16) {
    for (ptrdiff_t i = 0; i < length; i++, x += step)
      totals[i] += w->sharing ? dgl_spread_sum(w->device, run.size, sum_contiguous, x) : sum_contiguous(x, 0, run.size);
  } else if (step == 1) {
    add_across(totals, x, length, 1, run);
  } else {
    add_across(totals, x, length, step, run);
  }
}

static void put_sums(const walk *w, float *y, const float *x, ptrdiff_t length) {
  double totals[SUMS], scale = w->c->scale;
  bool add = w->c->add;
  for (ptrdiff_t i = 0; i < length; i++) totals[i] = 0;
  position p = {0};
  do add_runs(w, totals, x + p.x, length);
  while (advance(&w->summed, &p));
  for (ptrdiff_t i = 0, step = w->along.y; i < length; i++, y += step) *y = (float)(scale * totals[i] + (add ? *y : 0));
}

static void run_units(const void *job, int part, int parts) {
  const walk *w = job;
  int64_t unit = dgl_part_start(w->units, 1, part, parts), end = dgl_part_start(w->units, 1, part + 1, parts);
  position p = {0};
  seek(&w->outer, &p, unit % w->outer.size);
  for (int64_t item = unit / w->outer.size; unit < end; unit++) {
    float *x = dgl_item(&w->c->x, item) + p.x, *y = dgl_item(&w->c->y, item) + p.y;
    ptrdiff_t length = DGL_MIN(w->along.size - p.index[0] * w->block, w->block);
    ptrdiff_t breadth = w->across.size > 1 ? DGL_MIN(w->across.size - p.index[1] * w->breadth, w->breadth) : 1;
    if (w->run.size > 1)
      put_sums(w, y, x, length);
    else if (w->turning)
      put_transposed(w, y, x, length, breadth);
    else
      put_block(w, y, x, length, breadth);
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

/* Evenly spaced items are one more axis, which may then be the long one. */
static axis items_as_axis(int32_t count, const dgl_walk_command *c) {
  int64_t elements = count;
  for (int i = 0; i < c->rank && elements <= INT32_MAX; i++) elements *= c->dim[i];
  return c->x.table || c->y.table || elements > INT32_MAX ? single : (axis){count, c->x.step, c->y.step};
}

/* Takes `across` from the other axes of y, if there is a use for it. */
static void choose_copying_unit(walk *w, nest *kept) {
  for (int i = 0; i < kept->rank && labs(w->along.x) > 1 && w->along.size >= THIN; i++) {
    if (kept->axes[i].x != 1 || kept->axes[i].size < 4) continue;
    w->across = take(kept, i);
    w->turning = true;
    w->block = w->breadth = SQUARE;
    return;
  }
  w->block = LINE;
  w->breadth = LINE / w->along.size;
  if (w->breadth > 1) w->across = take(kept, 0);
}

/* Long sums along x gain nothing from a long block, and short ones share out better. Other sums must stay in L1. */
static ptrdiff_t summing_block(const walk *w) {
  if (w->along.x == 1) return SUMS;
  return w->run.x == 1 && w->run.size >= 256 ? 4 : 256;
}

dgl_status DGL_FOR_ISA(walk)(dgl_device *d, int32_t count, const dgl_walk_command *c) {
  walk w;
  nest kept;
  axis items = items_as_axis(count, c);
  count /= (int32_t)items.size;
  find_axes(&kept, c, false, items);
  find_axes(&w.summed, c, true, single);
  int64_t results = count * kept.size, elements = results * w.summed.size;
  w.c = c;
  w.device = d;
  w.run = take(&w.summed, 0);
  w.along = take(&kept, 0);
  if (w.run.size == 1 && kept.rank == 0)
    return dgl_spread(d, count, (int32_t)w.along.size, (dgl_work){elements / LANES + count * 4L, elements}, run_lines,
                      &w);

  w.across = single;
  w.turning = false;
  if (w.run.size == 1)
    choose_copying_unit(&w, &kept);
  else
    w.block = summing_block(&w);
  w.outer.rank = 0;
  w.outer.size = 1;
  append(&w.outer, in_blocks(w.along, w.block));
  if (w.across.size > 1) append(&w.outer, in_blocks(w.across, w.breadth));
  for (int i = 0; i < kept.rank; i++) append(&w.outer, kept.axes[i]);
  w.units = count * w.outer.size;

  w.sharing = w.run.x == 1 && w.run.size >= LONG_SUM;
  dgl_pool *pool = &dgl_cpu_of(d)->pool;
  int parts = w.sharing ? 1 : dgl_pool_parts(pool, (dgl_work){elements / 4 + w.units * 10, elements});
  dgl_pool_run(pool, (int)DGL_MIN(parts, w.units), run_units, &w);
  return DGL_OK;
}
