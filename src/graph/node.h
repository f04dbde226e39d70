/* The inside of a graph. The binding reads it only to turn serials into nodes and shapes. */
#ifndef DGL_GRAPH_NODE_H
#define DGL_GRAPH_NODE_H

#include "graph/factors.h"
#include "graph/graph.h"
#include "graph/kind.h"

enum {
  DGL_SOURCE = 1 << 0,     /* an input or a parameter: it has its value from the start */
  DGL_LEARNS = 1 << 1,     /* a gradient passes from it to some parameter */
  DGL_HIDDEN = 1 << 2,     /* the script did not make it */
  DGL_KEPT = 1 << 3,       /* its value is wanted, so it is never folded into its user */
  DGL_FOLDED = 1 << 4,     /* its user computes it on the way, so it has no value until revived, nor all its gradient */
  DGL_HAS_TWINS = 1 << 5,  /* it stands in for later nodes, and so gets their gradients too */
  DGL_OUTDATED = 1 << 6,   /* a parameter that it depends on has changed since it was recorded */
  DGL_TRACED = 1 << 7,     /* a part of a block's template, never computed itself */
  DGL_REPLAYED = 1 << 8,   /* copied from a template, and so fused already */
  DGL_WANTED = 1 << 9,     /* backward's: it gets a gradient */
  DGL_REPEATS = 1 << 10,   /* merge's: another node may be equal to it */
  DGL_CHECKED = 1 << 11,   /* check_validity's: it has been looked at */
  DGL_MASKS = 1 << 12,     /* check_validity's: it holds a valid -inf */
  DGL_FACTORED = 1 << 13,  /* the product of a parameter's factors, which has no value until revived */
  DGL_LEAF = 1 << 14,      /* a source that is a parameter */
  DGL_BYPRODUCT = 1 << 15, /* the next node computes its value too, and keeps its own share of the gradient to itself */
  DGL_COMMON = 1 << 16,    /* made by a block for all its calls, from parameters and constants alone */
  DGL_STACK = 1 << 17,     /* a source that stands for its operands, which are weights, one on top of another */
  DGL_LISTED = 1 << 18,    /* a template's: it has been given a place */
  DGL_ROOMY = 1 << 19,     /* its value has spare room after it, which no later node has taken */
};

/* A node is recorded as `kind` of `args`, and planning may make it `run` of `run_args`: the same value, with other
 * nodes folded in. Its indices or its random key follow `args`. */
typedef struct {
  const dgl_kind *kind, *run;
  const dgl_id *args, *run_args;
  float *value, *gradient;
  uint32_t uses; /* at least as many as there are */
  uint32_t mark; /* for the pass under way; 0 in a node that has not been planned */
  dgl_id twin;   /* an earlier node with the same data, which stands in for it */
  uint32_t flags;
} dgl_node;

typedef DGL_ARRAY(dgl_id) dgl_ids;

/* A node that stands for a parameter. Its `args` hold its place in the graph's list of these. */
typedef struct {
  dgl_parameter *parameter;
  dgl_id id;
  bool constant, whole;
  bool retired; /* a change of rank has left it outdated for good */
} dgl_leaf;

/* The nodes from `first` up to the next segment's have the serials from `serial` on. */
typedef struct {
  uint64_t serial;
  dgl_id first;
} dgl_segment;

/* A graph's memory on one device. */
typedef struct {
  dgl_arena inputs, values, gradients, temporary;
  int idle; /* graphs in a row that have used little of it */
} dgl_store;

/* What reverting rewinds to. Planning moves `plans` and `values` on whenever it gives memory to an older node. */
typedef struct {
  size_t nodes;
  dgl_arena_mark records, plans, inputs[DGL_MAX_DEVICES], values[DGL_MAX_DEVICES];
} dgl_checkpoint;

/* Step s runs the nodes node[first[s]] .. node[first[s + 1] - 1]. Without `first`, each node is a step. */
typedef struct {
  size_t steps;
  const dgl_id *node;
  const uint32_t *first;
} dgl_schedule;

/* What is known of a node for messages and pictures only. A list of these is in the order of the nodes. */
typedef struct {
  dgl_id id;
  int32_t inputs;
  union {
    const dgl_op *op;
    const char *text;
  };
  const dgl_id *x;
} dgl_note;

