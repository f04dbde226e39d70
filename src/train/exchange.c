#include "train/exchange.h"

#include <string.h>

#include "graph/factors.h"
#include "graph/gradients.h"

dgl_status dgl_gather(dgl_exchange *x, dgl_arena *scratch, const void *own, size_t bytes, dgl_gathered *all) {
  *all = (dgl_gathered){.stride = 1, .bytes = dgl_arena_array(scratch, uint64_t, x->present)};
  if (!all->bytes) return DGL_ENOMEM;
  DGL_TRY(x->network->gather(scratch->env, &(uint64_t){bytes}, sizeof *all->bytes, all->bytes));
  for (int i = 0; i < x->present; i++) all->stride = DGL_MAX(all->stride, all->bytes[i]);
  char *padded = dgl_arena_take(scratch, all->stride, 1);
  all->at = dgl_arena_take(scratch, all->stride * (size_t)x->present, DGL_ALIGNMENT);
  if (!padded || !all->at) return DGL_ENOMEM;
  memset(padded, 0, all->stride);
  if (bytes) memcpy(padded, own, bytes);
  return x->network->gather(scratch->env, padded, all->stride, all->at);
}

/* ---- What to exchange. A rank describes each piece by its flags, the number of its touched entries, and those. ----
 */

enum { CHANGED = 1, DENSE = 2, FOLDED = 4 };

typedef struct {
  dgl_parameter *parameter;
  int32_t flags;          /* of any rank */
  dgl_entry_list touched; /* by any rank, unless the gradient is dense */
} item;

typedef struct {
  item *at;
  size_t count;
} items;

static dgl_status list_items(const dgl_collection *c, items *list) {
  *list = (items){dgl_arena_array(&c->context->scratch, item, DGL_FACTORS * c->parameters.count + 1)};
  if (!list->at) return DGL_ENOMEM;
  for (size_t i = 0; i < c->parameters.count; i++) {
    DGL_EACH_PIECE(p, c->parameters.at[i]) list->at[list->count++] = (item){p};
  }
  return DGL_OK;
}

static dgl_status gather_descriptions(dgl_exchange *x, dgl_arena *scratch, items list, dgl_gathered *all) {
  size_t words = 2 * list.count;
  for (size_t i = 0; i < list.count; i++) words += list.at[i].parameter->touched.count;
  int32_t *own = dgl_arena_array(scratch, int32_t, words + 1), *next = own;
  if (!own) return DGL_ENOMEM;
  for (size_t i = 0; i < list.count; i++) {
    const dgl_parameter *p = list.at[i].parameter;
    *next++ = (p->agreed ? 0 : CHANGED) | (p->dense ? DENSE : 0) | (p->scale == 1 ? FOLDED : 0);
    *next++ = (int32_t)p->touched.count;
    for (size_t e = 0; e < p->touched.count; e++) *next++ = p->touched.at[e];
  }
  return dgl_gather(x, scratch, own, words * sizeof *own, all);
}

/* Reads the next piece of each description. All ranks get the entries in one order, and so round the norm alike. */
static dgl_status unite(int present, const int32_t **next, item *item) {
  dgl_arena *scratch = &item->parameter->context->scratch;
  size_t most = 0;
  for (int r = 0; r < present; r++) most += (size_t)next[r][1];
  int32_t *entries = dgl_arena_array(scratch, int32_t, most + 1), count = 0;
  if (!entries) return DGL_ENOMEM;
  for (int r = 0; r < present; r++) {
    item->flags |= next[r][0];
    memcpy(entries + count, next[r] + 2, (size_t)next[r][1] * sizeof *entries);
    count += next[r][1];
    next[r] += 2 + next[r][1];
  }
  item->touched = (dgl_entry_list){item->flags & DENSE ? NULL : entries, count};
  return DGL_OK;
}

static dgl_status plan(dgl_exchange *x, const dgl_collection *c, items *list) {
  dgl_arena *scratch = &c->context->scratch;
  dgl_gathered all;
  DGL_TRY(list_items(c, list));
  DGL_TRY(gather_descriptions(x, scratch, *list, &all));
  const int32_t **next = dgl_arena_array(scratch, const int32_t *, x->present);
  if (!next) return DGL_ENOMEM;
  for (int r = 0; r < x->present; r++) next[r] = (const int32_t *)(all.at + (size_t)r * all.stride);
  for (size_t i = 0; i < list->count; i++) DGL_TRY(unite(x->present, next, &list->at[i]));
  return DGL_OK;
}

/* ---- Exchanging ---- */

static dgl_status copy_first_values(dgl_exchange *x, dgl_parameter *p) {
  dgl_env *env = &p->context->env;
  float *values = dgl_alloc(env, (size_t)p->size * sizeof *values);
  dgl_status status = values ? dgl_parameter_read(p, 0, p->size, values) : DGL_ENOMEM;
  if (status == DGL_OK) status = x->network->broadcast(env, values, (size_t)p->size);
  if (status == DGL_OK) status = dgl_parameter_write(p, 0, p->size, values);
  dgl_free(env, values);
  p->agreed = status == DGL_OK;
  return status;
}

static size_t floats_of(const item *item) {
  const dgl_parameter *p = item->parameter;
  return item->touched.at ? p->touched.count * (size_t)p->entry_size : (size_t)p->size;
}

static dgl_status add_up_gradients(dgl_exchange *x, dgl_env *env, items list) {
  const item *end = list.at + list.count;
  size_t floats = 0;
  for (const item *it = list.at; it < end; it++) {
    DGL_TRY(dgl_widen_gradient(it->parameter, it->touched));
    floats += floats_of(it);
  }
  if (!floats) return DGL_OK;
  DGL_TRY(dgl_reserve(env, &x->buffer, floats));
  float *next = x->buffer.at;
  for (const item *it = list.at; it < end; next += floats_of(it++)) DGL_TRY(dgl_export_gradient(it->parameter, next));
  DGL_TRY(x->network->sum(env, x->buffer.at, floats));
  x->summed += floats * sizeof *next;
  next = x->buffer.at;
  for (const item *it = list.at; it < end; next += floats_of(it++)) DGL_TRY(dgl_import_gradient(it->parameter, next));
  return DGL_OK;
}

dgl_status dgl_reconcile(dgl_exchange *x, const dgl_collection *c, bool sum_gradients) {
  items list;
  DGL_TRY(plan(x, c, &list));
  for (size_t i = 0; i < list.count; i++) {
    if (list.at[i].flags & CHANGED) DGL_TRY(copy_first_values(x, list.at[i].parameter));
    /* Using a whole lookup folds its scale, which rounds. To stay equal bit for bit, the others follow. */
    if (list.at[i].flags & FOLDED) DGL_TRY(dgl_parameter_fold(list.at[i].parameter));
  }
  return sum_gradients ? add_up_gradients(x, &c->context->env, list) : DGL_OK;
}
