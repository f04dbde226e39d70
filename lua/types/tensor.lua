---@meta

---The size of each dimension, with the batch size apart: `{ 3, 4, batch = 8 }`.
---@class dgl.Shape
---@field [integer] integer
---@field batch? integer 1 if left out; always there in a shape that dgl returns

---A number, a list of numbers, a list of rows, or a tensor.
---@alias dgl.Values number|table|dgl.Tensor

---float32 values on the host, which outlive graphs.
---@class dgl.Tensor: dgl.Operand
local Tensor = {}

---@return dgl.Shape
function Tensor:shape() end

---The number of elements, batch included.
---@return integer
function Tensor:size() end

---@param ... integer an index for each dimension, then one for the batch if it is above 1
---@return number
function Tensor:get(...) end

---@param ... number the indices that `get` takes, then the value
function Tensor:set(...) end

---All values in one list: first index fastest, batch last.
---@return number[]
function Tensor:flat() end

---The values as nested lists: a matrix is a list of its rows, and a batch a list of its elements.
---@return table
function Tensor:totable() end

---The index of a vector's largest element; the lowest, in a tie. With more than one column, or a batch, it gives a list
---with an index for each column.
---@return any # an integer, or a list of them
function Tensor:argmax() end

---The k largest elements of a vector, largest first. With more than one column, or a batch, both results hold a list
---for each column.
---@param k integer
---@return table indices
---@return table values
function Tensor:topk(k) end

---@return dgl.Tensor
function Tensor:clone() end

---@class dgl
local dgl = {}

---Copies values into a new tensor. A number fills the shape, and a flat list runs first index fastest, batch last.
---@param values dgl.Values
---@param shape? integer|dgl.Shape by default, that of the values
---@return dgl.Tensor
function dgl.tensor(values, shape) end
