#include "train/workers.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { GLANCE = 100 };           /* milliseconds */
static const double GRACE = 0.5; /* seconds */

/* A handler, because SIG_IGN would pass to the programs that a worker runs. */
static void ignore(int number) { (void)number; }

static void become_worker(dgl_workers *w, pid_t parent, int channel) {
  if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent) _exit(EXIT_FAILURE);
  sigaction(SIGINT, &(struct sigaction){.sa_handler = ignore, .sa_flags = SA_RESTART}, NULL);
  for (int i = 0; i < w->count; i++) close(w->channel[i].fd);
  w->self = w->count;
  w->count = 1;
  w->channel[0].fd = channel;
}

static bool start_one(dgl_workers *w) {
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0) return false;
  pid_t parent = getpid(), child = fork();
  int reason = errno;
  if (child <= 0) close(ends[0]);
  if (child != 0) close(ends[1]);
  if (child == 0) become_worker(w, parent, ends[1]);
  if (child > 0) {
    w->process[w->count] = child;
    w->channel[w->count++] = (struct pollfd){ends[0], POLLIN};
  }
  errno = reason;
  return child >= 0;
}

dgl_status dgl_workers_start(dgl_env *env, dgl_workers *w, int count) {
  w->self = DGL_PARENT;
  w->count = 0;
  (void)fflush(NULL); /* or each worker would write what is buffered once more */
  sigset_t interrupt, before;
  sigemptyset(&interrupt);
  sigaddset(&interrupt, SIGINT);
  pthread_sigmask(SIG_BLOCK, &interrupt, &before);
  dgl_status status = DGL_OK;
  while (status == DGL_OK && w->self == DGL_PARENT && w->count < count)
    if (!start_one(w)) status = dgl_fail(env, DGL_EIO, "cannot start worker %d: %s", w->count + 1, strerror(errno));
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  return status;
}

void dgl_workers_send(dgl_workers *w, int channel, const char *text, size_t length) {
  (void)fflush(NULL); /* what one side has written comes before what the other writes next */
  while (send(w->channel[channel].fd, text, DGL_MIN(length, DGL_LONGEST_MESSAGE), MSG_NOSIGNAL) < 0 && errno == EINTR)
    continue;
}

/* Returns the status of `wait`, or -1 if the host lets the system collect its children. */
static int collect(dgl_workers *w, int worker) {
  int status = -1;
  while (waitpid(w->process[worker], &status, 0) < 0 && errno == EINTR) continue;
  w->process[worker] = 0;
  return status;
}

static dgl_status report_end(dgl_env *env, dgl_workers *w, int worker) {
  int status = w->process[worker] ? collect(w, worker) : -1;
  if (status == -1) return dgl_fail(env, DGL_ESTATE, "worker %d has ended", worker + 1);
  if (!WIFSIGNALED(status))
    return dgl_fail(env, DGL_ESTATE, "worker %d exited with status %d", worker + 1, WEXITSTATUS(status));
  return dgl_fail(env, DGL_ESTATE, "worker %d was killed by signal %d (%s)", worker + 1, WTERMSIG(status),
                  strsignal(WTERMSIG(status)));
}

static bool read_channel(const dgl_workers *w, int channel, dgl_message *message) {
  ssize_t length;
  while ((length = recv(w->channel[channel].fd, message->text, sizeof message->text, 0)) < 0 && errno == EINTR)
    continue;
  message->from = channel;
  message->length = (size_t)DGL_MAX(length, 0);
  return length > 0;
}

dgl_status dgl_workers_receive(dgl_env *env, dgl_workers *w, dgl_message *message) {
  message->length = 0;
  if (w->self != DGL_PARENT) {
    if (!read_channel(w, 0, message)) dgl_worker_exit();
  } else if (poll(w->channel, (nfds_t)w->count, GLANCE) > 0) {
    int ready = w->count - 1; /* from the last, since the first one's reports could keep the others unheard */
    while (!w->channel[ready].revents) ready--;
    if (!read_channel(w, ready, message)) return report_end(env, w, ready);
  }
  return DGL_OK;
}

void dgl_workers_stop(dgl_workers *w) {
  for (int i = 0; i < w->count; i++) shutdown(w->channel[i].fd, SHUT_WR);
  double deadline = dgl_now() + GRACE;
  for (int i = 0; i < w->count; i++) {
    struct pollfd hang_up = {w->channel[i].fd};
    while (dgl_now() < deadline && poll(&hang_up, 1, GLANCE) <= 0) continue;
    if (w->process[i] && !hang_up.revents) kill(w->process[i], SIGKILL);
    close(w->channel[i].fd);
  }
  for (int i = 0; i < w->count; i++)
    if (w->process[i]) collect(w, i);
  w->count = 0;
}

void dgl_worker_exit(void) {
  (void)fflush(NULL);
  _exit(EXIT_SUCCESS);
}
