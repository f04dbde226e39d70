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

---@class dgl.MomentumOptions: dgl.TrainerOptions
---@field momentum? number 0.9 by default

---@class dgl.EgOptions: dgl.MomentumOptions, dgl.CycleOptions

---@class dgl.AdagradOptions: dgl.TrainerOptions
---@field epsilon? number

---@class dgl.RmspropOptions: dgl.AdagradOptions
---@field rho? number 0.95 by default

---@class dgl.AdamOptions: dgl.TrainerOptions
---@field beta_1? number 0.9 by default
---@field beta_2? number 0.999 by default
---@field epsilon? number 1e-8 by default

---@class dgl.AdamwOptions: dgl.AdamOptions
---@field weight_decay? number 0.01 by default; each step takes away this share, times the learning rate

---@class dgl
local dgl = {}

dgl.trainer = {}

---Stochastic gradient descent, at a rate of 0.1 by default.
---@param model dgl.Model
---@param options? dgl.TrainerOptions
---@return dgl.Trainer
function dgl.trainer.sgd(model, options) end

---SGD whose rate rises and falls, between 0.01 and 0.1 by default.
---@param model dgl.Model
---@param options? dgl.CycleOptions
---@return dgl.Trainer
function dgl.trainer.cyclical_sgd(model, options) end

---SGD with momentum, at a rate of 0.01 by default.
---@param model dgl.Model
---@param options? dgl.MomentumOptions
---@return dgl.Trainer
function dgl.trainer.momentum(model, options) end

---AdaGrad, at a rate of 0.1 by default.
---@param model dgl.Model
---@param options? dgl.AdagradOptions
---@return dgl.Trainer
function dgl.trainer.adagrad(model, options) end

---AdaDelta, at a rate of 1 by default.
---@param model dgl.Model
---@param options? dgl.RmspropOptions
---@return dgl.Trainer
function dgl.trainer.adadelta(model, options) end

---RMSProp, at a rate of 0.1 by default.
---@param model dgl.Model
---@param options? dgl.RmspropOptions
---@return dgl.Trainer
function dgl.trainer.rmsprop(model, options) end

---Adam, at a rate of 0.001 by default.
---@param model dgl.Model
---@param options? dgl.AdamOptions
---@return dgl.Trainer
function dgl.trainer.adam(model, options) end

---Adam with the largest second moment so far, at a rate of 0.001 by default.
---@param model dgl.Model
---@param options? dgl.AdamOptions
---@return dgl.Trainer
function dgl.trainer.amsgrad(model, options) end

---Adam with decoupled weight decay, at a rate of 0.001 by default.
---@param model dgl.Model
---@param options? dgl.AdamwOptions
---@return dgl.Trainer
function dgl.trainer.adamw(model, options) end

---Exponentiated gradient, for columns that are probability distributions, at a rate of 0.1 by default.
---@param model dgl.Model
---@param options? dgl.EgOptions
---@return dgl.Trainer
function dgl.trainer.eg(model, options) end