typedef DGL_ARRAY(dgl_note) dgl_notes;

/* What the steps of one signature have come to. */
typedef struct {
  const dgl_kind *kind;
  uint64_t weight; /* a parameter's id, or 0 */
  size_t nodes, steps, floats;
  double seconds[2]; /* forward and backward */
} dgl_tally;

typedef struct {
  uint32_t hash;
  dgl_id id;
} dgl_merger_slot;

/* A hash table of computed nodes that later ones may equal. It lives in `plans`, and zeroing it is always safe. */
typedef struct {
  dgl_merger_slot *slots;
  size_t size, room;
} dgl_merger;

struct dgl_graph {
  dgl_context *context;
  dgl_graph *outer; /* the one that it suspends */
  uint64_t serial;
  uint64_t level; /* the serial of the graph that suspended `outer` */
  int depth;      /* how many graphs are suspended */
  dgl_graph_options options;

  DGL_ARRAY(dgl_node) nodes; /* the first is a dummy, so that 0 is no node */
  DGL_ARRAY(dgl_segment) segments;
  DGL_ARRAY(dgl_leaf) leaves;
  DGL_ARRAY(dgl_checkpoint) checkpoints;
  dgl_arena records, plans; /* host memory for `args` and `run_args` */
  dgl_store store[DGL_MAX_DEVICES];

  dgl_id planned;     /* the nodes from here on are new. An earlier one without a value is computed when it is needed */
  dgl_id plain;       /* no node before this is folded, fused or merged */
  dgl_id asked;       /* the last node that the script has asked for */
  bool incomplete;    /* dgl_compute_readable may have work to do */
  dgl_ids units;      /* the nodes of the plan under way */
  dgl_ids links;      /* the scheduler's: the places of each unit's operands */
  dgl_schedule whole; /* if one plan has computed all that is computed, its steps, for backward to use again */
  dgl_merger merger;
  uint32_t stamp;
  uint64_t reads; /* that have found new nodes */

  struct {
    dgl_id loss; /* 0 if there has been none */
    size_t nodes;
    bool full, exact; /* exact: every node has its own gradient */
    bool thawed;      /* some node has begun to learn since */
    dgl_ids reached;
  } backward;

  struct {
    size_t nodes, size;
  } sized; /* dgl_graph_size of the first nodes */

  dgl_notes expansions; /* the operation and operands that the script wrote */
  dgl_notes positions;  /* check_validity's: the script's line */
  DGL_ARRAY(dgl_tally) tallies;

  dgl_intern_table templates;
  struct dgl_trace *trace; /* the innermost block being traced */
};

static inline dgl_node *dgl_node_at(const dgl_graph *g, dgl_id id) { return &g->nodes.at[id]; }

/* The node that holds this one's value. */
static inline dgl_id dgl_holder(const dgl_graph *g, dgl_id id) {
  return g->nodes.at[id].twin ? g->nodes.at[id].twin : id;
}

/* A parameter's old values are an ordinary operand, which must not batch with its new ones. */
static inline const dgl_type *dgl_operand_type(const dgl_graph *g, dgl_id id) {
  const dgl_node *node = dgl_node_at(g, id);
  return __builtin_expect(node->flags & DGL_OUTDATED, 0) ? node->kind->type->plain : node->kind->type;
}

static inline dgl_leaf *dgl_leaf_of(const dgl_graph *g, const dgl_node *node) { return &g->leaves.at[node->args[0]]; }
static inline bool dgl_is_leaf(const dgl_node *node) { return node->flags & DGL_LEAF; }
static inline dgl_store *dgl_store_of(dgl_graph *g, const dgl_kind *kind) {
  return &g->store[kind->type->device->index];
}

/* After the operands come the number of index lists, where each starts, and the indices. */
static inline dgl_indices dgl_node_indices(const dgl_node *node) {
  const int32_t *words = (const int32_t *)node->args + node->kind->inputs;
  return (dgl_indices){words[0], words + 1, words + 2 + words[0]};
}

static inline size_t dgl_index_words(const dgl_indices *indices) {
  return indices->lists ? 2 + (size_t)indices->lists + (size_t)indices->first[indices->lists] : 0;
}

