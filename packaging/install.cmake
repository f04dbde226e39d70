# What `cmake --install` puts where, and the Debian packages that CPack makes of it. docs/installing.md lists the files.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

option(DGL_ROCK "Lay the files out as LuaRocks expects, and leave out libdgl" OFF)
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME main)
set(modules_in_lib lua/5.4/dgl)
if(DGL_ROCK) # it moves lua/, lib/ and bin/ into its tree, to where an ordinary installation has them
  set(lua_dir lua)
  set(module_dir lib/dgl)
  set(data_dir .)
  set(doc_dir doc)
else()
  set(lua_dir ${CMAKE_INSTALL_DATADIR}/lua/5.4)
  set(module_dir ${CMAKE_INSTALL_LIBDIR}/${modules_in_lib})
  set(data_dir ${CMAKE_INSTALL_DATADIR}/dgl)
  set(doc_dir ${CMAKE_INSTALL_DOCDIR})
endif()

# ---- The command and the Lua module. Run paths are relative, so an installation can be moved. ----

file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(dgl PROPERTIES INSTALL_RPATH "$ORIGIN/${bin_to_lib}/${modules_in_lib}")
set_target_properties(dgl_library PROPERTIES INSTALL_RPATH "$ORIGIN/${modules_in_lib}")
set_target_properties(dgl_core PROPERTIES INSTALL_RPATH "$ORIGIN")

install(TARGETS dgl)
install(TARGETS dgl_core DESTINATION ${module_dir})
foreach(optional cuda mpi)
  if(TARGET dgl_${optional})
    install(TARGETS dgl_${optional} DESTINATION ${module_dir} COMPONENT ${optional})
  endif()
endforeach()
install(DIRECTORY lua/dgl DESTINATION ${lua_dir})
install(DIRECTORY lua/types DESTINATION ${data_dir})
install(DIRECTORY examples DESTINATION ${data_dir} PATTERN bench EXCLUDE)
install(DIRECTORY docs DESTINATION ${doc_dir})
install(FILES README.md CHANGELOG.md LICENSE DESTINATION ${doc_dir})
if(DGL_ROCK)
  return()
endif()

# ---- libdgl ----

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/dgl)
install(TARGETS dgl_library EXPORT dgl INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(FILES src/embed/dgl.h TYPE INCLUDE)
install(EXPORT dgl NAMESPACE dgl:: FILE dgl-targets.cmake DESTINATION ${package_dir})
write_basic_package_version_file(dgl-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES packaging/dgl-config.cmake ${PROJECT_BINARY_DIR}/dgl-config-version.cmake DESTINATION ${package_dir})

file(RELATIVE_PATH lib_to_include ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(packaging/dgl.pc.in dgl.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/dgl.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

# ---- Debian. The optional modules are packages of their own, so that dgl itself pulls in neither CUDA nor MPI. ----

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The dgl project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "${PROJECT_DESCRIPTION}")
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "dgl (= ${PROJECT_VERSION})")

set(CPACK_DEBIAN_MAIN_PACKAGE_NAME dgl)
set(CPACK_DEBIAN_MAIN_DESCRIPTION "The dgl command, the module for Lua 5.4, the library for C, and the manual.")
set(CPACK_DEBIAN_MAIN_PACKAGE_DEPENDS "lua-argparse, libopenblas0")
set(CPACK_DEBIAN_MAIN_PACKAGE_SUGGESTS "lua5.4, liblua5.4-dev, graphviz, lua-rex-pcre2")
set(CPACK_DEBIAN_CUDA_DESCRIPTION "The module for GPUs. It needs the cuBLAS of the toolkit that it was built with.")
set(CPACK_DEBIAN_CUDA_PACKAGE_SHLIBDEPS OFF) # toolkits seldom come from Debian
set(CPACK_DEBIAN_MPI_PACKAGE_RECOMMENDS openmpi-bin)
set(CPACK_DEBIAN_MPI_DESCRIPTION "The module for training across machines.")
include(CPack)
