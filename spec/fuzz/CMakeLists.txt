# Needs clang, for libFuzzer. `make fuzz` sets the flags that instrument the rest.
add_executable(dgl_fuzz driver.c)
target_link_libraries(dgl_fuzz PRIVATE dgl_modules dgl_binding ${LUA_LIBRARIES})
target_link_options(dgl_fuzz PRIVATE -fsanitize=fuzzer)

# The kernels parse nothing and take minutes to instrument, so the harness uses the baseline and the others go without.
target_compile_options(dgl_baseline PRIVATE -O0 -fno-sanitize=fuzzer-no-link)
foreach(isa dgl_avx2 dgl_avx512)
  if(TARGET ${isa})
    target_compile_options(${isa} PRIVATE -O0 -fno-sanitize=all)
  endif()
endforeach()
