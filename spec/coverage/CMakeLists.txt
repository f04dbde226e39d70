# The command, made to mark the lines of Lua that it runs. `make coverage` sets the flags that count those of C.
target_sources(dgl PRIVATE hook.c)
target_compile_definitions(dgl PRIVATE DGL_MARKS="${PROJECT_BINARY_DIR}/marks")
target_link_options(dgl PRIVATE LINKER:--wrap=luaL_openlibs)
