---Dynamic neural networks: the engine's functions, and the parts of dgl that are written in Lua.
local core = require "dgl.core"

core.internal.set_library_source((debug.getinfo(1, "S").source:gsub("init%.lua$", "")))

---@class dgl
local dgl = {}

for name, value in pairs(core) do
  if name ~= "internal" then dgl[name] = value end
end

dgl.data = require "dgl.data"
dgl.nn = require "dgl.nn"
dgl.progress = require "dgl.progress"
dgl.vocab = require "dgl.vocab"

return dgl
