# MPI, as a module that dgl loads only when a script that uses it runs under mpirun.
if(DGL_MPI STREQUAL OFF)
  return()
endif()
find_package(MPI QUIET COMPONENTS C)
if(NOT MPI_C_FOUND)
  if(DGL_MPI STREQUAL ON)
    message(FATAL_ERROR "DGL_MPI is ON, but MPI was not found (Debian's libopenmpi-dev)")
  endif()
  return()
endif()

add_library(dgl_mpi MODULE network.c ../../base/env.c)
target_link_libraries(dgl_mpi PRIVATE MPI::MPI_C)
set_target_properties(dgl_mpi PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/dgl
                                         INSTALL_RPATH_USE_LINK_PATH ON)
add_dependencies(dgl dgl_mpi)
