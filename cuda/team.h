/* The teams that run row kernels (device/row.h): a warp for a short item, a block for a long one. */
#ifndef DGL_CUDA_TEAM_H
#define DGL_CUDA_TEAM_H

#include "grid.h"

#define DGL_TEAMS

typedef enum { DGL_TOTAL, DGL_MOST, DGL_LEAST } dgl_reduction;

DGL_SHARED int32_t dgl_team_size(void) { return dgl_shared()->team_size; }
DGL_SHARED int32_t dgl_team_rank(void) { return dgl_thread() & (dgl_team_size() - 1); }
DGL_SHARED bool dgl_team_leads(void) { return dgl_team_rank() == 0; }

DGL_SHARED void dgl_team_sync(void) {
  if (dgl_team_size() == DGL_WARP)
    dgl_warp_sync();
  else
    dgl_block_sync();
}

/* Symmetric in a and b, so that every member ends with the same result. A NaN wins. */
DGL_SHARED double dgl_combine(double a, double b, dgl_reduction how) {
  if (how == DGL_TOTAL || a != a || b != b) return a + b;
  return (how == DGL_MOST) == (a > b) ? a : b;
}

/* A double holds any float or int32_t. Members also wait for one another here. */
DGL_SHARED double dgl_team_reduce(double value, dgl_reduction how) {
  for (int32_t bits = DGL_WARP / 2; bits > 0; bits /= 2)
    value = dgl_combine(value, dgl_warp_exchange(value, bits), how);
  dgl_team_sync();
  if (dgl_team_size() == DGL_WARP) return value;
  double *of_warp = dgl_shared()->sums;
  if (dgl_thread() % DGL_WARP == 0) of_warp[dgl_thread() / DGL_WARP] = value;
  dgl_block_sync();
  value = of_warp[0];
  for (int32_t warp = 1; warp < DGL_THREADS / DGL_WARP; warp++) value = dgl_combine(value, of_warp[warp], how);
  return value;
}

/* How many of n iterations are this member's. */
DGL_SHARED int32_t dgl_my_turns(int32_t n) {
  int32_t after = n - 1 - dgl_team_rank();
  return after < 0 ? 0 : (dgl_team_size() == DGL_WARP ? after / DGL_WARP : after / DGL_THREADS) + 1;
}

#define dgl_team_sum(total) ((__typeof__(total))dgl_team_reduce(total, DGL_TOTAL))
#define dgl_team_max(most) ((__typeof__(most))dgl_team_reduce(most, DGL_MOST))
#define dgl_team_min(least) ((__typeof__(least))dgl_team_reduce(least, DGL_LEAST))

/* Counted loops, so that those which only read can be unrolled with their loads first. */
#define DGL_TURNS(i, n)                                                                                                \
  for (int32_t i = dgl_team_rank(), i##_step = dgl_team_size(), i##_left = dgl_my_turns(n); i##_left > 0;              \
       i##_left--, i = (int32_t)((uint32_t)i + (uint32_t)i##_step))
#define DGL_EACH(i, n) DGL_ROLLED DGL_TURNS(i, n)
#define DGL_EACH_SUM(i, n, total) DGL_PARTLY_UNROLLED DGL_TURNS(i, n)
#define DGL_EACH_MAX(i, n, most) DGL_PARTLY_UNROLLED DGL_TURNS(i, n)
#define DGL_EACH_MIN(i, n, least) DGL_PARTLY_UNROLLED DGL_TURNS(i, n)

#endif
