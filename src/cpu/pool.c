#include "cpu/pool.h"

#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

#include "cpu/denormals.h"

/* In seconds. */
static const double SPIN = 500e-6;      /* before a worker sleeps: longer than a script takes to record a graph */
static const double YIELD_EVERY = 5e-6; /* while spinning */
static const double FULL_CREDIT = 10e-3;
static const double REST = 50e-3;
static const double PROBE_EVERY = 10e-3, ANSWER_WITHIN = 5e-6;
static const double NEAR = 300e-9, FAR = 480e-9; /* round trips within a die of an EPYC, and between two */

/* What sharing costs besides between dies, where smaller figures made two threads slower than one on small models.
 * More floats than CACHED_FLOATS would not all have been in the caller's cache anyway. */
enum { FAR_PART_CYCLES = 100000, FAR_FLOAT_CYCLES = 3, CACHED_FLOATS = 128 * 1024 };

/* The caller moves a worker to OFFERED or LEAVING, and may take an offer back. The worker makes the other moves. */
enum { IDLE, ASLEEP, OFFERED, BUSY, LEAVING };

/* All that a hand-off touches is in the first cache line. Processors fetch lines in pairs, so a worker has two. */
typedef struct dgl_worker {
  _Alignas(DGL_ALIGNMENT) atomic_int state;
  int part, parts;
  dgl_task *task;
  const void *job;
  double took; /* over its last part; 0 if the caller ran that */
  _Alignas(DGL_ALIGNMENT) sem_t alarm;
  pthread_t thread;
} worker;

static void relax(void) {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  __asm__ volatile("yield");
#endif
}

static bool move(worker *w, int from, int to) { return atomic_compare_exchange_strong(&w->state, &from, to); }

static void tell(worker *w, int state) {
  if (atomic_exchange(&w->state, state) == ASLEEP) sem_post(&w->alarm);
}

/* Whether the worker left `state` in time. Yielding lets the other side run if it shares this core, and on a busy
 * machine it makes a worker lose its core between tasks rather than in the middle of one. */
static bool spin_while(worker *w, int state, double seconds) {
  for (double start = dgl_now(), yielded = start;;) {
    for (int i = 0; i < 32; i++) {
      if (atomic_load_explicit(&w->state, memory_order_acquire) != state) return true;
      relax();
    }
    double now = dgl_now();
    if (now - start > seconds) return false;
    if (now - yielded > YIELD_EVERY) {
      sched_yield();
      yielded = now;
    }
  }
}

static double timed(dgl_task *task, const void *job, int part, int parts) {
  double start = dgl_now();
  task(job, part, parts);
  return dgl_now() - start;
}

static void *work(void *self) {
  worker *w = self;
  dgl_flush_denormals();
  for (;;) {
    if (!spin_while(w, IDLE, SPIN) && move(w, IDLE, ASLEEP))
      while (sem_wait(&w->alarm) != 0) continue;
    if (move(w, OFFERED, BUSY)) {
      w->took = timed(w->task, w->job, w->part, w->parts);
      atomic_store_explicit(&w->state, IDLE, memory_order_release);
    } else if (atomic_load(&w->state) == LEAVING) {
      return NULL;
    }
  }
}

/* Starts as many of the wanted workers as the system allows. They block every signal, so that the host's handlers run
 * on its own threads. */
static void start_workers(dgl_pool *pool, int wanted) {
  if (!pool->workers) {
    pool->workers = dgl_alloc_zeroed(pool->env, (size_t)(pool->threads - 1) * sizeof(worker));
    if (!pool->workers) return;
    pool->process = getpid();
    pool->credit = FULL_CREDIT / 4;
  }
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  for (; pool->started < wanted; pool->started++) {
    worker *w = &pool->workers[pool->started];
    w->part = pool->started + 1;
    if (sem_init(&w->alarm, 0, 0) != 0 || pthread_create(&w->thread, NULL, work, w) != 0) break;
  }
  pthread_sigmask(SIG_SETMASK, &before, NULL);
}

