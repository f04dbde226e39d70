---The gates of an LSTM: four blocks of rows, in DyNet's order.
local dgl = require "dgl.core"

local gates = {}

local INPUT <const>, FORGET <const>, OUTPUT <const>, CANDIDATE <const> = 1, 2, 3, 4

local function block(p, a, k) return dgl.pick_range(a, (k - 1) * p.hidden + 1, k * p.hidden) end

---@alias dgl.nn.Gated { hidden: integer, forget_bias: number }

---What the scores `a` add to the memory.
---@param p dgl.nn.Gated
---@param a dgl.Operand
---@return dgl.Expression
function gates.written(p, a) return dgl.cmult(block(p, a, INPUT):logistic(), block(p, a, CANDIDATE):tanh()) end

---What they keep of the memory c.
---@param p dgl.nn.Gated
---@param a dgl.Operand
---@param c dgl.Operand
---@return dgl.Expression
function gates.kept(p, a, c) return dgl.cmult((block(p, a, FORGET) + p.forget_bias):logistic(), c) end

---What they show of it: the new h.
---@param p dgl.nn.Gated
---@param a dgl.Operand
---@param c dgl.Operand
---@return dgl.Expression
function gates.shown(p, a, c) return dgl.cmult(block(p, a, OUTPUT):logistic(), dgl.tanh(c)) end

return gates
