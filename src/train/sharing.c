#include "train/sharing.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "cpu/cpu.h"
#include "graph/shared.h"

typedef struct {
  dgl_trainer_settings settings;
  int64_t t;
  dgl_trainer_tally tally;
} progress;

/* The start of the shared memory. */
typedef struct {
  atomic_int_fast64_t next;
  pthread_mutex_t lock; /* for `progress`, among workers */
  progress progress;
} board;

enum { VALUES = DGL_RULE_STATES, TENSORS };

typedef struct {
  dgl_parameter *parameter;
  dgl_place_in_trainer place;
  bool frozen;
  float *own[TENSORS]; /* the private memory, kept so that moving back needs none; NULL for state that is not shared */
} piece;

struct dgl_sharing {
  dgl_trainer *trainer;
  board *board;
  size_t bytes, parameters;
  DGL_ARRAY(piece) pieces;
  progress seen; /* what this process last took from the board */
};

#define EACH_PIECE(piece, s)                                                                                           \
  for (__auto_type piece = (s)->pieces.at; piece < (s)->pieces.at + (s)->pieces.count; piece++)

static dgl_context *context_of(const dgl_sharing *s) { return s->trainer->collection->context; }
static size_t tensor_bytes(const piece *piece) { return (size_t)piece->parameter->size * sizeof(float); }

static float **state_of(const dgl_sharing *s, const piece *piece) {
  return s->trainer->state.at[piece->place.position].tensor[piece->place.piece];
}

/* ---- The trainer's progress ---- */

static void publish(dgl_sharing *s) {
  s->board->progress = s->seen = (progress){s->trainer->settings, s->trainer->t, s->trainer->tally};
}

static void adopt(dgl_sharing *s) {
  s->seen = s->board->progress;
  s->trainer->settings = s->seen.settings;
  s->trainer->t = s->seen.t;
  s->trainer->tally = s->seen.tally;
}

/* Under the lock. What the script has changed in this worker goes to all, and the rest comes from them. */
static void merge(dgl_sharing *s) {
  const dgl_trainer *own = s->trainer;
  progress *all = &s->board->progress;
  if (own->settings.learning_rate != s->seen.settings.learning_rate)
    all->settings.learning_rate = own->settings.learning_rate;
  if (own->settings.clip != s->seen.settings.clip) all->settings.clip = own->settings.clip;
  if (own->settings.sparse != s->seen.settings.sparse) all->settings.sparse = own->settings.sparse;
  if (own->tally.updates != s->seen.tally.updates) all->tally = own->tally;
  adopt(s);
}

/* ---- Moving in and out ---- */

static dgl_status check_on_cpu(const dgl_context *context, const char *what, const dgl_device *device, dgl_env *env) {
  if (device == context->devices[0]) return DGL_OK;
  return dgl_fail(env, DGL_EDEVICE, "forked workers run on the CPU only, but %s is on %s; dgl.distributed can use GPUs",
                  what, device->name);
}

static dgl_status add_piece(dgl_sharing *s, dgl_parameter *p, dgl_place_in_trainer place) {
  dgl_env *env = &p->context->env;
  if (p->shared) return dgl_fail(env, DGL_ESTATE, "workers are already training %s", p->name);
  DGL_TRY(check_on_cpu(p->context, p->name, p->device, env));
  DGL_TRY(dgl_parameter_will_change(p));
  DGL_TRY(dgl_reserve(env, &s->pieces, s->pieces.count + 1));
  piece added = {p, place, p->frozen, .own[VALUES] = p->values};
  for (int k = 0; k < DGL_RULE_STATES && s->trainer->kind->state[k] && !p->frozen; k++)
    DGL_TRY(dgl_trainer_reserve_state(s->trainer, place, k, &added.own[k]));
  s->pieces.at[s->pieces.count++] = added;
  return DGL_OK;
}

static size_t aligned(size_t bytes) { return (bytes + DGL_ALIGNMENT - 1) / DGL_ALIGNMENT * DGL_ALIGNMENT; }

