/* Fusion. It rewrites nodes, not steps, so what follows handles one node for each group, and two examples batch
 * whenever their groups have the same form. A group has one result, so fusing never makes a cycle. */
#include "graph/plan.h"
#include "graph/record.h"
#include "ops/formula.h"

/* Going from the last node to the first, a node's mark names the group that all its users so far belong to. A root's
 * own mark then counts its group's functions and operands. */
enum { NO_GROUP = INT32_MAX, ONE_OPERAND = 1 << 8, UNFUSED = DGL_SOURCE | DGL_TRACED | DGL_REPLAYED };

static bool is_formula(const dgl_node *node) {
  return (node->run->flags & DGL_ELEMENTWISE) && !(node->flags & UNFUSED);
}
static bool is_window(const dgl_kind *kind) { return kind->form.formula->terms == 1 && kind->inputs == 1; }

/* ---- W * x + b ---- */

static bool is_product(const dgl_graph *g, dgl_id id) {
  return dgl_node_at(g, id)->kind->form.op == g->context->kinds->matmul;
}

/* A bias, or more products. Anything else may come out of a recurrence, and the product would have to wait for it. */
static bool suits_as_addend(const dgl_graph *g, dgl_id id) {
  const dgl_node *node = dgl_node_at(g, id);
  if ((node->flags & DGL_SOURCE) || is_product(g, id)) return true;
  return node->kind->form.op == g->context->kinds->add &&
         (is_product(g, node->args[0]) || is_product(g, node->args[1]));
}

static dgl_status fuse_affine(dgl_graph *g, dgl_id first, dgl_node *sum) {
  for (int k = 1; k >= 0; k--) {
    dgl_node *product = dgl_node_at(g, sum->args[k]);
    if (sum->args[k] < first || !is_product(g, sum->args[k]) || product->kind->inputs != 2 || product->uses != 1 ||
        (product->flags & (DGL_KEPT | UNFUSED)) || product->kind->type != sum->kind->type ||
        !suits_as_addend(g, sum->args[1 - k]))
      continue;
    dgl_id *args = dgl_arena_array(&g->plans, dgl_id, 3);
    if (!args) return DGL_ENOMEM;
    args[0] = product->args[0];
    args[1] = product->args[1];
    args[2] = sum->args[1 - k];
    dgl_request affine = {product->kind->form.op, 3, .x = args};
    const dgl_kind *kind = dgl_recent_kind(g, &affine);
    if (!kind) DGL_TRY(dgl_find_kind(g, &affine, &kind));
    sum->run = kind;
    sum->run_args = args;
    product->flags |= DGL_FOLDED;
    break;
  }
  return DGL_OK;
}

/* transpose(W) * x reads W where it lies. A tied softmax would otherwise copy its whole table in every graph. */
static dgl_status fuse_transpose(dgl_graph *g, dgl_id first, dgl_node *product) {
  const dgl_kinds *kinds = g->context->kinds;
  dgl_node *turned = dgl_node_at(g, product->run_args[0]);
  if (turned->kind->form.op != kinds->transpose || product->run_args[0] < first || turned->uses != 1 ||
      ((product->flags | turned->flags) & UNFUSED) || (turned->flags & (DGL_KEPT | DGL_OUTDATED)) ||
      dgl_shape_from_attrs(turned->kind->form.attr).rank || !dgl_is_leaf(dgl_node_at(g, turned->args[0])))
    return DGL_OK;
  dgl_id *args = dgl_arena_copy(&g->plans, dgl_id, product->run_args, product->run->inputs);
  if (!args) return DGL_ENOMEM;
  args[0] = turned->args[0];
  DGL_TRY(dgl_find_kind(g, &(dgl_request){kinds->transposed_matmul, product->run->inputs, .x = args}, &product->run));
  product->run_args = args;
  turned->flags |= DGL_FOLDED;
  return DGL_OK;
}

/* ---- Elementwise groups ---- */

