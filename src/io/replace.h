/* Replacing a file so that its path holds the whole old contents or the whole new ones, whenever the process or the
 * machine stops. */
#ifndef DGL_IO_REPLACE_H
#define DGL_IO_REPLACE_H

#include <limits.h>
#include <stdio.h>

#include "base/env.h"

typedef struct {
  FILE *file;                   /* takes the new contents; NULL once the replacement has ended */
  int folder;                   /* a descriptor of the target's */
  char target[NAME_MAX + 1];    /* in that folder, after following symbolic links */
  char temporary[NAME_MAX + 1]; /* empty while the new file has no name */
  bool blocked_signal;
} dgl_replacement;

/* The new file gets the old one's permissions. Messages do not name the path. */
dgl_status dgl_replacement_begin(dgl_env *env, const char *path, dgl_replacement *r);

/* For new contents that build on the old: waits until no other such replacement is under way in the folder, if the file
 * system has locks. */
void dgl_replacement_take_turn(dgl_replacement *r);

/* Both end the replacement. Abandoning one that has ended does nothing. */
dgl_status dgl_replacement_commit(dgl_env *env, dgl_replacement *r);
void dgl_replacement_abandon(dgl_replacement *r);

#endif
