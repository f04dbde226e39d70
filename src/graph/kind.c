#include "graph/kind.h"

#include "ops/catalog.h"
#include "ops/formula.h"

enum { SHAPE_WORDS = (sizeof(dgl_shape) + 7) / 8 };

dgl_status dgl_kinds_open(dgl_context *context) {
  dgl_kinds *kinds = context->kinds = dgl_alloc_zeroed(&context->env, sizeof *kinds);
  if (!kinds) return DGL_ENOMEM;
  kinds->table.arena.env = kinds->templates.arena.env = &context->env;
  kinds->add = dgl_catalog_find(context->catalog, "add")->op;
  kinds->matmul = dgl_catalog_find(context->catalog, "matmul")->op;
  kinds->transpose = dgl_catalog_find(context->catalog, "transpose")->op;
  kinds->transposed_matmul = dgl_catalog_find(context->catalog, "transposed_matmul")->op;
  kinds->concatenate = dgl_catalog_find(context->catalog, "concatenate")->op;
  kinds->pick_range = dgl_catalog_find(context->catalog, "pick_range")->op;
  kinds->lookup = dgl_catalog_find(context->catalog, "lookup")->op;
  kinds->identity = dgl_catalog_find(context->catalog, "identity")->op;
  kinds->constant = dgl_catalog_find(context->catalog, "constant")->op;
  return DGL_OK;
}

void dgl_kinds_close(dgl_context *context) {
  if (!context->kinds) return;
  dgl_intern_clear(&context->kinds->table);
  dgl_intern_clear(&context->kinds->templates);
  dgl_free(&context->env, context->kinds);
}

/* The interned copy of `value`, made if the key is new. */
static void *intern(dgl_context *context, dgl_key key, const void *value, size_t size) {
  dgl_intern_table *table = &context->kinds->table;
  void *found = dgl_intern_find(table, key);
  if (found) return found;
  found = dgl_arena_fill(&table->arena, value, size, _Alignof(max_align_t));
  return found && dgl_intern_add(table, key, found) == DGL_OK ? found : NULL;
}

static const dgl_type *intern_type(dgl_context *context, const dgl_shape *shape, dgl_device *device, uint64_t parameter,
                                   const dgl_type *plain) {
  uint64_t word[3 + SHAPE_WORDS] = {DGL_KEY_TYPE, (uintptr_t)device, parameter};
  dgl_key key = {word, 3};
  dgl_key_add_bytes(&key, shape, sizeof *shape);
  dgl_type made = {*shape, dgl_shape_size(shape), dgl_shape_total(shape), device, parameter, plain};
  dgl_type *type = intern(context, key, &made, sizeof made);
  if (type && !type->plain) type->plain = type;
  return type;
}

dgl_status dgl_source_kind(dgl_context *context, const dgl_op *op, const dgl_shape *shape, dgl_device *device,
                           uint64_t parameter, const dgl_kind **kind) {
  const dgl_type *type = intern_type(context, shape, device, 0, NULL);
  if (type && parameter) type = intern_type(context, shape, device, parameter, type);
  if (!type) return DGL_ENOMEM;
  uint64_t word[] = {DGL_KEY_SOURCE, (uintptr_t)op, (uintptr_t)type};
  *kind = dgl_intern_find(&context->kinds->table, (dgl_key){word, 3});
  if (*kind) return DGL_OK;
  dgl_kind made = {.type = type, .form = {.op = op, .y = *shape}};
  *kind = intern(context, (dgl_key){word, 3}, &made, sizeof made);
  return *kind ? DGL_OK : DGL_ENOMEM;
}

dgl_status dgl_factored_kind(dgl_context *context, const dgl_kind *product, const dgl_kind **kind) {
  dgl_type type = *product->type;
  dgl_kind made = *product;
  type.factored = true;
  made.type = intern(context, (dgl_key){(uint64_t[]){DGL_KEY_FACTORED, (uintptr_t)type.plain}, 2}, &type, sizeof type);
  if (!made.type) return DGL_ENOMEM;
  *kind = intern(context, (dgl_key){(uint64_t[]){DGL_KEY_FACTORED, (uintptr_t)product}, 2}, &made, sizeof made);
  return *kind ? DGL_OK : DGL_ENOMEM;
}

