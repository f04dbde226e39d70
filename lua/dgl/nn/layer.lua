---What every layer has: a sub-collection, and ways to make its parameters and check its operands.
local check_self = require "dgl.check_self"
local dgl = require "dgl.core"
local show = require("dgl.nn.options").show

local raise, rows_of = dgl.internal.raise, dgl.internal.rows

---@class dgl.nn.Layer
---@field model dgl.Model the layer's own sub-collection
---@field what string its constructor's name
local Layer = {}
Layer.__index = Layer

---All that the constructor made, in order of creation.
---@return dgl.Parameter[]
function Layer:parameters()
  check_self("parameters", self, Layer)
  return self.model:parameters()
end

local layer = {}

---@param parent? table by default, the class of all layers
---@return any
function layer.class(parent)
  local class = setmetatable({}, parent or Layer)
  class.__index = class
  return class
end

---Makes the sub-collection, so a constructor checks all that it can first.
---@generic T
---@param class T
---@param model dgl.Model
---@param o table the options, as read
---@param fields? table
---@return T
function layer.new(class, model, o, fields)
  fields = fields or {}
  fields.what, fields.model = o.what, model:sub(o.name)
  return setmetatable(fields, class)
end

---@param model dgl.Model
---@param name string
---@param rows integer
---@param columns integer
---@return dgl.Parameter
function layer.matrix(model, name, rows, columns) return model:parameter({ rows, columns }, { name = name }) end

---@param model dgl.Model
---@param name string
---@param size integer
---@param value? number 0 by default
---@return dgl.Parameter
function layer.vector(model, name, size, value) return model:parameter(size, { name = name, init = value or 0 }) end

layer.affine = dgl.internal.affine

---Constants and draws are made on the default device, which need not be the layer's.
---@param e dgl.Expression
---@param device string
---@return dgl.Expression
function layer.on_device(e, device) return e:device() == device and e or e:to_device(device) end

---@param shape dgl.Shape
---@return string
function layer.shape_text(shape) return "{" .. table.concat(shape, ", ") .. "}" end

---The shape of x, which must be an operand with that many rows.
---@param what string
---@param name string of the operand, for the message
---@param x any
---@param rows integer
---@return dgl.Shape
function layer.checked_shape(what, name, x, rows)
  if not dgl.internal.is_operand(x) then raise(("%s: %s must be an expression, got %s"):format(what, name, show(x))) end
  local shape = x:shape()
  if shape[1] ~= rows then
    raise(("%s: %s must have %d rows, got %s"):format(what, name, rows, layer.shape_text(shape)))
  end
  return shape
end

---The same check, where the shape is not needed.
---@param what string
---@param name string
---@param x any
---@param rows integer
function layer.check_rows(what, name, x, rows)
  if rows_of(x) ~= rows then layer.checked_shape(what, name, x, rows) end
end

---@param o { what: string, heads: integer, input: integer } the options of a layer with attention
function layer.check_heads(o)
  if o.input % o.heads ~= 0 then raise(("%s: heads, %d, must divide input, %d"):format(o.what, o.heads, o.input)) end
end

---Values that outlive the graph.
---@param list dgl.Operand[]
---@return dgl.Tensor[]? # nil for an empty list
function layer.detach(list)
  local values = {}
  for i, x in ipairs(list) do
    values[i] = getmetatable(x) == "dgl.Tensor" and x or (x --[[@as dgl.Expression]]):value()
  end
  return values[1] and values
end

---`cell:run(...)` as a block. The cell must never change, since this kind of block does not look at what it
---captures. What `run` checks is checked once for each set of shapes.
---@param cell table
---@return function
function layer.block(cell)
  return dgl.internal.block(function(...) return cell:run(...) end)
end

return layer