/* A group in the order of evaluation. A reference is to a member, or with OPERAND, to an operand. */
enum { OPERAND = 1 << 7 };

typedef struct {
  const dgl_graph *graph;
  dgl_id first; /* of the new nodes */
  int members, operands;
  struct {
    dgl_id id;
    const dgl_kind *kind;
    uint32_t references; /* a byte for each operand */
  } member[DGL_FORMULA_FUNCTIONS];
  dgl_id operand[DGL_FORMULA_OPERANDS];
  int32_t phase[DGL_FORMULA_OPERANDS];
} group;

/* Windows on one node share an operand only if they are equal or apart, for one command must not write the gradient of
 * an element twice. */
static uint8_t refer_to_operand(group *s, dgl_id id, const dgl_kind *user) {
  int32_t offset = is_window(user) ? user->form.formula->term[0].offset : 0, phase = offset ? offset % user->size : 0;
  int k = 0;
  while (k < s->operands && (s->operand[k] != id || s->phase[k] != phase)) k++;
  if (k == s->operands) {
    s->operand[s->operands] = id;
    s->phase[s->operands++] = phase;
  }
  return (uint8_t)(OPERAND | k);
}

static uint8_t gather(group *s, dgl_id id) { // NOLINT(misc-no-recursion): at most DGL_FORMULA_FUNCTIONS deep
  const dgl_node *node = dgl_node_at(s->graph, id);
  for (int m = 0; node->uses > 1 && m < s->members; m++)
    if (s->member[m].id == id) return (uint8_t)m;
  uint32_t references = 0;
  for (int k = 0; k < node->kind->inputs; k++) {
    const dgl_node *arg = dgl_node_at(s->graph, node->args[k]);
    bool inside = node->args[k] >= s->first && (arg->flags & DGL_FOLDED);
    references |= (uint32_t)(inside ? gather(s, node->args[k]) : refer_to_operand(s, node->args[k], node->kind))
                  << 8 * k;
  }
  s->member[s->members].id = id;
  s->member[s->members].kind = node->kind;
  s->member[s->members].references = references;
  return (uint8_t)s->members++;
}

static int32_t add_load(dgl_term *term, int32_t *terms, dgl_term load) {
  for (int32_t i = 0; i < *terms; i++)
    if (term[i].function == DGL_TERM_LOAD && term[i].arg[0] == load.arg[0] && term[i].offset == load.offset) return i;
  term[*terms] = load;
  return (*terms)++;
}

/* Joins the members' formulas, each of which is a window, or loads and then one function. */
static dgl_status make_kind(dgl_context *context, const group *s, dgl_key key, uint64_t family, const dgl_kind **kind) {
  const dgl_kind *root = s->member[s->members - 1].kind;
  dgl_shape x[DGL_FORMULA_OPERANDS];
  dgl_form form = {.inputs = s->operands, .x = x, .y = root->form.y, .columns = root->columns};
  dgl_term term[DGL_FORMULA_TERMS];
  int32_t terms = 0, result[DGL_FORMULA_FUNCTIONS] = {0};
  for (int m = 0; m < s->members; m++) {
    const dgl_form *f = &s->member[m].kind->form;
    dgl_term last = f->formula->term[f->formula->terms - 1];
    for (int k = 0; k < f->inputs; k++) {
      int reference = (uint8_t)(s->member[m].references >> 8 * k), operand = reference & ~OPERAND;
      if (reference & OPERAND) {
        x[operand] = f->x[k];
        form.shared |= (uint32_t)dgl_bit(f->shared, k) << operand;
        last.arg[k] = add_load(term, &terms, (dgl_term){DGL_TERM_LOAD, .arg = {operand}, .offset = last.offset});
      } else {
        last.arg[k] = result[reference];
      }
    }
    result[m] = last.function == DGL_TERM_LOAD ? last.arg[0] : terms;
    if (last.function != DGL_TERM_LOAD) term[terms++] = last;
  }
  form.formula = dgl_formula_new(&context->kinds->table.arena, term, terms);
  return form.formula ? dgl_fused_kind_new(context, key, &form, root->type->device, family, kind) : DGL_ENOMEM;
}

