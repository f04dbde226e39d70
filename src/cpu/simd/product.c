/* The product and outer commands: the choice of a method for each matrix, the packed copies of weights, and the
 * sharing of the work among threads. */
#include "cpu/simd/kernels.h"
#include "cpu/simd/multiply.h"

enum {
  WIDEST_PANEL = 64, /* of any instruction set, so that a weight's copy has room for every layout */
  WORTH_KEEPING = 3, /* products between two changes of a weight */
};

/* Thin products wait for A rather than for arithmetic, so a column costs as much as two. */
static int64_t cycles_of(int64_t rows, int64_t depth, int64_t columns) {
  return 100 + (rows + LANES - 1) / LANES * (depth + 4) * (columns + 1) / 2;
}

/* Near the limit on memory, it makes do with as many parts as there is room for already. */
static dgl_status reserve_scratch(dgl_cpu *cpu, int *parts) {
  if (dgl_reserve(cpu->device.env, &cpu->scratch, (size_t)*parts * SCRATCH_FLOATS) == DGL_OK) return DGL_OK;
  *parts = (int)(cpu->scratch.capacity / SCRATCH_FLOATS);
  return *parts ? DGL_OK : DGL_ENOMEM;
}

/* ---- One matrix on several threads ---- */

typedef struct {
  dgl_product product;
  int bands; /* of rows; the parts within a band share its columns */
  float *scratch;
} shared_product;

static int32_t band_start(const shared_product *s, int band) {
  return (int32_t)dgl_part_start(s->product.rows, PANEL, band, s->bands);
}

static void pack_part(const void *job, int part, int parts) {
  (void)parts;
  const shared_product *s = job;
  DGL_FOR_ISA(pack)(&s->product, band_start(s, part), band_start(s, part + 1));
}

static void multiply_part(const void *job, int part, int parts) {
  const shared_product *s = job;
  int band = part % s->bands, group = part / s->bands, groups = parts / s->bands;
  dgl_patch patch = {(int32_t)dgl_part_start(s->product.columns, 1, group, groups),
                     (int32_t)dgl_part_start(s->product.columns, 1, group + 1, groups), band_start(s, band),
                     band_start(s, band + 1)};
  DGL_FOR_ISA(multiply)(&s->product, patch, s->scratch + (ptrdiff_t)part * SCRATCH_FLOATS);
}

/* The cut that leaves the largest part least to do. Getting A costs about as much as three columns, which favours
 * cutting the rows: each core then keeps its own share of a weight in its cache. Returns how many parts it has. */
static int cut(shared_product *s, int parts) {
  int32_t panels = (s->product.rows - 1) / PANEL + 1, columns = s->product.columns, best_parts = 1;
  int64_t least = INT64_MAX;
  for (int bands = DGL_MIN(parts, panels); bands > 0; bands--) {
    int groups = DGL_MIN(parts / bands, columns);
    int64_t rows = DGL_MIN((int64_t)((panels - 1) / bands + 1) * PANEL, s->product.rows);
    int64_t work = (rows + 8) * ((columns - 1) / groups + 4);
    if (work >= least) continue;
    least = work;
    s->bands = bands;
    best_parts = bands * groups;
  }
  return best_parts;
}

/* Small products gain nothing from bf16. Only shapes may decide, as for dots. */
static void choose_precision(const dgl_cpu *cpu, dgl_product *p, bool weight) {
  p->paired = HAS_PAIRS && cpu->has_bf16 && cpu->device.precision == DGL_BF16 && p->method != BY_DOTS &&
              p->depth >= 2 * LANES && (int64_t)p->rows * p->depth > NEAR_FLOATS && (weight || p->columns > STRIP);
  if (p->paired) p->method = BY_BLOCKS;
}

/* A core keeps its share of a packed weight; all else that it reads or writes is another's. */
static dgl_work work_of(const dgl_product *p, bool pack) {
  int64_t a = p->method == PACKED && !pack ? 0 : (int64_t)p->rows * p->depth / 2;
  return (dgl_work){cycles_of(p->rows, p->depth, p->columns), a + ((int64_t)p->rows + p->depth) * p->columns};
}

