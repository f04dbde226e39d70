-- For `luarocks --lua-version 5.4 make`, in a checkout.
rockspec_format = "3.0"
package = "dgl"
version = "dev-1"
source = { url = "file://." }
description = { summary = "Neural networks whose structure changes with every example", license = "Apache-2.0" }
supported_platforms = { "linux" }
dependencies = { "lua ~> 5.4", "argparse >= 0.7" }
build = {
  type = "cmake",
  variables = {
    CMAKE_INSTALL_PREFIX = "$(PREFIX)",
    CMAKE_INSTALL_LIBDIR = "lib",
    LUA_INCLUDE_DIR = "$(LUA_INCDIR)",
    DGL_ROCK = "ON",
  },
  copy_directories = {},
}
