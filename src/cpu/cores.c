#include "cpu/cores.h"

#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/env.h"

static long allowed_processors(void) {
#ifdef CPU_COUNT
  cpu_set_t set;
  if (sched_getaffinity(0, sizeof set, &set) == 0) return CPU_COUNT(&set);
#endif
  return sysconf(_SC_NPROCESSORS_ONLN);
}

/* The n-th number of a file, from 0; not positive if it is missing or is a word such as "max". */
static long read_number(const char *mount, const char *group, const char *name, int n) {
  char path[PATH_MAX], text[64];
  if (snprintf(path, sizeof path, "%s%s/%s", mount, group, name) >= (int)sizeof path) return 0;
  FILE *file = fopen(path, "re");
  if (!file) return 0;
  char *next = fgets(text, sizeof text, file);
  (void)fclose(file);
  long number = 0;
  for (int i = 0; next && i <= n; i++) number = strtol(next, &next, 10);
  return number;
}

/* The tightest quota of a group and those above it, in whole processors: a thread for the fraction would get them all
 * throttled. Going up also finds a container's own group, which is mounted as the root. */
static long group_quota(char *group, bool unified) {
  const char *mount = unified ? "/sys/fs/cgroup" : "/sys/fs/cgroup/cpu";
  long least = LONG_MAX;
  for (;;) {
    long quota = read_number(mount, group, unified ? "cpu.max" : "cpu.cfs_quota_us", 0);
    long period = quota > 0 ? read_number(mount, group, unified ? "cpu.max" : "cpu.cfs_period_us", unified) : 0;
    if (period > 0) least = DGL_MIN(least, quota / period);
    char *slash = strrchr(group, '/');
    if (!slash) return least;
    *slash = '\0';
  }
}

static bool names_cpu(char *controllers) {
  for (const char *name; (name = strsep(&controllers, ","));)
    if (strcmp(name, "cpu") == 0) return true;
  return false;
}

/* A line of /proc/self/cgroup is "id:controllers:group", with no controllers in version 2. */
static long quota_processors(void) {
  long least = LONG_MAX;
  FILE *file = fopen("/proc/self/cgroup", "re");
  if (!file) return least;
  for (char line[PATH_MAX]; fgets(line, sizeof line, file);) {
    char *rest = line;
    (void)strsep(&rest, ":");
    char *controllers = strsep(&rest, ":"), *group = strsep(&rest, "\n");
    if (!group) continue;
    bool unified = !*controllers;
    long quota = unified || names_cpu(controllers) ? group_quota(group, unified) : LONG_MAX;
    least = DGL_MIN(least, quota);
  }
  (void)fclose(file);
  return least;
}

int dgl_usable_cores(void) {
  long allowed = allowed_processors(), quota = quota_processors();
  return (int)DGL_MAX(DGL_MIN(allowed, quota), 1);
}