static inline uint64_t dgl_node_key(const dgl_node *node) {
  uint64_t key;
  memcpy(&key, node->args + node->kind->inputs, sizeof key);
  return key;
}

/* ---- serials (graph.c) ---- */

uint64_t dgl_serial_of_older(const dgl_graph *g, dgl_id id);
dgl_id dgl_older_with_serial(const dgl_graph *g, uint64_t serial);

static inline uint64_t dgl_serial_of(const dgl_graph *g, dgl_id id) {
  const dgl_segment *last = &g->segments.at[g->segments.count - 1];
  return id >= last->first ? last->serial + (id - last->first) : dgl_serial_of_older(g, id);
}

/* 0 if the graph has no such node. */
static inline dgl_id dgl_node_with_serial(const dgl_graph *g, uint64_t serial) {
  const dgl_segment *last = &g->segments.at[g->segments.count - 1];
  uint64_t past = serial - last->serial;
  return past < g->nodes.count - last->first ? last->first + (dgl_id)past : dgl_older_with_serial(g, serial);
}

/* ---- shared by the files of src/graph ---- */

/* graph.c */
void dgl_graph_free(dgl_graph *g);
const dgl_note *dgl_first_note_from(const dgl_notes *notes, dgl_id id); /* NULL if there is none */
void dgl_graph_use_device(dgl_graph *g, dgl_device *device);
void dgl_graph_truncate(dgl_graph *g, size_t nodes);
void dgl_graph_keep_memory(dgl_graph *g, dgl_id oldest); /* the memory in use now belongs to nodes from `oldest` on */

/* record.c. `args` lives in g->records. */
dgl_status dgl_append(dgl_graph *g, const dgl_kind *kind, const dgl_id *args, uint32_t flags, dgl_id *made);
dgl_status dgl_append_copy(dgl_graph *g, const dgl_kind *kind, const dgl_id *x, const dgl_indices *indices,
                           uint32_t flags, dgl_id *made);
dgl_status dgl_find_kind(dgl_graph *g, const dgl_request *r, const dgl_kind **kind);
dgl_status dgl_check_indices(const dgl_kind *kind, const dgl_indices *indices);
dgl_status dgl_reserve_nodes(dgl_graph *g, size_t more);

/* forward.c. dgl_unfold gives every computed node its own value and has it run as it was recorded. */
dgl_status dgl_compute(dgl_graph *g, dgl_id id);
dgl_status dgl_unfold(dgl_graph *g);
void dgl_compute_readable(dgl_graph *g);
void dgl_forget_plan(dgl_node *node);

/* A template that a caller holds is good until the context's epoch moves on. */
static inline void dgl_forget_templates(dgl_graph *g) {
  g->context->epoch++;
  dgl_intern_reset(&g->templates);
}

/* Drops what earlier plans have left for later ones. */
static inline void dgl_forget_plans(dgl_graph *g) {
  g->whole.steps = 0;
  g->merger = (dgl_merger){0};
}

/* backward.c. dgl_complete_gradients gives every node its own gradient from the last backward pass. */
dgl_status dgl_complete_gradients(dgl_graph *g);
void dgl_forget_gradients(dgl_graph *g);

/* change.c. The first is called before the parameters marked `changing` change. */
dgl_status dgl_outdate_graphs(dgl_context *context);
void dgl_retire_leaves(const dgl_parameter *p);
void dgl_move_values(dgl_parameter *p, float *to); /* which holds a copy of them */
void dgl_refresh_learning(dgl_context *context);

/* parameter.c */
void dgl_parameter_release_memory(dgl_parameter *p); /* all that it has on its device */
void dgl_parameter_changed(dgl_parameter *p);
void dgl_drop_packed(dgl_parameter *p);
dgl_status dgl_parameter_reserve_gradient(dgl_parameter *p);
dgl_status dgl_parameter_entries(const dgl_parameter *p, float *base, const int32_t *entry, size_t count,
                                 dgl_span *items);
dgl_status dgl_parameter_touch(dgl_parameter *p, const int32_t *entries, int32_t count);
dgl_status dgl_parameter_touch_all(dgl_parameter *p, bool *add);

#endif
