---@meta

---An expression, a parameter or a tensor: whatever an operation takes.
---@class dgl.Operand
---@operator add(dgl.Operand|number): dgl.Expression
---@operator sub(dgl.Operand|number): dgl.Expression
---@operator mul(dgl.Operand|number): dgl.Expression
---@operator div(dgl.Operand|number): dgl.Expression
---@operator pow(dgl.Operand|number): dgl.Expression
---@operator unm: dgl.Expression
---@field [integer|integer[]] dgl.Expression
local Operand = {}

---@return dgl.Shape
function Operand:shape() end

---Where it is held, such as "CPU" or "GPU:0".
---@return string
function Operand:device() end

---A node of a graph. It is stale once that graph has ended.
---@class dgl.Expression: dgl.Operand
local Expression = {}

---Computes what is still missing.
---@return dgl.Tensor
function Expression:value() end

---The value of an expression that holds one number.
---@return number
function Expression:scalar() end

---Adds to the parameters' gradients. The expression is one number with a batch of 1.
---@param options? { full?: boolean } `full` also reaches inputs
function Expression:backward(options) end

---Its gradient in the last backward pass.
---@return dgl.Tensor
function Expression:gradient() end

---Changes an input's values or a lookup's index, and drops what the graph has computed.
---@param new dgl.Values|integer[]
function Expression:set(new) end

---@class dgl.Graph
local Graph = {}

---Computes afresh, from today's parameters and inputs.
---@param e dgl.Expression
---@return dgl.Tensor
function Graph:forward(e) end

---Drops what has been computed.
function Graph:invalidate() end

---Drops all nodes.
function Graph:clear() end

function Graph:checkpoint() end

---Drops the nodes made since the last checkpoint, and that checkpoint.
function Graph:revert() end

---Ends a nested graph, and resumes the one that it suspended.
function Graph:close() end

---@return integer nodes
function Graph:size() end

---The graph in Graphviz's language.
---@return string
function Graph:dot() end

---Draws the graph with Graphviz, in the format of the path's extension.
---@param path string
---@param options? { fold?: boolean } `fold` draws repeated steps once
function Graph:plot(path, options) end

---Writes every node's value and gradient.
---@param options? { file?: string|file*, values?: boolean, gradients?: boolean, nan_check_only?: boolean }
function Graph:dump(options) end

---A table of how each kind of step was batched, with its memory and, when profiling, its time.
---@return string
function Graph:profile() end

---@class dgl.GraphOptions
---@field inference? boolean no dropout, noise or gradients
---@field autobatch? boolean
---@field immediate? boolean computes each node as it is made
---@field check_validity? boolean stops at the first NaN or infinity
---@field nested? boolean suspends the current graph until this one is closed

---@class dgl
local dgl = {}

---Ends the current graph and starts a new one.
---@param options? dgl.GraphOptions
---@return dgl.Graph
function dgl.graph(options) end

---@class dgl.Definition
---@field name string
---@field shape fun(...: dgl.Shape): integer|dgl.Shape
---@field forward fun(...: dgl.Tensor): dgl.Values
---@field backward? fun(xs: dgl.Tensor[], y: dgl.Tensor, dy: dgl.Tensor): dgl.Values[]

---A new operation. Its functions see one batch element at a time.
---@param definition dgl.Definition
---@return fun(...: dgl.Operand): dgl.Expression
function dgl.define_op(definition) end

---A function that gives the same results as `body`, which is traced once and then runs as one fused unit.
---@generic F: function
---@param body F reads no value, and uses no expression from outside but parameters
---@return F
function dgl.block(body) end

---Compares the model's gradients with finite differences, and leaves them zero.
---@param model dgl.Model
---@param loss fun(): dgl.Expression
---@param options? { samples?: integer, tolerance?: number }
---@return boolean agree, string? report
function dgl.check_gradients(model, loss, options) end

---@param values dgl.Values
---@param shape? integer|dgl.Shape for a flat table
---@return dgl.Expression
function dgl.input(values, shape) end

---An input that holds `values[j]` at the flat position `indices[j]`, and `default` elsewhere. Positions run on through
---the batch, and one that is listed twice takes the later value.
---@param indices integer[]
---@param values number[]
---@param shape integer|dgl.Shape
---@param default? number 0 by default
---@return dgl.Expression
function dgl.sparse_input(indices, values, shape, default) end
