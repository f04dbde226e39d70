/* Fusion. It rewrites nodes, not steps, so what follows handles one node for each group, and two examples batch
 * whenever their groups have the same form. A group has one result, so fusing never makes a cycle; only a
 * block, which can reorder its nodes, gives a group a second one. */
#include "graph/plan.h"
#include "graph/record.h"
#include "ops/formula.h"

/* Going from the last node to the first, a node's mark names the group that all its users so far belong to. A root's
 * own mark then counts its group's functions and operands. */
enum { NO_GROUP = INT32_MAX, ONE_OPERAND = 1 << 8, UNFUSED = DGL_SOURCE | DGL_TRACED | DGL_REPLAYED | DGL_COMMON };

static bool is_formula(const dgl_node *node) { return node->run->flags & DGL_ELEMENTWISE; }
static bool is_window(const dgl_kind *kind) { return kind->form.formula->terms == 1 && kind->inputs == 1; }

/* Whether a node can be folded into the one that uses it. */
static bool is_foldable(const dgl_graph *g, dgl_id first, dgl_id id) {
  const dgl_node *node = dgl_node_at(g, id);
  return id >= first && node->uses == 1 && !(node->flags & (DGL_KEPT | DGL_OUTDATED | UNFUSED));
}

/* ---- W * x + b ---- */

static bool is_product(const dgl_graph *g, dgl_id id) {
  return dgl_node_at(g, id)->kind->form.op == g->context->kinds->matmul;
}

/* A bias, or more products. Anything else may come out of a recurrence, and the product would have to wait for it. */
static bool suits_as_addend(const dgl_graph *g, dgl_id id) {
  const dgl_node *node = dgl_node_at(g, id);
  if ((node->flags & (DGL_SOURCE | DGL_COMMON)) || is_product(g, id)) return true;
  return node->kind->form.op == g->context->kinds->add &&
         (is_product(g, node->args[0]) || is_product(g, node->args[1]));
}

