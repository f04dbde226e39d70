#include "train/ranks.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "cpu/cpu.h"

/* From the least urgent to the most. */
typedef enum { WAIT, ENROL, GATHER, UPDATE } purpose;

/* What all ranks must have in common to train together. */
typedef struct {
  int64_t t, parameters, weights;
  uint64_t digest; /* of the rule, its options, and the pieces' names and shapes */
} outline;

typedef struct dgl_note_of_rank {
  union {
    char bytes[DGL_NOTE_BYTES];
    struct {
      int32_t rank, purpose;
      int64_t trainer;
      double learning_rate, clip;
      bool sparse;
      outline outline;
    };
  };
} note;
_Static_assert(sizeof(note) == DGL_NOTE_BYTES, "a note must fit");

typedef struct dgl_member {
  dgl_trainer *trainer;
  bool abandoned;
} member;

/* ---- Joining ---- */

/* What Open MPI's, PMIx's and MPICH's launchers set. Slurm's srun uses one of the last two. */
static bool is_launched(void) { return getenv("OMPI_COMM_WORLD_SIZE") || getenv("PMIX_RANK") || getenv("PMI_RANK"); }

/* Global, because MPI's plug-ins look for its symbols there. The module stays loaded, for its exit handler. */
static dgl_status load_network(dgl_env *env, const dgl_network **network) {
  void *library = dlopen("libdgl_mpi.so", RTLD_NOW | RTLD_GLOBAL | RTLD_NODELETE);
  *network = library ? dlsym(library, "dgl_network_entry") : NULL;
  if (!*network)
    return dgl_fail(env, DGL_EDEVICE,
                    "this runs under an MPI launcher, but dgl's MPI module cannot be loaded (%s); install Open MPI "
                    "(Debian's libopenmpi-dev), and build dgl again",
                    dlerror());
  if ((*network)->version == DGL_NETWORK_VERSION) return DGL_OK;
  return dgl_fail(env, DGL_EDEVICE, "the MPI module is from another build of dgl");
}

static dgl_status join_network(dgl_ranks *r, dgl_seat *seat) {
  dgl_env *env = &r->context->env;
  if (r->context->inherited) return dgl_fail(env, DGL_ESTATE, "a forked worker cannot be a rank");
  DGL_TRY(load_network(env, &r->exchange.network));
  DGL_TRY(r->exchange.network->join(env, seat));
  const char *launched = getenv("PMI_SIZE");
  if (launched && strtol(launched, NULL, 10) != seat->size)
    return dgl_fail(env, DGL_ESTATE,
                    "%s ranks were started, but MPI sees %d; use the mpirun of the MPI that dgl was built with",
                    launched, seat->size);
  r->notes = dgl_alloc(env, (size_t)seat->size * sizeof *r->notes);
  if (!r->notes) return DGL_ENOMEM;
  dgl_cpu_share_cores(r->context->devices[0], seat->neighbours);
  return DGL_OK;
}

dgl_status dgl_ranks_join(dgl_ranks *r) {
  if (r->seat.size) return DGL_OK;
  dgl_seat seat = {.size = 1, .neighbours = 1};
  if (is_launched()) DGL_TRY(join_network(r, &seat));
  r->seat = seat;
  return DGL_OK;
}

/* ---- Trainers ---- */

static dgl_trainer *find_trainer(const dgl_ranks *r, int64_t number) {
  for (size_t i = 0; i < r->members.count; i++)
    if (r->members.at[i].trainer->number == number) return r->members.at[i].trainer;
  return NULL;
}

bool dgl_ranks_abandon(dgl_ranks *r, dgl_trainer *trainer) {
  for (size_t i = 0; i < r->members.count; i++)
    if (r->members.at[i].trainer == trainer) return r->members.at[i].abandoned = true;
  return false;
}

static void free_abandoned(dgl_ranks *r) {
  for (size_t i = r->members.count; i-- > 0;)
    if (r->members.at[i].abandoned && dgl_trainer_free(r->members.at[i].trainer) == DGL_OK)
      r->members.at[i] = r->members.at[--r->members.count];
}

void dgl_ranks_close(dgl_ranks *r) {
  dgl_env *env = &r->context->env;
  free_abandoned(r);
  dgl_free(env, r->members.at);
  dgl_free(env, r->notes);
  dgl_free(env, r->exchange.buffer.at);
  *r = (dgl_ranks){0};
}

static void add_to_digest(uint64_t *digest, const void *bytes, size_t count) {
  for (size_t i = 0; i < count; i++) *digest = dgl_subkey(*digest, ((const unsigned char *)bytes)[i]);
}

