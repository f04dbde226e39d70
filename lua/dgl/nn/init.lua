---Layers. Each is `dgl.nn.NAME(model, options)`, written in Lua over the operations.
---@class dgl.nn
local nn = {}

nn.lstm = require "dgl.nn.lstm"

return nn
