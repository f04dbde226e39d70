---@meta

---A way to give a parameter its first values. One can serve many parameters.
---@class dgl.Initializer

---@class dgl.ParameterOptions
---@field name? string without `/`, `#` or white space; it gets a number if it is taken
---@field init? dgl.Initializer|dgl.Values by default `dgl.init.glorot()`
---@field device? string by default, the collection's

---Values that a trainer updates. It can stand wherever an expression can.
---@class dgl.Parameter: dgl.Operand
local Parameter = {}

---The full name, such as `/encoder/W`.
---@return string
function Parameter:name() end

---A lookup's entries are its last dimension.
---@return dgl.Shape
function Parameter:shape() end

---A copy of the values.
---@return dgl.Tensor
function Parameter:value() end

---A copy of the gradient that has added up since the last update.
---@return dgl.Tensor
function Parameter:gradient() end

---The factors of a matrix that was loaded as the product B C; nil for any other parameter. They have its gradients and
---its trainer's state.
---@return dgl.Parameter? B
---@return dgl.Parameter? C
function Parameter:factors() end

---A factored parameter becomes plain.
---@param values dgl.Values a lookup refuses nested tables
function Parameter:set(values) end

---@param updated boolean false freezes it: no gradient, no step and no decay
function Parameter:set_updated(updated) end

---@return boolean updated false while it is frozen
function Parameter:is_updated() end

---@return boolean
function Parameter:is_lookup() end

---The values without a gradient; with an index, one entry of a lookup.
---@param index? integer|integer[]
---@return dgl.Expression
function Parameter:const(index) end

---A table of entries, of which a graph usually reads a few.
---@class dgl.Lookup: dgl.Parameter
local Lookup = {}

---@param index integer
---@param values dgl.Values
function Lookup:set_entry(index, values) end

---A collection of parameters.
---@class dgl.Model
local Model = {}

---Makes a sub-collection, whose parameters belong to this collection too.
---@param name? string
---@return dgl.Model
function Model:sub(name) end

---@param shape integer|dgl.Shape
---@param options? dgl.ParameterOptions
---@return dgl.Parameter
function Model:parameter(shape, options) end

---@param count integer how many entries
---@param shape integer|dgl.Shape of one entry
---@param options? dgl.ParameterOptions
---@return dgl.Lookup
function Model:lookup(count, shape, options) end

---Parameters and lookups in order of creation, with those of sub-collections.
---@return dgl.Parameter[]
function Model:parameters() end

---An unknown name is an error.
---@param full_name string
---@return dgl.Parameter
function Model:get(full_name) end

---How many numbers the parameters hold, frozen ones included.
---@return integer
function Model:count() end

---The Euclidean norm of all gradients together.
---@return number
function Model:gradient_norm() end

function Model:zero_gradients() end

---@class dgl
local dgl = {}

---Makes an empty collection. Each update multiplies its values by `1 - weight_decay`.
---@param options? { weight_decay?: number, device?: string }
---@return dgl.Model
function dgl.model(options) end

dgl.init = {}

---Uniform, with bounds that follow from the shape: ±gain·√(6 / (rows + columns)) for a matrix.
---@param options? { gain?: number }
---@return dgl.Initializer
function dgl.init.glorot(options) end

---@param options? { mean?: number, variance?: number } 0 and 1 by default
---@return dgl.Initializer
function dgl.init.normal(options) end

---@param low number
---@param high number
---@return dgl.Initializer
---@overload fun(scale: number): dgl.Initializer
function dgl.init.uniform(low, high) end

---@param value number
---@return dgl.Initializer
function dgl.init.constant(value) end

---For square matrices.
---@return dgl.Initializer
function dgl.init.identity() end

---A random orthogonal matrix, times `gain`. For square matrices.
---@param options? { gain?: number }
---@return dgl.Initializer
function dgl.init.saxe(options) end

---Numbers separated by white space, first index fastest. The file is read when the parameter is made.
---@param path string
---@return dgl.Initializer
function dgl.init.from_file(path) end

---For a lookup. The list is read when the lookup is made.
---@param list (table|dgl.Tensor)[] the values of each entry
---@return dgl.Initializer
function dgl.init.entries(list) end
