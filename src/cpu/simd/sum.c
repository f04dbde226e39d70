/* The sum command. */
#include "cpu/simd/kernels.h"
#include "cpu/simd/lines.h"

enum {
  WIDTH = 1024,    /* elements summed at a time, so that their partial sums stay in L1 */
  GROUP = 8,       /* terms read side by side, which is about as many streams as a prefetcher follows */
  SHORT_RUN = 256, /* terms added up as floats */
};

INLINE vec sum_at(const float *const *terms, int count, ptrdiff_t at, int n) {
  vec total = load_lanes(terms[0] + at, n);
  for (int t = 1; t < count; t++) total += load_lanes(terms[t] + at, n);
  return total;
}

/* y = start + the items first..end-1 of x, of which there is at least one. `start` may be NULL. */
static void sum_floats(float *y, const float *start, const dgl_span *x, int32_t first, int32_t end, int32_t from,
                       int32_t width) {
  _Alignas(vec) float partial[WIDTH];
  do {
    const float *terms[GROUP + 1] = {start};
    int count = start != NULL;
    for (int t = 0; t < GROUP && first < end; t++) terms[count++] = dgl_item(x, first++) + from;
    float *to = first == end ? y : partial;
    EACH_VECTOR(at, n, 0, width, store_lanes(to + at, sum_at(terms, count, at, n), n));
    start = partial;
  } while (first < end);
}

static void sum_doubles(float *y, bool add, const dgl_span *x, int32_t first, int32_t end, int32_t from,
                        int32_t width) {
  _Alignas(vec) float partial[WIDTH];
  double total[WIDTH];
  for (int32_t e = 0; e < width; e++) total[e] = add ? y[e] : 0;
  for (int32_t run; first < end; first += run) {
    run = DGL_MIN(end - first, SHORT_RUN);
    sum_floats(partial, NULL, x, first, first + run, from, width);
    for (int32_t e = 0; e < width; e++) total[e] += partial[e];
  }
  for (int32_t e = 0; e < width; e++) y[e] = (float)total[e];
}

/* Losses are summed this way, by the thousand. */
static void sum_scalars(const void *command, dgl_patch patch) {
  const dgl_sum_command *c = command;
  for (int32_t i = patch.first; i < patch.end; i++) {
    float *y = dgl_item(&c->y, i);
    double total = c->add ? *y : 0;
    for (int32_t t = c->first[i]; t < c->first[i + 1]; t++) total += *dgl_item(&c->x, t);
    *y = (float)total;
  }
}

static void sum_runs(const void *command, dgl_patch patch) {
  const dgl_sum_command *c = command;
  for (int32_t i = patch.first; i < patch.end; i++) {
    int32_t first = c->first[i], end = c->first[i + 1];
    for (int32_t from = patch.from, width; from < patch.to; from += width) {
      width = DGL_MIN(patch.to - from, WIDTH);
      float *y = dgl_item(&c->y, i) + from;
      if (end - first > SHORT_RUN)
        sum_doubles(y, c->add, &c->x, first, end, from, width);
      else if (end - first > 1)
        sum_floats(y, c->add ? y : NULL, &c->x, first, end, from, width);
      else if (end > first)
        put_line(y, dgl_item(&c->x, first) + from, width, c->add);
      else if (!c->add)
        memset(y, 0, (size_t)width * sizeof *y);
    }
  }
}

static void put_items(const void *command, dgl_patch patch) {
  const dgl_sum_command c = *(const dgl_sum_command *)command; /* no store can change a copy */
  ptrdiff_t width = patch.to - patch.from;
  for (int32_t i = patch.first; i < patch.end; i++) {
    prefetch_item(&c.x, i, patch);
    float *y = dgl_item(&c.y, i) + patch.from;
    const float *x = dgl_item(&c.x, i) + patch.from;
    if (width == 1)
      *y = c.add ? *y + *x : *x;
    else
      put_line(y, x, width, c.add);
  }
}

static void clear_items(const void *command, dgl_patch patch) {
  const dgl_sum_command *c = command;
  for (int32_t i = patch.first; i < patch.end; i++)
    memset(dgl_item(&c->y, i) + patch.from, 0, (size_t)(patch.to - patch.from) * sizeof(float));
}

dgl_status DGL_FOR_ISA(sum)(dgl_device *d, int32_t count, const dgl_sum_command *c) {
  int64_t terms = c->first ? c->first[count] - c->first[0] : count;
  dgl_work work = {(terms + count) * (2 + c->size / 16), (terms + count) * c->size / 2};
  if (c->first) return dgl_spread(d, count, c->size, work, c->size == 1 ? sum_scalars : sum_runs, c);
  if (dgl_span_exists(&c->x)) return dgl_spread(d, count, c->size, work, put_items, c);
  return c->add ? DGL_OK : dgl_spread(d, count, c->size, work, clear_items, c);
}