static dgl_status multiply_one(dgl_cpu *cpu, shared_product *s, bool pack) {
  const dgl_product *p = &s->product;
  int parts = dgl_pool_parts(&cpu->pool, work_of(p, pack));
  s->bands = 1;
  DGL_TRY(reserve_scratch(cpu, &parts));
  if (parts > 1) parts = cut(s, parts);
  s->scratch = cpu->scratch.at;
  if (pack) dgl_pool_run(&cpu->pool, s->bands, pack_part, s);
  if (parts == 1)
    DGL_FOR_ISA(multiply)(p, (dgl_patch){0, p->columns, 0, p->rows}, s->scratch);
  else
    dgl_pool_run(&cpu->pool, parts, multiply_part, s);
  return DGL_OK;
}

/* ---- The matrices of one command ---- */

typedef struct {
  const void *command;
  void (*describe)(const void *command, const dgl_matrix *m, int32_t first, dgl_product *p);
  const dgl_matrix *matrix;
  int32_t matrices;
  const dgl_cpu *cpu;
  int64_t cycles;
  float *scratch;
} matrix_list;

static void describe(const matrix_list *l, const dgl_matrix *m, int32_t first, dgl_product *p) {
  l->describe(l->command, m, first, p);
  choose_precision(l->cpu, p, false);
}

static int64_t matrix_cycles(const dgl_matrix *m) { return cycles_of(m->rows, m->columns, m->count); }

/* A matrix belongs to the part in whose share of the cycles its middle falls. */
static void multiply_some(const void *job, int part, int parts) {
  const matrix_list *l = job;
  int64_t from = dgl_part_start(l->cycles, 1, part, parts), to = dgl_part_start(l->cycles, 1, part + 1, parts), at = 0;
  int32_t first = 0;
  for (const dgl_matrix *m = l->matrix; m < l->matrix + l->matrices; at += matrix_cycles(m), first += m->count, m++) {
    int64_t middle = at + matrix_cycles(m) / 2;
    if (middle < from || middle >= to) continue;
    dgl_product p;
    describe(l, m, first, &p);
    DGL_FOR_ISA(multiply)(&p, (dgl_patch){0, p.columns, 0, p.rows}, l->scratch + (ptrdiff_t)part * SCRATCH_FLOATS);
  }
}

/* Threads take whole matrices, unless one is so large that they would be left with uneven shares. */
static dgl_status multiply_all(dgl_cpu *cpu, matrix_list *l) {
  int64_t largest = 0;
  for (int32_t i = 0; i < l->matrices; i++) {
    int64_t cycles = matrix_cycles(&l->matrix[i]);
    l->cycles += cycles;
    largest = DGL_MAX(largest, cycles);
  }
  int parts = dgl_pool_parts(&cpu->pool, (dgl_work){l->cycles, l->cycles / 2});
  if (l->matrices > 1 && (largest * 4 * parts <= l->cycles || largest < 2 * DGL_PART_CYCLES)) {
    DGL_TRY(reserve_scratch(cpu, &parts));
    l->scratch = cpu->scratch.at;
    dgl_pool_run(&cpu->pool, parts, multiply_some, l);
    return DGL_OK;
  }
  for (int32_t i = 0, first = 0; i < l->matrices; first += l->matrix[i++].count) {
    shared_product s;
    describe(l, &l->matrix[i], first, &s.product);
    DGL_TRY(multiply_one(cpu, &s, false));
  }
  return DGL_OK;
}

/* ---- product ---- */

/* Dots cost a sum across lanes for each result, and save turning the matrix. A weight's turned copy serves many
 * products, so there they win only for few columns. Dots round differently, so only shapes may decide. */
static bool dots_win(const dgl_product *p, bool weight) {
  if (p->rows <= LANES / 2 && p->depth >= LANES) return true; /* the other tiles would leave most lanes idle */
  int32_t vectors = (p->depth - 1) / LANES + 1;
  if (!weight) return p->columns <= vectors + 2;
  return p->columns <= DGL_MIN(vectors < 8 ? vectors / 4 : vectors, (int64_t)p->rows * p->depth < FAR_FLOATS ? 12 : 32);
}

