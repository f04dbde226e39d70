---Dynamic neural networks: the engine's functions, and the parts of dgl that are written in Lua.
local core = require "dgl.core"
local lazy = require "dgl.lazy"

core.internal.set_library_source((debug.getinfo(1, "S").source:gsub("init%.lua$", "")))

---@class dgl
---@field checkpoint dgl.checkpoint
---@field data dgl.data
---@field nn dgl.nn
---@field progress fun(total: number, options?: { label?: string, unit?: string, file?: file* }): dgl.Progress
---@field repl fun()
---@field schedule dgl.schedule
---@field tools dgl.tools
---@field vocab fun(): dgl.Vocab
local dgl = {}

for name, value in pairs(core) do
  if name ~= "internal" then dgl[name] = value end
end

lazy(dgl, "dgl.", { "checkpoint", "data", "nn", "progress", "repl", "schedule", "tools", "vocab" })

return dgl
