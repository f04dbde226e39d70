/* Stacking the products of a block that share an input. Gates that are written with a matrix each,
 *
 *   logistic(Wi * x + Ui * h + bi)      tanh(Wu * x + Uu * h + bu)
 *
 * become windows on [Wi; Wu] * x + [Ui; Uu] * h. The stack is a node that only names its weights: nothing is copied. */
#include "graph/record.h"
#include "graph/template.h"
#include "ops/formula.h"

enum {
  LONGEST_CHAIN = 8,
  NEARBY = 256, /* nodes within which the chains of a stack end */
};

/* Products, each of which is added to the one before. The first may have a bias. */
typedef struct {
  dgl_id link[LONGEST_CHAIN], bias; /* the last link comes first */
  int links;
} chain;

enum { WEIGHT, INPUT, ADDEND };

/* While stacking, a node's mark says what uses it. */
enum { BY_FORMULA = 1, BY_OTHER = 2 };

static bool is_link(const dgl_graph *g, const dgl_node *node) {
  return node->run->form.op == g->context->kinds->matmul && (node->run->flags & DGL_WEIGHTED) &&
         !(node->flags & (DGL_FOLDED | DGL_KEPT | DGL_COMMON | DGL_TRACED | DGL_REPLAYED)) &&
         !dgl_leaf_of(g, dgl_node_at(g, node->run_args[WEIGHT]))->constant;
}

/* Only a chain whose users are all elementwise counts, since any other would need its window copied out. */
static bool find_chain(const dgl_graph *g, dgl_id first, dgl_id end, chain *c) {
  const dgl_node *node = dgl_node_at(g, end);
  if (node->mark != BY_FORMULA || !is_link(g, node)) return false;
  *c = (chain){{end}, 0, 1};
  while (node->run->inputs > ADDEND) {
    dgl_id id = node->run_args[ADDEND];
    node = dgl_node_at(g, id);
    if (dgl_is_common(node)) {
      c->bias = id;
      return true;
    }
    if (id < first || node->uses != 1 || !is_link(g, node) || c->links == LONGEST_CHAIN) return false;
    c->link[c->links++] = id;
  }
  return true;
}

static dgl_id operand(const dgl_graph *g, dgl_id id, int k) { return dgl_node_at(g, id)->run_args[k]; }
static const dgl_type *plain_type(const dgl_graph *g, dgl_id id) { return dgl_node_at(g, id)->kind->type->plain; }

static bool are_alike(const dgl_graph *g, const chain *a, const chain *b) {
  bool alike = a->links == b->links && plain_type(g, a->bias) == plain_type(g, b->bias);
  for (int i = 0; alike && i < a->links; i++)
    alike = operand(g, a->link[i], INPUT) == operand(g, b->link[i], INPUT) &&
            plain_type(g, operand(g, a->link[i], WEIGHT)) == plain_type(g, operand(g, b->link[i], WEIGHT));
  return alike;
}

static dgl_status add_node(dgl_graph *g, const dgl_request *r, dgl_id *made) {
  const dgl_kind *kind;
  DGL_TRY(dgl_find_kind(g, r, &kind));
  return dgl_append_copy(g, kind, r->x, &r->indices, DGL_HIDDEN, made);
}

dgl_status dgl_append_common(dgl_graph *g, const dgl_kind *kind, const dgl_id *x, uint32_t flags, dgl_id *made) {
  DGL_TRY(dgl_append_copy(g, kind, x, &(dgl_indices){0}, flags | DGL_COMMON | DGL_HIDDEN, made));
  if (flags & DGL_STACK)
    dgl_node_at(g, *made)->value = dgl_node_at(g, x[0])->value; /* never read, but sources have one */
  return DGL_OK;
}

static dgl_status add_stack(dgl_graph *g, const chain *chains, int count, int link, dgl_id *made) {
  dgl_id weight[DGL_TALLEST_STACK] = {0};
  const dgl_type *type[DGL_TALLEST_STACK];
  for (int i = 0; i < count; i++)
    type[i] = dgl_node_at(g, weight[i] = operand(g, chains[i].link[link], WEIGHT))->kind->type;
  const dgl_kind *kind;
  DGL_TRY(dgl_stack_kind(g->context, type, count, &kind));
  return dgl_append_common(g, kind, weight, DGL_SOURCE | DGL_STACK, made);
}

