---@meta

---Updates the parameters of one collection, including those made later.
---@class dgl.Trainer
---@field learning_rate number of the next update
---@field clip number|false the largest norm that the gradients keep
---@field sparse boolean whether a lookup steps only the entries that received a gradient
---@field distributed boolean the option of that name, which cannot be set later
local Trainer = {}

---Clips the gradients, steps, applies the collection's weight decay and zeroes the gradients.
function Trainer:update() end

---Zeroes the state and the count of updates. Parameters and gradients stay.
---@param learning_rate? number
function Trainer:restart(learning_rate) end

---Copies of what the rule keeps for a parameter, such as `velocity`, or `m` and `v`.
---@param parameter dgl.Parameter
---@return table<string, dgl.Tensor>
function Trainer:state(parameter) end

---Such as `[lr=0.1 clips=2 updates=30]`, counted since the previous call.
---@return string
function Trainer:status() end

---@class dgl.TrainerOptions
---@field learning_rate? number
---@field clip? number|false 5 by default
---@field sparse? boolean true by default
---@field distributed? boolean under `mpirun`, parameters start equal and `update` sums the gradients of all ranks

---@class dgl.CycleOptions: dgl.TrainerOptions
---@field learning_rate_max? number the peak; `learning_rate` is the floor
---@field step_size? number updates from floor to peak, 2000 by default
---@field gamma? number multiplies the cycle's height at each update, 1 by default
