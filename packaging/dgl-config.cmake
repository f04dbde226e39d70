# find_package(dgl) gives the target dgl::dgl, which brings Lua 5.4 with it.
include(CMakeFindDependencyMacro)
find_dependency(Lua 5.4 EXACT)
include("${CMAKE_CURRENT_LIST_DIR}/dgl-targets.cmake")
target_include_directories(dgl::dgl SYSTEM INTERFACE ${LUA_INCLUDE_DIR})
target_link_libraries(dgl::dgl INTERFACE ${LUA_LIBRARIES})