dgl_status dgl_stack_kind(dgl_context *context, const dgl_type *const *weight, int32_t count, const dgl_kind **kind) {
  static const dgl_op stack = {.name = "stack"};
  uint64_t word[1 + DGL_TALLEST_STACK] = {DGL_KEY_STACK};
  dgl_key key = {word, 1};
  for (int32_t k = 0; k < count; k++) dgl_key_add_pointer(&key, weight[k]);
  *kind = dgl_intern_find(&context->kinds->table, key);
  if (*kind) return DGL_OK;
  dgl_shape shape = dgl_matrix_shape(count * weight[0]->shape.dim[0], weight[0]->shape.dim[1]);
  DGL_TRY(dgl_source_kind(context, &stack, &shape, weight[0]->device, context->next_parameter++, kind));
  dgl_kind made = **kind;
  made.inputs = count;
  made.reach = DGL_ALL;
  *kind = intern(context, key, &made, sizeof made);
  return *kind ? DGL_OK : DGL_ENOMEM;
}

static dgl_status sign(dgl_context *context, dgl_kind *kind, int32_t attrs, uint64_t family) {
  const dgl_form *f = &kind->form;
  size_t most = 16 + (size_t)attrs + (size_t)f->inputs * (SHAPE_WORDS + 1) + DGL_FORMULA_TERMS * sizeof(dgl_term) / 8;
  dgl_key key = {dgl_arena_array(&context->scratch, uint64_t, most), 0};
  if (!key.word) return DGL_ENOMEM;
  dgl_key_add(&key, DGL_KEY_SIGNATURE);
  dgl_key_add_pointer(&key, kind->type->device);
  dgl_key_add(&key, family);
  dgl_key_add_pair(&key, (uint32_t)f->inputs, (uint32_t)attrs);
  dgl_key_add_pair(&key, (f->columns != 0) + 2 * kind->indexed + 4 * f->extends,
                   kind->flags & DGL_RAGGED ? 0 : (uint32_t)f->saved);
  dgl_key_add_pointer(&key, f->op);
  if (attrs) dgl_key_add_bytes(&key, f->attr, (size_t)attrs * sizeof *f->attr);
  dgl_key_add_bytes(&key, f->n, sizeof f->n);
  if (!(kind->flags & (DGL_LIST | DGL_RAGGED))) dgl_key_add(&key, (uint64_t)kind->size);
  for (int k = 0; k < f->inputs && !(kind->flags & DGL_RAGGED); k++) {
    dgl_key_add_pair(&key, (uint32_t)kind->x_size[k], kind->flags & DGL_WHOLE ? (uint32_t)f->x[k].batch : 0);
    if (!f->columns) dgl_key_add_bytes(&key, f->x[k].dim, sizeof f->x[k].dim);
  }
  if (f->formula) dgl_key_add_bytes(&key, f->formula->term, (size_t)f->formula->terms * sizeof(dgl_term));
  kind->signature = intern(context, key, &(dgl_signature){kind, f->formula ? family : 0, true}, sizeof(dgl_signature));
  if (!kind->signature) return DGL_ENOMEM;
  kind->signature->one_item &= kind->items == 1 && !(kind->flags & (DGL_LIST | DGL_RAGGED));
  return DGL_OK;
}

/* Works out from the form how a node is cut into items, and what its gradient reaches. */
static dgl_status measure(dgl_context *context, dgl_kind *kind, dgl_device *device) {
  const dgl_form *f = &kind->form;
  int32_t *x_size = dgl_arena_array(f->memory, int32_t, f->inputs);
  kind->type = intern_type(context, &f->y, device, 0, NULL);
  if (!x_size || !kind->type) return DGL_ENOMEM;
  bool whole = kind->flags & DGL_WHOLE;
  kind->columns = DGL_MAX(f->columns, 1);
  kind->items = kind->columns * (whole ? 1 : f->y.batch);
  kind->size = kind->type->total / kind->items;
  kind->floats = (size_t)kind->type->total + (size_t)kind->items * (size_t)f->saved;
  kind->x_size = x_size;
  kind->reach = f->formula ? dgl_formula_reach(f->formula) : f->inputs ? ~f->op->blocks : 0;
  kind->partial = f->op->sparse | f->op->scatters;
  kind->copies = f->formula && f->formula->terms == 1 && f->inputs == 1 && f->x[0].batch == f->y.batch &&
                 dgl_shape_size(&f->x[0]) == kind->type->size;
  for (int k = 0; k < f->inputs; k++) {
    x_size[k] = whole ? dgl_shape_total(&f->x[k]) : dgl_shape_size(&f->x[k]);
    if (!dgl_bit(f->shared, k)) x_size[k] /= kind->columns;
    if (f->formula && !dgl_formula_covers(f->formula, k, x_size[k], kind->size)) kind->partial |= 1U << k;
  }
  return DGL_OK;
}