static dgl_status make_room(dgl_sharing *s) {
  dgl_context *context = context_of(s);
  const dgl_collection *c = s->trainer->collection;
  DGL_TRY(check_on_cpu(context, "each new input", context->device, &context->env));
  DGL_TRY(dgl_settle(context));
  DGL_TRY(dgl_trainer_list_state(s->trainer));
  dgl_parameter *p;
  for (size_t i = 0; i < c->parameters.count; i++)
    for (dgl_place_in_trainer place = {i}; (p = dgl_piece(c->parameters.at[i], place.piece)); place.piece++)
      DGL_TRY(add_piece(s, p, place));

  s->bytes = aligned(sizeof *s->board);
  EACH_PIECE(piece, s) {
    s->bytes += dgl_shared_bytes(piece->parameter);
    for (int k = 0; k < TENSORS; k++) s->bytes += piece->own[k] ? aligned(tensor_bytes(piece)) : 0;
  }
  s->board = mmap(NULL, s->bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (s->board == MAP_FAILED) return dgl_out_of_memory(&context->env, s->bytes, "the CPU, to share");
  (void)madvise(s->board, s->bytes, MADV_HUGEPAGE);
  return DGL_OK;
}

/* Gives the whole pages back to the system, so that the model is not held twice. */
static void vacate(void *memory, size_t bytes) {
  size_t page = (size_t)sysconf(_SC_PAGESIZE), lead = -(uintptr_t)memory % page;
  if (bytes >= lead + page) (void)madvise((char *)memory + lead, (bytes - lead) / page * page, MADV_DONTNEED);
}

static void move_in(dgl_sharing *s, bool contended) {
  char *next = (char *)s->board + aligned(sizeof *s->board);
  EACH_PIECE(piece, s) {
    dgl_shared *shared = (dgl_shared *)next;
    next += dgl_shared_bytes(piece->parameter);
    for (int k = 0; k < TENSORS; k++) {
      if (!piece->own[k]) continue;
      float *copy = memcpy(next, piece->own[k], tensor_bytes(piece));
      next += aligned(tensor_bytes(piece));
      vacate(piece->own[k], tensor_bytes(piece));
      if (k == VALUES)
        dgl_share(piece->parameter, shared, copy, contended);
      else
        state_of(s, piece)[k] = copy;
    }
  }
}

static void free_sharing(dgl_sharing *s) {
  dgl_env *env = &context_of(s)->env;
  dgl_free(env, s->pieces.at);
  dgl_free(env, s);
}

dgl_status dgl_sharing_begin(dgl_trainer *trainer, int workers, dgl_sharing **made) {
  dgl_context *context = trainer->collection->context;
  if (context->inherited) return dgl_fail(&context->env, DGL_ESTATE, "a worker cannot start workers");
  if (trainer->number) return dgl_fail(&context->env, DGL_EARG, "a trainer cannot have both workers and other ranks");
  dgl_sharing *s = dgl_alloc(&context->env, sizeof *s);
  if (!s) return DGL_ENOMEM;
  *s = (dgl_sharing){trainer, .parameters = trainer->collection->parameters.count};
  dgl_status status = make_room(s);
  if (status != DGL_OK) {
    free_sharing(s);
    return status;
  }
  move_in(s, workers > 1);
  dgl_init_shared_lock(&s->board->lock);
  publish(s);
  trainer->pinned = true;
  *made = s;
  return DGL_OK;
}

void dgl_sharing_end(dgl_sharing *s) {
  if (!s) return;
  if (dgl_settle(context_of(s)) != DGL_OK) dgl_drop_steps(context_of(s)); /* they point into the shared memory */
  EACH_PIECE(piece, s) {
    float **state = state_of(s, piece);
    for (int k = 0; k < DGL_RULE_STATES; k++)
      if (piece->own[k]) state[k] = memcpy(piece->own[k], state[k], tensor_bytes(piece));
    dgl_unshare(piece->parameter, memcpy(piece->own[VALUES], piece->parameter->values, tensor_bytes(piece)));
  }
  s->trainer->pinned = false;
  munmap(s->board, s->bytes);
  free_sharing(s);
}

/* ---- Taking turns with the workers ---- */

/* A worker may freeze a parameter for itself. Anything else would reach only the process that does it. */
static dgl_status check_same_parameters(const dgl_sharing *s, bool in_worker) {
  const dgl_collection *c = s->trainer->collection;
  dgl_env *env = &c->context->env;
  if (c->parameters.count > s->parameters)
    return dgl_fail(env, DGL_ESTATE, "%s was made after the workers started; build the whole model first",
                    c->parameters.at[s->parameters]->name);
  EACH_PIECE(piece, s) {
    if (piece->parameter->frozen == piece->frozen || (in_worker && !piece->frozen)) continue;
    return dgl_fail(env, DGL_ESTATE, "%s was %s after the workers started; do that between calls of parallel.train",
                    piece->parameter->name, piece->frozen ? "unfrozen" : "frozen");
  }
  return DGL_OK;
}

dgl_status dgl_sharing_hand_over(dgl_sharing *s) {
  DGL_TRY(check_same_parameters(s, false));
  EACH_PIECE(piece, s) {
    DGL_TRY(dgl_release_to_others(piece->parameter));
    dgl_parameter_zero_gradient(piece->parameter);
  }
  publish(s);
  s->board->next = 0;
  return DGL_OK;
}

void dgl_sharing_take_back(dgl_sharing *s) {
  adopt(s);
  EACH_PIECE(piece, s) dgl_catch_up(piece->parameter);
}

void dgl_sharing_call_off(dgl_sharing *s) { s->board->next = INT64_MAX / 2; }

/* ---- Workers ---- */

void dgl_sharing_enter(dgl_sharing *s, int worker) {
  dgl_context *context = context_of(s);
  context->inherited = context->next_parameter;
  context->device_count = 1; /* a GPU's driver does not survive a fork */
  (void)dgl_cpu_set_threads(context->devices[0], 1);
  EACH_PIECE(piece, s) {
    if (worker) dgl_parameter_zero_gradient(piece->parameter);
  }
}

dgl_status dgl_sharing_next(dgl_sharing *s, int64_t *number) {
  DGL_TRY(dgl_settle(context_of(s)));
  EACH_PIECE(piece, s) dgl_catch_up(piece->parameter);
  pthread_mutex_lock(&s->board->lock);
  merge(s);
  pthread_mutex_unlock(&s->board->lock);
  *number = s->board->next++;
  return DGL_OK;
}

dgl_status dgl_sharing_update(dgl_sharing *s) {
  dgl_trainer *trainer = s->trainer;
  double gradient_scale;
  DGL_TRY(check_same_parameters(s, true));
  DGL_TRY(dgl_trainer_prepare(trainer, &trainer->settings, &gradient_scale));
  pthread_mutex_lock(&s->board->lock);
  merge(s);
  dgl_trainer_commit(trainer, &trainer->settings, gradient_scale); /* only notes the steps, which are applied later */
  publish(s);
  pthread_mutex_unlock(&s->board->lock);
  return DGL_OK;
}
