-- A small model with all that training in several processes must get right: a lookup, a matrix that is large enough for
-- several stripes, a frozen parameter and weight decay.
local dgl = require "dgl"

local network = {}

-- Returns the model, and the loss of a datum, which is a whole number. With `dropout`, it draws from both streams.
function network.new(dropout)
  local model = dgl.model { weight_decay = 0.02 }
  local function positive(name) return { name = name, init = dgl.init.uniform(0.1, 0.5) } end -- for `eg`
  local E, W = model:lookup(600, 30, positive "E"), model:parameter({ 290, 30 }, positive "W")
  local b, frozen = model:parameter(290, positive "b"), model:parameter(30, positive "frozen")
  frozen:set_updated(false)
  return model,
    function(datum)
      local x = E[datum * 67 % 600 + 1] + E[datum % 3 + 1] + frozen
      if datum == 5 then x = x + dgl.sum_dim(E, { 2 }) * 0.001 end -- the whole table
      if dropout then x = dgl.dropout(x, 0.3) * (1 + math.random()) end
      return dgl.pickneglogsoftmax(W * x + b, datum)
    end
end

function network.range(count)
  local list = {}
  for i = 1, count do
    list[i] = i
  end
  return list
end

-- The values of all parameters, and then of the trainer's state, as one flat list.
function network.numbers(model, trainer)
  local all = {}
  local function add(tensor)
    local flat = tensor:flat()
    table.move(flat, 1, #flat, #all + 1, all)
  end
  for _, p in ipairs(model:parameters()) do
    add(p:value())
    for _, name in ipairs(trainer and { "m", "v", "velocity", "sum_squares", "mean_square" } or {}) do
      local state = trainer:state(p)[name]
      if state then add(state) end
    end
  end
  return all
end

-- The largest difference between two such lists; infinite if one holds NaN or is longer.
function network.distance(a, b)
  local largest = #a == #b and 0 or math.huge
  for i = 1, math.min(#a, #b) do
    local difference = math.abs(a[i] - b[i])
    largest = math.max(largest, difference == difference and difference or math.huge)
  end
  return largest
end

return network