void dgl_pool_stop(dgl_pool *pool) {
  int running = pool->process == getpid() ? pool->started : 0;
  for (int i = 0; i < running; i++) tell(&pool->workers[i], LEAVING);
  for (int i = 0; i < running; i++) {
    pthread_join(pool->workers[i].thread, NULL);
    sem_destroy(&pool->workers[i].alarm);
  }
  dgl_free(pool->env, pool->workers);
  *pool = (dgl_pool){.env = pool->env, .threads = pool->threads};
}

static void nothing(const void *job, int part, int parts) { (void)job, (void)part, (void)parts; }

/* The best of a few round trips to a worker, or 0 if it does not answer, in which case it is now waking. */
static double round_trip(worker *w) {
  double least = 1;
  for (int i = 0; i < 4; i++) {
    double start = dgl_now();
    w->task = nothing;
    tell(w, OFFERED);
    if (!spin_while(w, OFFERED, ANSWER_WITHIN) && move(w, OFFERED, IDLE)) return 0;
    while (!spin_while(w, BUSY, SPIN)) continue;
    double took = dgl_now() - start;
    least = DGL_MIN(least, took);
  }
  return least;
}

/* A virtual machine's cores may share a cache at one moment and lie on different dies the next. */
static void probe(dgl_pool *pool, double now) {
  double seconds = round_trip(&pool->workers[pool->started - 1]);
  pool->retrying = seconds == 0 && !pool->retrying;
  pool->probe_at = now + (pool->retrying ? SPIN / 4 : PROBE_EVERY);
  if (seconds > 0) pool->distance = DGL_MIN(DGL_MAX((seconds - NEAR) / (FAR - NEAR), 0), 1);
}

static bool has_workers(dgl_pool *pool, int wanted, double now) {
  if (pool->started >= wanted) return true;
  if (pool->process != getpid()) dgl_pool_stop(pool);
  start_workers(pool, wanted);
  if (pool->started < wanted) pool->rest_until = now + REST;
  return pool->started >= wanted;
}

int dgl_pool_share(dgl_pool *pool, dgl_work work) {
  double now = dgl_now();
  if (now < pool->rest_until || !has_workers(pool, 1, now)) return 1;
  if (now >= pool->probe_at) probe(pool, now);
  double traffic = pool->distance * FAR_FLOAT_CYCLES * (double)DGL_MIN(work.floats, CACHED_FLOATS);
  double worth = ((double)work.cycles - traffic) / (DGL_PART_CYCLES + pool->distance * FAR_PART_CYCLES);
  int parts = (int)DGL_MAX(DGL_MIN(worth, pool->threads), 1);
  return has_workers(pool, parts - 1, now) ? parts : 1;
}

/* A worker that loses its core in the middle of a part holds the caller up for a time slice. When such waits outweigh
 * the gains, the machine is busy, and the caller works alone for long enough to make the loss negligible. */
static void keep_account(dgl_pool *pool, double saved, double now) {
  pool->credit = DGL_MIN(pool->credit + saved, FULL_CREDIT);
  if (pool->credit >= 0) return;
  pool->rest_until = now + DGL_MIN(REST - 30 * pool->credit, 10 * REST);
  pool->credit = FULL_CREDIT / 50;
}

void dgl_pool_run(dgl_pool *pool, int parts, dgl_task *task, const void *job) {
  if (parts == 1 || pool->started < parts - 1) {
    for (int part = 0; part < parts; part++) task(job, part, parts);
    return;
  }
  double start = dgl_now();
  worker *first = pool->workers, *end = first + parts - 1;
  for (worker *w = first; w < end; w++) {
    w->task = task;
    w->job = job;
    w->parts = parts;
    w->took = 0;
    tell(w, OFFERED);
  }
  double own = timed(task, job, 0, parts), missed = 0;
  for (worker *w = first; w < end; w++)
    if (atomic_load(&w->state) == OFFERED && move(w, OFFERED, IDLE)) missed += timed(task, job, w->part, parts);

  /* Either time may include a spell off the core, so the shorter one is the better measure of a part. */
  double alone = own + missed;
  for (worker *w = first; w < end; w++) {
    while (!spin_while(w, BUSY, SPIN)) continue;
    alone += DGL_MIN(w->took, own);
  }
  double now = dgl_now();
  keep_account(pool, alone - (now - start), now);
  if (missed > 0 && pool->process != getpid()) dgl_pool_stop(pool); /* the next task starts workers in this process */
}
