/* The calls to CUDA and cuBLAS, each with its status checked, and the kernels. */
#include "driver.h"
#include "walker.h"

#include <cublas_v2.h>
#include <cuda_runtime.h>

enum { BLOCKS_PER_MULTIPROCESSOR = 2, LIGHT_BLOCKS_PER_MULTIPROCESSOR = 6, OLDEST_MAJOR_VERSION = 8 };
enum { WORK_BYTES = DGL_WORK * sizeof(dgl_quad), WIDEST_GRID = 1 << 16 };

struct dgl_driver {
  dgl_env *env;
  int number;
  cudaStream_t stream;
  cudaMemPool_t pool;
  cublasHandle_t blas; /* made on first use, since that takes long and small models never need it */
};

static __global__ void __launch_bounds__(DGL_THREADS, BLOCKS_PER_MULTIPROCESSOR) walk(dgl_launch launch) {
  dgl_walk_plan(&launch);
}

static __global__ void __launch_bounds__(DGL_THREADS, LIGHT_BLOCKS_PER_MULTIPROCESSOR) run_alone(const dgl_task *task) {
  dgl_run_alone(task);
}

static dgl_status failed(dgl_env *env, int number, const char *call, cudaError_t error) {
  (void)cudaGetLastError(); /* reported here, so that a later call does not report it again */
  return dgl_fail(env, error == cudaErrorMemoryAllocation ? DGL_ENOMEM : DGL_EDEVICE, "GPU:%d: %s, in %s", number,
                  cudaGetErrorString(error), call);
}

static dgl_status failed(dgl_env *env, int number, const char *call, cublasStatus_t error) {
  return dgl_fail(env, error == CUBLAS_STATUS_ALLOC_FAILED ? DGL_ENOMEM : DGL_EDEVICE, "GPU:%d: %s, in %s", number,
                  cublasGetStatusString(error), call);
}