static outline outline_of(const dgl_trainer *trainer) {
  if (!trainer) return (outline){.parameters = -1};
  const dgl_collection *c = trainer->collection;
  outline o = {trainer->t, (int64_t)c->parameters.count, .digest = (uint64_t)(trainer->kind - dgl_trainer_kinds)};
  add_to_digest(&o.digest, trainer->settings.option, sizeof trainer->settings.option);
  add_to_digest(&o.digest, &c->weight_decay, sizeof c->weight_decay);
  for (size_t i = 0; i < c->parameters.count; i++) {
    DGL_EACH_PIECE(p, c->parameters.at[i]) {
      add_to_digest(&o.digest, p->name, strlen(p->name));
      add_to_digest(&o.digest, (int32_t[]){p->size, p->shape.dim[0], p->entries, p->frozen}, 4 * sizeof(int32_t));
      o.weights += p->size;
    }
  }
  return o;
}

/* ---- Disagreements. All ranks find the same one in the notes, so they stay in step. ---- */

#define HINT "; after a loop over uneven shards, call dgl.distributed.wait() first"

static dgl_status compare_outlines(dgl_env *env, const note *first, const note *other) {
  const outline *a = &first->outline, *b = &other->outline;
  int one = first->rank + 1, two = other->rank + 1;
  if (a->parameters < 0 || b->parameters < 0)
    return dgl_fail(env, DGL_ESTATE, "rank %d no longer has the trainer", a->parameters < 0 ? one : two);
  if (a->parameters != b->parameters || a->weights != b->weights)
    return dgl_fail(env, DGL_ESTATE,
                    "the ranks' models differ: rank %d has %" PRId64 " weights in %" PRId64
                    " parameters, but rank %d has %" PRId64 " in %" PRId64
                    "; build vocabularies from all the data, not from a shard",
                    one, a->weights, a->parameters, two, b->weights, b->parameters);
  if (a->digest != b->digest)
    return dgl_fail(
        env, DGL_ESTATE,
        "ranks %d and %d differ in the kind or options of the trainer, or in the parameters' names, shapes, "
        "weight decay or freezing",
        one, two);
  if (a->t == b->t) return DGL_OK;
  return dgl_fail(env, DGL_ESTATE,
                  "rank %d has made %" PRId64 " updates, but rank %d has made %" PRId64
                  ": all must restart or resume together" HINT,
                  one, a->t, two, b->t);
}

static dgl_status check_purposes(const dgl_ranks *r, const note *lead) {
  dgl_env *env = &r->context->env;
  for (const note *n = r->notes; n < r->notes + r->exchange.present; n++) {
    if (lead->purpose == UPDATE && n->purpose == UPDATE && n->trainer != lead->trainer)
      return dgl_fail(env, DGL_ESTATE, "ranks %d and %d are updating different trainers" HINT, lead->rank + 1,
                      n->rank + 1);
    if (lead->purpose == ENROL && n->purpose != ENROL)
      return dgl_fail(env, DGL_ESTATE, "rank %d is making a distributed trainer, but rank %d is not", lead->rank + 1,
                      n->rank + 1);
  }
  return DGL_OK;
}

/* ---- Meetings ---- */

/* A failure of the network, or of this rank alone, leaves the others in the middle of an exchange. */
static dgl_status or_break_off(dgl_ranks *r, dgl_status status) {
  if (status == DGL_OK) return DGL_OK;
  r->broken = true;
  r->exchange.network->break_off();
  return status;
}

static note note_of(const dgl_ranks *r, purpose purpose, const dgl_trainer *trainer) {
  note own = {0};
  own.rank = r->seat.rank;
  own.purpose = purpose;
  own.outline = outline_of(trainer);
  if (!trainer) return own;
  own.trainer = trainer->number;
  own.learning_rate = trainer->settings.learning_rate;
  own.clip = trainer->settings.clip;
  own.sparse = trainer->settings.sparse;
  return own;
}

static dgl_status meet(dgl_ranks *r, const note *own) {
  return or_break_off(r, r->exchange.network->meet(&r->context->env, own, r->notes, &r->exchange.present));
}

/* Ranks that came for something else have yet to outline the trainer. */
static dgl_status agree_on(dgl_ranks *r, const dgl_trainer *trainer, purpose purpose) {
  bool outlined = true;
  for (int i = 0; i < r->exchange.present; i++) outlined &= r->notes[i].purpose == (int32_t)purpose;
  if (!outlined) {
    note own = note_of(r, purpose, trainer);
    DGL_TRY(meet(r, &own));
  }
  for (int i = 0; i < r->exchange.present; i++) DGL_TRY(compare_outlines(&r->context->env, r->notes, &r->notes[i]));
  dgl_arena_mark mark = r->context->scratch.top;
  dgl_status status = dgl_settle(r->context);
  if (status == DGL_OK) status = dgl_reconcile(&r->exchange, trainer->collection, purpose == UPDATE);
  dgl_arena_rewind(&r->context->scratch, mark);
  return or_break_off(r, status);
}

