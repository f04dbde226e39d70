/* Forked workers, each with a channel to the parent. They die with it, and leave Ctrl-C to it. */
#ifndef DGL_TRAIN_WORKERS_H
#define DGL_TRAIN_WORKERS_H

#include <poll.h>
#include <sys/types.h>

#include "base/env.h"

enum { DGL_MAX_WORKERS = 1024, DGL_PARENT = -1, DGL_LONGEST_MESSAGE = 1 << 15 };

typedef struct {
  int self;  /* DGL_PARENT, or a worker's number from 0 */
  int count; /* of channels: a worker has one */
  struct pollfd channel[DGL_MAX_WORKERS];
  pid_t process[DGL_MAX_WORKERS]; /* 0 once it is gone */
} dgl_workers;

typedef struct {
  int from;
  size_t length; /* 0: there is none */
  char text[DGL_LONGEST_MESSAGE];
} dgl_message;

/* Returns in the parent and in each worker. After a failure too, the parent must stop them. */
dgl_status dgl_workers_start(dgl_env *env, dgl_workers *w, int count);

/* A longer message is cut. That the other end has gone shows in receiving. */
void dgl_workers_send(dgl_workers *w, int channel, const char *text, size_t length);

/* The parent waits only briefly, so that it can see to Ctrl-C, and fails if a worker has ended. A worker waits for a
 * message, and exits if the parent has none more. */
dgl_status dgl_workers_receive(dgl_env *env, dgl_workers *w, dgl_message *message);

/* In the parent: gives busy workers a moment to finish, and then kills them. */
void dgl_workers_stop(dgl_workers *w);

/* In a worker. Finalizers and exit handlers are the parent's, and do not run. */
_Noreturn void dgl_worker_exit(void);

#endif
