# The GPU device, as modules that dgl loads on demand: one over CUDA if the toolkit is here, and one over the simulator.
set(device_sources device.c elementwise.c products.c queue.c reductions.c ../src/base/env.c)

function(dgl_add_gpu_module name)
  add_library(${name} MODULE ${ARGN} ${device_sources})
  target_include_directories(${name} PRIVATE .)
  set_target_properties(${name} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/dgl)
endfunction()

# Smaller blocks make the simulator four times as fast. A GPU's have 256 threads.
set(DGL_SIMULATED_THREADS 64 CACHE STRING "Threads in a block of the simulated GPU: 64, 128 or 256")
if(CMAKE_C_COMPILER_ID STREQUAL GNU OR CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|amd64|AMD64)$") # __builtin_setjmp
  dgl_add_gpu_module(dgl_simulator simulator/driver.c simulator/threads.c)
  target_compile_definitions(dgl_simulator PRIVATE DGL_THREADS=${DGL_SIMULATED_THREADS})
  target_link_libraries(dgl_simulator PRIVATE m)
  set_target_properties(dgl_simulator PROPERTIES EXCLUDE_FROM_ALL ON)
endif()

include(CheckLanguage)
if(NOT DGL_CUDA STREQUAL OFF AND NOT DGL_SANITIZE)
  check_language(CUDA)
endif()
if(NOT CMAKE_CUDA_COMPILER OR DGL_CUDA STREQUAL OFF)
  if(DGL_CUDA STREQUAL ON)
    message(FATAL_ERROR "DGL_CUDA is ON, but nvcc was not found")
  endif()
  return()
endif()

if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES)
  set(CMAKE_CUDA_ARCHITECTURES 80-real 90) # the last with PTX too, for later GPUs
endif()
enable_language(CUDA)
find_package(CUDAToolkit 11.8 REQUIRED)
dgl_add_gpu_module(dgl_cuda driver.cu)
target_link_libraries(dgl_cuda PRIVATE CUDA::cublas m)
set_target_properties(dgl_cuda PROPERTIES CUDA_STANDARD 17 CUDA_VISIBILITY_PRESET hidden INSTALL_RPATH_USE_LINK_PATH ON)
# Denormals are flushed, as on the CPU.
target_compile_options(dgl_cuda PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:-ftz=true;-lineinfo>"
                                        "$<$<AND:$<COMPILE_LANGUAGE:CUDA>,$<BOOL:${DGL_WERROR}>>:--Werror=all-warnings>")
if(CMAKE_CUDA_COMPILER_VERSION VERSION_GREATER_EQUAL 13)
  # A map picks each function from hundreds of cases.
  target_compile_options(dgl_cuda PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:--jump-table-density=20>")
endif()