/* A rank that waits has no script to deal with a gradient of NaN, so it skips the update and leaves that to the rest.
 */
static dgl_status update(dgl_ranks *r, const note *lead, bool waiting) {
  dgl_trainer *trainer = find_trainer(r, lead->trainer);
  DGL_TRY(agree_on(r, trainer, UPDATE));
  const dgl_collection *c = trainer->collection;
  dgl_trainer_settings settings = trainer->settings;
  settings.learning_rate = lead->learning_rate;
  settings.clip = lead->clip;
  settings.sparse = lead->sparse;
  double gradient_scale;
  dgl_status status = dgl_trainer_prepare(trainer, &settings, &gradient_scale);
  if (status == DGL_ESTATE && !waiting) return status;
  if (status != DGL_ESTATE) DGL_TRY(or_break_off(r, status));
  if (status == DGL_OK) dgl_trainer_commit(trainer, &settings, gradient_scale);
  for (size_t i = 0; i < c->parameters.count; i++) {
    dgl_parameter_zero_gradient(c->parameters.at[i]);
    DGL_EACH_PIECE(p, c->parameters.at[i]) p->agreed = true;
  }
  return DGL_OK;
}

static dgl_status gather_nothing(dgl_ranks *r) {
  dgl_arena *scratch = &r->context->scratch;
  dgl_arena_mark mark = scratch->top;
  dgl_status status = dgl_gather(&r->exchange, scratch, NULL, 0, &(dgl_gathered){0});
  dgl_arena_rewind(scratch, mark);
  return or_break_off(r, status);
}

/* Returns once no rank has anything more urgent than this one's purpose. `lead` is the first note with that purpose. */
static dgl_status attend(dgl_ranks *r, purpose purpose, const dgl_trainer *trainer, note *lead) {
  dgl_context *context = r->context;
  if (r->broken) return dgl_fail(&context->env, DGL_ESTATE, "an earlier error has cut this rank off from the others");
  if (context->inherited) return dgl_fail(&context->env, DGL_ESTATE, "a forked worker cannot reach other ranks");
  DGL_TRY(dgl_prepare_steps(context, NULL, 0)); /* whether parameters may change here at all */
  for (;;) {
    note own = note_of(r, purpose, trainer);
    DGL_TRY(meet(r, &own));
    *lead = r->notes[0];
    for (int i = 1; i < r->exchange.present; i++)
      if (r->notes[i].purpose > lead->purpose) *lead = r->notes[i];
    DGL_TRY(check_purposes(r, lead));
    if (lead->purpose == (int32_t)purpose) break;
    DGL_TRY(lead->purpose == UPDATE ? update(r, lead, true) : gather_nothing(r));
  }
  if (purpose == WAIT || purpose == ENROL) free_abandoned(r); /* all ranks are here */
  return DGL_OK;
}

dgl_status dgl_ranks_enrol(dgl_ranks *r, dgl_trainer *trainer) {
  DGL_TRY(dgl_ranks_join(r));
  if (r->seat.size == 1) return DGL_OK;
  note lead;
  DGL_TRY(dgl_reserve(&r->context->env, &r->members, r->members.count + 1));
  DGL_TRY(attend(r, ENROL, trainer, &lead));
  DGL_TRY(agree_on(r, trainer, ENROL));
  trainer->number = ++r->trainers;
  r->members.at[r->members.count++] = (member){trainer};
  r->context->stream = (uint32_t)r->seat.rank;
  dgl_context_set_random(r->context, r->context->random);
  return DGL_OK;
}

dgl_status dgl_ranks_update(dgl_ranks *r, dgl_trainer *trainer) {
  note lead;
  DGL_TRY(attend(r, UPDATE, trainer, &lead));
  return update(r, &lead, false);
}

dgl_status dgl_ranks_gather(dgl_ranks *r, const void *own, size_t bytes, dgl_gathered *all) {
  note lead;
  DGL_TRY(attend(r, GATHER, NULL, &lead));
  return or_break_off(r, dgl_gather(&r->exchange, &r->context->scratch, own, bytes, all));
}

dgl_status dgl_ranks_wait(dgl_ranks *r) {
  note lead;
  return attend(r, WAIT, NULL, &lead);
}
