/* Parameters and lookups: values on a device, their gradients, and how a change reaches the graphs that use them. */
#ifndef DGL_GRAPH_PARAMETER_H
#define DGL_GRAPH_PARAMETER_H

#include "base/shape.h"
#include "graph/context.h"

/* One step of a trainer on one parameter. */
typedef struct {
  dgl_rule rule;
  float gradient_scale, k[DGL_RULE_NUMBERS];
  double keep;                   /* 1 - the weight decay, which reaches every entry, stepped or not */
  bool sparse;                   /* a lookup steps only its touched entries */
  bool normalize;                /* the rule leaves logarithms, and a softmax of each column follows */
  float *state[DGL_RULE_STATES]; /* laid out as the values; call dgl_settle before reading or releasing them */
} dgl_step;

/* What a parameter is about to hold: two factors, or values of its own. */
typedef struct {
  dgl_parameter *factor[2];
  float *values;
} dgl_rank_plan;

typedef struct dgl_shared dgl_shared;

struct dgl_parameter {
  dgl_context *context;
  dgl_device *device;
  int references;
  uint64_t id;
  char *name;      /* the full name */
  dgl_shape shape; /* of all the values: a lookup has its entries last */
  int32_t size;
  int32_t entries, entry_size; /* 0 unless it is a lookup */
  bool frozen;
  bool agreed; /* all ranks hold the same values; any change clears it */

  /* The rest belongs to src/graph. */
  float *values;
  double scale; /* the true values are scale * values, so that decay need not visit a lookup's untouched entries */
  dgl_prepared prepared;
  float *gradient; /* defined if `dense`, else at the touched entries, so that it is never cleared */
  bool dense;
  DGL_ARRAY(int32_t) touched;
  bool *is_touched;
  bool postponed, changing;
  dgl_step step;
  size_t leaves; /* how many nodes of live graphs stand for it */
  uint64_t epoch;
  uint32_t node;    /* in the current graph, as of `epoch` */
  uint32_t leaf[2]; /* where a graph last listed it, with a gradient and without; checked before use */

  /* See graph/factors.h. */
  dgl_parameter *factor[2];
  uint32_t product[2]; /* the node that last stood for their product, as `leaf` */
  uint64_t generation; /* moves on whenever the rank changes */
  dgl_rank_plan planned;

  /* See graph/shared.h. */
  dgl_shared *shared;
  uint64_t version; /* of the values that `prepared` was made from */
};

/* `shape` is that of one entry if `entries` is above 0. The values are undefined until written. */
dgl_status dgl_parameter_new(dgl_context *context, dgl_device *device, const char *name, const dgl_shape *shape,
                             int32_t entries, dgl_parameter **made);
void dgl_parameter_retain(dgl_parameter *p);
void dgl_parameter_release(dgl_parameter *p);

/* The shape of one entry of a lookup. */
dgl_shape dgl_parameter_entry_shape(const dgl_parameter *p);

/* Copy `count` true values, from position `first`, to and from the host. A factored parameter reads as
 * its product, and writing all its values makes it plain. */
dgl_status dgl_parameter_read(dgl_parameter *p, int32_t first, int32_t count, float *to);
dgl_status dgl_parameter_write(dgl_parameter *p, int32_t first, int32_t count, const float *from);

/* Overwrites all values with draws made on the device, under the stream's next key. */
dgl_status dgl_parameter_randomize(dgl_parameter *p, dgl_distribution distribution, float k0, float k1);

dgl_status dgl_parameter_read_gradient(dgl_parameter *p, float *to);
void dgl_parameter_zero_gradient(dgl_parameter *p);
void dgl_parameter_freeze(dgl_parameter *p, bool frozen);

/* For whoever moves whole tensors with the device's own commands. The first two may fail, and change no value: one
 * outdates the graphs that use p, and the other gives its gradient, with zeros where it has none. */
dgl_status dgl_parameter_will_change(dgl_parameter *p);

/* The same for many at once: mark each, call dgl_outdate_graphs, and clear their `changing`. */
dgl_status dgl_parameter_mark_changing(dgl_parameter *p);
dgl_status dgl_parameter_whole_gradient(dgl_parameter *p, float **gradient);

/* Each follows its call above, and returns memory that the caller then fills. New values have no gradient. A new
 * gradient is that of the `touched` entries, or without a list, of all. */
float *dgl_parameter_replace_values(dgl_parameter *p, double scale);
float *dgl_parameter_replace_gradient(dgl_parameter *p, const int32_t *touched, int32_t count);

/* The norm of the gradients of all these together. A frozen parameter has none. */
dgl_status dgl_gradient_norm(dgl_context *context, dgl_parameter *const *list, size_t count, double *norm);

/* Stepping cannot fail half way: dgl_prepare_steps may fail and changes nothing; then dgl_parameter_step is called at
 * most once for each piece of the list, and zeroes its gradient.
 *
 * A step is postponed until something depends on it, which is usually the start of the next graph. Until then the
 * current graph can still work out the values and gradients that fusion left out, and when it ends first, it never
 * has to. */
dgl_status dgl_prepare_steps(dgl_context *context, dgl_parameter *const *list, size_t count);
void dgl_parameter_step(dgl_parameter *p, const dgl_step *step);

/* Multiplies the values by their scale, which becomes 1. */
dgl_status dgl_parameter_fold(dgl_parameter *p);

/* Applies the postponed steps. */
dgl_status dgl_settle(dgl_context *context);
void dgl_drop_steps(dgl_context *context);

#endif
