#include "cpu/cpu.h"

#include <string.h>

#include "cpu/cores.h"
#include "cpu/denormals.h"
#include "cpu/state.h"

typedef struct {
  const char *name;
  bool (*supported)(void);
  void (*install)(dgl_device *d);
  bool has_bf16;
} instruction_set;

static bool always(void) { return true; }

#ifdef DGL_X86_SIMD
static bool has_avx2(void) { return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"); }

static bool has_avx512(void) {
  return has_avx2() && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
         __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw");
}

static bool has_avx512_bf16(void) { return has_avx512() && __builtin_cpu_supports("avx512bf16"); }
#endif

static const instruction_set instruction_sets[] = {
#ifdef DGL_X86_SIMD
    {"avx512_bf16", has_avx512_bf16, dgl_install_avx512, true},
    {"avx512", has_avx512, dgl_install_avx512},
    {"avx2", has_avx2, dgl_install_avx2},
#endif
    {"baseline", always, dgl_install_baseline},
#ifdef DGL_EMULATED_SIMD
    {"emulated_avx512_bf16", always, dgl_install_emulated, true},
#endif
};

static const instruction_set *supported_set(int n) {
  for (int i = 0; i < DGL_LENGTH(instruction_sets); i++)
    if (instruction_sets[i].supported() && n-- == 0) return &instruction_sets[i];
  return NULL;
}

const char *dgl_cpu_instruction_sets(int i) {
  const instruction_set *set = supported_set(i);
  return set ? set->name : NULL;
}

dgl_status dgl_cpu_set_instruction_set(dgl_device *cpu, const char *name) {
  const instruction_set *set;
  for (int i = 0; (set = supported_set(i)); i++) {
    if (strcmp(set->name, name) != 0) continue;
    set->install(cpu);
    dgl_cpu_of(cpu)->instruction_set = set->name;
    dgl_cpu_of(cpu)->has_bf16 = set->has_bf16;
    return DGL_OK;
  }
  dgl_set_message(cpu->env, "\"%s\" is not an instruction set of this machine, which has", name);
  for (int i = 0; (set = supported_set(i)); i++)
    dgl_set_message(cpu->env, "%s%s %s", cpu->env->message, i ? "," : "", set->name);
  return DGL_EARG;
}

const char *dgl_cpu_instruction_set(const dgl_device *cpu) { return ((const dgl_cpu *)cpu)->instruction_set; }

dgl_status dgl_cpu_set_threads(dgl_device *cpu, int threads) {
  if (threads < 0 || threads > DGL_MAX_THREADS)
    return dgl_fail(cpu->env, DGL_EARG, "threads must be from 0 to %d, got %d", DGL_MAX_THREADS, threads);
  dgl_cpu_of(cpu)->asked_threads = threads;
  if (threads == 0) threads = dgl_usable_cores() / dgl_cpu_of(cpu)->processes;
  dgl_pool *pool = &dgl_cpu_of(cpu)->pool;
  dgl_pool_stop(pool);
  pool->threads = DGL_MAX(DGL_MIN(threads, DGL_MAX_THREADS), 1);
  return DGL_OK;
}

int dgl_cpu_threads(const dgl_device *cpu) { return ((const dgl_cpu *)cpu)->pool.threads; }

void dgl_cpu_share_cores(dgl_device *cpu, int processes) {
  dgl_cpu_of(cpu)->processes = processes;
  (void)dgl_cpu_set_threads(cpu, dgl_cpu_of(cpu)->asked_threads);
}

static void *allocate(dgl_allocator *memory, size_t bytes) { return dgl_alloc(((dgl_device *)memory)->env, bytes); }
static void release(dgl_allocator *memory, void *block) { dgl_free(((dgl_device *)memory)->env, block); }

static void begin(dgl_device *d) {
  dgl_cpu *cpu = dgl_cpu_of(d);
  if (cpu->depth++ == 0) cpu->host_mode = dgl_flush_denormals();
}

static dgl_status end(dgl_device *d) {
  dgl_cpu *cpu = dgl_cpu_of(d);
  if (--cpu->depth == 0) dgl_set_float_mode(cpu->host_mode);
  return DGL_OK;
}

static dgl_status copy(dgl_device *d, void *to, const void *from, size_t bytes) {
  (void)d;
  if (bytes) memcpy(to, from, bytes);
  return DGL_OK;
}

static void close_cpu(dgl_device *d) {
  dgl_cpu *cpu = dgl_cpu_of(d);
  dgl_pool_stop(&cpu->pool);
  dgl_free(d->env, cpu->scratch.at);
  dgl_free(d->env, cpu);
}

dgl_device *dgl_cpu_open(dgl_env *env) {
  dgl_cpu *cpu = dgl_alloc(env, sizeof *cpu);
  if (!cpu) return NULL;
  *cpu = (dgl_cpu){.device = {.memory = {allocate, release},
                              .env = env,
                              .name = "CPU",
                              .begin = begin,
                              .end = end,
                              .upload = copy,
                              .download = copy,
                              .close = close_cpu},
                   .pool = {.env = env},
                   .processes = 1};
  (void)dgl_cpu_set_threads(&cpu->device, 0);
  (void)dgl_cpu_set_instruction_set(&cpu->device, dgl_cpu_instruction_sets(0));
  return &cpu->device;
}
