---Dynamic neural networks: the engine's functions, and the parts of dgl that are written in Lua.
local core = require "dgl.core"
local lazy = require "dgl.lazy"

core.internal.set_library_source((debug.getinfo(1, "S").source:gsub("init%.lua$", "")))

---@class dgl
---@field beam_search fun(state: any, step: function, options: dgl.BeamOptions): dgl.Hypothesis[]
---@field checkpoint dgl.checkpoint
---@field data dgl.data
---@field distributed dgl.distributed
---@field flags dgl.flags
---@field infer fun(list: any[], predict: (fun(item: any, i: integer): any), options?: { batch?: integer }): any[]
---@field map fun(list: any[], body: fun(item: any, i: integer): any): any[]
---@field nn dgl.nn
---@field parallel dgl.parallel
---@field progress fun(total: number, options?: dgl.ProgressOptions): dgl.Progress
---@field repl fun()
---@field scalars fun(folder: string, options?: { from?: integer }): dgl.Scalars
---@field schedule dgl.schedule
---@field tools dgl.tools
---@field train fun(options: dgl.train.Options): dgl.train.Result
---@field vocab fun(): dgl.Vocab
local dgl = {}

for name, value in pairs(core) do
  if name ~= "internal" then dgl[name] = value end
end

lazy(dgl, "dgl.", {
  "beam_search",
  "checkpoint",
  "data",
  "distributed",
  "flags",
  "infer",
  "map",
  "nn",
  "parallel",
  "progress",
  "repl",
  "scalars",
  "schedule",
  "tools",
  "train",
  "vocab",
})

return dgl