static dgl_status add_biases(dgl_graph *g, const chain *chains, int count, dgl_id *made) {
  dgl_id bias[DGL_TALLEST_STACK];
  for (int i = 0; i < count; i++) bias[i] = chains[i].bias;
  size_t first = g->nodes.count;
  DGL_TRY(dgl_graph_add(g, &(dgl_request){g->context->kinds->concatenate, count, 1, bias, (double[]){1}}, made));
  for (size_t id = first; id < g->nodes.count; id++) g->nodes.at[id].flags |= DGL_COMMON | DGL_HIDDEN;
  return DGL_OK;
}

static dgl_status stack(dgl_graph *g, const chain *chains, int count) {
  const dgl_kinds *kinds = g->context->kinds;
  dgl_id x[] = {0, 0, 0};
  if (chains->bias) DGL_TRY(add_biases(g, chains, count, &x[ADDEND]));
  for (int link = chains->links - 1; link >= 0; link--) {
    DGL_TRY(add_stack(g, chains, count, link, &x[WEIGHT]));
    x[INPUT] = operand(g, chains->link[link], INPUT);
    dgl_id product;
    DGL_TRY(add_node(g, &(dgl_request){kinds->matmul, x[ADDEND] ? 3 : 2, .x = x}, &product));
    x[ADDEND] = product;
  }
  const dgl_id *whole = dgl_arena_copy(&g->records, dgl_id, &x[ADDEND], 1);
  if (!whole) return DGL_ENOMEM;
  for (int i = 0; i < count; i++) {
    dgl_node *end = dgl_node_at(g, chains[i].link[0]);
    double rows = end->kind->type->shape.dim[0], range[] = {i * rows + 1, (i + 1) * rows, 1};
    DGL_TRY(dgl_find_kind(g, &(dgl_request){kinds->pick_range, 1, DGL_LENGTH(range), whole, range}, &end->run));
    end->kind = end->run;
    end->args = end->run_args = whole;
    for (int link = 1; link < chains->links; link++) dgl_node_at(g, chains[i].link[link])->flags |= DGL_FOLDED;
  }
  return DGL_OK;
}

/* No stacked weight or result may pass the limit on elements. */
static int most_chains(const dgl_graph *g, const chain *c) {
  int32_t largest = plain_type(g, c->link[0])->total;
  for (int i = 0; i < c->links; i++) largest = DGL_MAX(largest, plain_type(g, operand(g, c->link[i], WEIGHT))->total);
  return (int)DGL_MIN(DGL_MAX_ELEMENTS / largest, DGL_TALLEST_STACK);
}

dgl_status dgl_stack_products(dgl_graph *g, dgl_id first) {
  dgl_id end = (dgl_id)g->nodes.count;
  for (const dgl_node *node = dgl_node_at(g, first); node < g->nodes.at + end; node++) {
    bool formula = (node->run->flags & DGL_ELEMENTWISE) && node->run->form.formula->terms > 1;
    for (int k = 0; k < node->run->inputs && !(node->flags & DGL_FOLDED); k++)
      if (node->run_args[k] >= first) dgl_node_at(g, node->run_args[k])->mark |= formula ? BY_FORMULA : BY_OTHER;
  }
  for (dgl_id id = first; id < end; id++) {
    chain chains[DGL_TALLEST_STACK];
    if (!find_chain(g, first, id, chains)) continue;
    int count = 1, most = most_chains(g, chains);
    for (dgl_id other = id + 1; other < DGL_MIN(id + NEARBY, end) && count < most; other++)
      count += find_chain(g, first, other, &chains[count]) && are_alike(g, chains, &chains[count]);
    if (count > 1) DGL_TRY(stack(g, chains, count));
  }
  for (dgl_id id = first; id < end; id++) dgl_node_at(g, id)->mark = 0;
  return DGL_OK;
}
