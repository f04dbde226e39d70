---The `dgl` command's tools as functions. Each takes its input's path and the command's flags as options, with `_`
---for `-`. The option `report` is a function that gets each line which the command would print on standard error.
---@class dgl.tools
---@field vocab fun(input: string, options: dgl.tools.VocabOptions): dgl.tools.Entry[]
---@field labels fun(input: string, options: dgl.tools.LabelOptions)
---@field svd fun(model: string, options: table): table[]
---@field plot fun(model: string, options?: dgl.tools.PlotOptions)
---@field inspect fun(model?: string): string
---@field convert fun(model: string, options: { output: string, format?: "safetensors"|"dynet" })
local tools = {}

return require "dgl.lazy"(tools, "dgl.tools.", { "vocab", "labels", "svd", "plot", "inspect", "convert" })