static dgl_status fuse_affine(dgl_graph *g, dgl_id first, dgl_node *sum) {
  for (int k = 1; k >= 0; k--) {
    dgl_node *product = dgl_node_at(g, sum->args[k]);
    if (!is_product(g, sum->args[k]) || !is_foldable(g, first, sum->args[k]) || product->kind->inputs != 2 ||
        product->kind->type != sum->kind->type || !suits_as_addend(g, sum->args[1 - k]))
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
  if (turned->kind->form.op != kinds->transpose || !is_foldable(g, first, product->run_args[0]) ||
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

/* ---- Transpositions that cancel ---- */

/* The dimension of its operand that a transposition's dimension d is, both from 0. */
static int32_t source_of(const dgl_kind *transposition, int32_t d) {
  dgl_shape order = dgl_shape_from_attrs(transposition->form.attr);
  if (!order.rank) return d < 2 ? 1 - d : d;
  return d < order.rank ? order.dim[d] - 1 : d;
}

/* transpose(f(transpose(x))) is f(x) if the two are inverses, where f is an elementwise function or absent. This keeps
 * an image's channels first from one convolution or pooling to the next. */
static dgl_status cancel_transpositions(dgl_graph *g, dgl_id first, dgl_node *outer) {
  const dgl_kinds *kinds = g->context->kinds;
  if (!is_foldable(g, first, outer->args[0])) return DGL_OK;
  dgl_node *middle = dgl_node_at(g, outer->args[0]), *inner = middle;
  dgl_request plain = {kinds->identity, 1};
  if (is_formula(middle) && middle->kind->inputs == 1 && !is_window(middle->kind)) {
    if (!is_foldable(g, first, middle->args[0])) return DGL_OK;
    inner = dgl_node_at(g, middle->args[0]);
    plain = (dgl_request){middle->kind->form.op, 1, middle->kind->attrs, .attr = middle->kind->form.attr};
  }
  if (inner->kind->form.op != kinds->transpose || middle->kind->type != inner->kind->type ||
      dgl_node_at(g, inner->args[0])->kind->type->plain != outer->kind->type)
    return DGL_OK;
  for (int32_t d = 0; d < DGL_MAX_RANK; d++)
    if (source_of(inner->kind, source_of(outer->kind, d)) != d) return DGL_OK;
  plain.x = inner->args;
  const dgl_kind *kind;
  DGL_TRY(dgl_find_kind(g, &plain, &kind));
  outer->run = kind;
  outer->run_args = inner->args;
  middle->flags |= DGL_FOLDED;
  inner->flags |= DGL_FOLDED;
  return DGL_OK;
}

/* ---- Elementwise groups ---- */

/* A group in the order of evaluation. A reference is to a member, or with OPERAND, to an operand. */
enum { OPERAND = 1 << 7 };

typedef struct {
  const dgl_graph *graph;
  const dgl_fusion *fusion;
  dgl_id byproduct;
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
    bool inside = (node->args[k] >= s->fusion->first && (arg->flags & DGL_FOLDED)) || node->args[k] == s->byproduct;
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
static dgl_status make_kind(dgl_context *context, const group *s, dgl_key key, const dgl_kind **kind) {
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
    if (s->member[m].id == s->byproduct) last.kept = DGL_TERM_BYPRODUCT;
    if (last.function != DGL_TERM_LOAD) term[terms++] = last;
  }
  if (s->fusion->saves) form.saved = dgl_save_terms(term, terms, root->size);
  form.formula = dgl_formula_new(&context->kinds->table.arena, term, terms);
  return form.formula ? dgl_fused_kind_new(context, key, &form, root->type->device, s->fusion->family, kind)
                      : DGL_ENOMEM;
}

static dgl_status fuse_group(dgl_graph *g, const dgl_fusion *f, dgl_id root, dgl_id byproduct, dgl_recipe *recipe) {
  group s;
  s.graph = g;
  s.fusion = f;
  s.byproduct = byproduct;
  s.members = s.operands = 0;
  gather(&s, root);
  uint64_t word[2 + 2 * DGL_FORMULA_FUNCTIONS];
  dgl_key key = {word, 0};
  dgl_key_add(&key, DGL_KEY_FUSED);
  dgl_key_add(&key, 2 * f->family + f->saves);
  for (int m = 0; m < s.members; m++) {
    dgl_key_add_pointer(&key, s.member[m].kind);
    dgl_key_add_pair(&key, s.member[m].references, s.member[m].id == byproduct);
  }
  const dgl_kind *kind = dgl_intern_find(&g->context->kinds->table, key);
  if (!kind) DGL_TRY(make_kind(g->context, &s, key, &kind));
  dgl_id *args = dgl_arena_array(&g->plans, dgl_id, s.operands);
  if (!args) return DGL_ENOMEM;
  for (int k = 0; k < s.operands; k++) args[k] = s.operand[k];
  *recipe = (dgl_recipe){kind, args};
  return DGL_OK;
}

static bool same_items(const dgl_kind *a, const dgl_kind *b) {
  return a->size == b->size && a->items == b->items && a->columns == b->columns;
}

static bool has_room(uint32_t counts) {
  return counts % ONE_OPERAND <= DGL_FORMULA_FUNCTIONS && counts / ONE_OPERAND <= DGL_FORMULA_OPERANDS;
}

/* Folds a node into the group that all its users belong to, if it has the same items and there is room. */
static bool join(dgl_graph *g, dgl_node *node) {
  if (!node->mark || node->mark == NO_GROUP || (node->flags & DGL_KEPT)) return false;
  dgl_node *root = dgl_node_at(g, node->mark);
  uint32_t grown = root->mark + 1 + (uint32_t)DGL_MAX(node->kind->inputs - 1, 0) * ONE_OPERAND;
  if (!same_items(node->kind, root->kind) || !has_room(grown)) return false;
  root->mark = grown;
  node->flags |= DGL_FOLDED;
  return true;
}

static bool is_open_sum(const dgl_graph *g, const dgl_node *node) {
  return node->run->form.op == g->context->kinds->add && !(node->flags & (UNFUSED | DGL_FOLDED));
}

dgl_status dgl_fuse_sums(dgl_graph *g, const dgl_fusion *f) {
  for (dgl_id id = f->end - 1; id >= f->first; id--)
    if (is_open_sum(g, dgl_node_at(g, id))) DGL_TRY(fuse_affine(g, f->first, dgl_node_at(g, id)));
  return DGL_OK;
}

dgl_status dgl_fuse(dgl_graph *g, const dgl_fusion *f) {
  dgl_id first = f->first, end = f->end;
  dgl_id *roots = dgl_arena_array(&g->context->scratch, dgl_id, end - first), *last_root = roots;
  if (!roots) return DGL_ENOMEM;
  for (dgl_id id = end - 1; id >= first; id--) {
    dgl_node *node = dgl_node_at(g, id);
    /* A folded one is a product, inside its sum. The operands of a block's nodes are kept or common. */
    if (node->flags & (UNFUSED | DGL_FOLDED)) continue;
    if (is_open_sum(g, node)) DGL_TRY(fuse_affine(g, first, node));
    if (node->run->form.op == g->context->kinds->matmul) DGL_TRY(fuse_transpose(g, first, node));
    uint32_t owner = NO_GROUP;
    if (is_formula(node)) {
      if (join(g, node)) {
        owner = node->mark;
      } else {
        owner = *last_root++ = id;
        node->mark = 1 + (uint32_t)node->kind->inputs * ONE_OPERAND;
      }
      if (is_window(node->kind)) owner = NO_GROUP;
    } else if (node->run->form.op == g->context->kinds->transpose) {
      DGL_TRY(cancel_transpositions(g, first, node));
    }
    for (int k = 0; k < node->run->inputs; k++) {
      dgl_node *arg = dgl_node_at(g, node->run_args[k]);
      arg->mark = ((arg->mark != 0) & (arg->mark != owner)) ? NO_GROUP : owner;
    }
  }
  for (; roots < last_root; roots++) {
    dgl_node *root = dgl_node_at(g, *roots);
    if (!f->family && root->mark % ONE_OPERAND == 1) continue;
    dgl_recipe recipe;
    DGL_TRY(fuse_group(g, f, *roots, 0, &recipe));
    root->run = recipe.kind;
    root->run_args = recipe.args;
  }
  return DGL_OK;
}

bool dgl_is_group(const dgl_graph *g, dgl_id id) {
  const dgl_node *node = dgl_node_at(g, id);
  return (node->kind->flags & DGL_ELEMENTWISE) && node->run->form.formula && !(node->flags & (UNFUSED | DGL_FOLDED));
}

/* A byproduct that has no gradient of its own gets zeros. If the root's did not pass through it, those could meet an
 * infinite slope that the plain function never computes. */
dgl_status dgl_regroup(dgl_graph *g, const dgl_fusion *f, dgl_id root, dgl_id byproduct, dgl_recipe *recipe) {
  const dgl_node *a = dgl_node_at(g, root), *b = dgl_node_at(g, byproduct);
  if (byproduct && same_items(a->kind, b->kind) && !is_window(a->kind) && !is_window(b->kind) && b->kind->inputs &&
      has_room(a->mark + b->mark - ONE_OPERAND)) {
    DGL_TRY(fuse_group(g, f, root, byproduct, recipe));
    if (dgl_formula_passes_byproduct(recipe->kind->form.formula)) return DGL_OK;
  }
  return fuse_group(g, f, root, 0, recipe);
}
