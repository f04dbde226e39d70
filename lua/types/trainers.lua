---@meta
-- `make reference` writes this file from src/device/rules.def.

---@class dgl
local dgl = {}

dgl.trainer = {}

---@class dgl.SgdOptions: dgl.TrainerOptions

---Stochastic gradient descent. The learning rate is 0.1 by default.
---@param model dgl.Model
---@param options? dgl.SgdOptions
---@return dgl.Trainer
function dgl.trainer.sgd(model, options) end

---@class dgl.CyclicalSgdOptions: dgl.CycleOptions

---SGD whose rate rises to `learning_rate_max` and falls again. The learning rate is 0.01 by default.
---@param model dgl.Model
---@param options? dgl.CyclicalSgdOptions
---@return dgl.Trainer
function dgl.trainer.cyclical_sgd(model, options) end

---@class dgl.MomentumOptions: dgl.TrainerOptions
---@field momentum? number 0.9 by default

---SGD with momentum. The learning rate is 0.01 by default.
---@param model dgl.Model
---@param options? dgl.MomentumOptions
---@return dgl.Trainer
function dgl.trainer.momentum(model, options) end

---@class dgl.AdagradOptions: dgl.TrainerOptions
---@field epsilon? number 1e-20 by default

---AdaGrad. The learning rate is 0.1 by default.
---@param model dgl.Model
---@param options? dgl.AdagradOptions
---@return dgl.Trainer
function dgl.trainer.adagrad(model, options) end

---@class dgl.AdadeltaOptions: dgl.TrainerOptions
---@field epsilon? number 1e-06 by default
---@field rho? number 0.95 by default

---AdaDelta. The learning rate is 1 by default.
---@param model dgl.Model
---@param options? dgl.AdadeltaOptions
---@return dgl.Trainer
function dgl.trainer.adadelta(model, options) end

---@class dgl.RmspropOptions: dgl.TrainerOptions
---@field epsilon? number 1e-20 by default
---@field rho? number 0.95 by default

---RMSProp. The learning rate is 0.1 by default.
---@param model dgl.Model
---@param options? dgl.RmspropOptions
---@return dgl.Trainer
function dgl.trainer.rmsprop(model, options) end

---@class dgl.AdamOptions: dgl.TrainerOptions
---@field beta_1? number 0.9 by default
---@field beta_2? number 0.999 by default
---@field epsilon? number 1e-08 by default

---Adam. The learning rate is 0.001 by default.
---@param model dgl.Model
---@param options? dgl.AdamOptions
---@return dgl.Trainer
function dgl.trainer.adam(model, options) end

---@class dgl.AmsgradOptions: dgl.TrainerOptions
---@field beta_1? number 0.9 by default
---@field beta_2? number 0.999 by default
---@field epsilon? number 1e-08 by default

---Adam with the largest second moment so far. The learning rate is 0.001 by default.
---@param model dgl.Model
---@param options? dgl.AmsgradOptions
---@return dgl.Trainer
function dgl.trainer.amsgrad(model, options) end

---@class dgl.AdamwOptions: dgl.TrainerOptions
---@field beta_1? number 0.9 by default
---@field beta_2? number 0.999 by default
---@field epsilon? number 1e-08 by default
---@field weight_decay? number 0.01 by default

---Adam whose steps also take away the share `weight_decay`, times the learning rate. The learning rate is 0.001 by default.
---@param model dgl.Model
---@param options? dgl.AdamwOptions
---@return dgl.Trainer
function dgl.trainer.adamw(model, options) end

---@class dgl.EgOptions: dgl.CycleOptions
---@field momentum? number 0.9 by default

---Exponentiated gradient, for columns that are probability distributions. The learning rate is 0.1 by default.
---@param model dgl.Model
---@param options? dgl.EgOptions
---@return dgl.Trainer
function dgl.trainer.eg(model, options) end
