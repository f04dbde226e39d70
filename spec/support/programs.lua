-- Seeded random programs over the operations. A program makes the same choices each time it is run, so it can be run
-- in different kinds of graph, or with nudged parameters.
local dgl = require "dgl"
local internal = require("dgl.core").internal
local moves = require "spec.support.moves"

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

local function numbers(draw, count, scale)
  local flat = {}
  for i = 1, count do
    flat[i] = (draw(201) - 101) / 100 * scale
  end
  return flat
end

-- Its values do not come from dgl's stream, so making it in mid-graph leaves the dropout as it is.
function Run:parameter(shape, entries)
  local name = table.concat(shape, "x") .. "-" .. (entries or self.draw(2) .. "p")
  if not self.made[name] then
    local options, model = { name = name, init = 0 }, self.model
    local p = entries and model:lookup(entries, shape, options) or model:parameter(shape, options)
    local draw, shaped = generator(self.seed + #model:parameters()), p:shape()
    p:set(dgl.tensor(numbers(draw, dgl.tensor(0, shaped):size(), 1 / math.sqrt(shape[2] or 1)), shaped))
    self.made[name], self.made[p] = p, true
  end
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
  return dgl.input(numbers(self.draw, rows * columns * batch, 1), { rows, columns, batch = batch })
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

-- Both results of a block join the pool, in either order. A parameter that it hands back must become an expression.
function Run:keep_one(a, b)
  if self.draw(2) == 1 then
    a, b = b, a
  end
  self.pool[#self.pool + 1] = self.made[a] and a * 1 or a
  return self.made[b] and b * 1 or b
end

function Run:block(f)
  self.blocks[f] = self.blocks[f] or self.options.no_blocks and f or dgl.block(f)
  return self.blocks[f]
end

-- A few moves, used again and again, give the batcher something to find.
function Run:choose_moves(most)
  local kinds = { moves.planned, moves.planned, moves.planned, moves.others, moves.others, moves.others }
  if not self.options.steady then kinds[#kinds + 1] = moves.random end
  if not self.options.honest then kinds[#kinds + 1] = moves.steered end
  self.moves = {}
  for i = 1, 2 + self.draw(most) do
    self.moves[i] = self:choose(self.draw(3) == 1 and moves.planned or self:choose(kinds))
  end
  if self.options.subprograms then table.move(moves.planned, #moves.planned - 1, #moves.planned, 1, self.moves) end
end

function Run:move()
  local made = self:choose(self.moves)(self, self:any())
  self.pool[#self.pool + 1] = made
  return made
end

-- Another run on the same parameters, with choices and a pool of its own.
function Run:branch(seed, pool)
  local run = setmetatable({ draw = generator(seed), pool = pool, depth = self.depth + 1 }, { __index = self })
  run:choose_moves(8)
  return run
end

-- A short program as a block of the library's kind, whose template may outlast the graph.
function Run:subprogram(x, y)
  if self.depth > 2 then return x, y end
  local seed = self.seed * 16 + self.depth * 4 + self.draw(3)
  local function body(...)
    local run = self:branch(seed, { ... })
    for _ = 1, run.draw(8) do
      run:move()
    end
    return run.pool[#run.pool], run:any()
  end
  self.blocks[seed] = self.blocks[seed] or self.options.no_blocks and body or internal.block(body)
  return self.blocks[seed](x, y)
end

-- Each element counts differently.
function Run:loss_of(e)
  local shape = e:shape()
  return dgl.cmult(e, self:input(shape[1], shape[2] or 1, 1)):sum_elems():sum_batches()
end

local programs = { generator = generator }

---Returns a model, and a function that records the program in the current graph and returns its loss and all its
---expressions. The function calls `pause(e, run)` at random places, where a spec may read a value or branch off. Given
---a scalar `first`, it adds that to its first expression, and does not seed.
---
---Options: a `steady` program draws nothing; an `honest` one's gradients are the slopes of its loss; with
---`no_blocks`, functions are called as they are; and with `subprograms`, there are many of those.
function programs.new(seed, length, options)
  local shared = { seed = seed, model = dgl.model(), made = {}, blocks = {}, options = options or {}, depth = 0 }
  setmetatable(shared, Run)
  local function record(pause, first)
    if not first then dgl.seed(seed) end
    local r = shared:branch(seed, {})
    r:choose_moves(40)
    r.pool[1] = moves.planned[1](r)
    if first then r.pool[1] = r.pool[1] + first end
    for _ = 2, length do
      r:move()
      local watched = r.draw(24) == 1 and r:any()
      if watched and pause then pause(watched, r) end
    end
    local terms = {}
    for i = 1, 1 + length // 4 do
      terms[i] = r:loss_of(i == 1 and r.pool[#r.pool] or r:any())
    end
    return dgl.sum(terms), r.pool
  end
  dgl.graph()
  record() -- makes the parameters
  return shared.model, record
end

return programs
