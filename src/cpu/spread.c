#include "cpu/spread.h"

enum { GRAIN = 64, MAX_PIECES = 64, PIECE_TERMS = 16384 };

typedef struct {
  dgl_patch whole;
  bool by_items;
  dgl_patch_task *task;
  const void *job;
} patches;

static void run_patch(const void *job, int part, int parts) {
  const patches *p = job;
  dgl_patch patch = p->whole;
  if (p->by_items) {
    patch.first = (int32_t)dgl_part_start(p->whole.end, 1, part, parts);
    patch.end = (int32_t)dgl_part_start(p->whole.end, 1, part + 1, parts);
  } else {
    patch.from = (int32_t)dgl_part_start(p->whole.to, GRAIN, part, parts);
    patch.to = (int32_t)dgl_part_start(p->whole.to, GRAIN, part + 1, parts);
  }
  p->task(p->job, patch);
}

/* Whole items are cheaper to visit, so they are cut only when they are too few to share out evenly. */
void dgl_spread_parts(dgl_pool *pool, int parts, dgl_patch whole, dgl_patch_task *task, const void *job) {
  int32_t grains = (whole.to - 1) / GRAIN + 1;
  patches p = {whole, whole.end % parts == 0 || whole.end >= DGL_MIN(grains, 8 * parts), task, job};
  dgl_pool_run(pool, DGL_MIN(parts, p.by_items ? whole.end : grains), run_patch, &p);
}

typedef struct {
  int64_t terms;
  int count;
  double *sums;
  dgl_partial_sum *sum;
  const void *job;
} pieces;

static void sum_pieces(const void *job, dgl_patch patch) {
  const pieces *p = job;
  for (int i = patch.first; i < patch.end; i++)
    p->sums[i] =
        p->sum(p->job, dgl_part_start(p->terms, GRAIN, i, p->count), dgl_part_start(p->terms, GRAIN, i + 1, p->count));
}

double dgl_spread_sum(dgl_device *d, int64_t terms, dgl_partial_sum *sum, const void *job) {
  if (terms <= PIECE_TERMS) return sum(job, 0, terms);
  double sums[MAX_PIECES] = {0}, total = 0;
  pieces p = {terms, (int)DGL_MIN(terms / PIECE_TERMS, MAX_PIECES), sums, sum, job};
  dgl_spread(d, p.count, 1, (dgl_work){terms / 6, terms / 2}, sum_pieces, &p);
  for (int i = 0; i < p.count; i++) total += sums[i];
  return total;
}
