/* The network over MPI. MPI belongs to the process, so unlike the engine, this module has global state. */
#include "train/network.h"

#include <limits.h>
#include <mpi.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { LARGEST_PART = 1 << 28 }; /* floats in one call, whose counts are ints */

/* A note, and whether its rank stays. */
typedef struct {
  char note[DGL_NOTE_BYTES];
  int stays;
} envelope;

static struct {
  pid_t process; /* 0 until it has joined; a fork's child must leave MPI alone */
  dgl_seat seat;
  MPI_Comm present;
  envelope *mail; /* room for one from each rank */
  bool broken;
} self;

static dgl_status check(dgl_env *env, int code) {
  if (code == MPI_SUCCESS) return DGL_OK;
  char text[MPI_MAX_ERROR_STRING] = "";
  MPI_Error_string(code, text, &(int){0});
  return dgl_fail(env, DGL_EIO, "MPI failed: %s", text);
}

/* ---- Meeting and leaving ---- */

static dgl_status exchange(dgl_env *env, const envelope *own, int *count) {
  DGL_TRY(check(env, MPI_Comm_size(self.present, count)));
  DGL_TRY(check(env, MPI_Allgather(own, sizeof *own, MPI_BYTE, self.mail, sizeof *own, MPI_BYTE, self.present)));
  bool all_stay = true;
  for (int i = 0; i < *count; i++) all_stay &= self.mail[i].stays;
  if (all_stay) return DGL_OK;
  MPI_Comm before = self.present;
  DGL_TRY(check(env, MPI_Comm_split(before, own->stays ? 0 : MPI_UNDEFINED, self.seat.rank, &self.present)));
  return check(env, MPI_Comm_free(&before));
}

static dgl_status meet(dgl_env *env, const void *note, void *notes, int *present) {
  envelope own = {.stays = true};
  memcpy(own.note, note, sizeof own.note);
  int count;
  DGL_TRY(exchange(env, &own, &count));
  *present = 0;
  for (int i = 0; i < count; i++)
    if (self.mail[i].stays) memcpy((char *)notes + (*present)++ * sizeof own.note, self.mail[i].note, sizeof own.note);
  return DGL_OK;
}

static void leave(int status, void *unused) {
  (void)unused;
  if (self.process != getpid()) return;
  (void)fflush(NULL);
  dgl_env env;
  if (status == EXIT_SUCCESS && !self.broken && exchange(&env, &(envelope){.stays = false}, &(int){0}) == DGL_OK) {
    MPI_Finalize();
    return;
  }
  fprintf(stderr, "dgl: rank %d of %d has failed, which ends the run\n", self.seat.rank + 1, self.seat.size);
  MPI_Abort(MPI_COMM_WORLD, status == EXIT_SUCCESS ? EXIT_FAILURE : status);
}

static void break_off(void) { self.broken = true; }

/* ---- Joining ---- */

static dgl_status count_neighbours(dgl_env *env, MPI_Comm machine) {
  int count;
  DGL_TRY(check(env, MPI_Comm_size(machine, &count)));
  cpu_set_t own, *all = dgl_alloc(env, (size_t)count * sizeof *all);
  if (!all) return DGL_ENOMEM;
  if (sched_getaffinity(0, sizeof own, &own) != 0) memset(&own, UCHAR_MAX, sizeof own);
  dgl_status status = check(env, MPI_Allgather(&own, sizeof own, MPI_BYTE, all, sizeof own, MPI_BYTE, machine));
  for (int i = 0; i < count && status == DGL_OK; i++) {
    CPU_AND(&all[i], &all[i], &own);
    self.seat.neighbours += CPU_COUNT(&all[i]) > 0;
  }
  dgl_free(env, all);
  return status;
}

static dgl_status find_seat(dgl_env *env) {
  MPI_Comm machine;
  DGL_TRY(check(env, MPI_Comm_dup(MPI_COMM_WORLD, &self.present)));
  DGL_TRY(check(env, MPI_Comm_set_errhandler(self.present, MPI_ERRORS_RETURN)));
  DGL_TRY(check(env, MPI_Comm_rank(self.present, &self.seat.rank)));
  DGL_TRY(check(env, MPI_Comm_size(self.present, &self.seat.size)));
  DGL_TRY(check(env, MPI_Comm_split_type(self.present, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine)));
  DGL_TRY(check(env, MPI_Comm_rank(machine, &self.seat.local_rank)));
  DGL_TRY(count_neighbours(env, machine));
  DGL_TRY(check(env, MPI_Comm_free(&machine)));
  self.mail = calloc((size_t)self.seat.size, sizeof *self.mail);
  return self.mail ? DGL_OK : dgl_out_of_memory(env, (size_t)self.seat.size * sizeof *self.mail, "the CPU");
}

static dgl_status join(dgl_env *env, dgl_seat *seat) {
  int started;
  DGL_TRY(check(env, MPI_Initialized(&started)));
  if (started) return dgl_fail(env, DGL_ESTATE, "something else in this process has already started MPI");
  /* By default, Open MPI's ranks share files in /dev/shm, which stay there if mpirun is killed. These segments don't.
   */
  (void)setenv("OMPI_MCA_shmem_sysv_priority", "100", false);
  /* A Lua state may move between threads, but serves one at a time. */
  DGL_TRY(check(env, MPI_Init_thread(NULL, NULL, MPI_THREAD_SERIALIZED, &(int){0})));
  self.process = getpid();
  self.broken = true;
  /* Unlike atexit, this is told the status. It also sees os.exit, which leaves the Lua state open. */
  if (on_exit(leave, NULL) != 0) return dgl_out_of_memory(env, 0, "the CPU");
  DGL_TRY(find_seat(env));
  self.broken = false;
  *seat = self.seat;
  return DGL_OK;
}

/* ---- Exchanges ---- */

static dgl_status gather(dgl_env *env, const void *own, size_t bytes, void *all) {
  if (bytes > INT_MAX) return dgl_fail(env, DGL_EARG, "%zu bytes are too many for MPI to gather", bytes);
  return check(env, MPI_Allgather(own, (int)bytes, MPI_BYTE, all, (int)bytes, MPI_BYTE, self.present));
}

static int part_of(size_t left) { return (int)DGL_MIN(left, LARGEST_PART); }

static dgl_status sum(dgl_env *env, float *values, size_t count) {
  for (size_t at = 0; at < count; at += LARGEST_PART)
    DGL_TRY(
        check(env, MPI_Allreduce(MPI_IN_PLACE, values + at, part_of(count - at), MPI_FLOAT, MPI_SUM, self.present)));
  return DGL_OK;
}

static dgl_status broadcast(dgl_env *env, float *values, size_t count) {
  for (size_t at = 0; at < count; at += LARGEST_PART)
    DGL_TRY(check(env, MPI_Bcast(values + at, part_of(count - at), MPI_FLOAT, 0, self.present)));
  return DGL_OK;
}

__attribute__((visibility("default")))
const dgl_network dgl_network_entry = {DGL_NETWORK_VERSION, join, meet, gather, sum, broadcast, break_off};
