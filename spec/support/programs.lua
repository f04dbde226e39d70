-- Seeded random programs over the operations. A program makes the same choices each time it is run, so it can be run
-- in different kinds of graph, or with nudged parameters.
local dgl = require "dgl"

local SIZES = { 1, 3, 8, 9, 17 }
local ENTRIES = 3

local function generator(seed)
  local state = seed * 2654435761 + 12345
  return function(n)
    state = state * 6364136223846793005 + 1442695040888963407
    return state // 0x200000000 % n + 1
  end
end

-- What a move works with: `draw(n)`, the expressions so far, and parameters made on demand.
local Run = {}
Run.__index = Run

function Run:choose(list) return list[self.draw(#list)] end

function Run:parameter(shape, entries)
  local name = table.concat(shape, "x") .. "-" .. (entries or self.draw(2) .. "p")
  local options = { name = name, init = dgl.init.uniform(1 / math.sqrt(shape[2] or 1)) }
  self.made[name] = self.made[name]
    or entries and self.model:lookup(entries, shape, options)
    or self.model:parameter(shape, options)
  return self.made[name]
end

function Run:indices(limit, count)
  local list = {}
  for i = 1, count do
    list[i] = self.draw(limit)
  end
  return list
end

function Run:input(rows, columns, batch)
  local flat = {}
  for i = 1, rows * columns * batch do
    flat[i] = (self.draw(201) - 101) / 100
  end
  return dgl.input(flat, { rows, columns, batch = batch })
end

-- Recent expressions are likelier, which makes chains.
function Run:any()
  local count = #self.pool
  return self.pool[self.draw(2) == 1 and self.draw(count) or count + 1 - self.draw(math.min(count, 3))]
end

-- Something of x's shape, or with `loosely`, that broadcasts to it.
function Run:like(x, loosely)
  local shape = x:shape()
  for _ = 1, 6 do
    local other = self:any()
    local s = other:shape()
    local columns = (s[2] or 1) == (shape[2] or 1) or loosely and (s[2] or 1) == 1
    if (s[1] == shape[1] or loosely and s[1] == 1) and columns and (s.batch == shape.batch or s.batch == 1) then
      return other
    end
  end
  return self.draw(2) == 1 and x or self:parameter { shape[1], shape[2] }
end

function Run:several(x)
  local list = { x }
  for i = 2, self.draw(6) do
    list[i] = self:like(x)
  end
  return list
end

local function rows(x) return x:shape()[1] end
local function columns(x) return x:shape()[2] or 1 end
local function as_vector(r, x) return columns(x) == 1 and x or x:pick(r.draw(columns(x)), 2) end
local function weights(r, x, height) return r:parameter { height or r:choose(SIZES), rows(x) } end

local gated = dgl.block(function(x, y, W)
  local gate = dgl.logistic(W * x)
  return dgl.cmult(gate, x) + dgl.cmult(1 - gate, y), gate
end)

-- Each takes a run and an expression, and gives a new one of modest size.
local MOVES = {
  function(r) return r:parameter({ r:choose(SIZES) }, ENTRIES)[r.draw(ENTRIES)] end,
  function(r) return r:parameter({ 8 }, ENTRIES)[r.draw(ENTRIES)]:tanh() end,
  function(r) return r:parameter({ 8, 8 }) * r:parameter({ 8 }, ENTRIES)[r.draw(2)] + r:parameter { 8 } end,
  function(r) return r:parameter({ r:choose(SIZES) }, ENTRIES)[r:indices(ENTRIES, 3)] end,
  function(r) return r:parameter({ 8 }, ENTRIES):tanh() end,
  function(r) return r:input(r:choose(SIZES), r.draw(3), r:choose { 1, 1, 3 }) end,
  function(_, x) return x:tanh() end,
  function(_, x) return dgl.logistic(-x) end,
  function(_, x) return dgl.log(x:square() + 1) end,
  function(r, x) return x * (r.draw(3) / 3) + r.draw(2) / 4 end,
  function(r, x) return (x + r:like(x, true)) * 0.5 end,
  function(r, x) return r:like(x, true) - x end,
  function(r, x) return dgl.cmult(x:tanh(), r:like(x, true)) end,
  function(r, x) return x / (2 + r:like(x):tanh()) end,
  function(r, x) return weights(r, x) * x end,
  function(r, x) return weights(r, x, 9) * x + r:parameter { 9 } end,
  function(r, x) return weights(r, x, 8) * x + weights(r, x, 8) * r:like(x) + r:parameter { 8 } end,
  function(r, x) return dgl.affine_transform { r:like(x), weights(r, x, rows(x)), x, weights(r, x, rows(x)), x } end,
  function(r, x) return dgl.tanh(r:like(x):transpose() * x) end,
  function(r, x) return weights(r, x):tanh() * x end,
  function(r, x) return r:parameter({ rows(x), r:choose(SIZES) }):transpose() * x end,
  function(r, x) return r:parameter({ rows(x) }, ENTRIES):transpose() * x + r:parameter { ENTRIES } end,
  function(r, x) return weights(r, x, rows(x)):transpose() * (weights(r, x, rows(x)) * x) end,
  function(r, x) return dgl.sum(r:several(x)):tanh() end,
  function(r, x) return rows(x) < 10 and dgl.concatenate(r:several(x)) or x end,
  function(r, x) return columns(x) < 3 and dgl.concatenate_cols(r:several(x)) or x end,
  function(r, x) return x:pick_range(r.draw((rows(x) + 1) // 2), rows(x)) end,
  function(r, x)
    local length = r.draw(rows(x))
    return dgl.cmult(x:pick_range(1, length):tanh(), x:pick_range(rows(x) - length + 1, rows(x)))
  end,
  function(r, x) return x:pick(r:indices(rows(x), x:shape().batch)) end,
  function(_, x) return x:reshape { columns(x), rows(x) } end,
  function(_, x) return x:transpose() end,
  function(r, x) return x:softmax(r.draw(2)) end,
  function(_, x) return x:log_softmax() * 0.3 end,
  function(r, x) return dgl.pickneglogsoftmax(as_vector(r, x), r.draw(rows(x))) * 0.3 end,
  function(r, x) return x:sum_dim(r.draw(2)):tanh() end,
  function(_, x) return x:sum_batches() * 0.4 end,
  function(r, x) return r.steady and x * 0.75 or x:dropout(0.25) end,
  function(r, x) return (select(r.draw(2), gated(x, r:like(x), weights(r, x, rows(x))))) end,
}

local programs = {}

---Returns a model, and a function that records the program in the current graph and returns its loss and all its
---expressions. The function calls `pause(e)` at random places, where a spec may read a value. Given a scalar
---`first`, it adds that to its first expression, and does not seed. A `steady` program has no dropout.
function programs.new(seed, length, steady)
  local model, made = dgl.model(), {}
  local function record(pause, first)
    if not first then dgl.seed(seed) end
    local r = setmetatable({ draw = generator(seed), model = model, made = made, pool = {}, steady = steady }, Run)
    -- A few moves, used again and again, give the batcher something to find.
    local favourites = r:indices(#MOVES, 2 + r.draw(#MOVES))
    r.pool[1] = MOVES[1](r)
    if first then r.pool[1] = r.pool[1] + first end
    for i = 2, length do
      r.pool[i] = MOVES[r:choose(favourites)](r, r:any())
      local watched = r.draw(40) == 1 and r:any()
      if watched and pause then pause(watched) end
    end
    local terms = {}
    for i = 1, 1 + length // 4 do
      local e = i == 1 and r.pool[length] or r:any()
      terms[i] = dgl.cmult(e, r:input(rows(e), columns(e), 1)):sum_elems():sum_batches()
    end
    return dgl.sum(terms), r.pool
  end
  dgl.graph()
  record() -- makes the parameters, which draws from the random stream
  return model, record
end

return programs