static void describe_product(const void *command, const dgl_matrix *m, int32_t first, dgl_product *p) {
  const dgl_product_command *c = command;
  *p = (dgl_product){.method = BY_BLOCKS,
                     .rows = c->transposed ? m->columns : m->rows,
                     .depth = c->transposed ? m->rows : m->columns,
                     .columns = m->count,
                     .a = dgl_strided(m->values, m->step),
                     .a_by_rows = c->transposed,
                     .x = dgl_from_item(c->x, first),
                     .y = dgl_from_item(c->y, first),
                     .addend = dgl_from_item(c->addend, first)};
  if (p->rows <= 3 && (int64_t)p->rows * p->depth <= FEW_ELEMENTS) {
    p->method = BY_SCALARS;
  } else if (c->transposed) {
    if (dots_win(p, c->prepared)) p->method = BY_DOTS;
  } else if (p->rows == 1 && m->step == 1) {
    p->method = BY_DOTS; /* a single row is the transpose of a column */
    p->a_by_rows = true;
  } else if (p->columns <= STRIP || (int64_t)m->step * p->depth <= NEAR_FLOATS) {
    p->method = AS_IT_LIES;
  }
}

/* A packed copy is made once a weight has been used often enough, or at once if it was before its last change. The copy
 * only saves time, so the product goes ahead without it if there is no memory. */
static dgl_status multiply_weight(dgl_cpu *cpu, const dgl_product_command *c) {
  shared_product s;
  dgl_product *p = &s.product;
  describe_product(c, c->matrix, 0, p);
  choose_precision(cpu, p, true);
  __auto_type form = &c->prepared->form[c->transposed];
  if (p->columns <= STRIP) p->upwards = form->flip = !form->flip;
  if (p->method == BY_DOTS || p->method == BY_SCALARS) return multiply_one(cpu, &s, false);

  int32_t expected = form->uses ? form->uses + 1 : form->last;
  form->last = form->uses = DGL_MIN(form->uses + 1, WORTH_KEEPING);
  int32_t layout = PANEL + p->paired;
  bool current = form->valid == layout;
  if (!current && expected < WORTH_KEEPING) return multiply_one(cpu, &s, false);
  if (!form->memory)
    form->memory =
        dgl_device_floats(&cpu->device, ((size_t)p->rows + WIDEST_PANEL - 1) / WIDEST_PANEL * WIDEST_PANEL * p->depth);
  if (!form->memory) return multiply_one(cpu, &s, false);

  p->method = PACKED;
  p->packed = form->memory;
  DGL_TRY(multiply_one(cpu, &s, !current));
  form->valid = layout;
  return DGL_OK;
}

dgl_status DGL_FOR_ISA(product)(dgl_device *d, int32_t count, const dgl_product_command *c) {
  (void)count;
  if (c->prepared) return multiply_weight(dgl_cpu_of(d), c);
  return multiply_all(dgl_cpu_of(d), &(matrix_list){c, describe_product, c->matrix, c->matrices, dgl_cpu_of(d)});
}

/* ---- outer: the product of the matrix whose columns are u and the one whose rows are v ---- */

static void describe_outer(const void *command, const dgl_matrix *m, int32_t first, dgl_product *p) {
  const dgl_outer_command *c = command;
  dgl_span result = dgl_strided(m->values, m->step);
  *p = (dgl_product){.method = BY_BLOCKS,
                     .rows = m->rows,
                     .depth = m->count,
                     .columns = m->columns,
                     .a = dgl_from_item(c->u, first),
                     .x = dgl_from_item(c->v, first),
                     .x_by_rows = true,
                     .y = result,
                     .addend = c->add ? result : (dgl_span){0}};
  if (m->count == 1) { /* one row is also columns of one element, and one column is already packed */
    p->method = AS_IT_LIES;
    p->a = dgl_strided(dgl_item(&p->a, 0), 0);
    p->x = dgl_strided(dgl_item(&p->x, 0), 1);
    p->x_by_rows = false;
  } else if (m->rows == 1 && m->step == 1 && !p->a.table && p->a.step == 1 && !p->x.table) {
    /* A row is a column too: the matrix whose columns are v, times the one column that u makes. */
    *p = (dgl_product){AS_IT_LIES, m->columns, m->count, 1, p->x, .x = p->a, .y = p->y, .addend = p->addend};
  }
}

dgl_status DGL_FOR_ISA(outer)(dgl_device *d, int32_t count, const dgl_outer_command *c) {
  (void)count;
  return multiply_all(dgl_cpu_of(d), &(matrix_list){c, describe_outer, c->matrix, c->matrices, dgl_cpu_of(d)});
}