static dgl_status common_batch(const dgl_form *f, int32_t lists, int32_t *batch) {
  *batch = 1;
  for (int k = 0; k < f->inputs; k++) {
    if (f->x[k].batch != 1 && *batch != 1 && f->x[k].batch != *batch)
      return dgl_reject(f, "batch sizes %d and %d do not agree", *batch, f->x[k].batch);
    *batch = DGL_MAX(*batch, f->x[k].batch);
  }
  if (lists > 1 && *batch != 1 && lists != *batch)
    return dgl_reject(f, "got indices for %d batch elements, but the batch size is %d", lists, *batch);
  *batch = DGL_MAX(*batch, lists);
  return DGL_OK;
}

static dgl_status apply_rule(dgl_form *f, int32_t lists) {
  const dgl_op *op = f->op;
  bool own_batch = op->flags & (DGL_OWN_BATCH | DGL_WHOLE);
  int32_t batch = 1;
  if (!own_batch) DGL_TRY(common_batch(f, lists, &batch));
  f->y = f->inputs ? f->x[0] : dgl_vector_shape(1);
  if (op->shape) DGL_TRY(op->shape(f));
  if (!own_batch) f->y.batch = batch;
  f->expand |= !op->forward && !f->formula;
  return dgl_shape_check(f->env, &f->y);
}

static dgl_status make_form(dgl_context *context, const dgl_request *r, const dgl_type *const *x, dgl_kind **made) {
  dgl_arena *memory = &context->kinds->table.arena;
  int32_t inputs = r->op->flags & DGL_LIST ? 1 : r->inputs;
  dgl_kind *kind = *made = dgl_arena_zeroed(memory, dgl_kind, 1);
  dgl_shape *shapes = dgl_arena_array(memory, dgl_shape, inputs);
  double *attr = dgl_arena_zeroed(memory, double, r->attrs + 2); /* any formula may read two */
  if (!kind || !shapes || !attr) return DGL_ENOMEM;
  for (int k = 0; k < r->attrs; k++) attr[k] = r->attr[k];
  for (int k = 0; k < inputs; k++) {
    shapes[k] = x[k]->shape;
    if (x[k]->device != x[0]->device) return dgl_mixed_devices(x[0]->device, x[k]->device);
  }
  bool weighted = (r->op->flags & DGL_WEIGHTED) && x[0]->parameter;
  kind->flags = weighted ? r->op->flags : r->op->flags & ~(uint32_t)DGL_WEIGHTED;
  kind->inputs = r->inputs;
  kind->attrs = r->attrs;
  kind->indexed = r->indices.lists > 0;
  kind->form = (dgl_form){.op = r->op,
                          .env = &context->env,
                          .inputs = inputs,
                          .x = shapes,
                          .attr = attr,
                          .terms = r->inputs,
                          .weighted = weighted,
                          .expand = r->op == context->kinds->matmul && x[0]->factored,
                          .memory = memory};
  if (r->op->flags & DGL_COUNTED) kind->form.indices = r->indices.first[1];
  return apply_rule(&kind->form, r->indices.lists);
}

dgl_status dgl_kind_new(dgl_context *context, dgl_key key, const dgl_request *r, const dgl_type *const *x,
                        const dgl_kind **kind) {
  dgl_intern_table *table = &context->kinds->table;
  dgl_arena_mark before = table->arena.top;
  dgl_kind *made = NULL;
  dgl_status status = make_form(context, r, x, &made);
  if (status != DGL_OK) {
    dgl_arena_rewind(&table->arena, before);
    return status;
  }
  if (!made->form.expand) {
    dgl_device *device = r->inputs ? x[0]->device : r->device ? r->device : context->device;
    bool moves = made->flags & DGL_MOVES;
    DGL_TRY(measure(context, made, moves ? context->devices[(int)r->attr[0]] : device));
    DGL_TRY(sign(context, made, r->attrs, moves ? (uint64_t)device->index : made->form.weighted ? x[0]->parameter : 0));
  }
  *kind = made;
  return dgl_intern_add(table, key, made);
}

dgl_status dgl_fused_kind_new(dgl_context *context, dgl_key key, const dgl_form *form, dgl_device *device,
                              uint64_t family, const dgl_kind **kind) {
  static const dgl_op fused = {.name = "fused", .args = "xs:exprs"};
  dgl_arena *memory = &context->kinds->table.arena;
  dgl_kind *made = dgl_arena_zeroed(memory, dgl_kind, 1);
  dgl_shape *shapes = dgl_arena_copy(memory, dgl_shape, form->x, form->inputs);
  if (!made || !shapes) return DGL_ENOMEM;
  *made = (dgl_kind){.inputs = form->inputs, .has_byproduct = form->formula->byproduct, .form = *form};
  made->form.op = &fused;
  made->form.x = shapes;
  made->form.memory = memory;
  DGL_TRY(measure(context, made, device));
  DGL_TRY(sign(context, made, 0, family));
  *kind = made;
  return dgl_intern_add(&context->kinds->table, key, made);
}
