/* What a row kernel is written with.
 *
 * A kernel is `DGL_SHARED void dgl_row_NAME(const dgl_row *r)`, in a file of rows/, which also lists it. One call works
 * on one item and is run by a team: every member runs all the code, and the DGL_EACH loops share their iterations out
 * among the members. So
 *   - the iterations of such a loop must be independent;
 *   - what a loop accumulated is complete only after dgl_team_sum, dgl_team_max or dgl_team_min, which all members
 *     must reach, and a sum must start from 0;
 *   - outside these loops, only the member for which dgl_team_leads() holds may write;
 *   - dgl_team_sync() must come between writing an element and another member's reading it.
 * On the CPU a team is one thread, and the loops run on its vector lanes.
 *
 * Where an iteration has loops of its own, DGL_EACH_APART shares out the outer one, and leaves the lanes to the
 * DGL_EACH_OWN inside it, which one member runs whole. DGL_EACH_GROUP is such an outer loop, over groups of up to
 * DGL_GROUP neighbours, so that what is known about each of them can stay in a local array. */
#ifndef DGL_DEVICE_ROW_H
#define DGL_DEVICE_ROW_H

#include "device/math.h"

typedef struct {
  float *p[DGL_ROW_OPERANDS]; /* this item of each operand, or NULL */
  const int32_t *n;
  const float *k;
  uint32_t add;
  const int32_t *index; /* this item's indices, and how many they are */
  int32_t indices;
} dgl_row;

/* Operand `o` of item i. */
DGL_SHARED float *dgl_row_item(const dgl_row_command *c, int o, int64_t i) {
  return dgl_span_exists(&c->operand[o]) ? dgl_item(&c->operand[o], i) : NULL;
}

DGL_SHARED dgl_row dgl_row_of(const dgl_row_command *c, int64_t i) {
  dgl_row r = {{dgl_row_item(c, 0, i), dgl_row_item(c, 1, i), dgl_row_item(c, 2, i), dgl_row_item(c, 3, i),
                dgl_row_item(c, 4, i), dgl_row_item(c, 5, i), dgl_row_item(c, 6, i), dgl_row_item(c, 7, i)},
               c->n,
               c->k,
               c->add,
               c->first ? c->index + c->first[i] : NULL,
               c->first ? c->first[i + 1] - c->first[i] : 0};
  return r;
}

#ifndef DGL_TEAMS /* a GPU brings its own */
#define DGL_PRAGMA(text) _Pragma(#text)
#define DGL_EACH(i, n) DGL_PRAGMA(omp simd) for (int32_t i = 0; i < (n); i++)
#define DGL_EACH_SUM(i, n, total) DGL_PRAGMA(omp simd reduction(+ : total)) for (int32_t i = 0; i < (n); i++)
#define DGL_EACH_MAX(i, n, most) DGL_PRAGMA(omp simd reduction(max : most)) for (int32_t i = 0; i < (n); i++)
#define DGL_EACH_MIN(i, n, least) DGL_PRAGMA(omp simd reduction(min : least)) for (int32_t i = 0; i < (n); i++)

#define dgl_team_sum(total) (total)
#define dgl_team_max(most) (most)
#define dgl_team_min(least) (least)
DGL_SHARED void dgl_team_sync(void) {}
DGL_SHARED bool dgl_team_leads(void) { return true; }

#define DGL_EACH_APART(i, n) for (int32_t i = 0; i < (n); i++)
#define DGL_EACH_OWN DGL_EACH
enum { DGL_GROUP = 1024, DGL_WINDOW = DGL_LANES };
#else
#define DGL_EACH_APART DGL_EACH
#define DGL_EACH_OWN(i, n) for (int32_t i = 0; i < (n); i++)
enum { DGL_GROUP = 1, DGL_WINDOW = 1 };
#endif

DGL_SHARED int32_t dgl_group_size(int32_t left) { return DGL_GROUP > 1 && left < DGL_GROUP ? left : DGL_GROUP; }

/* Runs the statement for the elements start..start + size - 1 of each group. */
#define DGL_EACH_GROUP(start, size, n)                                                                                 \
  DGL_EACH_APART(group, ((n)-1) / DGL_GROUP + 1)                                                                       \
  for (int32_t start = group * DGL_GROUP, size = dgl_group_size((n)-start); size; size = 0)

/* n[0], or if the item has been cut into bands (ops/bands.h), the width of this one. */
DGL_SHARED int32_t dgl_row_width(const dgl_row *r) { return r->indices ? r->index[0] : r->n[0]; }

/* Sets element i of operand `o`, or adds to it if the operand's bit of `add` is set. A mask and not a branch, so that
 * the loop around it vectorises however long its body is. A GPU would rather save the load. */
DGL_SHARED void dgl_row_put(const dgl_row *r, int o, int32_t i, float value) {
#ifdef DGL_TEAMS
  r->p[o][i] = (r->add >> o & 1U ? r->p[o][i] : 0.0f) + value;
#else
  uint32_t kept = 0U - (r->add >> o & 1U);
  r->p[o][i] = dgl_bits_float(dgl_float_bits(r->p[o][i]) & kept) + value;
#endif
}

/* Maps the bits of floats to integers in the same order, and back. */
DGL_SHARED int32_t dgl_ordered(uint32_t bits) { return (int32_t)(bits ^ ((uint32_t)((int32_t)bits >> 31) >> 1)); }

/* Below this length a reduction costs more to set up than to do, and it is quicker for each member to do all of it.
 * No window is longer. */
enum { DGL_SHORT_ROW = 16 };

/* The hottest reductions keep a part for each element of a window. Their last window overlaps the one before, which is
 * much quicker than a scalar tail. */
DGL_SHARED void dgl_raise_to(int32_t *part, const float *window) {
  DGL_EACH_OWN(l, DGL_WINDOW) {
    int32_t rank = dgl_ordered(dgl_float_bits(window[l]));
    part[l] = rank > part[l] ? rank : part[l];
  }
}

/* The largest of n elements. If one is NaN, the result may or may not be. Long rows are compared as integers, because
 * not every compiler vectorises a maximum of floats. */
DGL_SHARED float dgl_row_largest(const float *x, int32_t n) {
  if (n < DGL_SHORT_ROW) {
    float largest = x[0];
    for (int32_t i = 1; i < n; i++) largest = dgl_at_least(largest, x[i]);
    return largest;
  }
  int32_t most = INT32_MIN, part[DGL_WINDOW];
  DGL_EACH_OWN(l, DGL_WINDOW) part[l] = INT32_MIN;
  DGL_EACH_APART(window, n / DGL_WINDOW) dgl_raise_to(part, x + (ptrdiff_t)window * DGL_WINDOW);
  if (n % DGL_WINDOW) dgl_raise_to(part, x + n - DGL_WINDOW);
  for (int l = 0; l < DGL_WINDOW; l++) most = part[l] > most ? part[l] : most;
  return dgl_bits_float((uint32_t)dgl_ordered((uint32_t)dgl_team_max(most)));
}

#endif
