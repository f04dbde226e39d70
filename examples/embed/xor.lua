-- What predict.c runs in each of its Lua states: loads the model that ../xor.lua saved, and returns its function.
local dgl = require "dgl"

dgl.configure { threads = 1 } -- the program has a thread for each state already
local model = dgl.load(...)
local V, a, W, b = model:get "/V", model:get "/a", model:get "/W", model:get "/b"

return function(x)
  dgl.graph { inference = true }
  return dgl.sigmoid(W * dgl.tanh(V * x + a) + b):value()
end
