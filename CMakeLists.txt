cmake_minimum_required(VERSION 3.18)
project(dgl VERSION 0.1.0 DESCRIPTION "Neural networks whose structure changes with every example" LANGUAGES C)

option(DGL_WERROR "Treat warnings as errors" OFF)
option(DGL_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(DGL_SANITIZE_THREADS "Build with ThreadSanitizer" OFF)
option(DGL_EMULATE_AVX512 "Add a slow instruction set that lets any machine test the AVX-512 and bf16 kernels" OFF)
option(DGL_FUZZ "Add the fuzzer's driver, as `make fuzz` does" OFF)
option(DGL_COVERAGE "Make the command mark the lines of Lua that run, as `make coverage` does" OFF)
set(DGL_CUDA AUTO CACHE STRING "Build the CUDA module: ON, OFF, or AUTO for when the toolkit is found")
set(DGL_MPI AUTO CACHE STRING "Build the MPI module: ON, OFF, or AUTO for when MPI is found")
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Release, RelWithDebInfo or Debug" FORCE)
endif()

find_package(Lua 5.4 EXACT REQUIRED)
find_package(Threads REQUIRED)
find_package(ZLIB REQUIRED)
find_library(DGL_STATIC_LUA liblua5.4.a)
find_library(DGL_LIBMVEC mvec)
find_library(DGL_JANSSON jansson REQUIRED)
find_library(DGL_LIBEDIT edit REQUIRED)
find_path(DGL_XXHASH xxhash.h REQUIRED)

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
include_directories(src)
add_compile_definitions(_GNU_SOURCE)
set(c_options -Wall -Wextra -Wno-missing-field-initializers $<$<BOOL:${DGL_WERROR}>:-Werror>)
# These let loops vectorise. -ffast-math would too, but it deletes the checks for NaN.
list(APPEND c_options -fopenmp-simd -fno-math-errno -fno-trapping-math -ffp-contract=fast -fno-plt)
if(CMAKE_C_COMPILER_ID STREQUAL GNU AND CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|amd64|AMD64)$")
  # By default a struct is cleared or copied with `rep`, which takes longer to start than a small step to run.
  list(APPEND c_options -mmemset-strategy=vector_loop:512:noalign,libcall:-1:noalign
       -mmemcpy-strategy=vector_loop:512:noalign,libcall:-1:noalign)
endif()
add_compile_options("$<$<COMPILE_LANGUAGE:C>:${c_options}>")
if(DGL_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=address,undefined)
  add_link_options(LINKER:--disable-new-dtags) # the sanitizer's dlopen sees the command's RPATH, but not a RUNPATH
  add_compile_definitions(DGL_SANITIZE)
endif()
if(DGL_SANITIZE_THREADS)
  add_compile_options(-fsanitize=thread)
  add_link_options(-fsanitize=thread)
endif()

# ---- The engine, which never sees a Lua header ----

file(GLOB engine_sources CONFIGURE_DEPENDS src/*/*.c)
list(FILTER engine_sources EXCLUDE REGEX "/src/(bind|embed|host)/[^/]*$")
add_library(dgl_engine STATIC ${engine_sources})
target_include_directories(dgl_engine SYSTEM PRIVATE ${DGL_XXHASH})
target_link_libraries(dgl_engine PUBLIC Threads::Threads ZLIB::ZLIB $<$<BOOL:${DGL_LIBMVEC}>:mvec> m ${CMAKE_DL_LIBS})

# The kernels are compiled once for each instruction set, and the engine picks one set at start-up.
file(GLOB kernel_sources CONFIGURE_DEPENDS src/cpu/simd/*.c)
if(CMAKE_C_COMPILER_ID STREQUAL GNU) # it would merge the rounds of a row kernel's vector loop, and leave them scalar
  set_source_files_properties(src/cpu/simd/row.c PROPERTIES COMPILE_OPTIONS -fno-loop-unroll-and-jam)
endif()
function(dgl_add_kernels isa)
  add_library(dgl_${isa} OBJECT ${kernel_sources})
  target_compile_definitions(dgl_${isa} PRIVATE DGL_ISA=${isa})
  target_compile_options(dgl_${isa} PRIVATE -O3 ${ARGN})
  target_sources(dgl_engine PRIVATE $<TARGET_OBJECTS:dgl_${isa}>)
endfunction()

dgl_add_kernels(baseline)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|amd64|AMD64)$")
  if(CMAKE_C_COMPILER_ID STREQUAL GNU AND CMAKE_C_COMPILER_VERSION VERSION_LESS 11)
    # Its generic tuning splits unaligned 256-bit accesses, which helps only processors without AVX2.
    set(whole_vectors -mno-avx256-split-unaligned-load -mno-avx256-split-unaligned-store)
  endif()
  dgl_add_kernels(avx2 -mavx2 -mfma ${whole_vectors})
  dgl_add_kernels(avx512 -mavx512f -mavx512vl -mavx512dq -mavx512bw -mfma -mprefer-vector-width=512 ${whole_vectors})
  # Editors and clang-tidy need each file only once.
  set_target_properties(dgl_avx2 dgl_avx512 PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  target_compile_definitions(dgl_engine PRIVATE DGL_X86_SIMD)
endif()
if(DGL_EMULATE_AVX512)
  dgl_add_kernels(emulated -DDGL_EMULATED -O1 -Wno-psabi)
  set_target_properties(dgl_emulated PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  target_compile_definitions(dgl_engine PRIVATE DGL_EMULATED_SIMD)
endif()

# ---- The binding, and lib/dgl/core.so for a stock Lua, which brings its own API ----

file(GLOB binding_sources CONFIGURE_DEPENDS src/bind/*.c)
add_library(dgl_binding OBJECT ${binding_sources})
target_include_directories(dgl_binding SYSTEM PUBLIC ${LUA_INCLUDE_DIR})
target_link_libraries(dgl_binding PUBLIC dgl_engine ${DGL_JANSSON})

add_library(dgl_core MODULE)
target_link_libraries(dgl_core PRIVATE dgl_binding)
set_target_properties(dgl_core PROPERTIES PREFIX "" OUTPUT_NAME core LIBRARY_OUTPUT_DIRECTORY lib/dgl)

# ---- The Lua modules as C strings, and libdgl for programs that embed dgl, which bring their own Lua ----

file(GLOB_RECURSE lua_modules CONFIGURE_DEPENDS lua/dgl/*.lua lua/types/*.lua) # the types are the REPL's help
list(FILTER lua_modules EXCLUDE REGEX "/types/operations.lua$")
add_custom_command(
  OUTPUT embedded.c
  COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR}/lua "-DFILES=${lua_modules}" -DOUTPUT=embedded.c
          -P ${PROJECT_SOURCE_DIR}/packaging/embed.cmake
  DEPENDS packaging/embed.cmake ${lua_modules}
  VERBATIM)
add_library(dgl_modules OBJECT src/embed/modules.c embedded.c)
target_link_libraries(dgl_modules PUBLIC dgl_binding)

add_library(dgl_library SHARED src/embed/dgl.c)
target_link_libraries(dgl_library PRIVATE dgl_modules dgl_binding)
set_target_properties(dgl_library PROPERTIES OUTPUT_NAME dgl EXPORT_NAME dgl LIBRARY_OUTPUT_DIRECTORY lib
                                             VERSION ${PROJECT_VERSION} SOVERSION 0)

add_executable(predict examples/embed/predict.c)
add_executable(states spec/states/states.c)
foreach(program predict states)
  target_include_directories(${program} SYSTEM PRIVATE src/embed ${LUA_INCLUDE_DIR})
  target_link_libraries(${program} PRIVATE dgl_library ${LUA_LIBRARIES} Threads::Threads)
endforeach()

# ---- The command ----

file(GLOB host_sources CONFIGURE_DEPENDS src/host/*.c)
add_executable(dgl ${host_sources})
target_compile_definitions(dgl PRIVATE DGL_VERSION="${PROJECT_VERSION}")
target_link_libraries(dgl PRIVATE dgl_modules dgl_binding ${DGL_LIBEDIT})
target_link_options(dgl PRIVATE LINKER:--wrap=lua_resume) # see src/host/interrupt.c
if(DGL_STATIC_LUA)
  # Recording a graph is mostly calls into Lua's API, which are cheaper within one executable. All of the API is kept
  # and exported, for the C modules that scripts load.
  target_link_libraries(dgl PRIVATE -Wl,--whole-archive ${DGL_STATIC_LUA} -Wl,--no-whole-archive ${CMAKE_DL_LIBS})
  set_target_properties(dgl PROPERTIES ENABLE_EXPORTS ON)
else()
  target_link_libraries(dgl PRIVATE ${LUA_LIBRARIES})
endif()

# ---- GPUs and MPI. The run path is where dlopen finds their modules. ----

add_subdirectory(cuda)
add_subdirectory(src/train/mpi)
set_target_properties(dgl PROPERTIES BUILD_RPATH "$ORIGIN/lib/dgl")
set_target_properties(dgl_library PROPERTIES BUILD_RPATH "$ORIGIN/dgl")
set_target_properties(dgl_core PROPERTIES BUILD_RPATH "$ORIGIN")

if(DGL_FUZZ)
  add_subdirectory(spec/fuzz)
endif()
if(DGL_COVERAGE)
  add_subdirectory(spec/coverage)
endif()

include(packaging/install.cmake)
