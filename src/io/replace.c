#include "io/replace.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <signal.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum { MOST_LINKS = 40, MOST_NAMES = 1000, NEW_FILE_MODE = 0666, PERMISSIONS = 0777 };

/* The helpers return false with errno set. */
static bool fail_with(int error) {
  errno = error;
  return false;
}

static bool copy_name(char *to, size_t room, const char *name) {
  return (size_t)snprintf(to, room, "%s", name) < room || fail_with(ENAMETOOLONG);
}

/* Follows links by hand, because realpath gives up on one whose target is yet to be made. */
static bool find_target(dgl_replacement *r, const char *path) {
  char text[PATH_MAX];
  if (!copy_name(text, sizeof text, path)) return false;
  for (int links = 0; links < MOST_LINKS; links++) {
    const char *slash = strrchr(text, '/');
    if (!copy_name(r->target, sizeof r->target, slash ? slash + 1 : text)) return false;
    if (!*r->target) return fail_with(slash ? EISDIR : ENOENT);
    int folder = openat(r->folder, dirname(text), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0) return false;
    if (r->folder >= 0) close(r->folder);
    r->folder = folder;
    ssize_t length = readlinkat(folder, r->target, text, sizeof text - 1);
    if (length < 0) return errno == EINVAL || errno == ENOENT;
    text[length] = '\0';
  }
  return fail_with(ELOOP);
}

/* Gives the nameless file `fd` a temporary name, or if it is -1, makes a file with one. Returns the descriptor. */
static int take_name(dgl_replacement *r, int fd, mode_t mode) {
  char self[32];
  (void)snprintf(self, sizeof self, "/proc/self/fd/%d", fd);
  for (int n = 0; n < MOST_NAMES; n++) {
    (void)snprintf(r->temporary, sizeof r->temporary, ".%.100s.%d-%d.tmp", r->target, getpid(), n);
    int result = fd < 0 ? openat(r->folder, r->temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode)
                        : linkat(AT_FDCWD, self, r->folder, r->temporary, AT_SYMLINK_FOLLOW);
    if (result >= 0) return fd < 0 ? result : fd;
    if (errno != EEXIST) break;
  }
  *r->temporary = '\0';
  return -1;
}

/* Where the system allows, the file has no name until it is whole, so a killed process leaves nothing behind. */
static bool create(dgl_replacement *r, const struct stat *old) {
  mode_t mode = old ? old->st_mode & PERMISSIONS : NEW_FILE_MODE;
  int fd = access("/proc/self/fd", F_OK) == 0 ? openat(r->folder, ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, mode) : -1;
  if (fd < 0) fd = take_name(r, -1, mode);
  if (fd < 0) return false;
  if (old) { /* as far as this user and this file system can */
    if (fchown(fd, old->st_uid, old->st_gid) != 0) (void)!fchown(fd, (uid_t)-1, old->st_gid);
    (void)fchmod(fd, mode);
  }
  r->file = fdopen(fd, "wb");
  if (!r->file) close(fd);
  return r->file;
}

/* Passing a limit on file size kills the process, unless the signal is blocked: then the write fails. */
static sigset_t size_signal(void) {
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, SIGXFSZ);
  return set;
}

static dgl_status give_up(dgl_env *env, dgl_replacement *r, const char *reason) {
  dgl_set_message(env, "%s", reason);
  dgl_replacement_abandon(r);
  return DGL_EIO;
}

dgl_status dgl_replacement_begin(dgl_env *env, const char *path, dgl_replacement *r) {
  *r = (dgl_replacement){.folder = AT_FDCWD};
  struct stat old;
  bool exists = stat(path, &old) == 0;
  if (exists && !S_ISREG(old.st_mode)) return give_up(env, r, "it is not a regular file");
  /* Renaming needs only the folder's permission, but a file that was made read-only is meant to be kept. */
  if ((exists && access(path, W_OK) != 0) || !find_target(r, path) || !create(r, exists ? &old : NULL))
    return give_up(env, r, strerror(errno));
  sigset_t set = size_signal(), before;
  pthread_sigmask(SIG_BLOCK, &set, &before);
  r->blocked_signal = !sigismember(&before, SIGXFSZ);
  return DGL_OK;
}

/* The file itself cannot hold the lock, since it is about to be another one. */
void dgl_replacement_take_turn(dgl_replacement *r) {
  while (flock(r->folder, LOCK_EX) != 0 && errno == EINTR) continue;
}

static bool publish(dgl_replacement *r) {
  int fd = fileno(r->file);
  if (fflush(r->file) != 0) return false;
  if (ferror(r->file)) return fail_with(EIO);
  if (fsync(fd) != 0 || (!*r->temporary && take_name(r, fd, 0) < 0)) return false;
  if (renameat(r->folder, r->temporary, r->folder, r->target) != 0) return false;
  *r->temporary = '\0';
  return fsync(r->folder) == 0 || errno == EINVAL; /* some file systems cannot sync a folder */
}

dgl_status dgl_replacement_commit(dgl_env *env, dgl_replacement *r) {
  if (!publish(r)) return give_up(env, r, strerror(errno));
  dgl_replacement_abandon(r);
  return DGL_OK;
}

void dgl_replacement_abandon(dgl_replacement *r) {
  if (r->file) (void)fclose(r->file);
  if (*r->temporary) unlinkat(r->folder, r->temporary, 0);
  if (r->folder >= 0) close(r->folder);
  if (r->blocked_signal) {
    sigset_t set = size_signal();
    while (sigtimedwait(&set, NULL, &(struct timespec){0}) > 0) continue;
    pthread_sigmask(SIG_UNBLOCK, &set, NULL);
  }
  *r = (dgl_replacement){.folder = AT_FDCWD};
}
