-- The value and the gradients of a function of a few inputs.
local dgl = require "dgl"

---Applies `f` to an input for each nested table or tensor. Returns the flat result, then the flat gradient of its sum
---for each input.
return function(f, ...)
  dgl.graph()
  local inputs, gradients = {}, {}
  for i, values in ipairs { ... } do
    inputs[i] = dgl.input(values)
  end
  local y = f(table.unpack(inputs))
  y:sum_elems():sum_batches():backward { full = true }
  for i, x in ipairs(inputs) do
    gradients[i] = x:gradient():flat()
  end
  return y:value():flat(), table.unpack(gradients)
end
