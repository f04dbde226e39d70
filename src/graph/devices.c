/* Finding devices by name, and opening GPUs. */
#include "device/gpu.h"
#include "graph/node.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

enum { HIGHEST_GPU = 255 };

/* The module stays loaded: CUDA's runtime leaves threads and handlers behind. */
dgl_status dgl_context_count_gpus(dgl_context *context, int *gpus) {
  dgl_env *env = &context->env;
  if (!context->gpu) {
    const char *chosen = secure_getenv("DGL_GPU_MODULE");
    void *library = dlopen(chosen && *chosen ? chosen : "libdgl_cuda.so", RTLD_NOW);
    const dgl_gpu_module *module = library ? dlsym(library, "dgl_gpu_entry") : NULL;
    if (!module)
      return dgl_fail(env, DGL_EDEVICE, "there is no GPU: dgl's CUDA module cannot be loaded (%s)", dlerror());
    if (module->build != DGL_BUILD_ID)
      return dgl_fail(env, DGL_EDEVICE, "the CUDA module is from another build of dgl");
    context->gpu = module;
  }
  return context->gpu->count(env, gpus);
}

static dgl_status open_gpu(dgl_context *context, int number, dgl_device **opened) {
  DGL_TRY(dgl_check_idle(context));
  dgl_env *env = &context->env;
  if (context->inherited) return dgl_fail(env, DGL_EDEVICE, "forked workers run on the CPU only");
  int gpus;
  DGL_TRY(dgl_context_count_gpus(context, &gpus));
  if (number >= gpus)
    return dgl_fail(env, DGL_EDEVICE, "there is no GPU:%d: this machine has %d, numbered from 0", number, gpus);
  if (context->device_count == DGL_MAX_DEVICES)
    return dgl_fail(env, DGL_EDEVICE, "at most %d GPUs can be used", DGL_MAX_DEVICES - 1);
  DGL_TRY(context->gpu->open(env, number, opened));
  (*opened)->index = context->device_count;
  (*opened)->precision = context->devices[0]->precision;
  context->devices[context->device_count++] = *opened;
  for (dgl_graph *g = context->graph; g; g = g->outer) dgl_graph_use_device(g, *opened);
  if (context->spare) dgl_graph_use_device(context->spare, *opened);
  return DGL_OK;
}

dgl_status dgl_context_find_device(dgl_context *context, const char *name, dgl_device **found) {
  for (int d = 0; d < context->device_count; d++) {
    if (strcmp(context->devices[d]->name, name) != 0) continue;
    *found = context->devices[d];
    return DGL_OK;
  }
  for (int number = 0; number <= HIGHEST_GPU; number++) {
    char gpu[sizeof(*found)->name];
    (void)snprintf(gpu, sizeof gpu, "GPU:%d", number);
    if (strcmp(gpu, name) == 0) return open_gpu(context, number, found);
  }
  return dgl_fail(&context->env, DGL_EARG, "\"%.40s\" is not a device: expected CPU, or one of GPU:0 to GPU:%d", name,
                  HIGHEST_GPU);
}

dgl_status dgl_context_choose_gpus(dgl_context *context, int count, dgl_device **best) {
  dgl_env *env = &context->env;
  int gpus;
  size_t spare[HIGHEST_GPU + 1];
  DGL_TRY(dgl_context_count_gpus(context, &gpus));
  gpus = DGL_MIN(gpus, DGL_LENGTH(spare));
  if (count > gpus) return dgl_fail(env, DGL_EDEVICE, "%d GPUs were asked for, but this machine has %d", count, gpus);
  for (int number = 0; number < gpus; number++) {
    spare[number] = 0;
    if (gpus > 1 && context->gpu->free_memory(env, number, &spare[number]) != DGL_OK)
      spare[number] = 0; /* full, or taken */
    spare[number]++;
  }
  for (int chosen = 0; chosen < count; chosen++) {
    int most = 0;
    for (int number = 1; number < gpus; number++) most = spare[number] > spare[most] ? number : most;
    spare[most] = 0;
    char name[sizeof(*best)->name];
    dgl_device *device;
    (void)snprintf(name, sizeof name, "GPU:%d", most);
    DGL_TRY(dgl_context_find_device(context, name, chosen ? &device : best));
  }
  return DGL_OK;
}