static dgl_status fuse_group(dgl_graph *g, dgl_id first, dgl_id root, uint64_t family) {
  group s;
  s.graph = g;
  s.first = first;
  s.members = s.operands = 0;
  gather(&s, root);
  uint64_t word[2 + 2 * DGL_FORMULA_FUNCTIONS];
  dgl_key key = {word, 0};
  dgl_key_add(&key, DGL_KEY_FUSED);
  dgl_key_add(&key, family);
  for (int m = 0; m < s.members; m++) {
    dgl_key_add_pointer(&key, s.member[m].kind);
    dgl_key_add(&key, s.member[m].references);
  }
  const dgl_kind *kind = dgl_intern_find(&g->context->kinds->table, key);
  if (!kind) DGL_TRY(make_kind(g->context, &s, key, family, &kind));
  dgl_id *args = dgl_arena_array(&g->plans, dgl_id, s.operands);
  if (!args) return DGL_ENOMEM;
  for (int k = 0; k < s.operands; k++) args[k] = s.operand[k];
  dgl_node_at(g, root)->run = kind;
  dgl_node_at(g, root)->run_args = args;
  return DGL_OK;
}

/* Folds a node into the group that all its users belong to, if it has the same items and there is room. */
static bool join(dgl_graph *g, dgl_node *node) {
  if (!node->mark || node->mark == NO_GROUP || (node->flags & DGL_KEPT)) return false;
  dgl_node *root = dgl_node_at(g, node->mark);
  const dgl_kind *a = node->kind, *b = root->kind;
  uint32_t grown = root->mark + 1 + (uint32_t)DGL_MAX(a->inputs - 1, 0) * ONE_OPERAND;
  if (a->size != b->size || a->items != b->items || a->columns != b->columns ||
      grown % ONE_OPERAND > DGL_FORMULA_FUNCTIONS || grown / ONE_OPERAND > DGL_FORMULA_OPERANDS)
    return false;
  root->mark = grown;
  node->flags |= DGL_FOLDED;
  return true;
}

dgl_status dgl_fuse(dgl_graph *g, dgl_id first, dgl_id end, uint64_t family) {
  dgl_id *roots = dgl_arena_array(&g->context->scratch, dgl_id, end - first), *last_root = roots;
  if (!roots) return DGL_ENOMEM;
  const dgl_op *add = g->context->kinds->add;
  for (dgl_id id = end - 1; id >= first; id--) {
    dgl_node *node = dgl_node_at(g, id);
    if (node->flags & (DGL_SOURCE | DGL_TRACED | DGL_FOLDED)) continue; /* the last is a product, inside its sum */
    if (node->kind->form.op == add && !(node->flags & UNFUSED)) DGL_TRY(fuse_affine(g, first, node));
    if (node->run->form.op == g->context->kinds->matmul && !family) DGL_TRY(fuse_transpose(g, first, node));
    uint32_t owner = NO_GROUP;
    if (is_formula(node)) {
      if (join(g, node)) {
        owner = node->mark;
      } else {
        owner = *last_root++ = id;
        node->mark = 1 + (uint32_t)node->kind->inputs * ONE_OPERAND;
      }
      if (is_window(node->kind)) owner = NO_GROUP;
    }
    for (int k = 0; k < node->run->inputs; k++) {
      dgl_node *arg = dgl_node_at(g, node->run_args[k]);
      arg->mark = ((arg->mark != 0) & (arg->mark != owner)) ? NO_GROUP : owner;
    }
  }
  for (; roots < last_root; roots++)
    if (family || dgl_node_at(g, *roots)->mark % ONE_OPERAND > 1) DGL_TRY(fuse_group(g, first, *roots, family));
  return DGL_OK;
}