/* Success is 0 in both libraries. */
#define CALL(d, function, ...)                                                                                         \
  do {                                                                                                                 \
    auto result = function(__VA_ARGS__);                                                                               \
    if (result) return failed((d)->env, (d)->number, #function, result);                                               \
  } while (0)

/* The current GPU belongs to the thread, which may use others in between. */
#define CALL_ON_GPU(d, function, ...)                                                                                  \
  do {                                                                                                                 \
    CALL(d, cudaSetDevice, (d)->number);                                                                               \
    CALL(d, function, __VA_ARGS__);                                                                                    \
  } while (0)

dgl_status dgl_driver_count(dgl_env *env, int *count) {
  cudaError_t error = cudaGetDeviceCount(count);
  if (error == cudaSuccess) return DGL_OK;
  (void)cudaGetLastError();
  int driver = 0;
  if (cudaDriverGetVersion(&driver) != cudaSuccess || driver == 0)
    return dgl_fail(env, DGL_EDEVICE, "there is no GPU: NVIDIA's driver is not installed");
  if (error == cudaErrorInsufficientDriver)
    return dgl_fail(env, DGL_EDEVICE,
                    "NVIDIA's driver is too old: it supports CUDA %d.%d, and dgl was built with %d.%d", driver / 1000,
                    driver % 1000 / 10, CUDART_VERSION / 1000, CUDART_VERSION % 1000 / 10);
  return dgl_fail(env, DGL_EDEVICE, "there is no GPU: %s", cudaGetErrorString(error));
}

dgl_status dgl_driver_free_memory(dgl_env *env, int number, size_t *bytes) {
  dgl_driver d = {env, number};
  size_t total;
  CALL_ON_GPU(&d, cudaMemGetInfo, bytes, &total);
  return DGL_OK;
}

static dgl_status start(dgl_driver *d, dgl_driver_limits *limits) {
  cudaDeviceProp gpu;
  CALL_ON_GPU(d, cudaGetDeviceProperties, &gpu, d->number);
  if (gpu.major < OLDEST_MAJOR_VERSION || !gpu.cooperativeLaunch || !gpu.memoryPoolsSupported)
    return dgl_fail(
        d->env, DGL_EDEVICE,
        "GPU:%d (%s) cannot be used: dgl needs compute capability %d.0, cooperative launches and memory pools",
        d->number, gpu.name, OLDEST_MAJOR_VERSION);
  int resident;
  CALL(d, cudaFuncSetAttribute, walk, cudaFuncAttributeMaxDynamicSharedMemorySize, WORK_BYTES);
  CALL(d, cudaOccupancyMaxActiveBlocksPerMultiprocessor, &resident, walk, DGL_THREADS, WORK_BYTES);
  limits->multiprocessors = gpu.multiProcessorCount;
  limits->blocks = gpu.multiProcessorCount * DGL_MIN(resident, (int)BLOCKS_PER_MULTIPROCESSOR);
  limits->launch = 12;
  CALL(d, cudaStreamCreateWithFlags, &d->stream, cudaStreamNonBlocking);

  cudaMemPoolProps pool = {};
  pool.allocType = cudaMemAllocationTypePinned;
  pool.location.type = cudaMemLocationTypeDevice;
  pool.location.id = d->number;
  uint64_t keep_all = UINT64_MAX;
  CALL(d, cudaMemPoolCreate, &d->pool, &pool);
  CALL(d, cudaMemPoolSetAttribute, d->pool, cudaMemPoolAttrReleaseThreshold, &keep_all);
  return DGL_OK;
}

dgl_status dgl_driver_open(dgl_env *env, int number, dgl_driver **opened, dgl_driver_limits *limits) {
  dgl_driver *d = *opened = (dgl_driver *)dgl_alloc_zeroed(env, sizeof *d);
  if (!d) return DGL_ENOMEM;
  d->env = env;
  d->number = number;
  return start(d, limits);
}

static dgl_status stop(dgl_driver *d) {
  if (d->stream) DGL_TRY(dgl_driver_wait(d));
  if (d->blas) CALL(d, cublasDestroy, d->blas);
  if (d->pool) CALL(d, cudaMemPoolDestroy, d->pool);
  if (d->stream) CALL(d, cudaStreamDestroy, d->stream);
  return DGL_OK;
}

/* There is nobody left to tell of a failure, and the process's end gives back what it leaves. */
void dgl_driver_close(dgl_driver *d) {
  if (!d) return;
  (void)stop(d);
  dgl_free(d->env, d);
}

dgl_status dgl_driver_allocate(dgl_driver *d, size_t bytes, void **memory) {
  CALL_ON_GPU(d, cudaMallocFromPoolAsync, memory, bytes, d->pool, d->stream);
  return DGL_OK;
}

dgl_status dgl_driver_release(dgl_driver *d, void *memory) {
  CALL_ON_GPU(d, cudaFreeAsync, memory, d->stream);
  return DGL_OK;
}

dgl_status dgl_driver_pin(dgl_driver *d, size_t bytes, void **memory) {
  CALL_ON_GPU(d, cudaHostAlloc, memory, bytes, cudaHostAllocMapped);
  return DGL_OK;
}

dgl_status dgl_driver_unpin(dgl_driver *d, void *memory) {
  CALL_ON_GPU(d, cudaFreeHost, memory);
  return DGL_OK;
}

dgl_status dgl_driver_send(dgl_driver *d, void *to, const void *from, size_t bytes) {
  CALL_ON_GPU(d, cudaMemcpyAsync, to, from, bytes, cudaMemcpyHostToDevice, d->stream);
  return DGL_OK;
}

dgl_status dgl_driver_fetch(dgl_driver *d, void *to, const void *from, size_t bytes) {
  CALL_ON_GPU(d, cudaMemcpyAsync, to, from, bytes, cudaMemcpyDeviceToHost, d->stream);
  return DGL_OK;
}

dgl_status dgl_driver_wait(dgl_driver *d) {
  CALL_ON_GPU(d, cudaStreamSynchronize, d->stream);
  return DGL_OK;
}

dgl_status dgl_driver_walk(dgl_driver *d, dgl_launch launch, int32_t blocks) {
  void *arguments[] = {&launch};
  CALL_ON_GPU(d, cudaLaunchCooperativeKernel, (const void *)walk, dim3(blocks), dim3(DGL_THREADS), arguments,
              WORK_BYTES, d->stream);
  return DGL_OK;
}

dgl_status dgl_driver_run_alone(dgl_driver *d, const dgl_task *task, int64_t jobs) {
  void *arguments[] = {&task};
  CALL_ON_GPU(d, cudaLaunchKernel, (const void *)run_alone, dim3((unsigned)DGL_MIN(jobs, (int64_t)WIDEST_GRID)),
              dim3(DGL_THREADS), arguments, 0, d->stream);
  return DGL_OK;
}

dgl_status dgl_driver_multiply(dgl_driver *d, const dgl_library_product *p) {
  if (!d->blas) {
    CALL_ON_GPU(d, cublasCreate, &d->blas);
    CALL(d, cublasSetStream, d->blas, d->stream);
  }
  const float one = 1, beta = p->add;
  cublasComputeType_t compute = p->precision == DGL_BF16   ? CUBLAS_COMPUTE_32F_FAST_16BF
                                : p->precision == DGL_TF32 ? CUBLAS_COMPUTE_32F_FAST_TF32
                                                           : CUBLAS_COMPUTE_32F;
  CALL_ON_GPU(d, cublasGemmEx, d->blas, p->a_transposed ? CUBLAS_OP_T : CUBLAS_OP_N,
              p->b_transposed ? CUBLAS_OP_T : CUBLAS_OP_N, p->rows, p->columns, p->depth, &one, p->a, CUDA_R_32F,
              p->a_step, p->b, CUDA_R_32F, p->b_step, &beta, p->c, CUDA_R_32F, p->c_step, compute, CUBLAS_GEMM_DEFAULT);
  return DGL_OK;
}
